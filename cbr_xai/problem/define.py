"""From a user's model and table to what the case base stores about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.models.calling import Calling
from cbr_xai.models.checks import check_deterministic
from cbr_xai.models.identity import fingerprint
from cbr_xai.models.labelling import named_wrapper
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.policy.adverse import adverse_outcome
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.problem.decision import Decision
from cbr_xai.problem.embedding import describe_embedding
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.problem.population import describe_population
from cbr_xai.problem.sample import content_order
from cbr_xai.problem.settings import Settings
from cbr_xai.records import Json, ReferenceRow, Value
from cbr_xai.records.spec import Panel, Spec
from cbr_xai.tables.schema import Schema, instances
from cbr_xai.tables.training import Training


@dataclass(frozen=True)
class Choices:
    """What the user says about a problem, beyond the model and the table."""

    target: str | None = None
    id_column: str | None = None
    categorical: Sequence[str] = ()
    labels: Sequence[Value] | None = None
    policy: Policy = field(default_factory=Policy)
    threshold: Mapping[Any, float] = field(default_factory=dict)
    reference: Value = None  # None, "borderline" or an outcome
    settings: Settings = field(default_factory=Settings)
    panel: Panel = field(default_factory=lambda: Panel(explainers=[], generators=[]))
    seed: int = 0
    regions: Any = None  # for images: "grid", "superpixels" or masks
    image_size: Any = None
    source: Json | None = None  # where the model came from, if from a file
    calling: Json | None = None  # the fields of ``Calling``
    fingerprint: str | None = None  # set if the model is one that was registered before


def sample_references(
    training: Training, model: Any, choices: Choices
) -> tuple[list[ReferenceRow], ModelWrapper]:
    """A fair sample of the table, plus the rows that keep its ranges, categories and outcomes."""
    frame = training.frame
    size = int(np.clip(SAMPLING.sample_cells // frame.shape[1], *SAMPLING.sample_rows))
    order = content_order(frame, training.columns)
    ranks = _notable(frame.iloc[order], training.columns)
    sampled, notable = order[:size], order[ranks]
    screened = order[np.union1d(np.arange(len(order))[: size * SAMPLING.screened], ranks)]
    rows = instances(frame.iloc[screened], training.columns)
    schema = Schema(training.columns, rows)
    targets = training.labels
    wrapper = named_wrapper(
        model, schema, choices.labels, targets, screened.tolist(), choices.calling
    )
    outputs = wrapper(schema.rows)
    check_deterministic(wrapper, schema.rows[:64])
    outcomes = _decision(wrapper, outputs, choices).outcomes(outputs)
    in_sample = np.isin(screened, sampled)
    kept = in_sample | np.isin(screened, notable)
    for outcome in np.unique(outcomes):
        short = SAMPLING.per_outcome - np.count_nonzero(kept & (outcomes == outcome))
        kept[np.flatnonzero(~kept & (outcomes == outcome))[: max(short, 0)]] = True
    references: list[ReferenceRow] = [
        {
            "id": number,
            "subject": training.subjects[screened[place]] if training.subjects else None,
            "instance": rows[place],
            "output": outputs[place].tolist(),
            "label": targets[screened[place]] if targets else None,
            "sampled": bool(in_sample[place]),
        }
        for number, place in enumerate(np.flatnonzero(kept).tolist())
    ]
    return references, ModelWrapper(
        wrapper.predictor, Schema(training.columns, [r["instance"] for r in references])
    )


def _notable(frame: pd.DataFrame, columns: Sequence[Json]) -> Indices:
    """Each column's extremes, one row of each category, and one with the value missing."""
    places: list[Any] = []
    for description, (_, column) in zip(columns, frame.items(), strict=True):
        places.extend(np.flatnonzero(column.isna())[:1])
        if description["kind"] == "category":
            places.extend(np.flatnonzero(~column.duplicated()))
        elif column.notna().any():
            dated = description["kind"] == "date"
            form = description.get("date_format")
            as_times = partial(pd.to_datetime, format=form, errors="coerce", utc=True)
            values = as_times(column) if dated else column
            places.extend([values.argmin(), values.argmax()])
    return np.array(places, dtype=np.intp)


