"""Advice that outlasts a retrain, and what the case base learns about that."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier

from cbr_xai import Engine, Policy
from cbr_xai.durability.fit import Trials, fitted_law
from cbr_xai.durability.forecast import Forecast
from cbr_xai.durability.margin import variation
from cbr_xai.durability.retraining import Retraining
from cbr_xai.durability.retraining import Tested as Evidence
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.query import Query
from cbr_xai.reports.terminal import explanation_text
from cbr_xai.search.objective import Objective
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.rounding import Rounding
from tests.counterfactuals.asking import Logistic
from tests.cycle.support import LIGHT, WEIGHTS, answers, linear, people, problem_of, table

HIGH = dict.fromkeys(table(), 1.0)


def noisy(count, seed):
    frame = table(count, seed=seed)
    noise = np.random.default_rng(seed).logistic(size=count)
    return frame.assign(y=(frame.to_numpy() @ WEIGHTS + noise > 0).astype(int))


def fitted(frame, seed=0):
    booster = GradientBoostingClassifier(n_estimators=40, learning_rate=0.2, random_state=seed)
    return booster.fit(frame.drop(columns="y"), frame["y"])


@pytest.fixture(scope="module")
def bank():
    train = noisy(400, 0)
    retrains = [pd.concat([train.sample(360, random_state=n), noisy(40, n)]) for n in range(1, 7)]
    return train, fitted(train), [fitted(frame, n) for n, frame in enumerate(retrains, 1)]


def opened(folder, bank, model=None):
    return Engine.create(folder, model or bank[1], bank[0], target="y", **LIGHT)


def survival(engine, retrained):
    """The real and the estimated share of first options that the retrained models confirm."""
    found = [(e.instance, e.counterfactuals[0]) for e in engine.explain_many(people(40, seed=9))]
    rows = pd.DataFrame([row | option["changes"] for row, option in found])
    wanted = [option["prediction"]["outcome"] for _, option in found]
    real = np.mean([model.predict(rows) == wanted for model in retrained])
    return real, np.mean([option["durability"] for _, option in found])


def learnt(engine):
    return engine._workspace.view().retraining


def test_advice_survives_real_retrains_as_often_as_it_says(tmp_path, bank):
    before = clone(bank[1]).get_params(), bank[1].estimators_
    with opened(tmp_path, bank) as engine:
        engine.populate(count=12)
        real, estimate = survival(engine, bank[2])
        assert learnt(engine).source == "copies" and len(learnt(engine).cases) == 12
        assert engine.audit.replay(last=4)["reproduced"] == engine.audit.replay(1)["reproduced"] * 4
    assert real > 0.92 and abs(real - estimate) < 0.05
    assert (bank[1].get_params(), id(bank[1].estimators_)) == (before[0], id(before[1]))


def test_advice_is_durable_with_no_cases_and_only_a_function(tmp_path, bank):
    with opened(tmp_path, bank, lambda rows: bank[1].predict_proba(rows)) as engine:
        assert survival(engine, bank[2])[0] > 0.85  # a small, noisy table is the hard case


def test_a_real_update_teaches_what_survived(tmp_path, bank):
    """An opaque model has no copies, so the update is all the evidence that there is."""
    needed = []
    for name, new in {
        "same": lambda r: bank[1].predict_proba(r) + 0.0,
        "other": linear(-WEIGHTS).predict_proba,
    }.items():
        with opened(tmp_path / name, bank, lambda rows: bank[1].predict_proba(rows)) as engine:
            engine.populate(count=16)
            assert learnt(engine).source == "variation"
            engine.update(model=lambda rows, new=new: new(rows))
            view = engine._workspace.view()
            assert view.retraining.source == "update"
            needed.append(Forecast(Query(view.problem, HIGH), view.retraining).needed(0.95))
    assert needed[1] > 2 * needed[0]


def test_where_nothing_durable_is_allowed_the_best_is_given_and_called_fragile(past):
    row = dict.fromkeys(table(), 0.0) | {"x0": 0.5}
    policy = Policy(immutable=[f"x{n}" for n in range(1, 6)], bounds={"x0": (-0.05, None)})
    (record,) = answers(problem_of(policy=policy), [row], past)
    (option,) = record["counterfactuals"]
    assert option["changes"] == {"x0": -0.05} and option["fragile"]
    assert "The first option is fragile" in explanation_text(record)
    assert not answers(problem_of(), [row], past)[0]["counterfactuals"][0]["fragile"]


def test_the_law_is_recovered_from_trials(problem):
    margins = np.linspace(0, 3, 7)
    trials = [
        Trials("0", margins, [{move: 1.0}] * 7, 1 / (1 + np.exp(-(term + 1.5 * margins))), 6.0)
        for move, term in [("firm", 0.8), ("frail", -0.8)] * 100
    ]
    law = fitted_law(problem, trials, "copies")
    assert law.laws["0"] == pytest.approx([0, 1.5], abs=0.1)
    assert law.moves == pytest.approx({"firm": 0.8, "frail": -0.8}, abs=0.1)


def test_neighbours_whose_advice_broke_ask_for_more_margin(problem):
    def needed(surplus):
        cases = dict.fromkeys(range(16), Evidence([], [], surplus, 0.3))
        law = Retraining(0, "copies", {"1": [0.0, 2.0]}, cases=cases)
        return Forecast(Query(problem, HIGH), law).needed(0.95)

    assert needed(0) == pytest.approx(np.log(19) / 2)
    assert needed(0.2) < needed(0) < needed(-0.2)


def test_variation_tells_a_linear_score_from_a_rough_one_and_from_interactions():
    assert max(variation(problem_of())) < 0.03
    rough, joint = variation(problem_of(Logistic(lambda f: f.x0 * f.x1 + f.x2 * f.x3)))
    assert rough < 0.1 < 0.2 < joint
    rough, joint = variation(problem_of(Logistic(lambda f: np.sin(20 * f.x0) + f.x1)))
    assert joint < 0.1 < 0.5 < rough


def test_effort_counts_percentiles_so_a_long_tail_is_not_cheap():
    frame = pd.DataFrame({"assets": [0] * 60 + list(range(100, 4000, 100)) + [300_000]})
    problem = problem_of(lambda f: f.assets * 1.0, frame.assign(job=["a", "b"] * 50))
    query = Query(problem, {"assets": 0, "job": "a"})
    rows = problem.schema.encode([{"assets": 3950, "job": job} for job in "ab"])
    moved = (3950 / 300_000 + 0.99 - 0.3) / 2
    efforts = [Effort(query).changes(row)[1].tolist() for row in rows]
    assert efforts == [pytest.approx([moved]), pytest.approx([moved, 1])]


@pytest.mark.parametrize(
    ("wish", "said"),
    [(7483.27, 7500), (8912.4, 8900), (2123.0, 2000), (1e9, 18_000), (9000.0, 9000)],
)
def test_values_are_rounded_as_a_person_would_say_them(wish, said):
    frame = pd.DataFrame({"amount": np.linspace(250.13, 18_424.77, 200).round(2)})
    query = Query(problem_of(lambda f: f.amount * 1.0, frame), {"amount": 9000.0})
    assert Rounding(query, Effort(query)).allowed(np.array([[wish]])) == [[said]]


def test_the_objectives_disagreement_is_the_published_one(problem):
    from cbr_xai.metrics.counterfactuals import disagreement

    query, rng = Query(problem, HIGH), np.random.default_rng(0)
    rows, bases = (
        np.where(rng.random((n, 6)) < 0.4, rng.uniform(-2, 2, (n, 6)), 1.0) for n in (9, 4)
    )
    values = [
        Objective(query, Effort(query), Forecast(query, None), np.ones(6), own)
        .scores(rows, problem.wrapper(rows))
        .value
        for own in (bases, bases[:0])
    ]
    published = 6 * disagreement([query.x, *rows], bases, query.x, problem.schema.span).mean(axis=1)
    own = (values[0] - values[1]) / SEARCH.disagreement
    assert own == pytest.approx(published[1:] - published[0], abs=1e-6)


def test_a_fragile_option_never_hides_a_durable_one_however_dear(past):
    row = dict.fromkeys(table(), 0.0) | {"x0": 0.5}
    others = [f"x{n}" for n in range(2, 6)]
    policy = Policy(immutable=others, bounds={"x0": (-0.05, None)}, cost={"x1": 1000})
    (record,) = answers(problem_of(policy=policy), [row], past)
    assert "x1" in record["counterfactuals"][0]["changes"]
    assert not any(option["fragile"] for option in record["counterfactuals"])


def test_an_enormous_outlier_does_not_blur_the_percentiles_of_the_rest():
    frame = pd.DataFrame({"assets": [*np.linspace(0, 10, 98).round(2), 1e15, 1e15], "other": 1.0})
    query = Query(problem_of(lambda f: f.assets * 1.0, frame), {"assets": 0.0, "other": 1.0})
    assert Effort(query).changes(np.array([10.0, 1.0]))[1] == pytest.approx([0.97 / 2])


def test_what_a_plugin_is_handed_takes_any_numbers_and_cannot_be_spoilt(problem):
    query, rows = Query(problem, HIGH), problem.rows[:4]
    assert not query.goal.reached(np.full((2, len(query.output)), np.nan)).any()
    expected = query.schema.distance(query.x, rows)
    for own in (rows.tolist(), rows.astype(">f8"), rows.astype(object)):
        assert query.schema.distance(query.x, own).tolist() == expected.tolist()
        assert query.limits.broken(own).keys() == query.limits.broken(rows).keys()
    for call in (
        query.limits.project,
        query.limits.broken,
        partial(query.schema.distance, query.x),
    ):
        with pytest.raises(ValueError, match="shape"):
            call(np.hstack([rows, rows]))
    with pytest.raises(ValueError, match="read-only"):
        query.players.of[:] = 0
