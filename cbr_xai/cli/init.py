"""``cbr-xai init``"""

from typing import Annotated

from typer import Argument, Option

from cbr_xai.cli import calling, choices, options, output
from cbr_xai.cli.progress import pace


def init(
    data: Annotated[
        str,
        Argument(
            metavar="DATA", help="The model's training table (- for stdin), or a folder of images."
        ),
    ],
    model: Annotated[
        str, Option("--model", metavar="FILE", help="The model's file, or module:function.")
    ],
    target: Annotated[
        str | None, Option(metavar="COL", help="The column that the model predicts, if any.")
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="COL", help="The column that says whom a row is about.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column whose numbers are codes. Repeatable."),
    ] = None,
    policy: choices.PolicyFile = None,
    immutable: choices.Immutable = None,
    increase_only: choices.IncreaseOnly = None,
    mutable: choices.Mutable = None,
    adverse: choices.Adverse = None,
    threshold: choices.Threshold = None,
    labels: choices.Labels = None,
    reference: choices.Reference = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes every random choice.")] = 0,
    regions: Annotated[
        str | None,
        Option(metavar="MASKS", help="For images: a folder of masks, grid or superpixels."),
    ] = None,
    image_size: Annotated[
        tuple[int, int] | None,
        Option(metavar="HEIGHT WIDTH", help="For images: the size that the model takes."),
    ] = None,
    setting: choices.Setting = None,
    missing: calling.Missing = None,
    sparse: calling.Sparse = None,
    offset: calling.Offset = None,
    rounds: calling.Rounds = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a case base for a model and its table."""
    from cbr_xai.engine import Engine
    from cbr_xai.reports.overview import show_overview

    with (
        output.prints_aside(),
        Engine.create(
            casebase,
            model=model,
            data=data,
            target=target,
            id_column=id_column,
            categorical=categorical or (),
            policy=choices.read_policy(policy, immutable, increase_only, mutable, adverse),
            threshold=choices.read_threshold(threshold),
            labels=choices.read_labels(labels),
            reference=reference,
            seed=seed,
            regions=regions,
            image_size=image_size,
            calling=calling.read_calling(
                missing=missing, sparse=sparse, offset=offset, rounds=rounds
            ),
            **choices.read_settings(setting),
        ) as engine,
    ):
        overview = engine.describe()
    if as_json:
        output.print_json(overview)
        return
    output.say(f"Made the case base at {overview['casebase']}.\n")
    show_overview(overview, output.console())
    if budget := overview["budget"]:
        output.say(f"\n{pace(budget, 200)}")
    output.say(f"\nNext: {options.command('populate', casebase and overview['casebase'])}")
