"""What the audit's subcommands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from cbr_xai.cli import output
from cbr_xai.records import Json

if TYPE_CHECKING:
    from cbr_xai.audit.audit import Audit

Subject = Annotated[str | None, Option("--subject", metavar="ID", help="Only this subject.")]
Since = Annotated[
    str | None, Option("--since", metavar="DATE", help="From this UTC date or time on.")
]
Until = Annotated[
    str | None, Option("--until", metavar="DATE", help="Before this UTC date or time.")
]
Outcome = Annotated[str | None, Option("--outcome", metavar="LABEL", help="Only this outcome.")]
LowAgreement = Annotated[
    bool, Option("--low-agreement", help="Only answers whose methods agree little.")
]
Origin = Annotated[
    str | None, Option("--origin", metavar="query|populate", help="Only records made this way.")
]
Last = Annotated[int | None, Option("--last", metavar="N", help="Only the newest N that match.")]
Reason = Annotated[
    str | None, Option("--reason", metavar="COL", help="Only answers with this among the reasons.")
]
Values = Annotated[
    list[str] | None,
    Option("--value", metavar="NAME=VALUE", help="Only rows with this value. Repeatable."),
]
Review = Annotated[
    str | None,
    Option("--review", metavar="STATUS", help="Only unreviewed, accepted, rejected or disputed."),
]
Issued = Annotated[
    bool | None, Option("--issued/--not-issued", help="Only records with, or without, a notice.")
]
Broken = Annotated[bool, Option("--broken", help="Only advice that failed at the latest update.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="FILE",
        help="A model's file or module:function, if it is not where it was. Repeatable.",
    ),
]


@contextmanager
def opened(casebase: str | None, models: list[str] | None = None) -> Iterator["Audit"]:
    """The audit for ``--casebase`` and ``--model``."""
    from cbr_xai.audit.audit import Audit

    with output.prints_aside(), Audit.open(casebase, models) as audit:
        yield audit


def present(check: str, result: Json, as_json: bool) -> None:
    """Print a result, and exit with 1 if it is that of a failed check."""
    if as_json:
        output.print_json(result)
    else:
        from cbr_xai.reports.audit_terminal import show

        show(check, result, output.console())
    if not result.get("ok", True):
        raise Exit(1)
