from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cbr_xai.models.adapt import adapt
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.problem.decision import Decision
from cbr_xai.tables.schema import Schema


@pytest.fixture(scope="session")
def data():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(240, 3)).round(2), columns=["loan size", "age", "debt"])
    mixed = numbers.assign(
        town=rng.choice(["Zug", "Bern", "Aarau"], 240), code=rng.choice([30, 10, 20], 240)
    )
    amount = numbers["loan size"] - numbers.age + (mixed.town == "Bern") + rng.normal(size=240)
    amount = (amount + (mixed.code == 20)).to_numpy()
    return SimpleNamespace(
        numbers=numbers,
        mixed=mixed,
        native=mixed.astype(
            {"town": pd.CategoricalDtype(["Zug", "Aarau", "Bern"]), "code": "category"}
        ),
        amount=amount,
        two=np.where(amount > 1, "good", "bad"),
        three=np.array(["low", "mid", "high"])[np.digitize(amount, [0, 1.5])],
    )


@pytest.fixture(scope="session")
def ask():
    """Adapt a model and put every row through the wrapper; check that it re-adapts the same."""

    def ask(model, frame, **naming):
        schema = Schema.from_frame(frame)
        predictor = adapt(model, schema.decode(schema.rows[:32]), **naming)
        outputs = ModelWrapper(predictor, schema)(schema.rows)
        again = adapt(model, schema.decode(schema.rows[-2:]), labels=predictor.labels)
        assert repr(again.labels) == repr(predictor.labels)
        assert (again.scale, again.threshold) == (predictor.scale, predictor.threshold)
        np.testing.assert_allclose(ModelWrapper(again, schema)(schema.rows), outputs)
        decision = Decision(predictor.labels, predictor.threshold)
        outcomes = [decision.prediction(output)["outcome"] for output in outputs]
        return SimpleNamespace(**vars(predictor), outputs=outputs, outcomes=outcomes)

    return ask


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CBR_XAI_HOME", str(tmp_path / "home"))
