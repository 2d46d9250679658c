"""From the user's side: possible advice with no set-up, and the policy as a file."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cbr_xai import Engine, Policy
from cbr_xai.cli.app import app
from cbr_xai.errors import InputError
from cbr_xai.maintenance.register import new_problem
from cbr_xai.problem.define import Choices
from cbr_xai.problem.problem import Problem
from cbr_xai.records.spec import Spec
from tests.policy.structured import assert_possible, engineered, raw_table
from tests.released.lender import MODELS, applicants
from tests.released.test_0001 import old as old

TABLE = engineered(raw_table(500))
QUICK = {"explainers": ["occlusion"], "generators": ["search", "nice", "unlike"]}
MODEL = "tests.policy.test_defaults:model"


def logit(rows):
    personal = rows.age / 20 + rows.note.str.len() / 2 - 6.4
    return 6 * rows.ltv + rows.home_rent + rows.messages / 20 - rows.worked / 10 + personal


def model(rows):
    chance = 1 / (1 + np.exp(-logit(rows).to_numpy(dtype=float)))
    return np.column_stack([1 - chance, chance])


def cli(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_default_advice_is_possible_and_leaves_protected_features_alone(tmp_path):
    with Engine.create(tmp_path, model, TABLE, labels=["good", "bad"], **QUICK) as engine:
        answers = engine.explain_many(TABLE[logit(TABLE) > 0][:8])
    assert all(answer.counterfactuals for answer in answers)
    options = [(a.instance, option["changes"]) for a in answers for option in a.counterfactuals]
    assert not {"age", "senior", "note"} & {name for _, changes in options for name in changes}
    rows = pd.DataFrame([row | changes for row, changes in options])
    assert_possible(rows)
    assert (logit(rows) < 0).all()


def test_init_shows_the_rules_and_update_takes_the_printed_policy_back(tmp_path):
    TABLE.to_csv(table := tmp_path / "table.csv", index=False)
    place, file = ["--casebase", tmp_path / "cases"], tmp_path / "policy.toml"
    summary = cli(
        "init", table, "--model", MODEL, "--labels", "good,bad", "--adverse", "bad", *place
    )
    for words in (
        "ltv = amount / price",
        "home (3)",
        "9999999 in score",
        "age (frozen",
        "Check this",
    ):
        assert words in summary
    printed = cli("policy", *place)
    rules = tomllib.loads(printed)
    assert (rules["adverse"], rules["protected"]) == ("bad", ["age"])
    assert rules["derived"]["ltv"] == "amount / price"
    assert rules["groups"]["job"] == ["job_driver", "job_nurse"]
    file.write_text(printed)
    cli("update", "--policy", file, *place)
    assert cli("policy", *place) == printed

    file.write_text(printed.replace('"ltv: derived" = true', '"ltv: derived" = false'))
    cli("update", "--policy", file, "--mutable", "age", *place)
    with Engine.open(tmp_path / "cases") as engine:
        assert {"age", "ltv"} <= set(engine.describe()["changeable"])


def test_the_adverse_outcome_is_a_label_or_a_side(tmp_path):
    table = TABLE[["amount", "worked"]][:60]
    rows = table.sort_values("amount").iloc[[0, -1]]

    def number(rows):
        return rows.amount / 1000

    def classes(rows):
        return np.column_stack([rows.amount / 20_000, 1 - rows.amount / 20_000])

    for name, function, adverse, labels in [("a", number, "high", None), ("b", classes, 0, [0, 1])]:
        policy = Policy(adverse=adverse)
        with Engine.create(
            tmp_path / name, function, table, labels=labels, policy=policy, **QUICK
        ) as engine:
            assert [answer.record["adverse"] for answer in engine.explain_many(rows)] == [
                False,
                True,
            ]
            with pytest.raises(InputError, match="adverse"):
                engine.update(policy={"adverse": "bda"})


def test_the_defaults_govern_new_answers_in_a_case_base_of_the_first_release(old):
    with Engine.open(old, MODELS[1]) as engine:
        assert engine.describe()["policy"]["protected"] == ["age"]  # which then only flagged it
        answers = engine.explain_many(applicants(3, 900))
        changed = {name for a in answers for o in a.counterfactuals for name in o["changes"]}
        assert changed and not changed & {"age", "sex"}
        engine.update(policy=Policy())
        assert engine.describe()["changeable"] == ["income", "debt", "months", "job"]


def test_a_problem_stored_without_structure_learns_it_from_its_reference_rows():
    new = new_problem(model, TABLE, Choices(labels=["good", "bad"]), ())
    stored = {key: value for key, value in new.spec.to_json().items() if key != "structure"}
    old = Problem(1, Spec.from_json(stored), new.references)
    assert old.spec.structure is None
    assert old.rules.listed == new.rules.listed
    assert "ltv: derived" in [rule["name"] for rule in old.rules.listed]
