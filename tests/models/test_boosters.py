import numpy as np
import pytest

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.inspect import hints
from cbr_xai.models.loading import load_named, load_stored
from tests.models.training import catboost, lightgbm, xgboost

LEVELS = {"town": ["Zug", "Aarau", "Bern"], "code": [10, 20, 30]}


@pytest.mark.parametrize("train", [lightgbm, xgboost, catboost])
@pytest.mark.parametrize("target", ["two", "three", "amount"])
def test_wrapper_booster_and_file_agree_on_plain_shuffled_columns(
    data, ask, tmp_path, train, target
):
    y = getattr(data, target)
    model, booster = train(data.native, y, tmp_path / "model")
    loaded, source = load_named(tmp_path / "model")
    assert source["kind"] == train.__name__
    assert not (tmp_path / "home").exists()  # no consent is needed
    expected = getattr(model, "predict" if target == "amount" else "predict_proba")(data.native)
    for form in (model, booster, loaded, load_stored(source)):
        answer = ask(form, data.mixed.iloc[:, ::-1], targets=y.tolist())
        assert answer.labels == (None if target == "amount" else sorted(set(y.tolist())))
        np.testing.assert_allclose(answer.outputs, expected.reshape(240, -1), atol=1e-6)
        found = hints(form, data.mixed.columns)
        assert (found.features, found.numbers) == (list(data.mixed), set(data.numbers))
        assert set(found.categories) == set(LEVELS)
        assert found.levels == ({} if train is catboost else LEVELS)


@pytest.mark.parametrize("train", [lightgbm, xgboost, catboost])
def test_boosters_fitted_on_arrays(data, ask, tmp_path, train):
    model, booster = train(data.numbers.to_numpy(), data.two, tmp_path / "model")
    for form in (model, booster):
        assert hints(form).features is None
        expected = model.predict_proba(data.numbers.to_numpy())
        np.testing.assert_allclose(ask(form, data.numbers).outputs, expected, atol=1e-6)
    with pytest.raises(ModelError, match="takes 3 unnamed columns"):
        adapt(booster, data.mixed)
    with pytest.raises(ModelError, match="not fitted"):
        adapt(type(model)(), data.numbers)


@pytest.mark.parametrize("train", [lightgbm, xgboost, catboost])
def test_unseen_and_missing_categories_are_scored(data, ask, tmp_path, train):
    rows = data.mixed[:4].assign(town=["Chur", None, "Zug", "Bern"], code=[10, 99, None, 20])
    for form in train(data.native, data.two, tmp_path / "model"):
        assert ask(form, rows).outputs.shape == (4, 2)


@pytest.mark.parametrize("train", [lightgbm, xgboost])
def test_ordered_and_accented_categories(data, ask, tmp_path, train):
    town = data.native.town.cat.rename_categories({"Zug": "Zürich", "Aarau": "Genève"})
    rows = data.native.assign(town=town.cat.as_ordered())
    model, booster = train(rows, data.two, tmp_path / "model")
    for form in (model, booster):
        np.testing.assert_allclose(ask(form, rows).outputs, model.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("train", [lightgbm, xgboost, catboost])
def test_a_cut_file_is_refused(data, tmp_path, train):
    path = tmp_path / "model"
    train(data.native, data.two, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ModelError, match="cannot load"):
        load_named(path)


def test_a_lightgbm_file_with_windows_line_ends(data, ask, tmp_path):
    path = tmp_path / "model"
    model, _ = lightgbm(data.native, data.two, path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    answer = ask(load_named(path)[0], data.mixed)
    np.testing.assert_allclose(answer.outputs, model.predict_proba(data.native))


def test_an_xgboost_file_stops_at_its_best_round(data, ask, tmp_path):
    library = pytest.importorskip("xgboost")
    rows, y = data.numbers, data.two == "good"
    model = library.XGBClassifier(early_stopping_rounds=5, n_jobs=1)
    model.fit(rows[:150], y[:150], eval_set=[(rows[150:], y[150:])], verbose=False)
    model.save_model(tmp_path / "model.json")
    answer = ask(load_named(tmp_path / "model.json")[0], rows)
    np.testing.assert_allclose(answer.outputs, model.predict_proba(rows), atol=1e-6)


def test_a_catboost_cut_off(data, ask, tmp_path):
    model, _ = catboost(data.mixed, data.two, tmp_path / "model")
    model.set_probability_threshold(0.3)
    assert ask(model, data.mixed).outcomes == model.predict(data.mixed).tolist()
