import shutil
from types import SimpleNamespace

import joblib
import pytest
from sklearn.linear_model import LogisticRegression

from cbr_xai import Engine, Policy
from tests.problems import fit, loans
from tests.reports.conftest import browser, visit  # noqa: F401


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    """Records 1 to 8 are populated and 9 to 20 asked for. The model is in memory and in a file."""
    folder = tmp_path_factory.mktemp("bank")
    data, new = loans(200), loans(20, seed=1)
    model = fit(LogisticRegression(), data)
    other = fit(LogisticRegression(C=0.01), data)
    joblib.dump(model, folder / "model.joblib")
    joblib.dump(other, folder / "other.joblib")
    policy = Policy(immutable=["sex", "age"], protected=["sex"])
    with Engine.create(
        folder / "cases",
        model=model,
        data=data,
        target="decision",
        id_column="applicant",
        policy=policy,
    ) as engine:
        engine.populate(count=8)
        answers = engine.explain_many(new[:12])
    return SimpleNamespace(
        folder=folder, data=data, new=new, model=model, other=other, answers=answers
    )


@pytest.fixture
def cases(bank, tmp_path):
    """A copy of the bank's case base that a test may change."""
    return shutil.copytree(bank.folder / "cases", tmp_path / "cases")


@pytest.fixture
def engine(bank, cases):
    with Engine.open(cases, model=bank.model) as engine:
        yield engine
