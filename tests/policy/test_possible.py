"""The gate gives only rows that a person could have."""

import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.rules import Rules
from cbr_xai.tables.schema import Schema
from tests.policy.structured import assert_possible, engineered, learnt, raw_table, rules_for

TABLE = engineered(raw_table())
SCHEMA, LEARNT = Schema.from_frame(TABLE), learnt(TABLE)
PERSON = {
    **{"amount": 9000, "price": 30_000, "age": 40, "home": "rent", "job": "nurse"},
    **{"school": "college", "plan": "yes", "messages": 25, "internet": "none"},
    **{"backup": "no internet", "worked": 10, "in_role": 8, "height": 170.0, "reach": 170.0},
    **{"score": 0.5, "note": "new"},
}
ROW = engineered(pd.DataFrame([PERSON])).to_dict("records")[0]


def rules(**policy):
    return Rules(Policy(**policy), SCHEMA, learnt=LEARNT)


def advise(wish, own=None, **policy):
    """The changes that the gate makes of a wish, and their steps."""
    x, asked = SCHEMA.encode([ROW | (own or {}), ROW | (own or {}) | wish])
    limits = rules(**policy).limits(x)
    (row,) = limits.project(asked[None])
    assert not limits.broken(row[None])
    return SCHEMA.changes(x, row), limits.steps(row)


@pytest.mark.parametrize(
    ("wish", "changes"),
    [
        ({"home_own": True}, {"home_own": True, "home_rent": False, "rent": 0}),
        ({"home_rent": False}, {}),
        ({"job_nurse": 0}, {"job_nurse": 0}),
        ({"job_driver": 1}, {"job_driver": 1, "job_nurse": 0}),
        ({"ltv": 0.1, "size": "small"}, {}),
        ({"price": 45_000}, {"price": 45_000, "ltv": 0.2, "risk": 34.0, "rent": 45_000}),
        ({"school": "doctor"}, {"school": "doctor", "grade": 9}),
        ({"plan": "no"}, {"plan": "no", "messages": 0}),
        ({"messages": 0}, {"plan": "no", "messages": 0}),
        ({"worked": 5}, {"worked": 5, "in_role": 5}),
        ({"score": 9_999_999}, {}),
        ({"score": 0.512}, {"score": 0.512}),
        ({"age": 70, "senior": 1, "note": "call 1"}, {}),
    ],
)
def test_a_wish_becomes_a_possible_row(wish, changes):
    assert advise(wish)[0] == changes


def test_an_add_on_brings_its_service_unless_that_is_frozen():
    changes, (step,) = advise({"backup": "on"})
    assert changes["internet"] in ("dsl", "fibre")
    assert [step["feature"], step["follows"][0]["feature"]] == ["internet", "backup"]
    assert advise({"backup": "on", "score": 0.9}, immutable=["internet"])[0] == {"score": 0.9}


def test_a_close_number_moves_along_or_holds_its_partner_back():
    changes, (step,) = advise({"reach": 190})
    assert (changes["reach"], step["feature"]) == (190, "reach")
    assert 183 <= changes["height"] <= 186
    assert 174 <= advise({"reach": 190}, immutable=["height"])[0]["reach"] <= 177


def test_steps_name_fields_and_what_follows():
    assert advise({"price": 45_000, "home_own": True, "job_nurse": 0})[1] == [
        {
            **{"feature": "price", "before": 30_000, "after": 45_000},
            "follows": [
                {"feature": "ltv", "before": 0.3, "after": 0.2},
                {"feature": "risk", "before": 51.0, "after": 34.0},
            ],
        },
        {
            **{"feature": "home", "before": "rent", "after": "own"},
            "follows": [{"feature": "rent", "before": 30_000, "after": 0}],
        },
        {"feature": "job", "before": "nurse", "after": "other than driver or nurse"},
    ]


def test_only_unrounded_numbers_are_shortened_in_steps():
    frame = TABLE[["amount"]].assign(monthly=(TABLE.amount / 36).round(2), log=TABLE.log_amount)
    limits = rules_for(frame).limits(x := np.array([9000, 250, np.log(9000)]))
    (step,) = limits.steps(limits.project(np.array([[7081, *x[1:]]]))[0])
    assert [each["after"] for each in step["follows"]] == [196.69, 8.865]


