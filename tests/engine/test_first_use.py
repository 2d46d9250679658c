"""The calls as a newcomer writes them, and what the answers say to one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from cbr_xai import Engine
from cbr_xai.errors import InputError, RowError
from cbr_xai.problem.decision import Decision

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"a": RNG.normal(size=80), "b": RNG.normal(size=80), "plan": RNG.choice(["s", "m"], 80)}
)
AMOUNT = 3 * ROWS.a - ROWS.b


def strict(estimator, target=AMOUNT > 0):
    """A pipeline that refuses unseen categories and missing values."""
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    return make_pipeline(columns, estimator).fit(ROWS, target)


@pytest.fixture
def create(tmp_path):
    engines = []

    def make(model, data=ROWS, **options):
        folder = tmp_path / str(len(engines))
        engines.append(Engine.create(folder, model=model, data=data, **options))
        return engines[-1]

    yield make
    for engine in engines:
        engine.close()


def test_numpy_scalars_and_a_bare_count(create):
    engine = create(
        strict(LogisticRegression()), seed=np.int64(3), threshold={np.True_: np.float32(0.3)}
    )
    assert engine.describe()["threshold"] == [{"outcome": True, "from": 0.3}]
    assert engine.populate(np.int64(2)).added == 2
    assert engine.importance(seeds=np.int64(1), rows=np.int64(20), methods=["pdp"])["seeds"] == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"threshold": 0.3}, "which label"),
        ({"target": AMOUNT}, "name of a column of the data, not a Series"),
        ({"id_column": np.arange(80)}, "name of a column"),
    ],
)
def test_scikit_learn_habits_get_a_short_remedy(create, options, words):
    with pytest.raises(InputError, match=words):
        create(strict(LogisticRegression()), **options)


@pytest.mark.parametrize("text", ["-5:20", "-5,20", "(-5, 20)", "[-5, 20]", " -5 : 20 "])
def test_an_interval_as_text(text):
    assert Decision(None).desired(text) == [-5, 20]


@pytest.mark.parametrize("text", ["1,000:2,000", "1,5:2,5", "1,5:", "150"])
def test_a_doubtful_interval_is_refused(text):
    with pytest.raises(InputError, match="must be an interval"):
        Decision(None).desired(text)


@pytest.mark.parametrize(
    ("cell", "words"), [({"b": None}, "'b' is empty"), ({"plan": "xl"}, "'plan' holds 'xl'")]
)
def test_a_row_that_the_model_refuses_names_its_column(create, cell, words):
    with pytest.raises(RowError, match=words) as caught:
        create(strict(LogisticRegression())).explain(ROWS.iloc[0].to_dict() | cell)
    assert "\n" not in str(caught.value)


def test_a_decision_score_is_not_called_a_probability(create):
    screen = str(create(strict(LinearSVC())).explain(ROWS.iloc[0]))
    assert "(score 0." in screen
    assert "(probability" not in screen


def test_no_even_if_for_a_number_that_is_already_as_wanted(create):
    engine = create(strict(LinearRegression(), AMOUNT))
    for row in range(3):
        wanted = (AMOUNT[row] - 0.01, AMOUNT[row] + 0.01)
        assert engine.explain(ROWS.iloc[row], desired=wanted).semifactual is None


@pytest.mark.parametrize(
    ("estimator", "target"), [(LogisticRegression(), AMOUNT > 0), (LinearRegression(), AMOUNT)]
)
def test_the_fit_betrays_unnamed_columns_in_the_wrong_order(create, estimator, target):
    table = ROWS.assign(y=target)
    model = estimator.fit(table[["a", "b"]].to_numpy(), target)
    assert create(model, table[["a", "b", "y"]], target="y").describe()["fit"] > 0.9
    with pytest.raises(InputError, match="in another order, such as a, b"):
        create(model, table[["b", "a", "y"]], target="y")
    assert create(model, table[["a", "b"]]).describe()["fit"] is None


def test_the_model_and_data_may_follow_the_case_base_without_names(tmp_path):
    model = strict(LinearRegression(), AMOUNT)
    Engine.create(tmp_path, model, ROWS, explainers=["occlusion"], generators=["search"]).close()
    with Engine.open(tmp_path, model) as engine:
        assert engine.explain(ROWS[:1]).prediction["score"] == pytest.approx(AMOUNT[0])


def test_a_forgotten_argument_is_named(tmp_path):
    model = strict(LogisticRegression())
    for given in ((model, ROWS), (tmp_path, model), (tmp_path,)):
        with pytest.raises(InputError, match=r"create\(casebase, model, data\)"):
            Engine.create(*given)
    with pytest.raises(InputError, match="a folder or a PostgreSQL URL, not a Pipeline"):
        Engine.open(model)
