import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints, is_typeddict

import pytest

from cbr_xai import records
from cbr_xai.errors import InputError
from cbr_xai.explanation import Explanation
from cbr_xai.reports.files import write_private
from tests.reports.samples import SHAPES, explanation, record


def test_the_dict_is_a_deep_copy():
    made = explanation(record())
    copy = made.to_dict()
    assert json.loads(json.dumps(copy)) == record()
    copy["attribution"]["values"].clear()
    assert made.attribution == record()["attribution"]


def test_properties_are_the_keys_of_the_record():
    made = record()
    names = [name for name, value in vars(Explanation).items() if isinstance(value, property)]
    assert {"id", "prediction", "counterfactuals"} <= set(names)
    assert all(getattr(Explanation(made), name) is made[name] for name in names)


def test_compared_rows_leave_out_the_erased_and_the_unused():
    assert list(explanation(record()).compared()) == [4, 31]
    assert Explanation(record()).compared() == {}


def test_text_forms():
    made = explanation(record())
    assert repr(made) == "<Explanation 201: subject='A-17', outcome='bad', score=0.71>"
    assert "duration_months: 48 -> 30" in str(made)


def test_importing_is_light_and_plotting_leaves_pyplot_alone():
    code = """
import sys
from tests.reports.samples import explanation, record
made = explanation(record())
assert not {"numpy", "rich", "jinja2", "matplotlib"} & set(sys.modules)
made.plot()
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_the_plot_accounts_for_every_feature():
    axes = explanation(SHAPES["wide"]).plot().axes[0]
    widths = [bar.get_width() for bar in axes.patches]
    assert widths[:2] == [0.2, -0.1]
    assert sum(widths) == pytest.approx(sum(SHAPES["wide"]["attribution"]["values"].values()))
    assert axes.get_yticklabels()[-1].get_text() == "490 other features"


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("shape", ["hostile", "constant"])
def test_the_plot_displays_itself(shape):
    assert explanation(SHAPES[shape]).plot()._repr_png_().startswith(b"\x89PNG")


def test_a_saved_page_is_private_even_over_a_public_file(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("old")
    path.chmod(0o644)
    page = explanation(SHAPES["hostile"]).to_html(path)
    assert path.read_text(encoding="utf-8") == page
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["", "absent/page.html", "x" * 300])
def test_a_bad_path_is_a_clear_error(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"):
        write_private(tmp_path / name, "text")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    path = tmp_path / "page.html"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space"):
        write_private(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_every_key_of_the_record_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "record.md").read_text(encoding="utf-8")
    parts = set(filter(is_typeddict, vars(records).values())) - {records.ReferenceRow}
    keys = {key for part in parts for key in get_type_hints(part)}
    assert keys - set(re.findall(r"[`.](\w+)`", page)) == set()
