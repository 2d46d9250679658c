"""From a user's model and table to what the case base stores about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError
from cbr_xai.problem.arrays import Indices, Matrix, Vector
from cbr_xai.problem.decision import Decision
from cbr_xai.problem.door import Door
from cbr_xai.problem.embedding import describe_embedding
from cbr_xai.problem.labelling import named_door
from cbr_xai.problem.limits import Rules
from cbr_xai.problem.models.checks import check_deterministic
from cbr_xai.problem.policy import Policy
from cbr_xai.problem.population import describe_population
from cbr_xai.problem.schema import Schema, instances
from cbr_xai.problem.settings import Settings
from cbr_xai.problem.tables.training import Training
from cbr_xai.records import Json, ReferenceRow, Value

_SAMPLE_ROWS = (1_000, 5_000)  # fewest and most rows that are sampled from a large table
_SAMPLE_CELLS = 150_000
_SCREENED = 5  # times as many rows are predicted, to find those of a rare outcome
_PER_OUTCOME = 200
_BORDERLINE = 0.1  # the share of rows nearest a cut-off that count as borderline


@dataclass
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
    panel: Json = field(default_factory=dict)  # the names of the default methods
    seed: int = 0
    regions: Any = None  # for images: "grid", "superpixels" or masks
    image_size: Any = None
    source: Json | None = None  # where the model came from, if from a file


def sample_references(
    training: Training, model: Any, choices: Choices
) -> tuple[list[ReferenceRow], Door]:
    """A random sample of the table, plus the rows that keep its ranges, categories and outcomes."""
    frame = training.frame
    size = int(np.clip(_SAMPLE_CELLS // frame.shape[1], *_SAMPLE_ROWS))
    order = np.random.default_rng(choices.seed).permutation(len(frame))
    sampled, notable = order[:size], _notable(frame, training.columns)
    screened = np.union1d(order[: size * _SCREENED], notable)
    rows = instances(frame.iloc[screened], training.columns)
    schema = Schema(training.columns, rows)
    targets = training.labels
    door = named_door(model, schema, choices.labels, targets, screened.tolist())
    outputs = door(schema.rows)
    check_deterministic(door, schema.rows[:64])
    outcomes = _decision(door, outputs, choices).outcomes(outputs)
    in_sample = np.isin(screened, sampled)
    kept = in_sample | np.isin(screened, notable)
    for outcome in np.unique(outcomes):
        short = _PER_OUTCOME - np.count_nonzero(kept & (outcomes == outcome))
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
    return references, Door(
        door.predictor, Schema(training.columns, [r["instance"] for r in references])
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
            values = pd.to_datetime(column, format=form, errors="coerce") if dated else column
            places.extend([values.argmin(), values.argmax()])
    return np.array(places, dtype=np.intp)


def _decision(door: Door, outputs: Matrix, choices: Choices) -> Decision:
    labels = door.predictor.labels
    threshold = choices.threshold or door.predictor.threshold
    if labels is not None:
        return Decision(labels, threshold)
    centre, spread = (float(f"{value:.6g}") for value in (np.median(outputs), outputs.std()))
    return Decision(None, threshold, centre, spread)


def describe(
    references: Sequence[ReferenceRow], door: Door, choices: Choices, embed: bool = True
) -> Json:
    """The problem's spec. ``door.schema`` must have been learnt from these references."""
    schema, predictor = door.schema, door.predictor
    Rules(choices.policy, schema)
    outputs = np.array([row["output"] for row in references])
    sampled = np.array([row["sampled"] for row in references])
    ids = np.array([row["id"] for row in references])
    decision = _decision(door, outputs[sampled], choices)
    rng = np.random.default_rng(choices.seed)
    name, members = reference_members(choices.reference, decision, outputs, np.flatnonzero(sampled))
    labels = predictor.labels or []
    return {
        "columns": schema.columns,
        "target": choices.target,
        "id_column": choices.id_column,
        "categorical": list(choices.categorical),
        "model": choices.source,
        "labels": predictor.labels,
        "own_labels": choices.labels and list(choices.labels),
        "scale": predictor.scale if labels else "model output",
        "threshold": [[labels[n], cutoff] for n, cutoff in decision.cutoffs.items()],
        "own_threshold": bool(choices.threshold),
        "output": [decision.centre, decision.spread],
        "policy": choices.policy.to_dict(),
        "settings": choices.settings.to_dict(),
        "panel": choices.panel,
        "seed": choices.seed,
        "reference": choices.reference,
        "populations": [describe_population(name, schema, outputs, members, ids)],
        "embedding": describe_embedding(schema, _importance(door, outputs, rng)) if embed else None,
        "far": _far(schema, rng),
    }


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
        return "rows nearest the cut-off", nearest[: max(1, int(_BORDERLINE * len(nearest)))]
    members = np.flatnonzero(outcomes == decision.index(reference))
    if not len(members):
        raise InputError(f"the model predicts {reference!r} for no row. Choose another reference.")
    return f"rows predicted {reference}", members


def _importance(door: Door, outputs: Matrix, rng: np.random.Generator) -> Vector:
    """How far the outputs move when one feature is taken from another row."""
    rows, width = door.schema.rows, len(door.schema)
    count = int(np.clip(10_000 // width, 32, 256))
    own, other = rng.integers(len(rows), size=(2, count))
    parts = np.array_split(np.eye(width, dtype=bool), -(-width * count // door.batch))
    mixed = (np.where(part[:, None], rows[other], rows[own]).reshape(-1, width) for part in parts)
    moved = np.concatenate(list(map(door, mixed))).reshape(width, count, -1) - outputs[own]
    importance: Vector = np.abs(moved).mean(axis=(1, 2))
    return importance


def _far(schema: Schema, rng: np.random.Generator) -> float:
    """A distance that hardly any row has to the nearest of a dozen rows drawn at random."""
    rows = schema.rows[rng.permutation(len(schema.rows))[:256]]
    others = schema.rows[rng.integers(len(schema.rows), size=(len(rows), 12))]
    nearest = schema.distance(rows[:, None], others).min(axis=1)
    return float(f"{np.quantile(nearest, 0.99):.3g}")
