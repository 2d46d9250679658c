"""The desk's pages, made with the templates, words and style of the reports."""

import functools

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from cbr_xai.reports import html

CONCERNS = {
    "broken_advice": (
        "advice broken",
        "The model was updated, and the first option no longer leads to the promised result.",
    ),
    "protected_reason": (
        "protected reason",
        "One of the main reasons is a protected characteristic, such as sex or age.",
    ),
    "fragile_advice": (
        "fragile advice",
        "The first option may stop working when the model is next retrained.",
    ),
    "low_agreement": ("low agreement", "The evidence for this explanation is divided."),
}


@functools.cache
def _environment() -> Environment:
    loaders = [PackageLoader("cbr_xai.server"), PackageLoader("cbr_xai.reports")]
    return html.environment().overlay(loader=ChoiceLoader(loaders))


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(concern_words=CONCERNS, **context)


def page(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    """``reviewer`` is None until the browser has signed in."""
    reviewer = getattr(request.state, "reviewer", None)
    text = render(template, reviewer=reviewer, path=request.scope["path"], status=status, **context)
    return HTMLResponse(text, status)
