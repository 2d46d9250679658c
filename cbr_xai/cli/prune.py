"""``cbr-xai prune``"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from cbr_xai.cli import options, output


def prune(
    keep: Annotated[
        int | None,
        Option(metavar="N", help="Keep about this many. Default: as few as cover the rest."),
    ] = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Stop retrieving cases that teach nothing new.

    Their records stay in the ledger.
    """
    from cbr_xai.reports.text import count, percent

    with options.opened(casebase) as engine:
        result = engine.prune(keep)
    if as_json:
        output.print_json(asdict(result))
    else:
        output.say(
            f"Kept {result.after:,} of {count(result.before, 'case')}, covering "
            f"{percent(result.coverage)} of them. Every record is still in the ledger."
        )
    if keep is not None and result.after > keep:
        output.tell(
            "Accepted cases always stay, and so do as many of each outcome as the setting "
            "'neighbours' asks for."
        )
