"""``cbr-xai explain``"""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from cbr_xai.cli import choices, options, output
from cbr_xai.cli.notices import issuer
from cbr_xai.cli.progress import progress
from cbr_xai.errors import InputError, RowError

if TYPE_CHECKING:
    from cbr_xai.explanation import Explanation, Failure


def explain(
    rows: Annotated[
        str | None,
        Argument(
            metavar="ROWS", help="A table of rows (- for stdin), an image, or a folder of images."
        ),
    ] = None,
    values: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A value for every row; without ROWS, give one for each feature. Repeatable.",
        ),
    ] = None,
    subject: Annotated[
        str | None, Option(metavar="ID", help="Whom the one row is about, for the audit.")
    ] = None,
    desired: Annotated[
        str | None,
        Option(metavar="X", help="The outcome to reach: a label, or LOW:HIGH for a number."),
    ] = None,
    full: Annotated[bool, Option("--full", help="Run every method, as populate does.")] = False,
    setting: choices.Setting = None,
    notice: options.Notice = False,
    wording: options.Wording = None,
    regions: options.Masks = None,
    html: options.Html = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    model: options.Model = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Say why the model decided so, and what would change it.

    Every answer is checked on the model and kept in the case base.
    """
    overrides = choices.read_pairs("--set", values)
    if rows is None and not overrides:
        if sys.stdin.isatty():
            raise InputError("Nothing to explain. Name a table, or give a row with --set.")
        rows = "-"
    page, failed, explained = [], 0, 0
    watching = sys.stdout.isatty()  # then the answers themselves show the progress
    with options.opened(casebase, model) as engine, progress("Explaining") as report:
        issue = issuer(engine, wording) if notice or wording is not None else None
        results = engine.stream(
            rows,
            overrides=overrides,
            subject=subject,
            regions=regions,
            desired=desired,
            full=full,
            jobs=jobs,
            scheduler=scheduler,
            progress=(lambda done, total: None) if watching else report,
            **choices.read_settings(setting),
        )
        for result in _without_failures(results):
            if result is None:
                failed += 1
                continue
            if explained and not as_json:
                output.say("")
            _show(result, issue(result) if issue else None, as_json)
            explained += 1
            if html:
                page.append(result)
    if html and page:
        from cbr_xai.reports.html import explanations_page

        output.save(html, explanations_page(page))
    if failed:
        output.tell(f"{failed:,} of {failed + explained:,} rows could not be explained.")
        raise Exit(1)


def _without_failures(results: Iterator["Explanation | Failure"]) -> Iterator["Explanation | None"]:
    """A failure is reported and leaves a gap. If it is the only row, it is bad input."""
    from cbr_xai.explanation import Failure

    first = list(islice(results, 2))
    for result in chain(first, results):
        if not isinstance(result, Failure):
            yield result
        elif len(first) == 1:
            raise RowError(result.error)
        else:
            output.tell(f"Skipped {result.error}")
            yield None


def _show(explanation: "Explanation", notice: str | None, as_json: bool) -> None:
    if as_json:
        output.print_json({**explanation.record, **({"notice": notice} if notice else {})})
    elif notice:
        output.say(notice.rstrip("\n"))
    else:
        from cbr_xai.reports import past
        from cbr_xai.reports.terminal import show_explanation

        show_explanation(explanation.record, output.console(), past.lines(explanation))
