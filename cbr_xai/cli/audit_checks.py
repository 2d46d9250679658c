"""The audit's subcommands that test something."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cbr_xai.audit import RECENT, SAMPLE
from cbr_xai.cli import audit_options as shared
from cbr_xai.cli import options, output
from cbr_xai.cli.audit_options import opened, present

Sample = Annotated[int, Option(metavar="N", min=1, help="How many records to compute again.")]
Seed = Annotated[int, Option(metavar="N", help="Draws the sample. Choose your own.")]


def verify(
    checkpoint: Annotated[
        str | None,
        Option(metavar="LENGTH:HASH", help="One kept from earlier; it also exposes a rewrite."),
    ] = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Check that nothing was altered, dropped or inserted."""
    with opened(casebase) as audit:
        present("verify", audit.verify(checkpoint), as_json)


def replay(
    id: Annotated[int | None, Argument(metavar="[ID]", help="One record. Default: all.")] = None,
    subject: shared.Subject = None,
    since: shared.Since = None,
    until: shared.Until = None,
    last: shared.Last = None,
    model: shared.Models = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Compute answers again, and list every difference."""
    with opened(casebase, model) as audit:
        result = audit.replay(id, subject=subject, since=since, until=until, last=last)
        present("replay", result, as_json)


def cherry_pick(
    sample: Sample = SAMPLE,
    seed: Seed = 0,
    model: shared.Models = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Find reasons that the whole panel gives and answers hid."""
    with opened(casebase, model) as audit:
        present("cherry_pick", audit.cherry_pick(sample, seed), as_json)


def consistency(
    sample: Sample = SAMPLE,
    seed: Seed = 0,
    model: shared.Models = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Check that people who are alike get the same reasons."""
    with opened(casebase, model) as audit:
        present("consistency", audit.consistency(sample, seed), as_json)


def recourse(
    by: Annotated[str, Option(metavar="COL", help="The column whose values form the groups.")],
    groups: Annotated[
        str | None,
        Option(metavar="FILE", help="A table of ids and COL, if the model does not take COL."),
    ] = None,
    since: shared.Since = None,
    until: shared.Until = None,
    origin: shared.Origin = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare coverage, cost and agreement between groups."""
    with opened(casebase) as audit:
        result = audit.recourse(by, groups, since=since, until=until, origin=origin)
        present("recourse", result, as_json)


def reconcile(
    decisions: Annotated[str, Argument(metavar="FILE", help="A table of decisions; - for stdin.")],
    id_column: Annotated[
        str | None, Option(metavar="COL", help="Default: the case base's id column, or 'subject'.")
    ] = None,
    outcome_column: Annotated[
        str | None,
        Option(metavar="COL", help="Default: 'outcome', 'decision', 'prediction' or the target."),
    ] = None,
    notices: Annotated[
        bool, Option("--notices", help="Also fail if an adverse decision has no notice.")
    ] = False,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Find decisions that were never explained, or never got a notice."""
    with opened(casebase) as audit:
        result = audit.reconcile(decisions, id_column, outcome_column, notices=notices)
        present("reconcile", result, as_json)


def drift(
    last: Annotated[int, Option(metavar="N", min=1, help="How many queries are recent.")] = RECENT,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Test whether recent queries are unlike the stored rows."""
    with opened(casebase) as audit:
        present("drift", audit.drift(last), as_json)


def report(
    html: options.Html = None,
    by: Annotated[
        list[str] | None, Option(metavar="COL", help="Add recourse by this feature. Repeatable.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="LENGTH:HASH", help="Verify against one kept from earlier.")
    ] = None,
    since: shared.Since = None,
    until: shared.Until = None,
    sample: Sample = SAMPLE,
    model: shared.Models = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the checks and write a page to hand over.

    The page is audit-report.html, unless --html names another.
    """
    from cbr_xai.reports.audit_page import audit_page

    page = html or Path("audit-report.html")
    options.writable(page)
    with opened(casebase, model) as audit:
        result = audit.report(by or (), sample, checkpoint, since=since, until=until)
    output.save(page, audit_page(result))
    present("report", result, as_json)