def test_a_band_keeps_its_combinations_with_other_fields():
    rng = np.random.default_rng(0)
    fee = rng.integers(10, 90, 600)
    extra = np.where(fee < 40, "not offered", rng.choice(["on", "off"], 600))
    frame = pd.DataFrame({"fee": fee, "extra": extra, "tier": np.digitize(fee, [40, 70])})
    found = rules_for(frame)
    x, *asked = found.schema.encode(
        [
            {"fee": fee, "extra": extra, "tier": 2}
            for fee, extra in [(80, "on"), (20, "on"), (80, "not offered"), (50, "off")]
        ]
    )
    limits = found.limits(x)
    rows = limits.project(np.array(asked))
    assert [found.schema.changes(x, row) for row in rows] == [
        {"fee": 20, "extra": "not offered", "tier": 0},
        {},
        {"fee": 50, "extra": "off", "tier": 1},
    ]
    assert not limits.broken(rows)


@pytest.mark.parametrize("kind", [int, bool])
def test_nobody_is_advised_to_withhold_a_value(kind):
    gap = TABLE.index % 8 == 0
    frame = pd.DataFrame(
        {
            "amount": TABLE.amount,
            "worked": TABLE.worked.mask(gap, 20),
            "worked_missing": gap.astype(kind),
            "school": TABLE.school.replace("doctor", "Unknown"),
        }
    )
    found = rules_for(frame)

    def changes(own, wish):
        x, asked = found.schema.encode([ROW | own, ROW | own | wish])
        (row,) = found.limits(x).project(asked[None])
        assert not found.limits(x).broken(row[None])
        return found.schema.changes(x, row)

    known = {"worked": 5, "worked_missing": kind(0), "school": "college"}
    unknown = {"worked": 20, "worked_missing": kind(1), "school": "Unknown"}
    assert changes(known, unknown) == {"worked": 20}
    assert changes(unknown, {"worked": 5, "school": "college"}) == known


def test_a_row_that_breaks_the_rules_still_gets_advice():
    odd = {"ltv": 0.9, "home_own": True, "plan": "no", "reach": 150.0, "score": 9_999_999}
    assert advise({"worked": 20, "score": 0.3}, odd)[0] == {"worked": 20, "score": 0.3}
    assert advise({"reach": 152}, odd)[0] == {"reach": 152}
    assert advise({"price": 45_000}, odd)[0]["ltv"] == 0.2


def test_rules_on_derived_columns_and_groups_hold():
    assert advise({"price": 45_000, "score": 0.1}, immutable=["ltv"])[0] == {"score": 0.1}
    assert advise({"price": 45_000}, bounds={"ltv": (0.25, None)})[0] == {}
    assert advise({"home_own": True}, immutable=["home"])[0] == {}
    assert advise({"home_own": True}, immutable=["home_rent"])[0] == {}


@pytest.mark.parametrize(
    ("policy", "moves"),
    [
        ({}, False),
        ({"mutable": ["age"]}, True),
        ({"increase_only": ["age"]}, True),
        ({"increase_only": ["age"], "protected": ["age"]}, False),
        ({"protected": ["age"], "mutable": ["age"]}, True),
        ({"cost": {"age": 2}}, False),
    ],
)
def test_what_lifts_the_freeze_of_a_protected_feature(policy, moves):
    assert advise({"age": 70}, **policy)[0] == ({"age": 70, "senior": 1} if moves else {})
    assert np.array(SCHEMA.names)[rules(**policy).protected].tolist() == ["age", "senior"]


def test_a_protected_field_covers_its_one_hot_columns():
    found = rules(protected=["home_own"])
    assert np.array(SCHEMA.names)[found.protected].tolist()[1:4] == [
        "home_free",
        "home_own",
        "home_rent",
    ]
    assert "home" not in found.changeable


def test_codes_stay_out_of_ranges():
    found, n = rules(), SCHEMA.position("score")
    assert found.span[n] <= 1
    assert found.is_code(SCHEMA.rows).sum() == (TABLE.score > 1).sum()
    own = Rules(Policy(), SCHEMA, learnt=learnt(TABLE, missing=-5.0))
    assert own.is_code(SCHEMA.encode([ROW | {"worked": -5}])).sum() == 1


def test_broken_names_each_rule():
    wishes = {
        "home: one-hot": {"home_own": True},
        "ltv: derived": {"price": 45_000, "rent": 45_000},
        "plan: combinations with messages": {"plan": "no"},
        "reach: close to height": {"reach": 190},
        "in_role: never above worked": {"in_role": 11},
        "no codes for unknown": {"score": 9_999_999},
        "age: protected": {"age": 41},
    }
    x, *rows = SCHEMA.encode([ROW, *(ROW | wish for wish in wishes.values())])
    broken = rules().limits(x).broken(np.array(rows))
    assert {name: np.flatnonzero(mask).tolist() for name, mask in broken.items()} == {
        name: [n] for n, name in enumerate(wishes)
    }


