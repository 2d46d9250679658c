import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Audit, Engine, Policy
from cbr_xai.errors import ModelError
from tests.problems import fit, loans


@pytest.fixture(scope="module")
def biased():
    """A model that holds being a woman against an applicant."""
    data = loans(300)
    merit = 1.2 * (data.sex == "male") - 5 * (data.debt_ratio - 0.4) - 0.6
    noise = np.random.default_rng(0).normal(0, 0.5, len(data))
    data["decision"] = np.where(merit + noise > 0, "approved", "declined")
    choices = {"target": "decision", "id_column": "applicant", "policy": Policy(protected=["sex"])}
    return {"model": fit(LogisticRegression(), data), "data": data, **choices}


def women(count):
    return loans(100, seed=2).query("sex == 'female' and 0.3 < debt_ratio < 0.5")[:count]


def test_a_panel_chosen_to_hide_sex_is_caught(biased, tmp_path):
    # Grounded explanations compare with similar people, who tend to be of the same sex.
    with Engine.create(tmp_path, **biased, explainers=["grounded"]) as engine:
        answers = engine.explain_many(women(5))
        assert engine.audit.verify()["ok"] and engine.audit.replay()["ok"]
        result = engine.audit.cherry_pick()
    first = result["features"][0]
    assert not result["ok"]
    assert (first["feature"], first["kind"], first["fails"]) == ("sex", "protected", True)
    assert "shapley" in first["named_by"]
    silent = {a.id for a in answers if "sex" not in [reason["feature"] for reason in a.reasons]}
    assert silent & set(first["hidden_in"])


class Tactful:
    """An explainer that never mentions sex."""

    name = "tactful"

    def attribute(self, query):
        return {name: float(name == "debt_ratio") for name in query.schema.names}


def test_the_same_model_passes_until_one_answer_is_shopped_for(biased, tmp_path):
    with Engine.create(tmp_path, **biased, plugins=[Tactful()]) as engine:
        engine.populate(count=8)
        first, *_ = engine.explain_many(women(5))
        honest = engine.audit.cherry_pick(5)
        assert (honest["ok"], honest["repeated"], honest["changed_settings"]) == (True, [], [])
        again = engine.explain(women(1), explainers=["tactful"])
        result = engine.audit.cherry_pick(2, seed=3)
    assert not result["ok"]
    assert result["features"][0]["hidden_in"] == [again.id]
    assert [each["id"] for each in result["changed_settings"]] == [again.id]
    assert result["repeated"] == [
        {"subject": first.subject, "records": [9, again.id], "changed": ["settings", "reasons"]}
    ]


def test_it_is_seeded_stores_nothing_and_needs_the_model(engine, cases):
    checkpoint = engine.audit.verify()["checkpoint"]
    result = engine.audit.cherry_pick(3)
    assert (result["ok"], result["checked"]) == (True, 3)
    assert engine.audit.cherry_pick(3) == result
    assert engine.audit.verify()["checkpoint"] == checkpoint
    with Audit.open(cases) as audit, pytest.raises(ModelError, match="--model"):
        audit.cherry_pick()
