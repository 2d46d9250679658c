"""What only a real process shows: signals, pipes, file descriptors and imports."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cbr_xai.store.casebase import CaseBase

pytestmark = pytest.mark.usefixtures("here")

NOISY = """
import os, joblib
model = joblib.load("model.joblib")
print("loading")

def predict(rows):
    print("from Python")
    os.write(1, b"from a native library\\n")
    return model.predict_proba(rows)
"""

IMPORTS = """
import sys
from cbr_xai.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""
FOR_THE_PANEL = {"shap", "dice_ml", "pymoo", "matplotlib", "alembic", "torch", "jinja2", "skops"}
FOR_THE_MODEL = {"numpy", "pandas", "scipy", "sklearn", "faiss"}


def test_ctrl_c_keeps_the_work_and_running_again_resumes(cli):
    with cli.start("populate", "--count", 200) as process, CaseBase.open("casebase") as store:
        while store.count() == 8:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
        assert process.returncode == 130
        assert "again resumes" in errors
        assert "Traceback" not in errors
        assert store.verify().ok
        done = store.count()
    (result,) = cli.json("populate", "--count", done + 1)
    assert (result["present"], result["added"]) == (done, 1)


def test_rows_come_from_stdin_and_a_models_prints_stay_out_of_the_json(cli):
    Path("noisy.py").write_text(NOISY)
    with cli.start("explain", "-", "--json", "--model", "noisy.py:predict") as process:
        data, errors = process.communicate(Path("rows.csv").read_text())
    assert process.returncode == 0, errors
    assert [json.loads(line)["id"] for line in data.splitlines()] == [9, 10, 11]
    assert {"loading", "from Python", "from a native library"} <= set(errors.splitlines())


@pytest.mark.parametrize("form", [["--json"], []])
def test_a_closed_pipe_is_quiet(cli, form):
    with cli.start("explain", "row.csv", *form) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", FOR_THE_PANEL | FOR_THE_MODEL | {"sqlalchemy", "rich"}),
        ("audit list", FOR_THE_PANEL | FOR_THE_MODEL),
        ("explain row.csv", FOR_THE_PANEL),
    ],
)
def test_a_command_imports_only_what_it_needs(command, unwanted):
    words = [sys.executable, "-c", IMPORTS, *command.split()]
    imported = set(subprocess.run(words, capture_output=True, text=True, check=True).stderr.split())
    assert "typer" in imported
    assert not imported & unwanted
