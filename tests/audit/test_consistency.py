"""Twins, the whole panel, and people on record who are nearly identical."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from cbr_xai.audit import consistency
from cbr_xai.cli.app import app
from cbr_xai.errors import InputError
from cbr_xai.reports.audit_page import audit_page
from cbr_xai.reports.consistency import sections, sentence
from tests.cycle.support import OURS, Plugin, engine_of, people

ROW = {"x0": 1.5, "x1": 1.0, "x2": -1.0, "x3": 1.0, "x4": -1.0, "x5": 0.5}


def test_sound_answers_pass_and_join_the_report(engine):
    report = engine.audit.report(sample=6)
    result = report["consistency"]
    assert result["ok"] and result["checked"] == result["whole_panel"]["compared"] == 6
    assert result["whole_panel"]["same"] >= 5 and result["twins"]["same"] >= 4
    assert sentence(result) in audit_page(report)


def test_the_command_prints_the_verdict(bank, cases):
    command = ["audit", "consistency", "--sample", "2", "--casebase", str(cases)]
    command += ["--model", str(bank.folder / "model.joblib")]
    assert "as the whole panel" in CliRunner().invoke(app, command).output
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).output)["checked"] == 2


def test_an_explainer_that_draws_lots_fails_on_twins(tmp_path):
    dice = Plugin("dice-throw", attribute=lambda q: q.rng("lots").uniform(0, 0.2, 6))
    with engine_of(tmp_path, count=0, plugins=[dice], explainers=[dice.name]) as engine:
        engine.explain_many(people(10))
        result = engine.audit.consistency()
    assert not result["ok"] and result["whole_panel"]["ok"] and not result["twins"]["ok"]
    assert all(len(each["changes"]) == 1 for each in result["twins"]["differing"])
    assert len(list(sections(result))[1][2]) == len(result["twins"]["differing"]) > 2


def test_answers_that_the_whole_panel_does_not_give_fail(tmp_path, monkeypatch):
    with engine_of(tmp_path, count=0) as engine:
        engine.explain_many(people(6))
        honest = consistency._whole_panel
        monkeypatch.setattr(consistency, "_whole_panel", lambda query: np.negative(honest(query)))
        assert engine.audit.consistency()["whole_panel"]["same"] == 0
        assert not engine.audit.consistency()["ok"]


def test_nearly_identical_people_who_were_told_different_things_are_named(tmp_path):
    odd = Plugin("odd", attribute=lambda q: np.array([0.0, 0, 0, 0.1, 0.3, 0]))
    with engine_of(tmp_path, count=0, plugins=[odd], explainers=OURS) as engine:
        with pytest.raises(InputError, match="no record"):
            engine.audit.consistency()
        first = engine.explain(ROW, subject="first")
        engine.explain(ROW | {"x5": 0.51}, subject="second")
        engine.explain(ROW | {"x5": 1.5}, subject="unlike", explainers=["odd"])
        assert engine.audit.consistency(1)["alike"] == {"compared": 1, "same": 1, "differing": []}
        third = engine.explain(ROW | {"x5": 0.495}, subject="third", explainers=["odd"])
        result = engine.audit.consistency(1)
    pair = result["alike"]["differing"][0]
    assert (pair["ids"], pair["subjects"]) == ([first.id, third.id], ["first", "third"])
    assert pair["reasons"] == [["x0", "x1", "x2", "x3"], ["x4", "x3"]]
    assert list(sections(result))[2][2][0][1:] == ["reasons", "x0, x1, x2", "x4"]
