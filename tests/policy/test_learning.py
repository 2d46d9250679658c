"""What is learnt from a table, and that nothing is invented."""

import json

import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.policy.formula import Formula, quoted
from cbr_xai.policy.protected import is_protected
from tests.policy.structured import engineered, learnt, raw_table, rule_names

TABLE = engineered(raw_table())


def numbers(rows=600):
    rng = np.random.default_rng(1)
    columns = {name: rng.integers(5, 900, rows) for name in "abcd"}
    return pd.DataFrame(columns | {"e": rng.lognormal(3, 1, rows).round(2)})


def test_each_planted_rule_is_found_and_no_other():
    assert set(rule_names(TABLE)) == {
        *("home: one-hot", "job: one-hot", "score: code for unknown"),
        *(
            f"{name}: derived"
            for name in ("ltv", "log_amount", "risk", "size", "senior", "rent", "grade")
        ),
        *("plan: combinations with messages", "internet: combinations with backup"),
        *("worked: combinations with in_role", "in_role: never above worked"),
        *("reach: close to height", "age: protected", "note: identifier"),
    }


@pytest.mark.parametrize(
    ("make", "formula"),
    [
        (lambda t: t.a / t.b, "a / b"),
        (lambda t: (100 * t.a / t.b).round(1), "100 * a / b"),
        (lambda t: t.a / (t.b + 1), "a / (b + 1)"),
        (lambda t: (t.a / t.e**2).astype("float32"), "a / e ** 2"),
        (lambda t: t.a // t.b, "floor(a / b)"),
        (lambda t: t.a * t.b, "a * b"),
        (lambda t: t.a - t.b, "a - b"),
        (lambda t: t.a + t.b + t.c + t.d, "a + b + c + d"),
        (lambda t: (t.a + t.b) / t.c, "(a + b) / c"),
        (lambda t: (0.17 * t.e).round(2), "0.17 * e"),
        (lambda t: t.a / 12, "a / 12"),
        (lambda t: 2024 - t.a, "2024 - a"),
        (lambda t: 1.8 * t.e + 32, "1.8 * e + 32"),
        (lambda t: np.log1p(t.e), "log1p(e)"),
        (lambda t: np.sqrt(t.a).round(3), "sqrt(a)"),
        (lambda t: t.e.clip(upper=50), "min(e, 50)"),
        (lambda t: (t.a / t.b).clip(upper=3), "min(a / b, 3)"),
        (lambda t: np.log(t.a / t.b), "log(a / b)"),
        (lambda t: (t.a / t.b).where(t.index > 2, 7.0), "a / b"),
    ],
)
def test_formulas_are_found_in_their_plain_form(make, formula):
    table = numbers()
    found = learnt(table.assign(made=make(table)))["derived"]
    assert found == [{"field": "made", "kind": "formula", "formula": formula}]


@pytest.mark.parametrize("scale", [100, 100_000])
def test_log1p_of_large_amounts_is_not_taken_for_log(scale):
    table = (numbers() + 200) * scale
    found = learnt(table.assign(p=np.log1p(table.a), q=np.log(table.b)))["derived"]
    assert {rule["formula"] for rule in found} == {"log1p(a)", "log(b)"}


def test_bands_of_equal_width_are_not_taken_for_a_rounded_line():
    table = numbers()
    (rule,) = learnt(table.assign(made=pd.cut(table.a, 4, labels=False)))["derived"]
    assert (rule["kind"], rule["from"]) == ("bands", "a")


def test_a_count_of_flags_and_dummies_is_their_sum():
    rng = np.random.default_rng(0)
    table = pd.get_dummies(pd.DataFrame({"tv": rng.choice(["no", "yes", "no line"], 400)}))
    table = table.assign(card=rng.random(400) < 0.5, loan=rng.random(400) < 0.3)
    (rule,) = learnt(table.assign(held=table[["tv_yes", "card", "loan"]].sum(axis=1)))["derived"]
    assert rule == {"field": "held", "kind": "formula", "formula": "tv_yes + card + loan"}


def test_a_few_slips_hide_no_order():
    table = numbers(1000)
    part = (table.a * np.random.default_rng(2).random(1000)).round()
    for slips, names in [(3, ["part: never above a"]), (30, [])]:
        assert rule_names(table.assign(part=part.mask(table.index < slips, table.a + 1))) == names


def test_the_direction_of_a_formula_does_not_follow_the_order_of_columns():
    table = numbers()
    table = table.assign(ratio=table.a / table.b, months=table.c * 12).iloc[:, ::-1]
    assert {rule["field"] for rule in learnt(table)["derived"]} == {"ratio", "months"}


def test_gaps_and_division_by_zero_hide_no_formula():
    table = numbers().mask(np.random.default_rng(0).random((600, 5)) < 0.15)
    table.loc[:30, "b"] = 0
    table["r"] = (table.a / table.b).replace(np.inf, 0)
    table["s"] = table.c + table.d
    assert {rule["formula"] for rule in learnt(table)["derived"]} == {"a / b", "c + d"}


def test_a_monotone_function_is_stored_without_its_values():
    table = numbers()
    found = learnt(table.assign(made=np.arctan(table.e / 30)))["derived"]
    assert found == [{"field": "made", "from": "e", "kind": "curve"}]


def test_a_total_stays_close_to_the_product_of_its_parts():
    table = numbers()
    total = table.a * table.b * np.random.default_rng(2).normal(1, 0.03, len(table))
    (rule,) = learnt(table.assign(total=total.round(2)))["closeness"]
    assert set(rule["columns"]) == {"total", "a", "b"}


@pytest.mark.parametrize("rows", [3, 12, 40, 150, 1500])
def test_shuffled_columns_have_no_joint_rules(rows):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        shuffled = pd.DataFrame({n: rng.permutation(TABLE[n][:rows].to_numpy()) for n in TABLE})
        found = learnt(shuffled)
        joint = [found[kind] for kind in ("groups", "derived", "closeness")]
        assert [*joint, found["combinations"]["pairs"]] == [[], [], [], []]


def test_copies_of_rows_are_no_evidence():
    rng = np.random.default_rng(0)
    small = pd.DataFrame({"x": rng.random(25), **{n: rng.choice(list("pqrs"), 25) for n in "abc"}})
    assert rule_names(pd.concat([small] * 80)) == []


def test_the_order_of_rows_does_not_matter():
    assert learnt(TABLE.sample(frac=1, random_state=3)) == learnt(TABLE)


def test_no_value_of_one_person_is_stored():
    stored = json.dumps(learnt(TABLE))
    large = TABLE.amount[TABLE["size"] == "large"].min()
    assert large % 100
    assert str(large) not in stored
    assert "call " not in stored


def test_groups_are_found_whatever_their_names_and_places():
    raw = raw_table(400)
    dummies = pd.get_dummies(raw[["home", "job", "school"]].rename(columns={"school": "job_level"}))
    mixed = dummies.sample(frac=1, axis=1, random_state=0)
    assert sorted(group["name"] for group in learnt(mixed)["groups"]) == [
        "home",
        "job",
        "job_level",
    ]
    nameless = dummies.set_axis([f"x{n}" for n in range(10)], axis=1).astype(float)
    assert [len(group["columns"]) for group in learnt(nameless)["groups"]] == [3, 3, 4]


@pytest.mark.parametrize(
    ("extra", "codes"),
    [
        ([-999] * 5, [-999]),
        ([9_999_999], [9_999_999]),
        ([-9] * 20 + [-8] * 9 + [-7] * 4, [-9, -8, -7]),
        ([-1] * 90, [-1]),
        ([365_243] * 30, [365_243]),
        ([999] * 30, None),  # it is next to the other values
        ([50_000], None),  # one large amount
        ([0] * 300, None),
        ([-1, -2, -3, -5], None),
    ],
)
def test_codes_for_unknown_stand_apart(extra, codes):
    assert learnt(pd.DataFrame({"a": [*numbers().a, *extra]}))["unknown"].get("a") == codes


def test_text_and_identifiers_are_told_from_amounts_and_categories():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "row": rng.permutation(300),
            "accountNumber": rng.integers(10**8, 10**9, 300),
            "customer_id": [f"c{n % 50}" for n in range(300)],
            "remark": ["none"] * 260 + [f"rang on day {n}" for n in range(40)],
            "income": rng.integers(10**4, 10**6, 300),
            "state": [f"s{n}" for n in rng.integers(0, 40, 300)],
        }
    )
    assert learnt(table)["identifiers"] == ["row", "accountNumber", "customer_id", "remark"]