@pytest.mark.parametrize(
    "policy",
    [
        {},
        {"mutable": ["age"], "step": {"reach": 2, "amount": 500}, "increase_only": ["worked"]},
        {
            "links": [{"feature": "worked", "rises_with": "age"}],
            "max_change": {"age": 5, "ltv": 0.1},
        },
    ],
)
def test_any_edit_projects_to_a_possible_row_and_stays_there(policy):
    found, rng = rules(**policy), np.random.default_rng(0)
    for x in SCHEMA.rows[:8]:
        donors = SCHEMA.rows[rng.integers(len(TABLE), size=150)]
        limits = found.limits(x)
        rows = limits.project(np.where(rng.random(donors.shape) < rng.random((150, 1)), donors, x))
        assert not limits.broken(rows)
        assert np.array_equal(limits.project(rows), rows)
        assert (rows != x).any(axis=1).mean() > 0.8
        assert_possible(SCHEMA.decode(rows))


def test_a_monotone_function_follows_its_input():
    amounts = np.random.default_rng(0).uniform(1, 100, 500).round(2)
    found = rules_for(pd.DataFrame({"a": amounts, "b": np.arctan(amounts / 30)}))
    x = found.schema.rows[0]
    (row,) = found.limits(x).project(np.array([[50.0, x[1]]]))
    assert row == pytest.approx([50, np.arctan(50 / 30)], rel=1e-5)


def test_a_small_table_takes_declared_structure():
    frame = TABLE[["amount", "price", "ltv", "job_driver", "job_nurse"]][:8]
    frame = frame.rename(columns={"job_driver": "p", "job_nurse": "q"})
    assert rules_for(frame).listed == []
    found = rules_for(frame, derived={"ltv": "amount / price"}, groups={"job": ["p", "q"]})
    x = np.array([9000, 30_000, 0.3, 0, 1])
    (row,) = found.limits(x).project(np.array([[9000, 41_000, 0.3, 1, 1]]))
    assert row.tolist() == [9000, 41_000, 0.22, 1, 0]


def test_a_learnt_rule_can_be_switched_off():
    off = {
        "ltv: derived": False,
        "age: protected": False,
        "plan: combinations with messages": False,
    }
    changes = advise({"price": 45_000, "age": 41, "plan": "no"}, learnt=off)[0]
    assert changes == {"price": 45_000, "rent": 45_000, "age": 41, "plan": "no"}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"derived": {"ltv": "amount / prise"}}, "Did you mean 'price'"),
        ({"derived": {"ltv": "price / amount"}}, "in 100% of the reference rows"),
        ({"derived": {"ltv": "plan * 2"}}, "holds categories"),
        ({"derived": {"ltv": "ltv * 1"}}, "from itself"),
        ({"groups": {"g": ["job_nurse", "worked"]}}, "other than 0 and 1"),
        ({"groups": {"g": ["job_nurse", "home_own"]}}, "several columns"),
        ({"unknown": {"plan": [9]}}, "is for numbers"),
        ({"mutable": ["agee"]}, "Did you mean 'age'"),
        ({"learnt": {"ltv derived": False}}, "Did you mean 'ltv: derived'"),
    ],
)
def test_declared_structure_that_does_not_fit_is_refused(policy, message):
    with pytest.raises(InputError, match=message):
        rules(**policy)


def test_a_row_that_disagrees_with_itself_is_pointed_out():
    found = rules().structure.contradictions
    assert not any(map(found, SCHEMA.rows))
    stale, unknown, both = SCHEMA.encode(
        [ROW | {"amount": 20_000}, ROW | {"amount": None}, ROW | {"home_own": True}]
    )
    assert any(words.startswith("ltv is not amount / price") for words in found(stale))
    assert found(unknown) == []
    assert found(both)[0].startswith("home: several")


def test_a_level_that_cannot_be_left_is_not_joined_by_another():
    assert advise({"home_own": True}, immutable=["rent"])[0] == {}


def test_a_field_that_is_moved_along_never_gets_a_code_for_unknown():
    own = {"plan": "no", "messages": 0}
    typical = advise({"plan": "yes"}, own)[0]["messages"]
    changes = advise({"plan": "yes"}, own, unknown={"messages": [typical]})[0]
    assert changes.get("messages") != typical
    needed = advise({"height": 190.0})[0]["reach"]
    assert advise({"height": 190.0}, unknown={"reach": [needed]})[0]["reach"] > needed
