"""``cbr-xai similar``"""

import sys
from typing import Annotated

from typer import Argument, Option

from cbr_xai.cli import options, output
from cbr_xai.errors import InputError


def similar(
    rows: Annotated[
        str | None,
        Argument(metavar="[ROWS]", help="A table of rows (- for stdin), an image, or a folder."),
    ] = None,
    number: Annotated[
        int | None, Option("--id", metavar="ID", help="A recorded explanation instead of ROWS.")
    ] = None,
    count: Annotated[int, Option(metavar="N", min=1, help="How many decisions to show.")] = 5,
    regions: options.Masks = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the recorded decisions nearest to a row.

    The nearest with another outcome is shown too. Nothing is stored, and no model is needed.
    """
    if rows is not None and number is not None:
        raise InputError("Give ROWS or --id, not both.")
    if rows is None and number is None and sys.stdin.isatty():
        raise InputError("Nothing to compare. Name a table of rows, or give --id.")
    from cbr_xai.memory.recall import Memory
    from cbr_xai.reports import past, past_terminal
    from cbr_xai.similar import search
    from cbr_xai.store.casebase import CaseBase

    asked = rows or "-" if number is None else number
    with CaseBase.open(casebase) as store:
        for place, (name, found) in enumerate(search(Memory(store), asked, count, regions), 1):
            if as_json:
                for precedent in past.shown(found):
                    output.print_json({"row": place} | precedent)
                continue
            if place > 1:
                output.say("")
            past_terminal.show_similar(f"Nearest to {name}", found, output.console())
