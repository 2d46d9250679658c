"""``cbr-xai audit``: the summary, and the list of its subcommands."""

from typing import Annotated

from typer import Context, Option, Typer

from cbr_xai.cli import audit_checks as checks
from cbr_xai.cli import audit_records as records
from cbr_xai.cli import options
from cbr_xai.cli.audit_options import opened, present
from cbr_xai.cli.table_options import with_table_options
from cbr_xai.errors import InputError

app = Typer(rich_markup_mode=None)
for _command in (
    *(records.list_records, records.show, checks.verify, checks.replay, checks.cherry_pick),
    *(records.advice, with_table_options(checks.recourse), with_table_options(checks.reconcile)),
    *(checks.consistency, checks.drift, checks.report),
    *(records.export, records.backup, records.erase),
):
    app.command("list" if _command is records.list_records else None)(_command)


@app.callback(invoke_without_command=True)
def audit(
    context: Context,
    by: Annotated[
        str | None, Option(metavar="COL", help="Show recourse by this feature instead.")
    ] = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Summarise, check, export or erase what was explained.

    Without a subcommand, print a summary. A check that fails exits with 1.
    """
    if name := context.invoked_subcommand:
        if by is not None:
            raise InputError(f"--by stands before '{name}'. Put it after.")
        # Dropping these silently could point `erase` at another case base.
        context.default_map = {name: {"casebase": casebase, "as_json": as_json}}
    elif by is not None:
        checks.recourse(by, casebase=casebase, as_json=as_json)
    else:
        with opened(casebase) as base:
            present("summary", base.summary(), as_json)
