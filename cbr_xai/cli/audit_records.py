"""The audit's subcommands that read, copy and erase records."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from cbr_xai.cli import audit_options as shared
from cbr_xai.cli import choices, options, output
from cbr_xai.cli.audit_options import opened, present
from cbr_xai.cli.notices import told_once
from cbr_xai.errors import InputError

_EXPORTS = (".jsonl", ".json", ".csv", ".parquet")  # files that an export may replace
_FILTERS = (
    *("subject", "since", "until", "outcome", "low_agreement", "origin"),
    *("reason", "review", "issued", "broken", "last"),
)


def list_records(
    context: Context,
    subject: shared.Subject = None,
    since: shared.Since = None,
    until: shared.Until = None,
    outcome: shared.Outcome = None,
    low_agreement: shared.LowAgreement = False,
    origin: shared.Origin = None,
    reason: shared.Reason = None,
    values: shared.Values = None,
    review: shared.Review = None,
    issued: shared.Issued = None,
    broken: shared.Broken = False,
    last: shared.Last = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """List the records, oldest first."""
    with opened(casebase) as audit:
        headlines = audit.list(**_filters(context))
        if as_json:
            for headline in headlines:
                output.print_json(headline)
            return
        from cbr_xai.reports.audit_terminal import list_lines

        line = None
        for line in list_lines(headlines):
            output.say(line)
        if line is None:
            output.tell("No record matches.")


def show(
    id: Annotated[int, Argument(metavar="ID", help="The record, as 'audit list' numbers it.")],
    notice: options.Notice = False,
    wording: options.Wording = None,
    html: options.Html = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Show one record, with its feedback and the notices that were issued.

    --notice prints the notice that was last issued. If none was, or with --wording, it prints a
    preview and marks it as one.
    """
    with opened(casebase) as audit:
        shown, explanation = audit.show(id), audit.explanation(id)
        letter = None
        if notice and shown["notices"] and wording is None:
            letter = shown["notices"][-1]["text"]
            output.tell(f"As issued at {shown['notices'][-1]['created'][:19]} UTC.")
        elif notice or wording is not None:
            with told_once(set()):
                letter = f"PREVIEW: this text was not issued.\n\n{explanation.notice(wording)}"
        if as_json:
            output.print_json(shown | {"notice": letter} if letter else shown)
        elif letter:
            output.say(letter.rstrip("\n"))
        else:
            from cbr_xai.reports import past, past_terminal, terminal

            terminal.show_explanation(explanation.record, output.console(), past.lines(explanation))
            past_terminal.show_aftermath(shown, output.console())
        if html:
            output.save(html, explanation.to_html())


def advice(
    model: Annotated[
        str | None,
        Option(metavar="FILE", help="A candidate's file or module:function. Default: the current."),
    ] = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """List everybody whose latest advice a model would break.

    It changes nothing, and exits with 1 if advice that was given no longer holds.
    """
    from cbr_xai.reports.past_terminal import show_advice

    with opened(casebase) as audit:
        result = audit.advice(model)
    if as_json:
        output.print_json(result)
    else:
        show_advice(result, output.console())
    if not result["ok"]:
        raise Exit(1)


def export(
    context: Context,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", callback=options.writable, help="Default: stdout.")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="jsonl|csv|parquet", help="Default: as the file's name ends, or jsonl."),
    ] = None,
    table: Annotated[
        str, Option(metavar="NAME", help="One row for each of: explanations, reasons, options.")
    ] = "explanations",
    wording: Annotated[
        str | None, Option(metavar="FILE.toml", help="Codes for reasons that were not issued.")
    ] = None,
    subject: shared.Subject = None,
    since: shared.Since = None,
    until: shared.Until = None,
    outcome: shared.Outcome = None,
    low_agreement: shared.LowAgreement = False,
    origin: shared.Origin = None,
    reason: shared.Reason = None,
    values: shared.Values = None,
    review: shared.Review = None,
    issued: shared.Issued = None,
    broken: shared.Broken = False,
    last: shared.Last = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Write the records, or a tidy table, as JSON Lines, CSV or Parquet."""
    if as_json and format == "csv" and file is None:
        raise InputError("--json and --format csv both want stdout. Name a file, or drop one.")
    if file and file.exists() and file.suffix.lower() not in _EXPORTS:
        raise InputError(
            f"This would overwrite {str(file)!r}. End the name in .jsonl, .csv or .parquet."
        )
    stdout, chosen = sys.stdout, _filters(context) | {"wording": wording}
    with opened(casebase) as audit:
        if file:
            format = audit.save(file, table, format, **chosen)
            output.tell(f"Wrote {file}")
            if as_json:
                output.print_json({"file": str(file), "format": format})
            return
        lines = audit.export(format or "jsonl", table, **chosen)
        if stdout.isatty():
            for line in lines:
                output.say(line.removesuffix("\n").removesuffix("\r"))
        else:
            stdout.buffer.writelines(line.encode(errors="backslashreplace") for line in lines)
            stdout.flush()


def backup(
    destination: Annotated[str, Argument(metavar="FOLDER", help="A folder with no case base.")],
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a verified copy, while others go on writing."""
    with opened(casebase) as audit:
        present("backup", audit.backup(destination), as_json)


def erase(
    subject: Annotated[str | None, Option(metavar="ID", help="All about this subject.")] = None,
    before: Annotated[
        str | None, Option(metavar="DATE", help="All stored before this UTC date or time.")
    ] = None,
    id: Annotated[int | None, Option("--id", metavar="ID", help="This one record.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask for confirmation.")] = False,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Erase a person's data, or all before a date, for good."""
    if [subject, before, id].count(None) != 2:
        raise InputError("Say what to erase with one of --subject, --before and --id.")
    with opened(casebase) as audit:
        if not yes:
            matching = audit.list(subject=subject, until=before) if id is None else [audit.show(id)]
            _confirm(sum(1 for _ in matching), before is not None, audit.location)
        present("erase", audit.erase(subject=subject, before=before, id=id), as_json)


def _confirm(records: int, dated: bool, location: str) -> None:
    from cbr_xai.reports.text import count

    rows = "ALL reference rows registered by then" if dated else "the person's reference rows"
    output.tell(f"This erases {count(records, 'record')} and {rows} from {location}.")
    output.tell("It cannot be undone. Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was erased. Answer y, or pass --yes.")


def _filters(context: Context) -> dict[str, Any]:
    """The options of ``list`` and ``export`` that choose records."""
    values = choices.read_pairs("--value", context.params["values"])
    return {name: context.params[name] for name in _FILTERS} | {"values": values}
