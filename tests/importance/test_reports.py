import io
import json

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from cbr_xai.importance.overall import global_importance
from cbr_xai.records import canonical
from cbr_xai.reports.importance import importance_page, show_importance
from tests.problems import make_problem
from tests.reports.conftest import browser, visit  # noqa: F401

NAME = "<img src=x>[red]\x1b"
SHOWN = "<img src=x>[red]\\x1b"


def stored(model, **options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({NAME: rng.choice(["<b>", "c"], 200), "x": rng.normal(size=200)})
    frame[["y", "z"]] = rng.normal(size=(200, 2))
    return json.loads(canonical(global_importance(make_problem(model, frame), **options)))


def crossed(f):
    return np.where(f[NAME] == "c", f.x, -f.x) * 4 + f.y + 0.6 * f.z


def screen(result):
    console = Console(file=io.StringIO(), width=160)
    show_importance(result, console)
    return console.file.getvalue()


@pytest.fixture(scope="module")
def divided():
    return stored(crossed, regions=True, seeds=5, models={"other": crossed})


def test_the_screen_gives_both_camps_the_notes_and_the_rules(divided):
    text = screen(divided)
    for words in (
        "two camps",
        "y(1)",
        divided["notes"][0]["text"][-30:],
        f"{SHOWN} is <b>",
        "Skipped loco",
    ):
        assert words in text
    assert "\x1b" not in text


def test_the_page_draws_plots_and_keeps_names_as_text(divided, visit):  # noqa: F811
    page = visit(importance_page(divided), width=400)
    assert f"{SHOWN} is <b>" in page.locator("h3").all_inner_texts()
    assert "two camps" in page.locator(".caution").inner_text()
    assert (page.locator("img").count(), page.locator("circle").count()) == (0, 4)
    assert page.locator("rect").first.bounding_box()["height"] > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize("regions", [False, True])
def test_a_constant_model_can_be_shown(regions):
    result = stored(lambda f: np.full(len(f), 2.5), regions=regions)
    for view in (screen(result), importance_page(result)):
        assert "All judges rank alike." in view
        assert ("split is worthwhile" in view) == regions
