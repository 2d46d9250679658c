"""``cbr-xai demo``"""

import shlex
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from cbr_xai.cli import options, output
from cbr_xai.cli import serve as serving
from cbr_xai.cli.progress import progress

if TYPE_CHECKING:
    from cbr_xai.engine import Engine
    from cbr_xai.explanation import Explanation
    from cbr_xai.store.entries import Verification

_MODEL, _APPLICANT = "demo-model.skops", "demo-applicant.csv"
_REFUSALS = 15  # the demo explains this many, and shows the middle one


def demo(
    count: Annotated[int, Option(metavar="N", min=1, help="How many cases to populate.")] = 48,
    html: options.Html = None,
    serve: Annotated[
        bool, Option("--serve", help="Then open the review desk on a day's worth of decisions.")
    ] = False,
    port: serving.Port = 0,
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
    with ExitStack() as stack:
        listener = stack.enter_context(serving.listening(serving.HOST, port)) if serve else None
        output.tell(
            "1. Training a model on the German credit table (Hans Hofmann, 1994, CC BY 4.0)"
        )
        from pandas import DataFrame

        from cbr_xai.data.credit import POLICY, TARGET, credit_example
        from cbr_xai.engine import Engine

        place = casebase or stack.enter_context(TemporaryDirectory(prefix="cbr-xai-demo-"))
        stack.enter_context(output.prints_aside())
        model, training, unseen = credit_example()
        declined = unseen[model.predict(unseen) == POLICY["adverse"]][:_REFUSALS]
        folder = Path(casebase).expanduser() if casebase and not is_url(casebase) else None
        if folder:
            model = _keep(folder, model)
        engine = stack.enter_context(
            Engine.create(place, model=model, data=training, target=TARGET, policy=POLICY)
        )
        output.tell("2. Populating the case base: every method runs on each case")
        with progress("Populating") as report:
            engine.populate(count=count, progress=report)
        output.tell(
            f"3. Explaining {len(declined)} declined applicants whom the model has not seen. "
            "This is the middle\n   one by how well its reasons support its advice.\n"
        )
        explanation = _typical(_explain(engine, declined))
        if folder:
            DataFrame([explanation.instance]).to_csv(folder / _APPLICANT, index=False)
        _show(explanation, as_json)
        output.tell("\n4. Auditing")
        with CaseBase.open(place) as store:
            _show_audit(store.verify(), as_json)
        if html:
            output.save(html, explanation.to_html())
        if listener is None:
            output.tell(f"\n{_next_step(folder)}")
            return
        output.tell("\n5. Explaining the rest of the day's applicants, and weighing the features")
        _explain(engine, unseen.drop(index=declined.index))
        engine.importance()
        serving.run(engine, place, listener, as_json=as_json, browse=True)


def _explain(engine: "Engine", applicants: Any) -> list["Explanation"]:
    """A subject is the applicant's row in the table."""
    rows = applicants.to_dict("index").items()
    return engine.explain_each([{"row": row, "subject": f"A-{n + 1}"} for n, row in rows])


def _typical(explanations: list["Explanation"]) -> "Explanation":
    ranked = sorted(explanations, key=lambda each: each.agreement["support"] or 0.0)
    return ranked[len(ranked) // 2]


def _show(explanation: "Explanation", as_json: bool) -> None:
    from cbr_xai.reports import past
    from cbr_xai.reports.terminal import show_explanation

    if as_json:
        output.print_json(explanation.record)
    else:
        show_explanation(explanation.record, output.console(), past.lines(explanation))


def _show_audit(audit: "Verification", as_json: bool) -> None:
    from cbr_xai.reports.overview import verification_text

    if as_json:
        output.print_json(asdict(audit))
    else:
        output.say(verification_text(audit))
    if not audit.ok:
        raise Exit(1)


def _keep(folder: Path, model: Any) -> Path:
    """Save the model for later commands. A skops file runs no code, so it needs no trust."""
    import skops.io

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    skops.io.dump(model, folder / _MODEL)
    return folder / _MODEL


def _next_step(folder: Path | None) -> str:
    if folder is None:
        return "For your own model: cbr-xai init DATA --model FILE --target COL"
    asking = f"explain {shlex.quote(str(folder / _APPLICANT))} --set credit_amount=2000"
    return f"Next: {options.command(asking, str(folder))}"
