"""Bad input gives one clear message and exit code 2, and changes nothing."""

import shlex
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai.store.casebase import CaseBase

NEW = "--casebase new"
INIT = f"init loans.csv --model model.joblib {NEW}"


@pytest.fixture
def bad_files(here):
    table = pd.read_csv("loans.csv")
    table[:0].to_csv("no-rows.csv", index=False)
    table.drop(columns="age").to_csv("no-age.csv", index=False)
    table[:1].assign(age="old").to_csv("text.csv", index=False)
    joblib.dump(LogisticRegression().fit([[0], [1]], [0, 1]), "other.joblib")
    Path("junk.joblib").write_text("not a model")
    Path("failing.py").write_text("def predict(rows):\n    raise KeyError('oops')\n")


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (f"init absent.csv --model model.joblib {NEW}", "absent.csv"),
        (f"init loans.csv --model absent.joblib {NEW}", "absent.joblib"),
        (f"init loans.csv --model junk.joblib {NEW}", "cannot load"),
        (f"init loans.csv --model other.joblib {NEW}", "takes 1 unnamed"),
        (f"init loans.csv --model failing.py:predict {NEW}", "KeyError"),
        (f"init no-rows.csv --model model.joblib {NEW}", "no rows"),
        (f"init no-age.csv --model model.joblib {NEW}", "no column 'age'"),
        (f"init text.csv --model model.joblib {NEW}", "'old'"),
        (f"{INIT} --target decison", "Did you mean 'decision'"),
        (f"{INIT} --immutable gender", "'gender'"),
        (f"{INIT} --policy absent.toml", "absent.toml"),
        (f"{INIT} --threshold 0.3", "bad=0.3"),
        (f"{INIT} --threshold declined=30", "between 0 and 1"),
        (f"{INIT} --labels a,b,c", "2 classes"),
        (f"{INIT} --setting model=x", "no setting 'model'"),
        ("init loans.csv --model model.joblib", "already"),
        ("demo --casebase casebase", "already"),
        ("copy casebase", "already"),
        (f"copy other {NEW}", "no case base"),
        (f"populate {NEW}", "no case base"),
        (f"explain row.csv {NEW}", "cbr-xai init"),
        ("populate --count 0", "count"),
        ("populate absent.csv", "absent.csv"),
        ("explain", "standard input is empty"),
        ("explain absent.csv", "absent.csv"),
        ("explain no-rows.csv", "no rows"),
        ("explain no-age.csv", "no column 'age'"),
        ("explain text.csv", "text.csv, row 2"),
        ("explain row.csv --set age", "NAME=VALUE"),
        ("explain row.csv --set age=old", "'old'"),
        ("explain --set age=30", "no value for 'income'"),
        ("explain row.csv --desired aproved", "Did you mean 'approved'"),
        ("explain rows.csv --subject A", "one row"),
        ("explain row.csv --html absent/page.html", "cannot write"),
        ("explain row.csv --html rows.csv", "would overwrite"),
        ("explain row.csv --wording absent.toml", "absent.toml"),
        ("explain '[red]\x1b[2J.csv'", "[red]\\x1b[2J.csv"),
        ("feedback 99 --accept", "no record 99"),
        ("feedback 1", "--accept"),
        ("feedback 1 --accept --reject", "not both"),
        ("feedback 1 --infeasible wage", "'wage'"),
        ("prune --keep -1", "keep"),
        ("update", "Nothing to update"),
        ("update --model other.joblib", "takes 1 unnamed"),
    ],
)
def test_one_message_and_nothing_changed(cli, bad_files, command, named):
    with CaseBase.open("casebase") as store:
        before = store.checkpoint()
        result = cli(*shlex.split(command), code=2)
        assert store.checkpoint() == before
    assert result.stdout == ""
    (message,) = result.stderr.splitlines()
    assert message.startswith("Error: ")
    assert named in message
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"init windows.csv --model model.joblib --id-column applicant {NEW}",
        "update windows.csv",
        "populate windows.csv --count 1",
        "explain one.csv",
        "similar one.csv",
        "audit recourse --by sex --groups windows.csv",
        "audit reconcile one.csv",
    ],
)
def test_every_command_that_reads_a_table_takes_its_encoding(cli, here, command):
    table = pd.read_csv("loans.csv").assign(town="Zürich")
    table.to_csv("windows.csv", index=False, encoding="cp1252")
    table[:1].to_csv("one.csv", index=False, encoding="cp1252")
    assert "--encoding" in cli(*command.split(), code=2).stderr
    unexplained = "reconcile" in command
    cli(*command.split(), "--encoding", "cp1252", code=1 if unexplained else 0)


@pytest.mark.parametrize("command", ["", "audit", "audit verify", "audit export"])
@pytest.mark.parametrize("url", ["postgresql://me:hush@/db", "postgres:///db?password=hush"])
def test_a_url_in_the_wrong_place_keeps_its_password(cli, here, command, url):
    said = cli(*command.split(), url, code=2).output
    assert "hush" not in said and "***" in said
