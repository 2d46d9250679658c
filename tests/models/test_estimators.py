import numpy as np
import pytest
from sklearn import cluster, ensemble, linear_model, mixture, neighbors, svm
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier as Fixed
from sklearn.model_selection import GridSearchCV
from sklearn.model_selection import TunedThresholdClassifierCV as Tuned
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.inspect import hints
from cbr_xai.tables.hints import Hints

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
TOWNS = ["Aarau", "Bern", "Zug"]


def pipeline(last):
    encode = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer(
        (encode, ["town"]), (OrdinalEncoder(), [4]), ("drop", ["debt"]), remainder="passthrough"
    )
    return make_pipeline(columns, StandardScaler(), last)


class Cautious(ClassifierMixin, BaseEstimator):
    def fit(self, rows, labels):
        self.inner_ = LogisticRegression().fit(rows, labels)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, rows):
        return self.inner_.predict_proba(rows)

    def predict(self, rows):
        return self.classes_[(self.predict_proba(rows)[:, 1] > 0.8).astype(int)]


@pytest.mark.parametrize(
    ("last", "target"),
    [
        (ensemble.RandomForestClassifier(4, random_state=0), "three"),
        (linear_model.RidgeClassifier(), "two"),
        (svm.LinearSVC(), "three"),
        (svm.SVC(probability=True, class_weight={"good": 4}, random_state=0), "two"),
        (svm.SVC(gamma=2, C=0.5), "three"),
        (svm.SVC(decision_function_shape="ovo"), "three"),
        (OneVsOneClassifier(svm.LinearSVC()), "three"),
        (OneVsRestClassifier(svm.SVC(probability=True, random_state=0)), "three"),
        (ensemble.VotingClassifier([("only", LogisticRegression())]), "three"),
        (Cautious(), "two"),
        (Fixed(LogisticRegression(), threshold=0.2), "two"),
        (Fixed(LogisticRegression(), threshold=0.2, pos_label="bad"), "two"),
        (Fixed(svm.LinearSVC(), threshold=0.4), "two"),
        (Fixed(svm.LinearSVC(), threshold=0.4, pos_label="bad"), "two"),
        (Fixed(neighbors.KNeighborsClassifier(), threshold=1.0), "two"),
        (Fixed(neighbors.KNeighborsClassifier(), threshold=0.4), "two"),
        (Tuned(LogisticRegression(), cv=2, thresholds=9), "two"),
        (Tuned(LogisticRegression(), scoring=make_scorer(f1_score, pos_label="bad"), cv=2), "two"),
        (GridSearchCV(Fixed(LogisticRegression()), {"threshold": [0.3]}, cv=2), "two"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_outcomes_are_the_models_own(data, ask, last, target):
    model = pipeline(clone(last)).fit(data.mixed, getattr(data, target))
    before = repr(model), set(vars(model[-1]))
    answer = ask(model, data.mixed.iloc[:, ::-1].assign(extra=1))
    assert answer.outcomes == model.predict(data.mixed).tolist()
    np.testing.assert_allclose(answer.outputs.sum(axis=1), 1)
    assert answer.source is model
    assert (repr(model), set(vars(model[-1]))) == before


def test_a_built_in_cut_off_keeps_the_probabilities(data, ask):
    model = Fixed(pipeline(LogisticRegression()), threshold=0.2, pos_label="bad")
    answer = ask(model.fit(data.mixed, data.two), data.mixed)
    assert (answer.threshold, answer.scale) == ({"bad": 0.2}, "probability")
    np.testing.assert_allclose(answer.outputs, model.predict_proba(data.mixed))


def test_a_regressor_stays_one_whatever_the_targets(data, ask):
    model = Ridge().fit(data.numbers, (data.two == "good")[:, None] / 10 + 0.4)
    answer = ask(model, data.numbers, targets=[0, 1])
    assert answer.labels is None
    np.testing.assert_allclose(answer.outputs.ravel(), model.predict(data.numbers).ravel())


def test_models_fitted_without_names(data, ask):
    array, numbered = data.numbers.to_numpy(), data.numbers.set_axis([5, 6, 7], axis=1)
    for pick, rows, frame in [
        (lambda rows: rows[:, :2], array, data.numbers),
        (lambda rows: rows[[7, 5]], numbered, numbered),
    ]:
        model = make_pipeline(FunctionTransformer(pick), LogisticRegression()).fit(rows, data.two)
        np.testing.assert_allclose(ask(model, frame).outputs, model.predict_proba(rows))


@pytest.mark.parametrize(
    "detector",
    [
        ensemble.IsolationForest(n_estimators=10, random_state=0),
        svm.OneClassSVM(),
        neighbors.LocalOutlierFactor(novelty=True),
    ],
)
def test_anomaly_detectors_have_two_labels(data, ask, detector):
    model = detector.fit(data.numbers.to_numpy())
    answer = ask(model, data.numbers)
    flagged = model.predict(data.numbers.to_numpy()) == -1
    assert answer.outcomes == np.where(flagged, "anomaly", "normal").tolist()
    assert "sigmoid" in answer.scale


def test_clusters_are_labels_and_a_density_is_a_score(data, ask):
    for model in (cluster.KMeans(3, random_state=0), mixture.GaussianMixture(3, random_state=0)):
        assert ask(model.fit(data.numbers), data.numbers).outcomes == [*model.predict(data.numbers)]
    model = neighbors.KernelDensity().fit(data.numbers)
    assert ask(model, data.numbers).outcomes == pytest.approx(model.score_samples(data.numbers))


def test_labels_rename_but_never_reorder(data, ask):
    model = LogisticRegression().fit(data.numbers, data.two)
    assert ask(model, data.numbers, labels=["no", "yes"]).labels == ["no", "yes"]
    assert ask(model, data.numbers, labels=["good", "bad"]).labels == ["bad", "good"]


def test_unusable_models_are_refused(data):
    rows, pair = data.numbers, np.column_stack([data.two == "good", data.amount > 0])
    for model, message in [
        (LogisticRegression(), "not fitted"),
        (pipeline(Ridge()), "not fitted"),
        (GridSearchCV(Ridge(), {}), "not fitted"),
        (LogisticRegression, "is a class"),
        ({"model": 1}, "not a model"),
        (StandardScaler().fit(rows), "makes no predictions"),
        (Ridge().fit(rows, pair * 1.0), "several things"),
        (ensemble.RandomForestClassifier(2).fit(rows, pair), "several things"),
        (ensemble.RandomForestClassifier(2).fit(rows, ["x"] * 240), "one class only"),
        (neighbors.LocalOutlierFactor().fit(rows), "novelty=True"),
        (pipeline(Ridge()).fit(data.mixed, data.amount), "no column 'town'"),
        (Ridge().fit(rows.to_numpy()[:, :2], data.amount), "takes 2 unnamed columns"),
    ]:
        hints(model)
        with pytest.raises(ModelError, match=message):
            adapt(model, rows[:5])


def test_hints_follow_columns_through_wrappers(data):
    inner = pipeline(LogisticRegression())
    expected = Hints(list(data.mixed), {"town": TOWNS, "code": [10, 20, 30]}, {"loan size", "age"})
    for model in [
        inner,
        GridSearchCV(inner, {}, cv=2),
        CalibratedClassifierCV(inner, cv=2),
        Fixed(FrozenEstimator(clone(inner).fit(data.mixed, data.two))),
        ensemble.VotingClassifier([("only", inner)]),
    ]:
        assert hints(model.fit(data.mixed, data.two)) == expected


def test_hints_stop_at_a_step_that_may_change_values(data):
    upper = FunctionTransformer(lambda rows: rows.assign(town=rows.town.str.upper()))
    model = make_pipeline(upper, pipeline(Ridge())).fit(data.mixed, data.amount)
    assert hints(model) == Hints(list(data.mixed))
    assert hints(len) == Hints()


def test_histogram_boosting_with_native_categories(data, ask):
    model = ensemble.HistGradientBoostingClassifier(max_iter=5).fit(data.native, data.two)
    assert hints(model).categories == {"town": TOWNS, "code": [10, 20, 30]}
    assert hints(model).numbers == set(data.numbers)
    np.testing.assert_allclose(ask(model, data.mixed).outputs, model.predict_proba(data.native))
