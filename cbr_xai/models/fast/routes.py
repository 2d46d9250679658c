"""The routes from coded rows to outputs, quickest first. One that does not apply raises."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.containment import quiet
from cbr_xai.models.fast.boosters import (
    lightgbm_booster,
    with_codes,
    xgboost_booster,
    xgboost_numbers,
)
from cbr_xai.models.fast.calibration import Calibrated
from cbr_xai.models.fast.catboost_dump import with_hashes
from cbr_xai.models.fast.compiled import AfterOwnSteps, catboost_feed, compile_whole, readings
from cbr_xai.models.fast.encoder import Encoder
from cbr_xai.models.fast.kinds import LIBRARIES, Unsupported, kind
from cbr_xai.models.fast.plan import Plan
from cbr_xai.models.outputs import both_sides
from cbr_xai.models.wrapper import once_each

Route = Callable[[Matrix], Matrix | None]
_SMALL_CALL = 2_000  # rows; below this, waking more threads costs more than they save
# Classifiers whose ``predict`` picks the likeliest class. Any other's outputs are made to follow
# its ``predict``, which calling ``predict_proba`` alone would miss.
_LIKELIEST = {
    *("DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"),
    *("GradientBoostingClassifier", "HistGradientBoostingClassifier", "AdaBoostClassifier"),
    *("BaggingClassifier", "VotingClassifier", "CalibratedClassifierCV", "KNeighborsClassifier"),
    *("GaussianNB", "BernoulliNB", "MultinomialNB", "GaussianProcessClassifier"),
    *("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis", "MLPClassifier"),
    *("LogisticRegression", "LogisticRegressionCV"),
    *("LGBMClassifier", "XGBClassifier", "CatBoostClassifier"),
}


def routes(plan: Plan) -> Iterator[Route]:
    """Every route that can be built."""
    for build in (by_kernels, Calibrated, after_own_steps, by_native_call, by_own_estimator):
        try:
            route = build(plan)
        except Exception:
            continue
        yield route


def by_kernels(plan: Plan) -> Route:
    """Preprocessing and estimator compiled together."""
    return compile_whole(plan, np.vstack(plan.probes.batches), np.vstack(plan.probes.answers))


def after_own_steps(plan: Plan) -> Route:
    """Steps that are not known, then compiled trees."""
    for reading in readings(plan):
        with suppress(Unsupported):
            return partial(_users_code, AfterOwnSteps(plan, reading))
    raise Unsupported


def by_native_call(plan: Plan) -> Route:
    """A booster that cannot be compiled, called on a bare array."""
    model, labels = plan.estimator, plan.wrapper.predictor.labels
    call: Callable[[Matrix], Any]
    if (booster := lightgbm_booster(model)) is not None:
        encoder = plan.whole(partial(with_codes, booster.pandas_categorical))
        call = partial(booster.predict, num_threads=1)
    elif (booster := xgboost_booster(model)) is not None:
        encoder = plan.whole(xgboost_numbers(booster))
        method = "inplace_predict" if booster is model else "predict_proba" if labels else "predict"
        call = partial(getattr(model, method), validate_features=False)
    elif kind(model, "catboost"):
        encoder, call = _catboost_call(plan)
    else:
        raise Unsupported

    def predict(rows: Matrix) -> Matrix:
        outputs = np.asarray(call(encoder(rows)), float).reshape(len(rows), -1)
        return both_sides(outputs) if labels else outputs

    return partial(_users_code, predict)


def _catboost_call(plan: Plan) -> tuple[Encoder, Callable[[Matrix], Any]]:
    """CatBoost takes its categories as text, so the matrix holds places in a list of texts."""
    model, feed, texts = plan.estimator, catboost_feed(plan), dict[str, int]()
    coded = model.get_cat_feature_indices()
    for cell in np.asarray(feed(plan.stages[-1].wide), object)[:, coded].flat if coded else ():
        texts.setdefault(str(cell), len(texts))
    encoder = plan.whole(lambda data: with_hashes(coded, texts, feed(data)))
    spelt = np.array(list(texts), object)
    wanted = {"prediction_type": "Probability"} if plan.wrapper.predictor.labels else {}

    def call(matrix: Matrix) -> Any:
        cells = matrix.astype(object if coded else np.float32)
        if coded:
            cells[:, coded] = spelt[matrix[:, coded].astype(np.intp)]
        return model.predict(cells, thread_count=1, **wanted)

    return encoder, call


def by_own_estimator(plan: Plan) -> Route:
    """Compiled preprocessing, then the user's own estimator."""
    from threadpoolctl import ThreadpoolController

    model, labels = plan.estimator, plan.wrapper.predictor.labels
    names = {kind(model, library) for library in LIBRARIES}
    if not plan.leading[0] or (labels and names.isdisjoint(_LIKELIEST)):
        raise Unsupported
    method = model.predict_proba if labels else model.predict
    threads = ThreadpoolController().select(user_api="openmp")

    def predict(rows: Matrix) -> Matrix:
        with threads.limit(limits=1 if len(rows) < _SMALL_CALL else None):
            outputs = method(plan.prepare(rows))
        return np.asarray(outputs, dtype=float).reshape(len(rows), -1)

    return partial(_users_code, predict)


def _users_code(predict: Callable[[Matrix], Matrix], rows: Matrix) -> Matrix | None:
    """Run steps that may be dear or may fail; the wrapper reports a failure when it recurs."""
    with quiet, suppress(Exception):
        return once_each(predict, rows)
    return None
