import json
import math
import subprocess
import sys

import numpy as np
import pytest

from cbr_xai.errors import InputError
from cbr_xai.policy.policy import Policy

TOML = """
immutable = ["sex"]
increase_only = ["age", "größe"]
protected = ["sex"]
bounds = { amount = [500, inf], opened = [2020-01-01, 2024-06-30] }
step = { amount = 100.0 }
max_change = { age = 5 }
cost = { age = 2.5 }
order = { school = ["none", "high", "college"] }
moves.housing = { rent = ["own"] }
links = [
  { feature = "seniority", rises_with = "age" },
  { feature = "seniority", at_most = "age", offset = -16 },
]
"""


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(TOML, encoding="utf-8-sig", newline="\r\n")
    return Policy.from_toml(path)


def test_rules_are_named_in_words(policy):
    assert [rule.name for rule in policy.rules()] == [
        "sex: immutable",
        "age: increase only",
        "größe: increase only",
        "amount: at least 500",
        "opened: between 2020-01-01 and 2024-06-30",
        "amount: steps of 100",
        "age: change of at most 5",
        "housing: allowed moves",
        "seniority: rises only with age",
        "seniority: at most age minus 16",
    ]


def test_a_policy_survives_json(policy):
    numpy = Policy(bounds={"a": (np.int64(1), math.inf)}, moves={"b": {1: np.array([2, 3])}})
    for original in (policy, numpy, Policy()):
        text = json.dumps(original.to_dict(), allow_nan=False)
        assert Policy.from_dict(json.loads(text)) == original


def test_without_lifts_exactly_one_rule(policy):
    names = [rule.name for rule in policy.rules()]
    for name in names:
        assert [rule.name for rule in policy.without(name).rules()] == [
            other for other in names if other != name
        ]
    assert len(policy.rules()) == len(names)
    with pytest.raises(InputError, match="Did you mean 'sex: immutable'"):
        policy.without("sex immutable")


def test_merging_joins_lists_and_lets_the_second_win(policy):
    merged = policy.merged(
        Policy(immutable=["job", "sex"], step={"amount": 50}, links=policy.links)
    )
    assert merged.immutable == ["sex", "job"]
    assert merged.step == {"amount": 50}
    assert merged.links == policy.links
    with pytest.raises(InputError, match="both increase_only and decrease_only"):
        policy.merged(Policy(decrease_only=["age"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('imutable = ["a"]', "Did you mean 'immutable'"),
        ('increase-only = ["a"]', "Did you mean 'increase_only'"),
        ('immutable = "a"', r'such as \["a"\]'),
        ("immutable = [1.5]", "must be a name"),
        ("immutable = [a]", "not valid TOML.*line 1"),
        ("bounds = [1, 2]", "must be a table"),
        ("bounds.a = [5, 1]", "lower end first"),
        ("bounds.a = [5]", "a pair"),
        ("bounds.a = 5", "bounds.a must be"),
        ("bounds.a = [nan, 1]", "a number"),
        ("bounds.a = [inf, 1]", "a number"),
        ("step.a = 0", "above 0"),
        ('step.a = "1 + 1"', "a number"),
        ("cost.a = true", "a number"),
        ("cost.a = 1" + "0" * 400, "a number"),
        ('moves.a = { x = "y" }', "a list"),
        ('order.a = ["x", "x"]', "different categories"),
        ('[step]\na = 1\nimmutable = ["b"]', "above the first"),
        ('links = [{ feature = "a", rises_whith = "b" }]', "Did you mean 'rises_with'"),
        ('links = [{ feature = "a", at_most = "b", rate = 2 }]', "each link must be"),
        ('links = [{ feature = "a", at_most = "a" }]', "two different"),
        ('links = ["a <= b"]', "each link must be"),
    ],
)
def test_a_malformed_policy_is_refused(tmp_path, text, message):
    path = tmp_path / "rules.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        Policy.from_toml(path)
    assert "rules.toml" in str(caught.value)


def test_an_unreadable_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        Policy.from_toml(tmp_path / "absent.toml")
    (tmp_path / "empty.toml").touch()
    with pytest.raises(InputError, match="is empty"):
        Policy.from_toml(tmp_path / "empty.toml")
    (tmp_path / "wide.toml").write_text(TOML, encoding="utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        Policy.from_toml(tmp_path / "wide.toml")


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'immutable'"):
        Policy(imutable=["a"])


def test_the_policy_loads_without_numpy():
    code = "import sys, cbr_xai.policy.policy; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
