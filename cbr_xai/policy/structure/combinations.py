"""Combinations of two fields that the table rules out, such as an add-on without its service.

A field is seen as a few states: its common values, then any other value, then a missing one.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.policy.cells import Cells
from cbr_xai.policy.fields import Fields
from cbr_xai.policy.structure.codes import Codes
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


def rule_name(pair: Json) -> str:
    return "{}: combinations with {}".format(*pair["fields"])


class Combinations:
    """The excluded pairs of states. ``numbers`` gives the field that each name stands for."""

    def __init__(
        self,
        pairs: Sequence[Json],
        states: Json,
        numbers: dict[str, int],
        fields: Fields,
        codes: Codes,
    ) -> None:
        names = list(dict.fromkeys(name for pair in pairs for name in pair["fields"]))
        self._fields, self.names = fields, list(map(rule_name, pairs))
        self._numbers = np.array([numbers[name] for name in names])
        self._codes = codes.of(np.array([fields.columns[numbers[name]][0] for name in names]))
        self._listed = [
            np.array([fields.code(numbers[name], label) for label in states[name]["values"]])
            for name in names
        ]
        # The value that each state is reached with; NaN if advice cannot lead there.
        self._entries = [
            np.append(listed, [states[name].get("typical", np.nan), np.nan])
            for name, listed in zip(names, self._listed, strict=True)
        ]
        sizes = np.array([len(entries) for entries in self._entries])
        self._starts = np.cumsum(sizes) - sizes
        self._pairs = np.array([[names.index(name) for name in pair["fields"]] for pair in pairs]).T
        self._never = np.zeros((sizes.sum(), sizes.sum()), dtype=bool)
        for pair, places in zip(pairs, self._pairs.T, strict=True):
            u, v = (np.array(pair["never"]) + self._starts[places]).T
            self._never[u, v] = self._never[v, u] = True
        self._members = np.zeros((len(pairs), len(names)))
        self._members[np.arange(len(pairs)), self._pairs] = 1
        self.columns: Mask = self._members @ (np.c_[self._numbers] == fields.of) > 0
        self._other = self._starts + sizes - 2
        # For each field, the state of every value that any field lists.
        self._values = np.append(np.unique(np.concatenate(self._listed)), np.nan)
        self._by_rank = np.tile(self._other[:, None], len(self._values))
        for row, listed, start in zip(self._by_rank, self._listed, self._starts, strict=True):
            known = np.flatnonzero(~np.isnan(listed))
            row[np.searchsorted(self._values, listed[known])] = start + known

    def states(self, rows: Matrix) -> Indices:
        """Each row's state in each field, numbered across all fields."""
        values = self._codes.blanked(self._fields.read(self._numbers, rows))
        ranks = self._values.searchsorted(values)
        listed = self._by_rank[np.arange(len(self._numbers)), ranks]
        return np.where(self._values[ranks] == values, listed, self._other + np.isnan(values))

    def broken(self, states: Indices, own: Indices) -> Mask:
        """For each row and pair of fields. A row may keep a combination that it came with."""
        a, b = self._pairs
        changed = states != own
        return np.asarray(self._never[states[:, a], states[:, b]] & (changed[:, a] | changed[:, b]))

    def repair(self, rows: Matrix, own: Indices, cells: Cells) -> Indices:
        """Move the fields that did not change into states that fit those that did.

        Gives the rows that broke a rule.
        """
        states = self.states(rows)
        faulty = (states != own).any(axis=1).nonzero()[0]
        if len(faulty):
            broken = self.broken(states[faulty], own)
            faulty, broken = faulty[wrong := broken.any(axis=1)], broken[wrong]
        if not len(faulty):
            return faulty
        part, states = rows[faulty], states[faulty]
        untried = np.ones(states.shape, dtype=bool)
        for _ in range(STRUCTURE.passes):
            involved = (broken @ self._members > 0) & (states == own) & untried
            if not involved.any():
                break
            for place in involved.any(axis=0).nonzero()[0].tolist():
                self._move(part, states, own, place, involved[:, place].nonzero()[0], cells)
            untried &= ~involved
            broken = self.broken(states, own)
        rows[faulty] = part
        return faulty

    def _move(
        self, rows: Matrix, states: Indices, own: Indices, place: int, among: Indices, cells: Cells
    ) -> None:
        """Take the state that forces the fewest further moves, then the nearest or commonest."""
        field, entries = int(self._numbers[place]), self._entries[place]
        if not len(options := cells.alternatives(field, entries)):
            return
        clashes = self._never[states[among][:, :, None], options + self._starts[place]]
        barred = (clashes & (states[among] != own)[:, :, None]).any(axis=1)
        choice = options[np.where(barred, np.inf, clashes.sum(axis=1)).argmin(axis=1)]
        possible = ~barred.all(axis=1)
        self._fields.write(field, rows, among[possible], entries[choice[possible]])
        states[among[possible], place] = choice[possible] + self._starts[place]
