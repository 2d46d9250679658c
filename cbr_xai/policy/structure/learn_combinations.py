"""Finds the combinations of two fields that never occur, though chance would have made them.

A field is seen as a few states: its common values, then any other value, then a missing one.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Vector
from cbr_xai.policy.structure.lineage import Lineage
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, enough_evidence, significant
from cbr_xai.records import Json

_WORK = 4e10  # multiplications for counting every pair of states


def learn_combinations(fields: Sequence[Column], lineage: Lineage) -> Json:
    """The ``states`` of the fields, and for pairs of fields the states that ``never`` meet."""
    listed = {field: _listed(field) for field in fields}
    states = {field: _states(field.values, values) for field, values in listed.items()}
    usable = sorted((f for f in fields if np.ptp(states[f])), key=lambda f: len(listed[f]))
    fits = np.cumsum([len(listed[field]) + 2 for field in usable]) <= STRUCTURE.all_states
    usable = sorted(usable[: np.count_nonzero(fits)], key=lambda field: field.position)
    if len(usable) < 2:
        return {"states": {}, "pairs": []}
    sizes = np.array([len(listed[field]) + 2 for field in usable])
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(usable)), sizes)
    held = np.column_stack([states[field] for field in usable]) + starts
    pairs, origins = defaultdict(list), [lineage.ancestors([field.name]) for field in usable]
    for u, v in np.argwhere(_excluded(held, owner)).tolist():
        if (a := owner[u]) < (b := owner[v]) and origins[a].isdisjoint(origins[b]):
            pairs[usable[a], usable[b]].append([u - int(starts[a]), v - int(starts[b])])
    return {
        "states": {f.name: _describe(f, listed[f]) for pair in pairs for f in pair},
        "pairs": [{"fields": [a.name, b.name], "never": never} for (a, b), never in pairs.items()],
    }


def _listed(field: Column) -> Vector:
    """The values that are states of their own, commonest first.

    For an amount, only 0 is, and a value that stands out as the one that gaps were filled with.
    """
    values, counts = field.tally
    common = counts >= STRUCTURE.common
    if field.labels is None and field.distinct > STRUCTURE.few_values:
        others = np.where(values == 0, 0, counts)
        common &= (values == 0) | (others > STRUCTURE.filler * np.partition(others, -2)[-2])
    return values[common][np.argsort(-counts[common], kind="stable")][: STRUCTURE.states]


def _states(values: Vector, listed: Vector) -> Indices:
    matches = np.column_stack([values[:, None] == listed, ~np.isnan(values), np.isnan(values)])
    return np.asarray(matches.argmax(axis=1))


def _describe(field: Column, listed: Vector) -> Json:
    """An amount also has a ``typical`` value, for when it must move along to a value but 0."""
    description: Json = {"values": [field.label(value) for value in listed]}
    others = field.values[field.present & ~np.isin(field.values, listed)]
    if field.labels is None and len(others) >= STRUCTURE.common:
        description["typical"] = significant(float(np.median(others)), 2)
    return description


def _excluded(held: Indices, owner: Indices) -> Mask:
    """Which two states never meet, although independent fields would have made them.

    If u rows have one state, and a share p has another, the chance of no overlap is at most
    (1 - p) ** u. That also tests whether one state always comes with the same other state.
    """
    held = held[: max(STRUCTURE.rows[0], int(_WORK / len(owner) ** 2))]
    marks = np.zeros((len(held), len(owner)), dtype=np.float32)
    np.put_along_axis(marks, held, 1, axis=1)
    together, counts = marks.T @ marks, marks.sum(axis=0)
    shares = (counts / len(held)).clip(1e-9, 1 - 1e-7)
    needed = enough_evidence(2 * int(np.sum(counts > 0)) ** 2)
    rows = np.where(counts >= STRUCTURE.common, counts, 0)[:, None]
    never = (together <= STRUCTURE.overlap * rows * shares) & (-rows * np.log1p(-shares) > needed)
    always = rows - together <= STRUCTURE.overlap * rows * (1 - shares)
    always &= (-rows * np.log(shares) > needed) & (owner[:, None] != owner)
    for u, v in np.argwhere(always).tolist():
        never[u] |= (owner == owner[v]) & (np.arange(len(owner)) != v)
    never[:, counts == 0] &= np.diff(owner, append=-1)[counts == 0] == 0  # a gap is never advised
    return np.asarray(never | never.T)
