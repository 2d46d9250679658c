"""The desk's pages, made with the templates, words and style of the reports."""

import functools

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from cbr_xai.reports import html


@functools.cache
def _environment() -> Environment:
    loaders = [PackageLoader("cbr_xai.server"), PackageLoader("cbr_xai.reports")]
    return html.environment().overlay(loader=ChoiceLoader(loaders))


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(**context)


def page(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    """``reviewer`` is None until the browser has signed in."""
    reviewer = getattr(request.state, "reviewer", None)
    text = render(template, reviewer=reviewer, path=request.scope["path"], status=status, **context)
    return HTMLResponse(text, status)