def _decision(wrapper: ModelWrapper, outputs: Matrix, choices: Choices) -> Decision:
    labels = wrapper.predictor.labels
    threshold = choices.threshold or wrapper.predictor.threshold
    if labels is not None:
        return Decision(labels, threshold)
    centre, spread = (float(f"{value:.6g}") for value in (np.median(outputs), outputs.std()))
    return Decision(None, threshold, centre, spread)


def describe(
    references: Sequence[ReferenceRow],
    wrapper: ModelWrapper,
    choices: Choices,
    embed: bool = True,
    structure: Json | None = None,
) -> Spec:
    """The problem's spec. ``wrapper.schema`` must have been learnt from these references."""
    schema, predictor = wrapper.schema, wrapper.predictor
    Rules(
        choices.policy, schema, learnt=structure, offset=Calling.of(choices.calling).offset_column
    )
    outputs = np.array([row["output"] for row in references])
    sampled = np.array([row["sampled"] for row in references])
    ids = np.array([row["id"] for row in references])
    decision = _decision(wrapper, outputs[sampled], choices)
    adverse_outcome(choices.policy.adverse, decision.index if decision.labels else None)
    rng = np.random.default_rng(choices.seed)
    name, members = reference_members(choices.reference, decision, outputs, np.flatnonzero(sampled))
    labels = predictor.labels or []
    return Spec(
        columns=schema.columns,
        target=choices.target,
        id_column=choices.id_column,
        categorical=list(choices.categorical),
        model=choices.source,
        labels=predictor.labels,
        own_labels=list(choices.labels) if choices.labels else None,
        scale=predictor.scale if labels else "model output",
        threshold=[[labels[n], cutoff] for n, cutoff in decision.cutoffs.items()],
        own_threshold=bool(choices.threshold),
        output=[decision.centre, decision.spread],
        policy=choices.policy.to_dict(),
        settings=choices.settings.to_dict(),
        panel=choices.panel,
        seed=choices.seed,
        reference=choices.reference,
        populations=[describe_population(name, schema, outputs, members, ids)],
        embedding=describe_embedding(schema, _importance(wrapper, outputs, rng)) if embed else None,
        far=_far(schema, rng),
        structure=structure,
        calling=predictor.calling.to_json(),
        fingerprint=choices.fingerprint or fingerprint(choices.source, outputs),
    )


def reference_members(
    reference: Value, decision: Decision, outputs: Matrix, sampled: Indices
) -> tuple[str, Indices]:
    if reference is None:
        return "all rows", sampled
    outcomes = decision.outcomes(outputs)
    if reference == "borderline" and reference not in (decision.labels or []):
        if decision.labels is None:
            raise InputError("the model predicts a number, so no row is borderline.")
        leads = np.array([decision.lead(outputs, n) for n in range(len(decision.labels))])
        nearest = np.argsort(leads.max(axis=0), kind="stable")
        return "rows nearest the cut-off", nearest[
            : max(1, int(SAMPLING.borderline * len(nearest)))
        ]
    members = np.flatnonzero(outcomes == decision.index(reference))
    if not len(members):
        raise InputError(f"the model predicts {reference!r} for no row. Choose another reference.")
    return f"rows predicted {reference}", members


def _importance(wrapper: ModelWrapper, outputs: Matrix, rng: np.random.Generator) -> Vector:
    """How far the outputs move when one feature is taken from another row."""
    rows, width = wrapper.schema.rows, len(wrapper.schema)
    count = int(np.clip(10_000 // width, 32, 256))
    own, other = rng.integers(len(rows), size=(2, count))
    parts = np.array_split(np.eye(width, dtype=bool), -(-width * count // wrapper.batch))
    mixed = (np.where(part[:, None], rows[other], rows[own]).reshape(-1, width) for part in parts)
    moved = np.concatenate(list(map(wrapper, mixed))).reshape(width, count, -1) - outputs[own]
    importance: Vector = np.abs(moved).mean(axis=(1, 2))
    return importance


def _far(schema: Schema, rng: np.random.Generator) -> float:
    """A distance that hardly any row has to the nearest of a dozen rows drawn at random."""
    rows = schema.rows[rng.permutation(len(schema.rows))[:256]]
    others = schema.rows[rng.integers(len(schema.rows), size=(len(rows), 12))]
    nearest = schema.distance(rows[:, None], others).min(axis=1)
    return float(f"{np.quantile(nearest, 0.99):.3g}")
