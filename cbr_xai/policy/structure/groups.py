"""One-hot groups: columns of 0 and 1 that spell out one field."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from cbr_xai.arrays import Mask, Vector
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, enough_evidence, words
from cbr_xai.records import Json

_SEPARATORS = re.compile(r"[_.=:\[ ]+")
_FLAG_WORDS = {"is", "has", "had", "was", "flag", "num", "cat", "remainder", "x", "feature"}


def learn_groups(columns: Sequence[Column]) -> list[Json]:
    """Each group's name and columns, and whether a row without a level has a ``dropped`` one."""
    flags = {c: on for c in columns if (on := _as_flag(c)) is not None}
    found = [*_by_name(flags), *_by_place(flags)]
    found.sort(key=lambda members: members[0].position)
    blank = [1 - float(np.mean(sum(_is_on(c) for c in members))) for members in found]
    # Where most groups list every level and the rest nearly do, a row with none has a gap.
    mostly_full = np.count_nonzero(np.equal(blank, 0)) > len(found) / 2
    listed_in_full = mostly_full and max(blank) < STRUCTURE.blank_share
    groups, taken = [], {column.name for column in columns}
    for members, share in zip(found, blank, strict=True):
        names = [column.name for column in members]
        name = split_names(names)[0]
        if not name or set(words(name)) <= _FLAG_WORDS or name in taken:
            name = " / ".join(names) if len(names) <= 3 else f"{names[0]} to {names[-1]}"
        taken.add(name)
        dropped = share > 0 and not listed_in_full
        groups.append({"name": name, "columns": names, "dropped": bool(dropped)})
    return groups


def split_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """What the columns' names share, and the level that each adds to it.

    Levels that all repeat a word of the field's name keep it: plan_plan_a is of the field "plan".
    """
    first, last = min(names), max(names)
    shared = first[: next(n for n in range(len(first), -1, -1) if last.startswith(first[:n]))]
    cuts = [cut for cut in _SEPARATORS.finditer(shared) if cut.start()]
    cuts = [cut for cut in cuts if {"_", "=", "["} & set(cut[0])] or cuts
    if not cuts:
        return "", list(names)
    whole = set(words(shared[: cuts[-1].start()]))
    cut = next(c for c in cuts if set(words(shared[: c.start()])) == whole)
    return shared[: cut.start()], [name[cut.end() :] or name for name in names]


def as_field(group: Json, members: Sequence[Column]) -> Column:
    """The group as one column of categories: its columns' names, and None for the dropped level."""
    on = np.array([_is_on(column) for column in members])
    none = len(members) if group["dropped"] else np.nan
    values = np.where(on.any(axis=0), on.argmax(axis=0), none).astype(float)
    return Column(group["name"], members[0].position, values, [*group["columns"], None])


def as_numbers(columns: Sequence[Column]) -> list[Column]:
    """Those of the columns that hold only 0 and 1, or true and false, as numbers."""
    return [
        Column(column.name, column.position, np.where(column.present, on, np.nan))
        for column in columns
        if (on := _as_flag(column)) is not None
    ]


def _is_on(column: Column) -> Mask:
    one = 1 if column.labels is None else [*column.labels, 1].index(1)
    return np.asarray(column.values == one)


def _as_flag(column: Column) -> Mask | None:
    held = column.tally[0].tolist() if column.labels is None else column.labels
    return _is_on(column) if held and set(held) <= {0, 1} else None


def _by_name(flags: dict[Column, Mask]) -> Iterator[list[Column]]:
    """Columns that share the start of their names. They are taken out of ``flags``.

    A short prefix may cover several fields. It is tried again once the longer ones have theirs.
    """
    sharing = defaultdict(list)
    for column in flags:
        for cut in _SEPARATORS.finditer(column.name, 1):
            sharing[column.name[: cut.start()]].append(column)
    prefixes = sorted(sharing, key=len)
    for prefix in [*prefixes, *reversed(prefixes)]:
        members = [column for column in sharing[prefix] if column in flags]
        if len(members) < 2 or (evidence := _evidence([flags[c] for c in members])) is None:
            continue
        adjacent = members[-1].position - members[0].position == len(members) - 1
        plain = adjacent and len(members[0].values) >= STRUCTURE.group_rows and evidence > 0
        if set(words(prefix)) <= _FLAG_WORDS:
            accepted = evidence > enough_evidence(len(prefixes))
        else:
            accepted = plain or evidence > -math.log(STRUCTURE.group_chance)
        if accepted:
            for column in members:
                del flags[column]
            yield members


def _by_place(flags: dict[Column, Mask]) -> Iterator[list[Column]]:
    """Neighbouring columns with unrelated names, such as those of an array."""
    columns, start = list(flags), 0
    while start < len(columns):
        end, covered = start + 1, flags[columns[start]].copy()
        while end < len(columns) and columns[end].position == columns[end - 1].position + 1:
            if covered.all() or (covered & flags[columns[end]]).any():
                break
            covered |= flags[columns[end]]
            end += 1
        members = columns[start:end]
        evidence = _evidence([flags[column] for column in members]) or 0.0
        # Two flags that merely exclude each other are left to the rules on combinations.
        if (covered.all() or len(members) > 2) and evidence > enough_evidence(len(columns) ** 2):
            yield members
            start = end
        else:
            start += 1


def _evidence(flags: Sequence[Mask]) -> float | None:
    """-log of the chance that independent columns never overlap; None if these do."""
    if np.sum(flags, axis=0).max() > 1:
        return None
    rows = len(flags[0])
    counts: Vector = np.sum(flags, axis=1)
    left = rows - np.cumsum(counts) + counts  # the rows that each column has to choose from
    return sum(_log_ways(rows, k) - _log_ways(m, k) for m, k in zip(left, counts, strict=True))


def _log_ways(total: float, chosen: float) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
