"""The speed of cbr-xai on LightGBM, XGBoost and CatBoost, beside their contributions and NICE."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks import runs
from benchmarks.bench import Bench
from benchmarks.contest import TIMED_ROWS, contest, speed_measures
from benchmarks.peers import GENERATORS, Peer
from benchmarks.tasks import Cache, Table, Task
from cbr_xai.records import Json

BOOSTERS = ("lightgbm", "xgboost", "catboost")
_TREES = 400


def native(table: Table) -> Table:
    """The table as all three libraries take it: with category columns and numbered classes.

    CatBoost takes no missing category, so a missing one becomes a category of its own.
    """
    whole, adverse = pd.concat([table.train, table.test]), table.adverse
    for name in table.features.select_dtypes(exclude="number"):
        whole[name] = whole[name].fillna("missing").astype(str).astype("category")
    if not table.regression:
        whole[table.target], classes = pd.factorize(whole[table.target], sort=True)
        adverse = classes.tolist().index(adverse)
    size = len(table.train)
    return replace(table, train=whole.iloc[:size], test=whole.iloc[size:], listed_adverse=adverse)


def fit_booster(table: Table, kind: str, seed: int) -> Any:
    """400 trees with native categories, on one thread and otherwise at the defaults."""
    categories = list(table.features.select_dtypes("category"))
    quiet = {"verbose": False, "allow_writing_files": False}
    families: dict[str, tuple[str, Json]] = {
        "lightgbm": ("LGBM", {"n_jobs": 1, "verbose": -1}),
        "xgboost": ("XGB", {"n_jobs": 1, "enable_categorical": True}),
        "catboost": ("CatBoost", {"thread_count": 1, "cat_features": categories, **quiet}),
    }
    family, options = families[kind]
    make = getattr(
        import_module(kind), family + ("Regressor" if table.regression else "Classifier")
    )
    model = make(n_estimators=_TREES, random_state=seed, **options)
    return model.fit(table.features, table.train[table.target])


def _contributions(task: Task) -> Callable[[pd.DataFrame], Any]:
    model, library = task.model, import_module(task.kind)
    if task.kind == "lightgbm":
        return lambda row: model.predict(row, pred_contrib=True)
    if task.kind == "xgboost":
        return lambda row: model.get_booster().predict(
            library.DMatrix(row, enable_categorical=True, nthread=1), pred_contribs=True
        )
    categories = model.get_cat_feature_indices()
    return lambda row: model.get_feature_importance(
        library.Pool(row, cat_features=categories), type="ShapValues", thread_count=1
    )


def _contest(task: Task, count: int, out: Path, cases: int) -> Json:
    def contributions(bench: Bench) -> Peer:
        """The rows are framed beforehand, so that only the library is timed."""
        rows = bench.encode(task.questions(1 + count).to_dict("records"))
        frames = {x.tobytes(): bench.schema.decode(x[None]) for x in rows}
        explain = _contributions(task)
        return lambda x, outcome: explain(frames[x.tobytes()])

    nice = {name: make for name, make in GENERATORS.items() if name.startswith("NICE")}
    return contest(task, {"contributions": contributions, **nice}, count, out, cases)


def main() -> None:
    given = runs.run_parser(__doc__, BOOSTERS, TIMED_ROWS).parse_args()
    if not given.report:
        tasks = (
            Task(table, kind, given.seed, Cache(given.cache), fit_booster)
            for table in map(native, runs.chosen_tables(given))
            for kind in given.kinds
        )
        rest = given.rows, given.out, given.cases
        runs.run(tasks, given.out / "boosters", lambda task: _contest(task, *rest))
    if results := runs.results_in(given.out / "boosters"):
        runs.summarise("Speed on boosters", speed_measures("≥ 2", "≥ 6"), results, given.tuning)


if __name__ == "__main__":
    main()
