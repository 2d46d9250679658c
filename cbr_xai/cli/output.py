"""Data goes to stdout and everything else to stderr, whatever a model prints."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

_data: ContextVar[TextIO] = ContextVar("data")
_PASSWORD = re.compile(r"(postgres[\w+]*:/+[^:/\s]*:)\S+(?=@)|([?&]password=)[^&\s]+")


def reserve_stdout() -> None:
    """Point descriptor 1 at stderr, since native libraries and child processes write to it."""
    own = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = os.fdopen(own, "w", 1, sys.stdout.encoding, errors="backslashreplace")


@contextmanager
def prints_aside() -> Iterator[None]:
    """Send ``print`` to stderr while a model runs. This module still writes to stdout."""
    token = _data.set(_stdout())
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _data.reset(token)


def console() -> "Console":
    """A console on stdout. It reads no markup, so users' text stays text."""
    from rich.console import Console

    return Console(file=_stdout(), markup=False, emoji=False, highlight=False)


def print_json(data: object) -> None:
    """One object on one line of stdout."""
    print(json.dumps(data, allow_nan=False), file=_stdout(), flush=True)


def say(text: str) -> None:
    """A result in words, on stdout."""
    _write(text, _stdout())


def tell(text: str) -> None:
    """Progress, advice or an error, on stderr."""
    _write(masked(text), sys.stderr)


def masked(message: str) -> str:
    """Errors quote their arguments, and a case base's URL may be typed in the wrong place."""
    return _PASSWORD.sub(r"\1\2***", message)


def save(path: Path, text: str) -> None:
    """Write a report for its owner alone, and say so."""
    from cbr_xai.reports.files import write_private

    write_private(path, text)
    tell(f"Wrote {path}")


def _stdout() -> TextIO:
    return _data.get(sys.stdout)


def _write(text: str, stream: TextIO) -> None:
    from cbr_xai.reports.text import clean

    print(*map(clean, text.split("\n")), sep="\n", file=stream, flush=True)
