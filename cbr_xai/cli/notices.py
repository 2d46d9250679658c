"""Notices on the command line."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cbr_xai.cli import output

if TYPE_CHECKING:
    from cbr_xai.engine import Engine
    from cbr_xai.explanation import Explanation


def issuer(engine: "Engine", wording: str | None) -> Callable[["Explanation"], str]:
    """What issues a batch's notices. Faulty wording is refused before any row is explained."""
    words, told = None if wording is None else engine.wording(wording), set[str]()

    def issue(explanation: "Explanation") -> str:
        with told_once(told):
            return engine.issue(explanation, words)

    return issue


@contextmanager
def told_once(told: set[str]) -> Iterator[None]:
    """Print a warning as a plain line on stderr, unless it is among those ``told`` already."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield
    for message in {str(warning.message) for warning in caught} - told:
        told.add(message)
        output.tell(message)
