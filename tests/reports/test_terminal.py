import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from cbr_xai.reports.terminal import show_explanation
from tests.reports.samples import SHAPES, option, record


def screen(made, width=80, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    show_explanation(made, Console(file=file, width=width, color_system=None))
    return file.buffer.getvalue().decode(encoding)


def words(made):
    return " ".join(screen(made, 100).split())


@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"hostile"}))
def test_it_fits_one_screen(shape):
    lines = screen(SHAPES[shape]).splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert len(lines) <= 32


@pytest.mark.parametrize(
    ("shape", "said"),
    [
        ("binary", "for A-17: predicted bad (probability 0.71)"),
        ("binary", "duration_months 48 ■■■■■■■■■■ +0.187 agreed"),
        ("binary", "savings not provided ■■■ +0.051"),
        ("binary", "contested by occlusion"),
        ("binary", "1. duration_months: 48 -> 30 gives good (probability 0.53)"),
        ("binary", "credit_amount: 5951.25 -> 4210.75"),
        ("binary", "Even if credit_amount were 1377.5"),
        ("binary", "4 of 5 reasons are agreed by shapley, grounded and occlusion"),
        ("binary", "Baseline 0.301, features +0.409, residual 0"),
        ("multiclass", "savings: not provided -> 500 or more gives 0"),
        ("regression", "(+ raises the prediction) area 61.5 ■■■■■■■■■■ -41250"),
        ("regression", "61.5 -> 78.25 gives 210000.4"),
        ("none found", "No allowed change reaches the goal."),
        ("none found", "+0.187 unchecked"),
        ("constant", "No feature holds this row away"),
        ("whole panel", "Agreement Low."),
        ("whole panel", "erased person's value"),
    ],
)
def test_it_says(shape, said):
    assert said in words(SHAPES[shape])


def test_long_advice_runs_on_and_loses_nothing():
    changes = dict.fromkeys(SHAPES["binary"]["instance"], 0.123456789012)
    made = record(counterfactuals=[option(changes, "good", 0.6)] * 3)
    assert words(made).count("0.123456789012") == 3 * len(changes)
    assert len(screen(made, 100).splitlines()) <= 40


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_hostile_text_stays_text(encoding):
    shown = screen(SHAPES["hostile"], 100, encoding)
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", shown)
    assert "[/red]" in shown
    assert ":bug:" in shown
    assert ("收入" if encoding == "utf-8" else r"\u6536\u5165") in shown
