from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from cbr_xai.store.casebase import CaseBase
from tests.problems import fit, loans

pytestmark = pytest.mark.usefixtures("here")
INIT = ["init", "loans.csv", "--model", "model.joblib", "--casebase", "new one"]


def checkpoint(place="casebase"):
    with CaseBase.open(place) as store:
        return store.checkpoint()


def test_init_says_what_it_understood_and_what_comes_next(cli):
    Path("policy.toml").write_text('increase_only = ["age"]')
    rules = ["--policy", "policy.toml", "--immutable", "sex", "--threshold", "declined=0.3"]
    screen = " ".join(cli(*INIT, *rules).stdout.split())
    share = (joblib.load("model.joblib").predict_proba(loans(200))[:, 1] >= 0.3).mean()
    assert f"declined for {share:.0%} of the rows" in screen
    assert "integer (2): age and seniority" in screen
    assert "declined from 0.3 up" in screen
    assert "sex: immutable age: increase only" in screen
    assert screen.endswith("Next: cbr-xai populate --casebase 'new one'")


def test_init_passes_on_every_choice(cli):
    choices = ["--labels", "yes,no", "--categorical", "age", "--reference", "yes", "--seed", 7]
    (overview,) = cli.json(*INIT, *choices, "--setting", "options=1")
    assert [each["outcome"] for each in overview["outcomes"]] == ["yes", "no"]
    assert overview["features"]["age"] == "category"
    assert overview["reference"] == ["rows predicted yes"]
    with CaseBase.open("new one") as store:
        assert (store.problem(1)["seed"], store.problem(1)["settings"]["options"]) == (7, 1)


def test_a_threshold_takes_a_label_with_an_equals_sign(cli):
    (overview,) = cli.json(*INIT, "--labels", "<=50K,>50K", "--threshold", "<=50K=0.4")
    assert overview["threshold"] == [{"outcome": "<=50K", "from": 0.4}]


def test_a_regression_takes_an_interval(cli):
    table = loans(200).drop(columns="decision")
    joblib.dump(fit(LinearRegression(), table, "seniority"), "model.joblib")
    assert "a number, from" in cli(*INIT, "--mutable", "age").stdout
    quick = ["--setting", "explainers=shapley", "--setting", "generators=search"]
    (record,) = cli.json("explain", "row.csv", "--desired", "21:22", *quick, *INIT[-2:])
    assert 21 <= record["counterfactuals"][0]["prediction"]["score"] <= 22


def test_populate_adds_nothing_twice(cli):
    result = cli("populate", "--count", 10)
    assert result.stdout == "Added 2 cases (8 already there). The case base holds 10 cases.\n"
    assert "10 of 10" in result.stderr
    assert cli.json("populate", "--count", 10)[0]["added"] == 0


def test_populate_skips_a_bad_row(cli):
    pd.read_csv("rows.csv").assign(age=[30, "old", 40]).to_csv("rows.csv", index=False)
    result = cli("populate", "rows.csv", code=1)
    assert "Added 2 cases" in result.stdout
    assert "row 3" in result.stderr


def test_advice_is_confirmed_by_the_model(cli):
    rows, model = pd.read_csv("rows.csv"), joblib.load("model.joblib")
    records = cli.json("explain", "rows.csv")
    assert [record["subject"] for record in records] == list(rows.applicant)
    for place, record in enumerate(records):
        assert model.predict(rows)[place] == record["prediction"]["outcome"]
        changes = record["counterfactuals"][0]["changes"]
        assert "sex" not in changes
        assert model.predict(rows.assign(**changes))[place] != record["prediction"]["outcome"]


def test_a_row_can_be_typed_in(cli):
    values = ["income=", "debt_ratio=0.7", "age=30", "seniority=2", "job=none", "owner=false"]
    words = [word for value in [*values, "sex=male"] for word in ("--set", value)]
    (record,) = cli.json("explain", *words, "--subject", "007", "--full")
    assert (record["subject"], record["question"]["full"]) == ("007", True)
    assert (record["instance"]["income"], record["instance"]["age"]) == (None, 30)


def test_a_bad_row_does_not_stop_a_batch(cli):
    pd.read_csv("rows.csv").assign(age=[30, "old", 40]).to_csv("rows.csv", index=False)
    result = cli("explain", "rows.csv", "--json", code=1)
    assert len(result.stdout.splitlines()) == 2
    assert "rows.csv, row 3" in result.stderr
    assert "1 of 3 rows could not be explained" in result.stderr


