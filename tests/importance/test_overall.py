import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from cbr_xai.errors import InputError, ModelError
from cbr_xai.importance.overall import global_importance
from cbr_xai.records import canonical
from tests.problems import fit, loans, make_problem


@pytest.fixture(scope="module")
def forest():
    return fit(RandomForestClassifier(10, max_depth=5, random_state=0), loans())


def lending(model, **choices):
    return make_problem(model, loans(), target="decision", id_column="applicant", **choices)


def test_every_method_finds_the_causes_and_the_result_repeats(forest):
    forest[-1].random_state = None  # a refit must not depend on the user having set one
    result = global_importance(lending(forest), regions=True)
    assert list(result["scores"]) == ["pdp", "pfi", "shap", "permutation", "loco"]
    for scores in result["scores"].values():
        assert set(sorted(scores, key=scores.get)[-2:]) == {"income", "debt_ratio"}
    assert (len(result["judges"]), result["skipped"]) == (15, [])
    assert canonical(result) == canonical(global_importance(lending(forest), regions=True))
    assert forest[-1].random_state is None
    assert result["judges"] != global_importance(lending(forest, seed=1))["judges"]


def test_further_models_join_the_panel(forest):
    problem, linear = lending(forest), fit(LogisticRegression(), loans())
    result = global_importance(problem, seeds=1, methods=["pfi"], models={"linear": linear})
    assert [each["name"] for each in result["judges"]] == ["pfi #1", "linear: pfi #1"]
    assert set(result["scores"]) == {"pdp", "pfi", "shap"}
    assert (
        result["models"]["linear"] == global_importance(lending(linear), methods=["pfi"])["scores"]
    )
    with pytest.raises(ModelError, match="'ages'"):
        global_importance(
            problem, models={"ages": fit(LinearRegression(), loans().assign(y=1.5), "y")}
        )


def test_the_methods_coincide_on_an_additive_model_and_loco_discounts_a_copy():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "copy", "b"])
    frame["copy"] = frame.a + 0.1 * frame["copy"]
    target = frame.a + frame["copy"] + 0.5 * frame.b + rng.normal(0, 0.1, 400)
    model = LinearRegression().fit(frame.to_numpy(), target)
    result = global_importance(
        make_problem(model, frame.assign(y=target), target="y"), regions=True
    )
    for method in ("pdp", "pfi", "shap"):
        assert result["scores"][method] == pytest.approx(dict(model.coef_ * frame.std()), rel=0.02)
    assert result["regions"]["rules"] == ["all rows"]
    assert result["regions"]["disagreement_before"] == pytest.approx(0, abs=1e-9)
    assert result["scores"]["loco"]["b"] > 5 * result["scores"]["loco"]["a"]


def test_several_classes():
    iris = load_iris(as_frame=True)
    model = LogisticRegression(max_iter=500).fit(iris.data, iris.target)
    result = global_importance(make_problem(model, iris.frame, target="target"), regions=True)
    assert (result["features"][0], result["skipped"]) == ("petal length (cm)", [])
    assert result["regions"]["disagreement_after"] < result["regions"]["disagreement_before"]


def test_a_constant_model_ties_every_feature():
    frame = loans().drop(columns=["applicant", "decision"])
    result = global_importance(make_problem(lambda f: np.full(len(f), 0.7), frame), regions=True)
    assert set(result["consensus"].values()) == {1}
    assert (result["tau"], result["notes"], result["regions"]["rules"]) == (1, [], ["all rows"])
    assert [each["name"] for each in result["skipped"]] == ["permutation", "loco"]
    assert canonical(result)


def test_a_function_cannot_be_refitted():
    frame = pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50) + 0.5})
    problem = make_problem(lambda f: f.x + 0.25, frame, target="y")
    (skipped,) = global_importance(problem)["skipped"]
    assert skipped["name"] == "loco"
    with pytest.raises(InputError, match="scikit-learn"):
        global_importance(problem, methods=["loco"])


def test_a_wide_table_stays_within_the_budget():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 120))).add_prefix("x")
    target = frame @ 0.8 ** np.arange(120)
    model = LinearRegression().fit(frame, target)
    result = global_importance(
        make_problem(model, frame.assign(y=target), target="y"), regions=True
    )
    assert result["cost"]["model_rows"] <= 250_000
    assert result["features"][:2] == ["x0", "x1"]
    assert "refits" in result["skipped"][0]["reason"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seeds": 0}, "seeds"),
        ({"rows": 1}, "rows"),
        ({"methods": ["shapp"]}, "Did you mean 'shap'"),
        ({"methods": "shap"}, "list of names"),
    ],
)
def test_bad_options(forest, options, words):
    with pytest.raises(InputError, match=words):
        global_importance(lending(forest), **options)


@pytest.mark.parametrize(("coding", "usable"), [({0: 1, 1: 2}, False), ({0: 0, 1: 1}, True)])
def test_labels_that_match_a_class_by_accident_are_not_used(coding, usable):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    classes = (frame.a > 0.8).astype(int)
    target = classes.map(coding).mask(frame.index < 3, 9)  # a few stray labels spoil nothing
    problem = make_problem(
        LogisticRegression().fit(frame, classes), frame.assign(y=target), target="y"
    )
    assert ("permutation" in global_importance(problem, seeds=1)["scores"]) == usable
