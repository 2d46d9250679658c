import pytest

from cbr_xai.reports.html import environment, explanations_page
from cbr_xai.reports.text import clean
from tests.reports.samples import HOSTILE, SHAPES, explanation, record

BOXES = "marks => marks.map(mark => mark.getBoundingClientRect().toJSON())"


def test_every_shape_fits_a_phone_and_the_index_leads_to_it(visit):
    batch = [explanation(made | {"id": n}) for n, made in enumerate(SHAPES.values())]
    page = visit(explanations_page(batch), width=380)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert "None" not in page.inner_text("main")
    page.click("nav a >> nth=2")
    assert "at least 210000" in page.inner_text("article:target")


def test_the_evidence_is_all_there(visit):
    page = visit(explanation(SHAPES["whole panel"]).to_html())
    shown = " ".join(page.inner_text("main").split())
    for words in (
        "Agreement is low",
        "savings = not provided",
        "age is contested by occlusion",
        "credit_amount: 5951.25 → 4210.75",
        "custom ran, left out",
        "Reference 31 other-31",
        "Trade-offs",
        "5 cases guided this answer",
        "immutable (2)",
    ):
        assert words in shown
    assert "Reference 9" not in shown
    matrix = SHAPES["whole panel"]["agreement"]["matrix"]
    shares = [f"{matrix[a][b]:.0%}" for a in matrix for b in matrix]
    assert page.locator(".heat td").all_inner_texts() == shares


def test_bars_are_drawn_to_scale_from_zero(visit):
    page = visit(explanation(SHAPES["regression"]).to_html())
    area, district, _ = page.locator(".plot").first.locator("rect").evaluate_all(BOXES)
    assert area["right"] == pytest.approx(district["left"], abs=0.5)
    assert area["width"] / district["width"] == pytest.approx(41250 / 15200, rel=0.01)
    assert "lime skipped Less faithful nearby." in " ".join(page.inner_text("main").split())


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_hostile_text_stays_text(visit, view):
    page = visit(getattr(explanation(SHAPES["hostile"]), view)())
    assert page.locator("script, img").count() == 0
    assert page.evaluate("window.hit") is None
    assert page.inner_text("h1") == f"Explanation 201 for {clean(HOSTILE)}"
    assert not {"\x1b", "\u202e"} & set(page.content())


def test_styles_stay_inside_a_notebook_cell(visit):
    page = visit(explanation(record())._repr_html_())
    selectors = page.evaluate(
        """[...document.styleSheets[0].cssRules]
            .flatMap(rule => rule.media ? [...rule.cssRules] : [rule])
            .flatMap(rule => rule.selectorText.split(", "))"""
    )
    assert len(selectors) > 20
    assert [selector for selector in selectors if selector.split()[0] != ".cbr-xai"] == []


def test_intervals_surround_their_estimate(visit):
    template = environment().from_string(
        '{% extends "base.html" %}{% from "plots.html" import intervals %}'
        "{% block content %}{{ intervals(rows, shares=true) }}{% endblock %}"
    )
    page = visit(template.render(rows=[("<b>", 0.5, 0.25, 0.75), ("few", None, None, None)]))
    line, dot = page.locator(".range, circle").evaluate_all(BOXES)
    assert line["left"] + line["right"] == pytest.approx(dot["left"] + dot["right"], abs=1)
    assert " ".join(page.inner_text("main").split()).startswith("<b> 50% (25% to 75%) few not")


def test_an_empty_batch_is_still_a_page():
    assert "<h1>0 explanations</h1>" in explanations_page([])
