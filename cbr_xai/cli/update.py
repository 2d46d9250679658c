"""``cbr-xai update``"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from cbr_xai.cli import calling, choices, options, output


def update(
    data: Annotated[
        str | None, Argument(metavar="DATA", help="A new reference table; - for stdin.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="The new model's file, or module:function.")
    ] = None,
    policy: choices.PolicyFile = None,
    immutable: choices.Immutable = None,
    increase_only: choices.IncreaseOnly = None,
    mutable: choices.Mutable = None,
    adverse: choices.Adverse = None,
    threshold: choices.Threshold = None,
    labels: choices.Labels = None,
    reference: choices.Reference = None,
    setting: choices.Setting = None,
    regions: options.Masks = None,
    missing: calling.Missing = None,
    sparse: calling.Sparse = None,
    offset: calling.Offset = None,
    rounds: calling.Rounds = None,
    casebase: options.Casebase = None,
    as_json: options.AsJson = False,
) -> None:
    """Register a new model, table or policy; re-check the cases.

    What you do not name stays as it is. --policy replaces the rules, while options such as
    --immutable add to them. Old explanations stay auditable.
    """
    from cbr_xai.reports.past_terminal import show_advice
    from cbr_xai.reports.text import count, listing

    with options.opened(casebase) as engine:
        before = engine.describe()
        result = engine.update(
            model=model,
            data=data,
            regions=regions,
            policy=choices.read_policy(
                policy, immutable, increase_only, mutable, adverse, before["policy"]
            ),
            threshold=choices.read_threshold(threshold),
            labels=choices.read_labels(labels),
            reference=reference,
            calling=calling.read_calling(
                missing=missing, sparse=sparse, offset=offset, rounds=rounds
            ),
            **choices.read_settings(setting),
        )
    if as_json:
        output.print_json(asdict(result))
        return
    output.say(f"Updated the {listing(result.changed)}. Kept {count(result.kept, 'case')}.")
    for cause, number in result.dropped.items():
        output.say(f"Dropped {count(number, 'case')}: {cause}")
    if result.advice["checked"] or result.advice["unchecked"]:
        show_advice(result.advice, output.console())
    if result.dropped:
        output.say(f"Next: {options.command('populate', casebase and before['casebase'])}")
