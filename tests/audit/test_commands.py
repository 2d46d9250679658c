import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from cbr_xai.cli.app import app
from cbr_xai.reports.audit_page import audit_page


@pytest.fixture
def run(cases, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0, typed=None):
        arguments = ["audit", *map(str, words), "--casebase", str(cases)]
        result = CliRunner().invoke(app, arguments, typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stdout

    return run


def test_every_command_prints_words_and_json(bank, run, tmp_path):
    model = ("--model", bank.folder / "model.joblib")
    (tmp_path / "decided.csv").write_text("applicant\nA-1-0000\n")
    for words, expected in {
        (): "12 asked for",
        ("--by", "sex"): "female",
        ("list", "--last", 2): "A-1-0011",
        ("show", 9): "Main reasons",
        ("show", 9, "--notice"): "Notice for A-1-0000",
        ("verify",): "Checkpoint",
        ("replay", 9, *model): "Reproduced 1 of 1",
        ("cherry-pick", "--sample", 1, *model): "Passed",
        ("recourse", "--by", "age"): "Predicted declined",
        ("reconcile", "decided.csv"): "Explained 1 of 1",
        ("drift",): "No drift",
        ("export", "--last", 1): "A-1-0011",
    }.items():
        assert expected in run(*words)
        lines = run(*words, "--json").splitlines()
        assert lines and all(isinstance(json.loads(line), dict) for line in lines)
    assert "not run" in run("report", code=1)
    assert "has not passed" in (tmp_path / "audit-report.html").read_text()
    run("show", 9, "--html", "one.html")
    run("export", "all.csv")
    assert json.loads(run("backup", "copy", "--json"))["records"] == 20
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 21
    for name in ("one.html", "all.csv", "audit-report.html"):
        assert (tmp_path / name).stat().st_mode & 0o077 == 0


def test_failed_checks_exit_with_1_and_bad_input_with_2(bank, cases, run, tmp_path):
    assert "20 did not match" in run("replay", "--model", bank.folder / "other.joblib", code=1)
    assert "20 could not be replayed" in run("replay", code=1)
    (tmp_path / "decided.csv").write_text("applicant\nstranger\n")
    assert "stranger" in run("reconcile", "decided.csv", code=1)
    run("verify", "--checkpoint", "3:" + "0" * 64, code=1)
    for words in (("show", 99), ("--by", "x"), ("erase",), ("export", "--format", "x")):
        assert run(*words, code=2) == ""
    with closing(sqlite3.connect(cases / "cases.db")) as database, database:
        database.execute("DELETE FROM attributions WHERE record = 3")
    assert "attributions" in run("verify", code=1)
    run("report", code=1)
    assert "does not verify" in (tmp_path / "audit-report.html").read_text()


def test_erasing_asks_first(run):
    for typed in ("n\n", ""):
        run("erase", "--subject", "A-1-0000", typed=typed, code=2)
    assert "Erased 1 record" in run("erase", "--subject", "A-1-0000", typed="y\n")
    assert json.loads(run("erase", "--id", 10, "--yes", "--json"))["records"] == 1
    assert "update FILE" in run("erase", "--before", "2999-01-01", "--yes")


def test_options_before_the_subcommand_are_not_lost(cases):
    result = CliRunner().invoke(app, ["audit", "--casebase", str(cases), "--json", "verify"])
    assert json.loads(result.stdout)["records"] == 20


def test_reading_imports_nothing_heavy(cases):
    script = (
        "import sys; from cbr_xai.cli.app import app\n"
        "for words in ([], ['list'], ['verify'], ['export']):\n"
        "    assert not app(['audit', *words, '--casebase', sys.argv[1]], standalone_mode=False)\n"
        "assert not {'numpy', 'pandas', 'sklearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, cases], check=True, stdout=subprocess.DEVNULL)


def test_the_report_in_a_browser_keeps_text_as_text(bank, engine, run, visit):
    subject = "<script>alert(1)</script>\x1b[2J"
    for options in (1, 2):
        row = bank.new.iloc[12].to_dict() | {"job": "<img src=x>"}
        engine.explain(row, subject=subject, options=options)
    engine.importance(seeds=1, rows=40)
    assert "\x1b" not in run("list") + run("show", 21)
    report = engine.audit.report(["job"], sample=2)
    for width in (1000, 380):
        page = visit(audit_page(report), width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    text = page.inner_text("main")
    for words in ("<script>alert(1)", "<img src=x>", "Reproduced 2 of 2", "Measured", "judges"):
        assert words in text
    assert report["verify"]["checkpoint"] in text
    assert page.locator("script, img").count() == 0 < page.locator("svg rect").count()
