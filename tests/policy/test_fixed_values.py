"""A number that comes in a few fixed values is advised in no other."""

import numpy as np
import pandas as pd
import pytest

from cbr_xai import Engine, Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.policy.structure.fixed_values import fixed_values
from cbr_xai.tables.schema import Schema

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "term": RANDOM.choice([6, 12, 24, 36, 60], 400),
        "amount": RANDOM.integers(500, 20_000, 400),
        "years": RANDOM.integers(0, 70, 400),
    }
)
SCHEMA = Schema.from_frame(TABLE)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({12: 50, 24: 50, 36: 10}, (12, 24, 36)),
        ({0.25: 50, 0.75: 50}, (0.25, 0.75)),
        ({12: 200, 18: 1, 24: 200, 36: 50}, (12, 24, 36)),
        ({12: 200, 18: 9, 24: 200, 36: 50}, ()),
        ({0: 500, 1: 90, 2: 20, 3: 10, 6: 1}, ()),
        ({0: 900, 1: 90, 2: 3, 3: 10}, ()),
        ({12: 5, 24: 5, 36: 5}, ()),
        (dict.fromkeys(range(0, 130, 10), 20), ()),
    ],
)
def test_values_are_fixed_only_where_common_ones_have_nothing_between(counts, expected):
    frame = pd.DataFrame({"n": np.repeat(list(counts), list(counts.values()))})
    assert fixed_values(Schema.from_frame(frame), 0) == expected


@pytest.mark.parametrize(
    ("policy", "own", "wish", "given"),
    [
        ({}, 36, 15, 12),
        ({}, 36, 33, 36),
        ({}, 36, 500, 60),
        ({}, 30, 28, 24),
        ({}, 25, 27, 25),
        ({}, None, 20, 24),
        ({"bounds": {"term": (13, 50)}}, 36, 6, 24),
        ({"bounds": {"term": (13, 20)}}, 36, 15, 36),
        ({"max_change": {"term": 20}}, 36, 6, 24),
        ({"increase_only": ["term"]}, 60, 70, 60),
        ({"links": [{"feature": "term", "at_most": "years"}], "immutable": ["years"]}, 6, 60, 36),
        ({"step": {"term": 3}}, 36, 15, 15),
        ({"learnt": {"term: fixed values": False}}, 36, 15, 15),
    ],
)
def test_a_wish_goes_to_the_nearest_value_that_the_policy_allows(policy, own, wish, given):
    x, asked, expected = SCHEMA.encode(
        [{"term": term, "amount": 900, "years": 50} for term in (own, wish, given)]
    )
    limits = Rules(Policy(**policy), SCHEMA, learnt={}).limits(x)
    assert limits.project(asked[None]).tolist() == [expected.tolist()]
    assert not limits.broken(expected[None])
    assert bool(limits.broken(asked[None])) == (wish != given)


def test_advice_names_only_terms_that_are_on_offer(tmp_path):
    def model(rows):
        risk = 1 / (1 + np.exp(5 - rows.term / 7 - rows.amount / 20_000))
        return np.column_stack([1 - risk, risk])

    with Engine.create(tmp_path, model, TABLE, labels=["good", "bad"]) as engine:
        assert "term: fixed values" in [rule["name"] for rule in engine.describe()["learnt"]]
        answers = engine.explain_many(TABLE[TABLE.term > 24].head(3))
    terms = {c["changes"].get("term") for a in answers for c in a.counterfactuals} - {None}
    assert terms
    assert terms <= {6, 12, 24}
