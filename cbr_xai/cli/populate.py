"""``cbr-xai populate``"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

from cbr_xai.cli import options, output
from cbr_xai.cli.progress import pace, progress

_ERRORS_SHOWN = 20


def populate(
    data: Annotated[
        str | None,
        Argument(metavar="DATA", help="Rows to choose from. Default: the table given to init."),
    ] = None,
    count: Annotated[int, Option(metavar="N", help="How many cases to make sure of.")] = 200,
    regions: options.Masks = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    model: options.Model = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Run every method on diverse rows, to guide later answers.

    Cases are stored as they are done. Running it again resumes, and adds nothing twice.
    """
    from cbr_xai.reports import text

    with options.opened(casebase, model) as engine, progress("Populating") as report:
        if budget := engine.describe()["budget"]:
            output.tell(pace(budget, count))
        result = engine.populate(
            data, count, jobs=jobs, scheduler=scheduler, progress=report, regions=regions
        )
    for error in result.errors[:_ERRORS_SHOWN]:
        output.tell(f"Skipped {error}")
    if (more := len(result.errors) - _ERRORS_SHOWN) > 0:
        output.tell(f"Skipped {text.count(more, 'more row')}; --json lists them all.")
    if as_json:
        output.print_json(asdict(result))
    else:
        present = f" ({result.present:,} already there)" if result.present else ""
        output.say(
            f"Added {text.count(result.added, 'case')}{present}. "
            f"The case base holds {text.count(result.cases, 'case')}."
        )
    if result.errors:
        raise Exit(1 if result.added or result.present else 2)