def test_the_screen_and_the_page_keep_text_as_text(cli):
    screen = cli("explain", "row.csv", "--subject", "[red]<i>\x1b[2J", "--html", "page.html").stdout
    assert "[red]<i>\\x1b[2J" in screen
    assert "What to change" in screen
    assert "[red]&lt;i&gt;" in Path("page.html").read_text(encoding="utf-8")


def test_a_notice_uses_the_wording(cli):
    (record,) = cli.json("explain", "row.csv", "--notice")
    assert cli("explain", "row.csv", "--notice").stdout == record["notice"]
    Path("words.toml").write_text(f'[{record["reasons"][0]["feature"]}]\ntext = "Our own words"')
    assert "1. Our own words" in cli("explain", "row.csv", "--wording", "words.toml").stdout


def test_the_case_base_can_come_from_the_environment(cli, monkeypatch):
    Path("casebase").rename("elsewhere")
    monkeypatch.setenv("CBR_XAI_CASEBASE", "elsewhere")
    assert cli.json("prune")[0]["before"] == 8


def test_someone_elses_pickle_is_loaded_only_when_named(cli, here, monkeypatch):
    monkeypatch.setenv("CBR_XAI_HOME", str(here / "stranger"))
    assert "--model" in cli("explain", "row.csv", code=2).stderr
    cli("explain", "row.csv", "--model", "model.joblib")
    cli("explain", "row.csv")


def test_feedback_rules_out_a_change(cli):
    (record,) = cli.json("explain", "row.csv")
    feature = next(iter(record["counterfactuals"][0]["changes"]))
    assert feature in cli("feedback", record["id"], "--infeasible", feature).stdout
    (again,) = cli.json("explain", "row.csv")
    assert again["counterfactuals"]
    assert all(feature not in option["changes"] for option in again["counterfactuals"])


def test_rejecting_and_pruning_leave_the_records(cli):
    cli("feedback", 1, "--reject", "--note", "wrong")
    result = cli("prune", "--keep", 3)
    assert "Kept 7 of 7 cases" in result.stdout
    assert "neighbours" in result.stderr
    cli("update", "--setting", "neighbours=1")
    assert "Kept 3 of" in cli("prune", "--keep", 3).stdout
    with CaseBase.open("casebase") as store:
        assert len(store.members(2)) == 3
        assert store.count() == 8


def test_a_new_model_is_refused_until_it_is_registered(cli):
    joblib.dump(fit(LogisticRegression(C=0.05), loans(200, seed=2)), "new.joblib")
    assert "cbr-xai update" in cli("explain", "row.csv", "--model", "new.joblib", code=2).stderr
    (result,) = cli.json("update", "--model", "new.joblib")
    assert result["kept"] + sum(result["dropped"].values()) == 8
    assert cli.json("explain", "row.csv")[0]["problem"] == 2


def test_update_adds_rules_and_a_policy_file_replaces_them(cli):
    Path("policy.toml").write_text('immutable = ["job"]')
    assert "Updated the policy" in cli("update", "--immutable", "age").stdout
    cli("update", "--policy", "policy.toml")
    with CaseBase.open("casebase") as store:
        assert store.problem(2)["policy"] == {"immutable": ["sex", "age"]}
        assert store.problem(3)["policy"] == {"immutable": ["job"]}


def test_a_copy_has_the_same_ledger(cli):
    assert checkpoint() in cli("copy", "backup").stdout
    assert checkpoint("backup") == checkpoint()


def test_the_demo_touches_no_case_base_and_no_trust(cli, here, monkeypatch):
    monkeypatch.setenv("CBR_XAI_HOME", str(here / "home"))
    monkeypatch.setenv("CBR_XAI_CASEBASE", "casebase")
    before = checkpoint(), set(here.iterdir())
    result = cli("demo", "--count", 1)
    assert "predicted bad" in result.stdout
    assert "The ledger verifies, with 16 records" in result.stdout
    assert "Hofmann" in result.stderr
    assert (checkpoint(), set(here.iterdir())) == before


def test_a_kept_demo_can_be_asked_again(cli, here, monkeypatch):
    monkeypatch.setenv("CBR_XAI_HOME", str(here / "home"))
    record, audit = cli.json("demo", "--count", 1, "--casebase", "kept")
    assert audit["ok"]
    (again,) = cli.json("explain", "kept/demo-applicant.csv", "--casebase", "kept")
    assert again["prediction"] == record["prediction"]
    assert not Path("home").exists()
