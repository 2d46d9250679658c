import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.tables.schema import Schema

ORDER = {"school": ["none", "high", "college", "doctor"]}
RISES = {"feature": "years", "rises_with": "age"}
ROW = {
    **{"age": 30, "years": 5, "rate": 0.1, "school": "high", "home": "rent", "phone": True},
    **{"opened": "2021-01-01", "same": 1, "blank": None},
}


@pytest.fixture
def schema():
    columns = {
        "age": [18, 30, 45, 70],
        "years": [0, 5, 10, 50],
        "rate": [0.05, 0.1, np.nan, 2.0],
        "school": ["high", "college", "none", "doctor"],
        "home": ["rent", "own", "own", "free"],
        "phone": [True, False, True, True],
        "opened": pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01", "2023-01-01"]),
        "same": [1, 1, 1, 1],
        "blank": [np.nan] * 4,
    }
    return Schema.from_frame(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("policy", "own", "wish", "advice", "broken"),
    [
        ({}, {}, {"age": 33.4, "rate": 0.456}, {"age": 33, "rate": 0.46}, ["precision"]),
        ({}, {}, {"age": 99, "blank": 0}, {"age": 70}, ["range seen"]),
        ({}, {}, {"age": None}, {}, ["no missing values"]),
        ({}, {}, {"home": "boat"}, {}, ["range seen"]),
        ({}, {"age": 99, "rate": 0.123, "home": "boat"}, {"years": 6}, {"years": 6}, []),
        ({}, {"age": 99}, {"age": 120}, {}, ["range seen"]),
        ({}, {"rate": None}, {"rate": 1.0}, {"rate": 1.0}, []),
        ({"immutable": ["HOME"]}, {}, {"home": "own"}, {}, ["HOME: immutable"]),
        ({"increase_only": ["age"]}, {}, {"age": 20}, {}, ["age: increase only"]),
        ({"increase_only": ["rate"]}, {"rate": 0.123}, {"rate": 0.1}, {}, ["rate: increase only"]),
        ({"decrease_only": ["rate"]}, {"rate": None}, {"rate": 1.0}, {}, ["rate: decrease only"]),
        ({"bounds": {"age": (None, 40.5)}}, {}, {"age": 50}, {"age": 40}, ["age: at most 40.5"]),
        ({"step": {"rate": 0.2}}, {}, {"rate": 0.33}, {"rate": 0.3}, ["rate: steps of 0.2"]),
        ({"step": {"age": 7}}, {}, {"age": 70}, {"age": 65}, ["age: steps of 7"]),
        (
            {"max_change": {"rate": 0.7}},
            *({}, {"rate": 2.0}, {"rate": 0.8}, ["rate: change of at most 0.7"]),
        ),
        (
            {"bounds": {"opened": (None, "2021-06-01")}},
            *({}, {"opened": "2022-01-01"}, {"opened": "2021-06-01"}),
            ["opened: at most 2021-06-01"],
        ),
        ({"moves": {"home": {"rent": ["own"]}}}, {}, {"home": "own"}, {"home": "own"}, []),
        ({"moves": {"home": {"own": ["free"]}}}, {}, {"home": "free"}, {}, ["home: allowed moves"]),
        ({"moves": {"phone": {True: [False]}}}, {}, {"phone": False}, {"phone": False}, []),
        (
            {"order": ORDER, "increase_only": ["school"]},
            *({}, {"school": "none"}, {}, ["school: increase only"]),
        ),
        (
            {"links": [RISES]},
            {},
            {"years": 8},
            {"years": 8, "age": 33},
            ["years: rises only with age"],
        ),
        (
            {"links": [RISES], "max_change": {"age": 2}},
            *({}, {"years": 8}, {"years": 7, "age": 32}, ["years: rises only with age"]),
        ),
        (
            {"order": ORDER, "links": [{"feature": "school", "rises_with": "age", "rate": 0.25}]},
            *({}, {"school": "doctor"}, {"school": "doctor", "age": 38}),
            ["school: rises only with age, at rate 0.25"],
        ),
        (
            {"links": [{"feature": "years", "at_most": "age", "offset": -16}]},
            *({"years": 20}, {"years": 21}, {"years": 21, "age": 31}),
            ["years: at most age minus 16"],
        ),
        (
            {"links": [{"feature": "rate", "rises_with": "years"}, RISES][::-1]},
            *({}, {"rate": 1.6}, {"rate": 1.6, "years": 7, "age": 32}),
            ["rate: rises only with years"],
        ),
    ],
)
def test_known_answers(schema, policy, own, wish, advice, broken):
    x, row = schema.encode([ROW | own, ROW | own | wish])
    limits = Rules(Policy(**policy), schema).limits(x)
    assert list(limits.broken(row[None])) == broken
    assert schema.changes(x, limits.project(row[None])[0]) == advice