def test_a_few_notes_and_a_key_with_a_suffix_are_identifiers():
    table = numbers(60).assign(
        notes=[f"saw {n}" if n < 8 else None for n in range(60)],
        SK_ID_CURR=np.arange(60) ** 2,
        calls_by_phone=np.arange(60) % 22,
    )
    assert learnt(table)["identifiers"] == ["notes", "SK_ID_CURR"]


def test_protected_names_count_by_whole_words():
    protected = (
        "age AGE Age_Years applicantAge person_age num__age age_at_loan DrivAge agegroup age2 Sex "
        "sex_Male CODE_GENDER personal_status_sex race derived_ethnicity religion nationality "
        "native-country foreign_worker MaritalStatus MARRIAGE NAME_FAMILY_STATUS is_single "
        "has_disability date_of_birth DAYS_BIRTH dob"
    )
    others = (
        "average page usage mortgage account_age_days VehAge avg_age_of_accounts wage stage Essex "
        "trace grace_period single_payment white_blood_cells autopay_disabled foreign_currency "
        "birth_weight manager"
    )
    assert [name for name in protected.split() if not is_protected(name)] == []
    assert [name for name in others.split() if is_protected(name)] == []


@pytest.mark.parametrize(
    ("levels", "protected"),
    [
        ("Female,Male", True),
        ("male single,female div/dep/mar", True),
        ("Own-child,Husband,Wife", True),
        ("single,married", True),
        ("White,Black,Asian", True),
        ("white,black,red", False),
        ("single,double,twin", False),
        ("Asian,Italian,French", False),
    ],
)
def test_levels_may_show_that_a_field_is_protected(levels, protected):
    assert is_protected("v7", levels.split(",")) == protected


def test_a_formula_is_arithmetic_and_never_code():
    name = "loan `amount` (€)"
    formula = Formula(f"max(-{quoted(name)}, 1) + b ** 2 / 4")
    assert formula.inputs == [name, "b"]
    assert formula({name: np.array([-3.0, 2]), "b": np.array([2.0, 4])}).tolist() == [4, 5]
    for text in (
        "open('f')",
        "a.real",
        "a[0]",
        "a if b else 1",
        "log(a, b)",
        "a +",
        "3",
        "(" * 900,
    ):
        with pytest.raises(InputError, match="the formula"):
            Formula(text)
