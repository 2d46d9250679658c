"""The peer packages at their default settings, each as a function of one coded row."""

import signal
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from cbr_xai.arrays import Matrix, Vector

Peer = Callable[[Vector, int], Vector | None]  # a row and its predicted class
_BACKGROUND = 100
_MOST_SECONDS = 10  # of processor time for one row, so that a busy machine cuts no peer short


class _OutOfTime(BaseException):
    """Not an ``Exception``, since a peer might catch that and carry on."""


def capped(peer: Peer) -> Peer:
    """The peer, which now gives no answer for a row that it spends too long on."""

    def stop(*_: object) -> None:
        raise _OutOfTime

    def explain(x: Vector, outcome: int) -> Vector | None:
        signal.signal(signal.SIGPROF, stop)
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        try:
            return peer(x, outcome)
        except _OutOfTime:
            return None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    return explain


def shap_explainer(bench: Bench) -> Peer:
    import shap

    explainer = shap.Explainer(bench.chances, bench.sample(_BACKGROUND, 0), seed=bench.seed)
    return lambda x, outcome: explainer(x[None], silent=True).values[0, :, outcome]


def tree_shap(bench: Bench) -> Peer | None:
    """On the pipeline's last step, with one-hot columns summed; None if it has no trees."""
    import shap

    columns, trees = bench.model[0], bench.model[-1]
    if "MLP" in repr(trees):
        return None
    owners = [bench.schema.position(name) for name in columns.transformers_[0][2]]
    if others := columns.transformers_[1][2]:
        levels = columns.named_transformers_["categories"][-1].categories_
        owners += [
            bench.schema.position(n) for n, own in zip(others, levels, strict=True) for _ in own
        ]
    background = columns.transform(bench.schema.decode(bench.sample(_BACKGROUND, 0)))
    explainer = shap.TreeExplainer(trees, background)

    def explain(x: Vector, outcome: int) -> Vector:
        row = columns.transform(bench.schema.decode(x[None]))
        values = explainer.shap_values(row, check_additivity=False)[0]
        own = values[:, outcome] if values.ndim == 2 else values * (1 if outcome else -1)
        return np.asarray(np.bincount(owners, own, len(x)), dtype=float)

    return explain


def lime(bench: Bench) -> Peer:
    from lime.lime_tabular import LimeTabularExplainer

    categories = np.flatnonzero(bench.schema.categorical).tolist()
    explainer = LimeTabularExplainer(
        bench.rows, categorical_features=categories, random_state=bench.seed
    )

    def explain(x: Vector, outcome: int) -> Vector:
        found = explainer.explain_instance(x, bench.chances, (outcome,), num_features=len(x))
        return np.array([weight for _, weight in sorted(found.as_map()[outcome])])

    return explain


def dice(bench: Bench) -> Peer:
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    schema = bench.schema
    numbers = {f.name: f.decimals for f in schema.features if f.kind != "category"}

    def framed(rows: Matrix) -> pd.DataFrame:
        texts = {name: object for name in schema.names if name not in numbers}
        frame = pd.DataFrame(rows, columns=schema.names)
        return (
            frame.astype(dict.fromkeys(texts, int)).astype(dict.fromkeys(texts, str)).astype(texts)
        )

    class Model:
        def predict_proba(self, frame: pd.DataFrame) -> Matrix:
            return bench.chances(frame[schema.names].to_numpy().astype(float))

    data = dice_ml.Data(
        dataframe=framed(bench.rows).assign(outcome_=0),
        continuous_features=list(numbers),
        continuous_features_precision=numbers,
        outcome_name="outcome_",
    )
    explainer = dice_ml.Dice(data, dice_ml.Model(Model(), backend="sklearn"), method="random")
    classes = bench.chances(bench.rows[0]).shape[1]

    def explain(x: Vector, outcome: int) -> Vector | None:
        wanted = 1 - outcome if classes == 2 else int(bench.chances(x)[0].argsort()[-2])
        try:
            found = explainer.generate_counterfactuals(
                framed(x[None]), 1, desired_class=wanted, random_seed=bench.seed
            ).cf_examples_list[0]
        except UserConfigValidationException:
            return None
        sparse = found.final_cfs_df_sparse
        frame = found.final_cfs_df if sparse is None else sparse
        return (
            None
            if frame is None or frame.empty
            else frame[schema.names].to_numpy()[0].astype(float)
        )

    return explain


def nice(bench: Bench, optimization: str) -> Peer:
    from nice import NICE

    categorical = bench.schema.categorical
    known: dict[str, Any] = {"justified_cf": False}
    if not bench.table.regression:
        known = {"y_train": np.searchsorted(bench.model.classes_, bench.labels)}
    explainer = NICE(
        bench.chances,
        bench.rows,
        np.flatnonzero(categorical).tolist(),
        np.flatnonzero(~categorical).tolist(),
        optimization=optimization,
        **known,
    )

    def explain(x: Vector, outcome: int) -> Vector | None:
        try:
            return np.asarray(explainer.explain(x[None])[0], dtype=float)
        except (ValueError, IndexError):  # it can lose its way with several wanted classes
            return None

    return explain


ATTRIBUTORS: dict[str, Callable[[Bench], Peer | None]] = {
    "SHAP": shap_explainer,
    "TreeSHAP": tree_shap,
    "LIME": lime,
}
GENERATORS: dict[str, Callable[[Bench], Peer]] = {
    "DiCE": lambda bench: capped(dice(bench)),
    "NICE sparsity": lambda bench: capped(nice(bench, "sparsity")),
    "NICE proximity": lambda bench: capped(nice(bench, "proximity")),
}