def test_what_is_free(schema):
    policy = Policy(
        increase_only=["years", "school"],
        step={"rate": 0.25},
        cost={"age": 3},
        order=ORDER,
        links=[RISES],
    )
    rules, x = Rules(policy, schema), schema.encode([ROW])[0]
    limits = rules.limits(x)
    assert limits.free.tolist() == [True] * 7 + [False] * 2
    assert (limits.low[:3].tolist(), limits.high[:3].tolist()) == ([18, 5, 0.1], [70, 45, 1.85])
    assert (limits.tick[:3].tolist(), limits.cost[:2].tolist()) == ([1, 1, 0.25], [3, 1])
    named = {n: [*map(schema.features[n].value, codes)] for n, codes in limits.choices.items()}
    assert named == {3: ["college", "doctor"], 4: ["own", "free"], 5: [False]}
    assert rules.limits(x, frozen=["age"]).free[:2].tolist() == [False, False]
    assert rules.limits(x, ["age"], without=["years: rises only with age"]).free[1]
    assert limits.project(np.empty((0, 9))).shape == (0, 9)
    assert limits.broken(np.empty((0, 9))) == {}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"immutable": ["agee"]}, "in immutable.*Did you mean 'age'"),
        ({"protected": ["hom"]}, "Did you mean 'home'"),
        ({"cost": {"age": 1, "Age": 2}}, "twice"),
        ({"increase_only": ["home"]}, "needs an order"),
        ({"links": [{"feature": "age", "at_most": "home"}]}, "needs an order for 'home'"),
        ({"bounds": {"age": (80, 90)}}, "range seen, 18 to 70"),
        ({"bounds": {"age": (30.2, 30.8)}}, "allows no value"),
        ({"bounds": {"age": ("young", 90)}}, "'young' is not a number"),
        ({"bounds": {"age": ("?", 90)}}, "names no value"),
        ({"step": {"age": 0.5}}, "whole numbers"),
        ({"step": {"age": 100}}, "wider than"),
        ({"order": {"age": [1, 2]}}, "for categories"),
        ({"order": {"home": ["free", "rent", "owm"]}}, "lacks 'own'.*'owm'"),
        ({"order": ORDER, "bounds": {"school": ("doctor", "high")}}, "lower end first"),
        ({"order": ORDER, "bounds": {"school": ("hihg", None)}}, "Did you mean 'high'"),
        ({"moves": {"home": {"rent": ["owm"]}}}, "Did you mean 'own'"),
    ],
)
def test_a_policy_that_does_not_fit_the_table_is_refused(schema, policy, message):
    with pytest.raises(InputError, match=message):
        Rules(Policy(**policy), schema)


def test_a_stored_policy_outlives_the_rows_that_it_mentions(schema):
    policy = Policy(moves={"home": {"rent": ["boat", "own"]}}, bounds={"age": (80, 90)})
    limits = Rules(policy, schema, strict=False).limits(schema.encode([ROW])[0])
    assert not limits.free[0]
    assert limits.choices[4].tolist() == [schema.features[4].code("own")]
