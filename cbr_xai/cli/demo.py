"""``cbr-xai demo``"""

import shlex
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Exit, Option

from cbr_xai.cli import options, output
from cbr_xai.cli.progress import progress

_MODEL, _APPLICANT = "demo-model.skops", "demo-applicant.csv"


def demo(
    count: Annotated[int, Option(metavar="N", min=1, help="How many cases to populate.")] = 48,
    html: options.Html = None,
    casebase: Annotated[
        str | None,
        Option(
            metavar="FOLDER_OR_URL",
            help="Keep the demo's case base in this new place. Default: a temporary folder.",
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a credit model, explain a refusal and audit it.

    No existing case base is touched.
    """
    from cbr_xai.store.casebase import CaseBase
    from cbr_xai.store.location import is_url

    if casebase:
        CaseBase.ensure_absent(casebase)
    output.tell("1. Training a model on the German credit table (Hans Hofmann, 1994, CC BY 4.0)")
    from cbr_xai.data.credit import POLICY, TARGET, credit_example
    from cbr_xai.engine import Engine
    from cbr_xai.reports import past
    from cbr_xai.reports.overview import verification_text
    from cbr_xai.reports.terminal import show_explanation

    with TemporaryDirectory(prefix="cbr-xai-demo-") as temporary, output.prints_aside():
        place = casebase or temporary
        model, training, applicant = credit_example()
        folder = Path(casebase).expanduser() if casebase and not is_url(casebase) else None
        if folder:
            model = _keep(folder, model, applicant)
        with Engine.create(
            place, model=model, data=training, target=TARGET, policy=POLICY
        ) as engine:
            output.tell("2. Populating the case base: every method runs on each case")
            with progress("Populating") as report:
                engine.populate(count=count, progress=report)
            output.tell("3. Explaining a declined applicant whom the model has not seen\n")
            explanation = engine.explain(applicant, subject="A-17")
        if as_json:
            output.print_json(explanation.record)
        else:
            show_explanation(explanation.record, output.console(), past.lines(explanation))
        output.tell("\n4. Auditing")
        with CaseBase.open(place) as store:
            audit = store.verify()
    if as_json:
        output.print_json(asdict(audit))
    else:
        output.say(verification_text(audit))
    if html:
        output.save(html, explanation.to_html())
    if not audit.ok:
        raise Exit(1)
    output.tell(f"\n{_next_step(folder)}")


def _keep(folder: Path, model: Any, applicant: Any) -> Path:
    """Save what later commands need. Loading a skops file runs no code, so it needs no trust."""
    import skops.io

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    applicant.to_csv(folder / _APPLICANT, index=False)
    skops.io.dump(model, folder / _MODEL)
    return folder / _MODEL


def _next_step(folder: Path | None) -> str:
    if folder is None:
        return "For your own model: cbr-xai init DATA --model FILE --target COL"
    asking = f"explain {shlex.quote(str(folder / _APPLICANT))} --set credit_amount=2000"
    return f"Next: {options.command(asking, str(folder))}"
