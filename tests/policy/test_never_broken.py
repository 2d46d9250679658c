"""Random policies and rows, judged by a checker that works on users' values in exact decimals."""

from fractions import Fraction

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from cbr_xai.policy.policy import Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.tables.schema import Schema

RANGES = {"a": (0, 20), "b": (-5, 12), "c": (-1.5, 9.7)}
CATEGORIES = {"grade": ["low", "mid", "high", "top"], "colour": ["red", "green", "blue", "grey"]}
ORDER = ["low", "mid", "absent", "high", "top"]
LEVELLED = [*RANGES, "grade"]
TABLE = pd.DataFrame({name: [*ends, *ends] for name, ends in RANGES.items()} | CATEGORIES)


def exact(number):
    return Fraction(str(number))


def level(name, value):
    if name == "grade":
        return ORDER.index(value) if value in ORDER else None
    return None if value is None else exact(value)


def cell_obeys(policy, name, old, new):
    if old == new:
        return True
    if new is None or name in policy.immutable:
        return False
    if name in RANGES:
        if not RANGES[name][0] <= new <= RANGES[name][1]:
            return False
        if name not in policy.step and exact(new) * (10 if name == "c" else 1) % 1:
            return False
    elif new not in CATEGORIES[name]:
        return False
    if name in policy.moves and new not in policy.moves[name].get(old, []):
        return False
    if name == "colour":
        return True
    before, after = level(name, old), level(name, new)
    low, high = (level(name, end) for end in policy.bounds.get(name, (None, None)))
    if (low is not None and after < low) or (high is not None and after > high):
        return False
    tests = [
        (policy.increase_only, lambda: after > before),
        (policy.decrease_only, lambda: after < before),
        (policy.step, lambda: (after - before) % exact(policy.step[name]) == 0),
        (policy.max_change, lambda: abs(after - before) <= exact(policy.max_change[name])),
    ]
    return all(before is not None and test() for names, test in tests if name in names)


def link_obeyed(link, old, new):
    name, partner = link["feature"], link.get("rises_with") or link["at_most"]
    f0, f1, p0, p1 = (level(n, row[n]) for n in (name, partner) for row in (old, new))
    if "rises_with" in link:
        rise = 0 if None in (p0, p1) else max(p1 - p0, 0)
        return None in (f0, f1) or f1 - f0 <= exact(link["rate"]) * rise
    gaps = [exact(link["offset"])] + ([] if None in (f0, p0) else [f0 - p0])
    return None in (f1, p1) or f1 - p1 <= max(gaps)


def obeys(policy, old, new):
    cells = all(cell_obeys(policy, name, old[name], new[name]) for name in old)
    return cells and all(link_obeyed(link, old, new) for link in policy.links)


def some(**options):
    """Each entry is present about one time in three."""
    entries = {
        name: st.sampled_from([None] * 2 * len(each) + each) for name, each in options.items()
    }
    return st.fixed_dictionaries(entries).map(lambda d: {k: v for k, v in d.items() if v})


@st.composite
def policies(draw):
    ways = draw(some(**dict.fromkeys(LEVELLED, ["up", "down"])))  # noqa: RUF024
    pairs = draw(st.lists(st.permutations(LEVELLED), max_size=3))
    links = [
        {"feature": first, "rises_with": second, "rate": draw(st.sampled_from([0.3, 1, 2]))}
        if draw(st.booleans())
        else {"feature": first, "at_most": second, "offset": draw(st.sampled_from([-2.1, 0, 3]))}
        for first, second, *_ in pairs
    ]
    return Policy(
        immutable=draw(st.lists(st.sampled_from(list(TABLE)), max_size=1)),
        increase_only=[name for name in ways if ways[name] == "up"],
        decrease_only=[name for name in ways if ways[name] == "down"],
        bounds=draw(
            some(a=[(2.5, 15), (4, 4)], c=[(None, 3.33), (0.3, 50)], grade=[("mid", "high")])
        ),
        step=draw(some(a=[3], b=[2, 5], c=[0.1, 0.25, 0.7], grade=[2])),
        max_change=draw(some(a=[1, 4.5], c=[0.7, 2.1], grade=[1, 2])),
        moves=draw(some(colour=[{"red": ["blue"], "blue": []}], grade=[{"mid": ["low", "top"]}])),
        order={"grade": ORDER},
        links=links,
    )


def people(rng, count):
    """Ordinary values, mixed with missing, unseen, off-grid and out-of-range ones."""
    pools = {name: [*range(-2, 13), 0.3, 2.7, 1.234, -30, 44.5, None] for name in RANGES}
    pools |= {name: [*known, *known, "absent", "other", None] for name, known in CATEGORIES.items()}
    return [{name: rng.choice(pool) for name, pool in pools.items()} for _ in range(count)]


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(policies(), st.randoms(use_true_random=True))
def test_no_policy_is_ever_broken(policy, rng):
    schema = Schema.from_frame(TABLE)
    rules = Rules(policy, schema)
    own, *others = people(rng, 40)
    wishes = [{n: rng.choice([own[n], other[n]]) for n in own} for other in others]
    x, rows = schema.encode([own])[0], schema.encode(wishes)
    limits = rules.limits(x)

    lawful = np.array([obeys(policy, own, wish) for wish in wishes])
    flagged = np.any([np.zeros(len(rows)), *limits.broken(rows).values()], axis=0)
    assert flagged.tolist() == (~lawful).tolist()

    projected = limits.project(rows)
    for row in projected:
        changes = schema.changes(x, row)
        assert obeys(policy, own, own | changes)
        assert all(limits.free[schema.position(name)] for name in changes)
    assert limits.broken(projected) == {}
    np.testing.assert_array_equal(limits.project(projected), projected)
    np.testing.assert_array_equal(projected[lawful], rows[lawful])
    np.testing.assert_array_equal(rows, schema.encode(wishes))
