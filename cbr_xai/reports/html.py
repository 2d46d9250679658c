"""Self-contained pages: no network, no scripts, and users' text always escaped."""

import functools
from collections.abc import Iterable
from typing import Any, Protocol

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cbr_xai.records import Instance, Record
from cbr_xai.reports import options, past, sentences, text
from cbr_xai.reports.axis import Axis


class Shown(Protocol):
    """What a page needs of an ``Explanation``."""

    record: Record
    scene: Any

    def compared(self) -> dict[int, Instance]: ...


def render(template: str, **context: object) -> str:
    """Fill in a template from ``reports/templates``."""
    return environment().get_template(template).render(**context)


def explanations_page(explanations: Iterable[Shown]) -> str:
    """One page for one explanation, or for many under an index."""
    return render("explanations.html", explanations=list(explanations))


def notebook_view(explanation: Shown) -> str:
    """A fragment whose styles apply to itself alone."""
    return render("notebook.html", explanation=explanation)


def _overlays(scene: Any) -> list[Any]:
    from cbr_xai.reports.overlays import overlays  # loads numpy, which a table's page does without

    return overlays(scene)


def _visible(value: object) -> object:
    """Escaping leaves control characters alone, and some of them reorder the text around them."""
    return text.clean(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@functools.cache
def environment() -> Environment:
    """The templates, filters and words that the pages and the review desk share."""
    environment = Environment(
        loader=PackageLoader("cbr_xai.reports"),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    formats = text.exact, text.number, text.signed, text.percent, text.listing, text.shorten
    environment.filters.update({function.__name__: function for function in formats})
    environment.globals.update(Axis=Axis, say=sentences, count=text.count, overlays=_overlays)
    environment.globals.update(past=past, advised=options)
    return environment
