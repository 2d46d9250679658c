"""A saved model that has lost how it was called is asked about, and then called rightly."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.sparse import csr_matrix
from sklearn.linear_model import LinearRegression
from typer.testing import CliRunner

from cbr_xai import Engine
from cbr_xai.cli.app import app
from cbr_xai.errors import InputError
from tests.models.registering import as_csv, assert_outputs, registered

SMALL = {"n_estimators": 12, "max_depth": 3, "n_jobs": 1}


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "size": rng.normal(size=400).round(2),
            "earlier": rng.poisson(1, 400),
            "urban": rng.integers(0, 2, 400),
        }
    )
    risk = rows["size"] + rows.earlier - 2 * rows.urban + rng.normal(size=400)
    return rows, (risk > 0).astype(int), rng


def saved(model, folder):
    model.save_model(folder / "model.json")
    return folder / "model.json"


@pytest.mark.parametrize("target", ["y", None])
@pytest.mark.parametrize("code", [-999, 9999])
def test_a_code_for_missing(claims, tmp_path, code, target):
    rows, y, _ = claims
    rows = rows.assign(size=rows["size"].mask(rows.index % 5 == 0, code))
    model = xgboost.XGBClassifier(missing=code, **SMALL).fit(rows, y)
    file, table = saved(model, tmp_path), rows.assign(y=y)
    with pytest.raises(InputError, match=f"--missing {code}"):
        registered(file, table, target=target)
    for form, calling in ((file, {"missing": code}), (model, None)):
        problem = registered(form, table, target=target, calling=calling)
        assert_outputs(problem, model.predict_proba(rows))
        assert problem.wrapper.predictor.missing == code
    assert registered(file, table, calling={"missing": np.nan}).spec.calling == {"missing": "none"}
    plain = xgboost.XGBClassifier(**SMALL).fit(rows, y)
    problem = registered(saved(plain, tmp_path), table, target=target)
    assert_outputs(problem, plain.predict_proba(rows))


@pytest.mark.parametrize("columns", [["size", "earlier", "urban"], ["urban"]])
def test_training_on_a_sparse_matrix(claims, tmp_path, columns):
    rows, y = claims[0][columns], claims[1]
    model = xgboost.XGBClassifier(**SMALL).fit(csr_matrix(rows), y)
    for form in (model, saved(model, tmp_path)):
        with pytest.raises(InputError, match="--sparse"):
            registered(form, rows)
        problem = registered(form, rows, calling={"sparse": True})
        assert_outputs(problem, model.predict_proba(csr_matrix(rows)))


def test_a_booster_that_was_stopped_early(claims):
    rows, y, _ = claims
    model = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1)
    model.fit(rows[:300], y[:300], eval_set=[(rows[300:], y[300:])], verbose=False)
    booster = model.get_booster()
    with pytest.raises(InputError, match="--rounds best"):
        registered(booster, rows)
    assert_outputs(registered(booster, rows, calling={"rounds": "best"}), model.predict_proba(rows))
    assert_outputs(
        registered(booster, rows, calling={"rounds": "all"}), booster.inplace_predict(rows)
    )


def with_xgboost(rows, counts, offset):
    model = xgboost.XGBRegressor(objective="count:poisson", **SMALL)
    model.fit(rows, counts, base_margin=offset)
    return (model, model.get_booster()), model.predict(rows, base_margin=offset)


def with_lightgbm(rows, counts, offset):
    model = lightgbm.LGBMRegressor(objective="poisson", verbose=-1, **SMALL)
    model.fit(rows, counts, init_score=offset)
    return (model, model.booster_), np.exp(model.predict(rows, raw_score=True) + offset)


def with_catboost(rows, counts, offset):
    catboost = pytest.importorskip("catboost")
    pool = catboost.Pool(rows, counts, baseline=offset)
    model = catboost.CatBoostRegressor(
        5, loss_function="Poisson", verbose=0, thread_count=1, allow_writing_files=False
    )
    return [model.fit(pool)], model.predict(pool)


def with_statsmodels(rows, counts, offset):
    api = pytest.importorskip("statsmodels.api")
    design = api.add_constant(rows)
    model = api.GLM(counts, design, api.families.Poisson(), exposure=np.exp(offset)).fit()
    return [model], model.predict(design, exposure=np.exp(offset))


@pytest.mark.parametrize(
    ("train", "column"),
    [
        (with_xgboost, "years"),
        (with_lightgbm, "years"),
        (with_catboost, "exposure"),
        (with_statsmodels, "years"),
    ],
)
def test_an_offset(claims, train, column):
    rows, rng = claims[0], np.random.default_rng(1)
    years = rng.uniform(1, 9, len(rows)).round(1)
    counts = rng.poisson(0.3 * years * np.exp(0.3 * rows["size"]))
    table = rows.assign(**{column: years}, counts=counts)
    forms, expected = train(rows, counts, np.log(years))
    for form in forms:
        with pytest.raises(InputError, match="--offset"):
            registered(form, table, target="counts")
        problem = registered(form, table, target="counts", calling={"offset": f"log({column})"})
        assert_outputs(problem, expected)
        assert column not in problem.rules.changeable
    assert column not in registered(form, table, calling={"offset": "none"}).schema.names


@pytest.mark.parametrize("seed", range(3))
def test_ordinary_boosters_are_asked_nothing(claims, seed):
    rows, y, _ = claims
    rows = rows.assign(earlier=rows.earlier - 1)
    even = pd.concat([y[y == label][:150] for label in (0, 1)]).index
    sampling = {"subsample": [1, 0.7, 0.7][seed], "random_state": seed, **SMALL}
    for model in (
        xgboost.XGBClassifier(scale_pos_weight=1 + 2 * seed, **sampling),
        lightgbm.LGBMClassifier(subsample_freq=seed, verbose=-1, **sampling),
    ):
        model.fit(rows.loc[even], y[even])
        booster = model.booster_ if hasattr(model, "booster_") else model.get_booster()
        assert registered(booster, rows.assign(y=y), target="y").spec.calling is None


@pytest.mark.parametrize(
    ("calling", "words"),
    [
        ({"mising": 1}, "Did you mean 'missing'"),
        ({"rounds": 3}, "'best' or 'all'"),
        ({"missing": "unknown"}, "number or none"),
        ({"offset": "urban"}, "takes no offset"),
    ],
)
def test_bad_options(claims, calling, words):
    with pytest.raises(InputError, match=words):
        registered(LinearRegression().fit(*claims[:2]), claims[0], calling=calling)


def test_the_options_are_stored_and_kept_by_an_update(claims, tmp_path):
    rows, y, _ = claims
    rows = rows.assign(size=rows["size"].mask(rows.index % 5 == 0, -999))
    model = xgboost.XGBClassifier(missing=-999, **SMALL).fit(rows, y)
    where = ["--casebase", str(tmp_path / "cases")]
    given = [str(as_csv(rows, tmp_path)), "--model", str(saved(model, tmp_path))]
    assert (
        not CliRunner()
        .invoke(app, ["init", *given, "--missing", "-999", "--id-column", "row", *where])
        .exit_code
    )
    assert not CliRunner().invoke(app, ["update", "--dense", *where]).exit_code
    with Engine.open(tmp_path / "cases") as engine:
        score = engine.explain(rows[:1]).prediction["score"]
        assert score == pytest.approx(model.predict_proba(rows[:1]).max(), abs=1e-6)
        assert engine.audit.summary()["problems"][-1]["calling"] == {
            "missing": -999,
            "sparse": False,
        }
