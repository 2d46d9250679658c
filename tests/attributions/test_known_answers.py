"""Every explainer against values that can be worked out by hand."""

import itertools

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from cbr_xai.attributions.paths import interpolation_paths, orders, permutation_paths
from cbr_xai.attributions.shapley import shapley
from cbr_xai.errors import InputError
from cbr_xai.methods import registry
from cbr_xai.methods.registry import estimate
from cbr_xai.models.tasks import run
from tests.counterfactuals.asking import ask
from tests.cycle.support import WEIGHTS, linear, table
from tests.problems import make_problem

HIGH, LOW = [1.5, 1.0, -1.2, 0.4, -1.0, 1.0], [-1.5, -1.0, 1.2, 0.8, 1.0, 1.0]
EXPLAINERS = list(registry.EXPLAINERS)
SUMMING = ["shapley", "shap", "integrated-gradients", "grounded"]


def straight(frame):
    return np.asarray(frame, dtype=float) * WEIGHTS


def curved(frame):
    a, b, c, d, e, _ = np.asarray(frame, dtype=float).T
    return np.column_stack([2 * np.tanh(a), b**3 / 4, c < 0, d**2 / 4, np.sin(e) / 2, 0 * a])


def tangled(frame):
    a, b, c, d, *_ = np.asarray(frame, dtype=float).T
    return a * b * c + np.maximum(a, d) + b


def explain(query, name):
    return run(estimate(query, name), query.problem.wrapper)[0]


def reference(function, query, name, found):
    """A function's mean over the rows that each explainer says it compares the row with."""
    rows, weights = query.background[: 24 if name == "integrated-gradients" else None], None
    if name == "grounded":
        rows = query.problem.rows[found.compared]
        weights = np.sort(query.distances[query.wanted])[6] - query.distances[found.compared]
    if name == "pdp":
        rows = np.linspace(-1.75, 1.75, 8)[:, None].repeat(6, axis=1)
    return np.average(function(rows), axis=0, weights=weights)


@pytest.mark.parametrize("name", EXPLAINERS)
@pytest.mark.parametrize("terms", [straight, curved])
@pytest.mark.parametrize(("row", "sign"), [(HIGH, 1), (LOW, -1)])
def test_an_additive_model_gives_each_feature_its_own_term(name, terms, row, sign):
    query = ask(make_problem(lambda frame: terms(frame).sum(axis=1), table()), row)
    found = explain(query, name)
    wanted = sign * (terms([row])[0] - reference(terms, query, name, found))
    slack = {"lime": 0.3, "occlusion": 0.1}.get(name, 1e-6)  # these two sample the population
    assert found.values == pytest.approx(wanted, abs=slack)


@pytest.mark.parametrize("name", SUMMING)
def test_values_sum_to_the_gap_whatever_the_interactions(name):
    query = ask(make_problem(tangled, table()), HIGH)
    found = explain(query, name)
    gap = tangled([HIGH])[0] - reference(tangled, query, name, found)
    assert found.values.sum() == pytest.approx(query.goal.sign * gap)
    if name != "shap":
        assert found.values[4:].tolist() == [0, 0]


def test_the_walk_equals_brute_force_and_shaps_exact_explainer():
    import shap

    query = ask(make_problem(tangled, table(width=4)), HIGH[:4], desired=(None, -9))
    x, background = query.x, query.background
    every = np.array(list(itertools.permutations(range(4))))

    def worth(members):
        return tangled(np.where(np.isin(range(4), members), x, background)).mean()

    brute = np.zeros(4)
    for order, step in itertools.product(every, range(4)):
        brute[order[step]] += (worth(order[: step + 1]) - worth(order[:step])) / len(every)
    starts = background.repeat(len(every), axis=0)
    task = permutation_paths(
        starts, x, tangled(starts), np.tile(every, (len(background), 1)), query.goal.score
    )
    assert run(task, query.problem.wrapper).mean(axis=0) == pytest.approx(brute)
    assert shap.ExactExplainer(tangled, background)(x[None]).values[0] == pytest.approx(brute)
    for walks, slack in ((None, 1e-9), (1, 0.3), (200, 0.03)):
        sampled = run(shapley(query, walks), query.problem.wrapper)
        assert sampled.values == pytest.approx(brute, abs=slack)


