"""``cbr-xai explain``"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from cbr_xai.cli import choices, options, output
from cbr_xai.cli.notices import issuer
from cbr_xai.cli.progress import progress
from cbr_xai.errors import InputError, RowError

if TYPE_CHECKING:
    from cbr_xai.engine import Engine
    from cbr_xai.explanation import Explanation, Failure
    from cbr_xai.uploads import Upload

Results = Iterator["Explanation | Failure"]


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
    server: Annotated[
        str | None,
        Option(metavar="URL", help="Ask a running `cbr-xai serve`, with $CBR_XAI_TOKEN."),
    ] = None,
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
    asked = {"overrides": overrides, "subject": subject, "desired": desired, "full": full}
    page, failed, explained = [], 0, 0
    ask: Callable[[Any], Results]
    issue: Callable[[Explanation], str] | None
    with ExitStack() as stack:
        if server is not None:
            from cbr_xai.cli.remote import Remote

            local = {"--setting": setting, "--wording": wording, "--regions": regions}
            local |= {"--scheduler": scheduler, "--model": model, "--casebase": casebase}
            _refuse_with_server(local | {"--jobs": jobs != 1})
            remote = Remote(server, asked, with_past=not (as_json or notice))
            ask, issue = remote.ask, remote.issue if notice else None
        else:
            engine = stack.enter_context(options.opened(casebase, model))
            report = stack.enter_context(progress("Explaining"))
            issue = issuer(engine, wording) if notice or wording is not None else None
            more: dict[str, Any] = {"regions": regions, "jobs": jobs, "scheduler": scheduler}
            if not sys.stdout.isatty():  # otherwise the answers themselves show the progress
                more["progress"] = report
            ask = partial(_ask, engine, asked | more | choices.read_settings(setting))
        live = rows == "-" and as_json and subject is None and not sys.stdin.buffer.seekable()
        for result in _as_they_arrive(ask) if live else _without_failures(ask(rows)):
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


def _refuse_with_server(given: dict[str, Any]) -> None:
    for option in filter(given.get, given):
        raise InputError(f"{option} cannot go with --server, which uses its own. Leave it out.")


def _ask(engine: "Engine", asked: dict[str, Any], rows: "Upload | str | None") -> Results:
    from cbr_xai.uploads import Upload, explain_upload

    if isinstance(rows, Upload):
        return explain_upload(engine, rows, **asked)
    return engine.stream(rows, **asked)


def _as_they_arrive(ask: Callable[["Upload"], Results]) -> Iterator["Explanation | None"]:
    """While the pipe stays open, a line that cannot be read does not stop those that follow."""
    from cbr_xai.cli.arrivals import arrivals

    for part, is_all in arrivals():
        try:
            yield from _without_failures(ask(part))
        except InputError as error:
            if is_all:
                raise
            output.tell(f"Skipped {error}")
            yield None


def _without_failures(results: Results) -> Iterator["Explanation | None"]:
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
        from cbr_xai.cli.remote import Answer
        from cbr_xai.reports import past
        from cbr_xai.reports.terminal import show_explanation

        told = explanation.past if isinstance(explanation, Answer) else past.lines(explanation)
        show_explanation(explanation.record, output.console(), told)
