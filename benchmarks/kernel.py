"""What the fast paths cost: set-up, a call, a row, and Shapley values. Times are CPU times.

Run ``python -m benchmarks.kernel [ROWS [MODEL ...]]``.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network, preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from cbr_xai.arrays import Matrix
from cbr_xai.models.adapt import adapt
from cbr_xai.models.fast.attach import attach_fast_path
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.schema import Schema

CATEGORIES = [f"c{n}" for n in range(8)]


def table(size: int) -> tuple[pd.DataFrame, Any]:
    """Ten numbers and eight categories, with a noisy outcome that depends on most of them."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(size, 10)).round(2)
    codes = random.integers([2, 3, 4, 5, 7, 10, 15, 40], size=(size, 8))
    score = numbers @ np.linspace(1, 0, 10) + np.sin(codes) @ np.linspace(0, 1, 8)
    score += numbers[:, 0] * (codes[:, 1] - 1) + random.normal(size=size)
    frame = pd.DataFrame(numbers).add_prefix("n").mask(random.random(numbers.shape) < 0.01)
    for name, column in zip(CATEGORIES, codes.T, strict=True):
        frame[name] = pd.Categorical([f"k{code}" for code in column])
    return frame, (score > np.median(score)).astype(int)


def build(name: str) -> Any:
    """An unfitted model."""
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=400, verbose=-1, n_jobs=1)
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=400, enable_categorical=True, n_jobs=1)
    if name == "catboost":
        from catboost import CatBoostClassifier

        silent = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return CatBoostClassifier(iterations=400, cat_features=CATEGORIES, **silent)
    if name == "histogram":
        return ensemble.HistGradientBoostingClassifier(max_iter=400, early_stopping=False)
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), CATEGORIES),
    )
    last = {
        "forest": ensemble.RandomForestClassifier(100, random_state=0),
        "perceptron": neural_network.MLPClassifier((64, 32), max_iter=10, random_state=0),
        "linear": linear_model.LogisticRegression(),
    }
    return make_pipeline(columns, last[name])


def mixtures(rows: Matrix, count: int) -> Matrix:
    """Paths from the first row to others, one column at a time, as explainers ask for them."""
    random, width = np.random.default_rng(0), rows.shape[1]
    ranks = random.permuted(np.tile(np.arange(width), (count // width, 1)), axis=1)
    taken = ranks[:, None] <= np.arange(width)[:, None]
    return np.where(taken, rows[1 : len(ranks) + 1, None], rows[0]).reshape(-1, width)


def seconds(call: Callable[[], Any], repeats: int) -> float:
    """The least CPU time of some calls."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def report(name: str, model: Any, frame: pd.DataFrame) -> None:
    """Print one model's line."""
    schema = Schema.from_frame(frame[:2_000])
    wrapper = ModelWrapper(adapt(model, frame[:8]), schema)
    setup = seconds(partial(attach_fast_path, wrapper), 2)
    fast: Any = wrapper.fast_path
    rows, fields = mixtures(schema.rows, 3_000), np.arange(len(schema))
    shapley = partial(fast.shapley, schema.rows[0], schema.rows[1:65], fields)
    print(
        f"{name:11} set-up {setup * 1e3:4.0f} ms"
        f" | call {seconds(partial(fast, rows[:1]), 50) * 1e6:3.0f} µs"
        f" | row {seconds(partial(fast, rows), 5) / len(rows) * 1e6:5.2f} µs"
        f" (model {seconds(partial(wrapper.direct, rows), 1) / len(rows) * 1e6:4.1f})"
        f" | Shapley, 64 rows {np.nan if shapley() is None else seconds(shapley, 3) * 1e3:5.2f} ms"
        f" | largest error {np.abs(fast(rows) - wrapper.direct(rows)).max():.0e}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data, outcome = table(int(sys.argv[1]) if sys.argv[1:] else 5_000)
    every = ("lightgbm", "xgboost", "catboost", "histogram", "forest", "perceptron", "linear")
    for chosen in sys.argv[2:] or every:
        report(chosen, build(chosen).fit(data, outcome), data)
