"""Combinations of two fields that the table rules out, such as an add-on without its service."""

import math
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Passed, kernel
from cbr_xai.policy.cells import Cells, may_choose, place
from cbr_xai.policy.fields import Fields, set_value, value_of
from cbr_xai.policy.structure.codes import amount
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Json


def rule_name(pair: Json) -> str:
    return "{}: combinations with {}".format(*pair["fields"])


class Combinations(Passed):
    """The excluded pairs of states. ``numbers`` gives the field that each name stands for.

    A field's states are its listed values, then any other value, then a missing one. They are
    numbered across all the fields.
    """

    fields: Fields
    members: Indices  # the fields that have rules
    starts: Indices  # each member's first state
    entries: Vector  # the value that each state is reached with; NaN if advice cannot lead there
    pairs: Indices  # of members, shape (rules, 2)
    never: Mask  # by two states

    def __init__(
        self, pairs: Sequence[Json], states: Json, numbers: dict[str, int], fields: Fields
    ) -> None:
        names = list(dict.fromkeys(name for pair in pairs for name in pair["fields"]))
        self.fields, self.names = fields, list(map(rule_name, pairs))
        self.members = np.array([numbers[name] for name in names])
        entries = [
            [fields.code(numbers[name], label) for label in states[name]["values"]]
            + [states[name].get("typical", np.nan), np.nan]
            for name in names
        ]
        self.entries, self.starts = np.concatenate(entries), np.cumsum([0, *map(len, entries)])
        self.pairs = np.array([[names.index(name) for name in pair["fields"]] for pair in pairs])
        self.never = np.zeros((len(self.entries),) * 2, dtype=bool)
        for pair, places in zip(pairs, self.pairs, strict=True):
            u, v = (np.array(pair["never"]) + self.starts[places]).T
            self.never[u, v] = self.never[v, u] = True
        self.columns: Mask = (self.members[self.pairs][:, :, None] == fields.of).any(axis=1)

    def broken(self, rows: Matrix, cells: Cells) -> Mask:
        """For each row and pair of fields. A row may keep a combination that it came with."""
        broken = np.zeros((len(rows), len(self.pairs)), dtype=bool)
        _find_broken(self, cells, rows, np.empty((2, len(self.members)), np.intp), broken)
        return broken

    def repair(self, rows: Matrix, cells: Cells, faulty: Mask) -> None:
        """Move the fields that did not change into states that fit those that did.

        The rows that broke a rule are marked as ``faulty``.
        """
        _repair(self, cells, rows, np.empty((3, len(self.members)), np.intp), faulty)


def _read_states(rules: Combinations, cells: Cells, row: Vector, states: Indices) -> None:
    for m in range(len(states)):
        field, other = rules.members[m], rules.starts[m + 1] - 2
        value = value_of(rules.fields, field, row)
        value = amount(cells.frame.codes, rules.fields.first[field], value)
        state = other + 1 if math.isnan(value) else rules.starts[m]
        while state < other and rules.entries[state] != value:
            state += 1
        states[m] = state


def _breaks(rules: Combinations, pair: int, states: Indices, own: Indices) -> bool:
    a, b = rules.pairs[pair, 0], rules.pairs[pair, 1]
    return bool((states[a] != own[a] or states[b] != own[b]) and rules.never[states[a], states[b]])


@kernel
def _find_broken(
    rules: Combinations, cells: Cells, rows: Matrix, room: Indices, broken: Mask
) -> None:
    own, states = room[0], room[1]
    _read_states(rules, cells, cells.x, own)
    for r in range(len(rows)):
        _read_states(rules, cells, rows[r], states)
        for pair in range(len(rules.pairs)):
            broken[r, pair] = _breaks(rules, pair, states, own)


@kernel
def _repair(rules: Combinations, cells: Cells, rows: Matrix, room: Indices, faulty: Mask) -> None:
    own, states, turns = room[0], room[1], room[2]  # the pass in which each member may move
    _read_states(rules, cells, cells.x, own)
    for r in range(len(rows)):
        _read_states(rules, cells, rows[r], states)
        for m in range(len(turns)):
            turns[m] = -1
        for turn in range(STRUCTURE.passes):
            involved = False
            for pair in range(len(rules.pairs)):
                if _breaks(rules, pair, states, own):
                    faulty[r] = True
                    for m in rules.pairs[pair]:
                        if states[m] == own[m] and turns[m] < 0:
                            turns[m], involved = turn, True
            if not involved:
                break
            for m in range(len(turns)):
                state = _best_state(rules, cells, m, states, own) if turns[m] == turn else -1
                if state >= 0:
                    set_value(rules.fields, rules.members[m], rows[r], rules.entries[state])
                    states[m] = state


def _best_state(rules: Combinations, cells: Cells, m: int, states: Indices, own: Indices) -> int:
    """The state that forces the fewest further moves, then the nearest or commonest; or -1."""
    field, n = rules.members[m], rules.fields.first[rules.members[m]]
    number = not (rules.fields.grouped[field] or cells.frame.categorical[n])
    best, fewest, nearest = -1, len(states) + 1, 0.0
    for state in range(rules.starts[m], rules.starts[m + 1]):
        if not _may_take(rules.fields, cells, field, rules.entries[state]):
            continue
        clashes, barred = 0, False
        for other in range(len(states)):
            if rules.never[states[other], state]:
                clashes, barred = clashes + 1, barred or states[other] != own[other]
        gap = abs(rules.entries[state] - cells.x[n]) if number else 0.0
        if not barred and (clashes < fewest or (clashes == fewest and gap < nearest)):
            best, fewest, nearest = state, clashes, gap
    return best


def _may_take(fields: Fields, cells: Cells, field: int, value: float) -> bool:
    """Whether a field may change to a value."""
    start, end, n = fields.starts[field], fields.starts[field + 1], fields.first[field]
    if fields.grouped[field]:
        for at in range(start, end):
            n = fields.members[at]
            on = cells.x[n] == fields.on[n]
            leaves = value == end - start and fields.dropped[field]
            if cells.free[n] and (leaves if on else value == at - start):
                return True
        return False
    if cells.frame.categorical[n]:
        return may_choose(cells, n, value)
    own = cells.x[n]
    return bool(cells.free[n] and value != own and place(cells, n, value, value > own) == value)