def test_a_forests_values_are_exact_and_ask_the_model_nothing():
    import shap

    frame = table(width=8)
    forest = RandomForestRegressor(5, max_depth=5, random_state=0).fit(frame, tangled(frame))
    query = ask(make_problem(forest, frame), [*HIGH, 0, 0], desired=(None, -9))
    found, rows = run(estimate(query, "shapley"), query.problem.wrapper)
    exact = shap.TreeExplainer(forest, query.background).shap_values(query.x)
    assert rows == 0 and found.values == pytest.approx(exact, abs=1e-5)


def test_an_interpolation_path_tends_to_the_integral_of_the_gradient():
    query = ask(make_problem(lambda f: f.x0**2 * f.x1, table(width=2)), [1.5, 2], desired=(-9, -8))
    task = interpolation_paths(query, np.zeros((2, 2)), np.zeros((2, 1)), 100)
    # Along t·x, the two partial derivatives integrate to 2/3 and 1/3 of x0²·x1.
    assert run(task, query.problem.wrapper).mean(axis=0) == pytest.approx([3.0, 1.5], abs=0.01)


def test_orders_come_in_reversed_pairs():
    drawn = orders(np.random.default_rng(0), 5, 7)
    assert (np.sort(drawn) == np.arange(7)).all() and len(drawn) == 5
    assert (drawn[1::2] == drawn[:4:2, ::-1]).all()


@pytest.mark.parametrize("name", EXPLAINERS)
def test_a_missing_value_and_a_category_get_their_own_credit(name):
    frame = table(width=2).assign(job=["a", "b", "c"] * 100)
    frame.loc[5::20, "x0"] = np.nan
    seen = set()

    def model(rows):
        seen.update(rows.job)
        return 3.0 * rows.x0.isna() + 1.0 * (rows.job == "c")

    query = ask(make_problem(model, frame), {"x0": None, "x1": 0.5, "job": "c"})
    job = 0 if name == "grounded" else 0.8  # the nearest unlike rows have the same job
    assert explain(query, name).values == pytest.approx([2.9, 0, job], abs=0.25)
    assert seen == {"a", "b", "c"}


class ThreeClasses:
    classes_ = np.array(["a", "b", "c"])

    def predict_proba(self, frame):
        odds = np.exp(2 * frame.to_numpy(dtype=float)[:, :3])
        return odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("name", EXPLAINERS)
def test_values_are_signed_towards_the_predicted_class(name):
    problem = make_problem(ThreeClasses(), table(width=4))
    for own in range(3):
        values = explain(ask(problem, 1.5 * np.eye(4)[own]), name).values
        assert values[own] > 0.1 and values.sum() > 0.3 and abs(values[3]) < 0.05


def test_the_reference_population_is_the_one_asked_for():
    chances = {}
    for reference in (None, 0, 1, "borderline"):
        query = ask(make_problem(linear(), table(), reference=reference), HIGH)
        chances[query.population.name] = own = query.population.outputs[:, 1]
        assert explain(query, "shapley").values.sum() == pytest.approx(query.score - own.mean())
    assert chances["all rows"].mean() == pytest.approx(query.problem.outputs[:, 1].mean(), abs=0.01)
    assert chances["rows predicted 0"].max() < 0.5 < chances["rows predicted 1"].min()
    assert chances["rows nearest the cut-off"] == pytest.approx(0.5, abs=0.08)


def test_a_reference_that_has_no_rows_is_refused():
    with pytest.raises(InputError, match="for no row"):
        make_problem(linear(bias=50), table(), reference=0)
    with pytest.raises(InputError, match="no row is borderline"):
        make_problem(tangled, table(), reference="borderline")


def test_grounded_compares_with_the_nearest_rows_of_the_wanted_outcome():
    query = ask(make_problem(linear(), table()), HIGH)
    rows = query.problem.rows
    distances = np.where(rows @ WEIGHTS < 0, np.abs(rows - HIGH).sum(axis=1), np.inf)
    assert explain(query, "grounded").compared == distances.argsort()[:6].tolist()
    with pytest.raises(InputError, match="no reference row"):
        explain(ask(make_problem(linear(bias=50), table()), HIGH), "grounded")
