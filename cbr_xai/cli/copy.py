"""``cbr-xai copy``"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit

from cbr_xai.cli import options, output
from cbr_xai.errors import InputError


def copy(
    destination: Annotated[
        str, Argument(metavar="DESTINATION", help="A folder or PostgreSQL URL with no case base.")
    ],
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Copy the case base into PostgreSQL or a folder.

    The ledger is copied as it is, and verified in its new place.
    """
    from cbr_xai.reports.overview import verification_text
    from cbr_xai.store.casebase import CaseBase

    if not destination:
        raise InputError("The destination is empty. Name a folder or a PostgreSQL URL.")
    with CaseBase.open(casebase) as source:
        source.copy_to(destination)
    with CaseBase.open(destination) as copied:
        result = copied.verify()
    if as_json:
        output.print_json({"casebase": copied.location, **asdict(result)})
    else:
        output.say(f"Copied to {copied.location}.\n{verification_text(result)}")
    if not result.ok:
        raise Exit(1)
