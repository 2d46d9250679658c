"""``cbr-xai feedback``"""

import getpass
from contextlib import suppress
from typing import Annotated, Literal

from typer import Argument, Option

from cbr_xai.cli import options, output
from cbr_xai.errors import InputError

_EFFECTS = {
    "accept": "Accepted explanation {}.",
    "reject": "Rejected explanation {}. It guides no later answer.",
}


def feedback(
    number: Annotated[int, Argument(metavar="ID", help="The explanation's number.")],
    accept: Annotated[bool, Option("--accept", help="Let it guide later answers.")] = False,
    reject: Annotated[bool, Option("--reject", help="Stop it guiding later answers.")] = False,
    infeasible: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A feature that this person cannot change. Repeatable."),
    ] = None,
    dispute: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A reason that you think is wrong. Repeatable."),
    ] = None,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="Who says so. Default: your login name.")
    ] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="A remark for the ledger.")] = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Accept or reject an explanation, dispute a reason, or rule out a change."""
    from cbr_xai.reports.text import listing

    if accept and reject:
        raise InputError("Give --accept or --reject, not both.")
    if not (accept or reject or infeasible or dispute):
        raise InputError("Give --accept, --reject, --dispute COL or --infeasible COL.")
    verdict: Literal["accept", "reject"] | None = (
        "accept" if accept else "reject" if reject else None
    )
    features, reasons = infeasible or [], dispute or []
    if reviewer is None:
        with suppress(KeyError, OSError):  # a container's user may have no name
            reviewer = getpass.getuser()
    with options.opened(casebase) as engine:
        engine.feedback(
            number, verdict, infeasible=features, note=note, reviewer=reviewer, dispute=reasons
        )
    if as_json:
        said = {"id": number, "verdict": verdict, "infeasible": features, "note": note}
        output.print_json(said | {"reviewer": reviewer, "disputed": reasons})
        return
    if verdict:
        output.say(_EFFECTS[verdict].format(number))
    if reasons:
        output.say(f"Disputed {listing(reasons)}. The reason stays on record, beside the dispute.")
    if features:
        output.say(f"Explain the row again for advice that leaves {listing(features)} alone.")
