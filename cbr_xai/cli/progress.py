"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from cbr_xai.cli.output import tell
from cbr_xai.records import Json

Report: TypeAlias = Callable[[int, int], None]
_LOG_SECONDS = 10


def pace(budget: Json, cases: int) -> str:
    """How long a slow model's work will take."""
    return (
        f"The model is slow, so an answer has a budget of {budget['rows']:,} model rows: about "
        f"{budget['answer']:g} s. Populating {cases:,} cases takes about "
        f"{max(1, round(cases * budget['case'] / 60))} min on one core. See the setting 'budget'."
    )


@contextmanager
def progress(title: str) -> Iterator[Report]:
    """A function to call with the number done and the total. One item needs no progress."""
    with ExitStack() as stack:
        show: Report | None = None

        def report(done: int, total: int) -> None:
            nonlocal show
            if total > 1:
                show = show or (
                    stack.enter_context(_bar(title, done)) if sys.stderr.isatty() else _log(title)
                )
                show(done, total)

        yield report


@contextmanager
def _bar(title: str, start: int) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None, completed=start)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _log(title: str) -> Report:
    due = time.monotonic() + _LOG_SECONDS

    def show(done: int, total: int) -> None:
        nonlocal due
        if done == total or time.monotonic() >= due:
            tell(f"{title}: {done:,} of {total:,}")
            due = time.monotonic() + _LOG_SECONDS

    return show
