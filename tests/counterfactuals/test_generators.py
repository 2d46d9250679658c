"""What every generator must do, on every kind of task, table and policy."""

import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression

from cbr_xai.consensus.genetic import genetic_mcf
from cbr_xai.consensus.nsga import nsga_mcf
from cbr_xai.counterfactuals.dice import dice_genetic, dice_kdtree, dice_random
from cbr_xai.counterfactuals.discern import discern
from cbr_xai.counterfactuals.explanation_cases import keane_smyth, smyth_keane
from cbr_xai.counterfactuals.nice import nice_plausibility, nice_proximity, nice_sparsity
from cbr_xai.counterfactuals.shortlist import nothing
from cbr_xai.counterfactuals.unlike import unlike_neighbours
from cbr_xai.counterfactuals.wachter import wachter
from cbr_xai.errors import ModelError
from cbr_xai.policy.policy import Policy
from tests.counterfactuals.asking import Logistic, answer, ask, assert_sound, linear
from tests.problems import fit, loans, make_problem

METHODS = {
    method.__name__: method
    for method in (
        *(dice_random, dice_genetic, dice_kdtree, nice_sparsity, nice_proximity),
        *(nice_plausibility, wachter, keane_smyth, smyth_keane, unlike_neighbours),
    )
} | {
    "discern": lambda query: discern(query, -np.arange(len(query.x), dtype=float)),
    "genetic_mcf": lambda query: genetic_mcf(query, nothing(query)),
    "nsga_mcf": lambda query: nsga_mcf(query, nothing(query)),
}
NEED_PAIRS = {"keane_smyth", "smyth_keane"}
NEED_NO_NEIGHBOUR = {"dice_random", "wachter", "genetic_mcf", "nsga_mcf"}
APPLICANT = {
    "income": 30_000.126,
    "debt_ratio": 0.5,
    "age": 40,
    "seniority": 8,
    "job": "clerk",
    "owner": False,
    "sex": "female",
}

pytestmark = pytest.mark.parametrize("name", METHODS)


def found(name, query):
    rows = answer(query, METHODS[name])
    assert_sound(query, rows)
    return rows


@pytest.fixture(scope="module")
def lending():
    frame = loans()
    model = fit(LogisticRegression(), frame)
    return partial(make_problem, model, frame, target="decision", id_column="applicant")


@pytest.fixture(scope="module")
def credit(lending):
    return lending()


@pytest.fixture(scope="module")
def regulated(lending):
    policy = Policy(
        immutable=["sex", "owner"],
        increase_only=["age", "seniority"],
        step={"income": 500},
        max_change={"income": 20_000},
        bounds={"debt_ratio": [0.2, 0.8]},
        moves={"job": {"clerk": ["driver"]}},
        links=[{"feature": "seniority", "rises_with": "age"}],
        cost={"age": 3},
    )
    return lending(policy=policy, threshold={"approved": 0.8})


@pytest.fixture(scope="module")
def flowers():
    frame = load_iris(as_frame=True).frame
    return make_problem(fit(LogisticRegression(), frame, "target"), frame, target="target")


@pytest.fixture(scope="module")
def prices():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (300, 3)), columns=list("abc"))
    return make_problem(LinearRegression().fit(frame, frame @ [3, 2, 1]), frame)


@pytest.fixture(scope="module")
def wide():
    weights = np.r_[np.zeros(400), 8, 8, np.full(98, 0.01)]
    return linear(np.random.default_rng(0).random((200, 500)).round(2), weights, -8.5)


@pytest.fixture(scope="module")
def shops():
    frame = pd.DataFrame({"shop": [f"s{n}" for n in range(5_000)], "open": ["y", "n"] * 2_500})
    model = Logistic(lambda rows: 4 * rows.shop.str.endswith("7") - 2)
    return make_problem(model, frame, policy=Policy(mutable=["shop"]))  # it is no identifier


def test_is_repeatable_silent_and_leaves_global_random_state(name, credit, capfd):
    def states():
        return random.getstate(), repr(np.random.get_state()[1].tolist()), np.random.get_state()[2]  # noqa: NPY002

    before = states()
    first = found(name, ask(credit, APPLICANT))
    assert states() == before
    random.random(), np.random.random()  # noqa: NPY002
    assert len(first)
    np.testing.assert_array_equal(first, found(name, ask(credit, APPLICANT)))
    assert capfd.readouterr() == ("", "")


def test_keeps_the_policy_and_the_cut_off(name, regulated):
    rows = found(name, ask(regulated, APPLICANT))
    assert len(rows) or name == "keane_smyth"
    if len(rows):
        frame = regulated.schema.decode(rows)
        assert (regulated.model.predict_proba(frame)[:, 0] > 0.8).all()
        assert (frame.seniority - 8 <= frame.age - 40).all()
        assert set(frame.sex) == {"female"}


def test_takes_missing_values_and_unseen_categories(name, credit):
    query = ask(credit, APPLICANT | {"income": None, "job": "pilot", "sex": None, "age": 99})
    assert len(found(name, query))


def test_reaches_a_named_class(name, flowers):
    rows = found(name, ask(flowers, [5.8, 2.7, 4.1, 1.0], desired=2))
    assert len(rows) or name == "keane_smyth"
    assert not len(rows) or set(flowers.model.predict(flowers.schema.decode(rows))) == {2}


def test_reaches_an_interval(name, prices):
    totals = found(name, ask(prices, [2, 3, 4], desired=(24.5, 29.5))) @ [3, 2, 1]
    assert len(totals)
    assert ((totals >= 25) & (totals <= 29)).all()


def test_gives_up_early_on_an_unreachable_goal(name, prices):
    query = ask(prices, [2, 3, 4], desired=(1_000, None))
    assert not len(found(name, query))
    assert query.cost["model_calls"] <= 62
    assert query.cost["model_rows"] <= 1_500


def test_works_without_an_unlike_row(name):
    rows = [[a, b] for a in range(10) for b in range(10) if a + b < 12]
    results = found(name, ask(linear(rows, [1, 1], -13.5), [4, 4]))
    assert len(results) or name not in NEED_NO_NEIGHBOUR


def test_needs_no_model_call_when_nothing_may_change(name, credit):
    query = ask(credit, APPLICANT, frozen=list(APPLICANT))
    assert not len(found(name, query))
    assert query.cost["model_calls"] == 1


@pytest.mark.parametrize("values", [range(20), [0, 19]])
def test_takes_one_feature(name, values):
    assert len(found(name, ask(linear([[n] for n in values], [1], -9.5), [0])))


def test_takes_500_features(name, wide):
    query = ask(wide, np.full(500, 0.3))
    assert len(found(name, query)) or name in NEED_PAIRS
    assert query.cost["model_rows"] <= 3_001


def test_takes_5000_categories(name, shops):
    assert len(found(name, ask(shops, {"shop": "s10", "open": "n"})))


def test_lets_a_failure_of_the_model_through(name, regulated, monkeypatch):
    def fail(rows):
        raise ModelError("the model is down")

    query = ask(regulated, APPLICANT)
    monkeypatch.setattr(query, "predict", fail)
    with pytest.raises(ModelError, match="is down"):
        found(name, query)
