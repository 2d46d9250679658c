"""The tables, models, questions and retrained models that every benchmark uses."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import joblib
import numpy as np
import pandas as pd
import sklearn
from sklearn import ensemble, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from cbr_xai import Engine, Policy
from cbr_xai.arrays import Mask, Vector
from cbr_xai.data.pipelines import pipeline

KINDS = ("forest", "boosting", "mlp")
# The tables that cbr-xai's constants were chosen on. Every other table is reported apart.
TUNING = (
    "german_credit",
    "adult",
    "pima_diabetes",
    "ai4i_maintenance",
    "wine_quality",
    "bike_sharing",
)
ROWS = 40
CASES = 200
_MOST_CLASSES = 10  # a numeric target with more values than this is a regression
_COMMON = 0.1  # the share of the rows that makes a class common
_RETRAINS = 5
_RETRAIN_SEED = 7_340_033  # far from any seed that a case base is given
T = TypeVar("T")


@dataclass
class Table:
    """A table split 70/30. Both parts include the target column."""

    name: str
    target: str
    regression: bool
    train: pd.DataFrame
    test: pd.DataFrame
    listed_adverse: Any = None

    @property
    def adverse(self) -> Any:
        """The unwelcome outcome, as datasets.json lists it or else by a rule.

        The rule takes "low" for a regression, the lowest common class among three or more
        numbered classes, and otherwise the rarest class.
        """
        if self.listed_adverse is not None:
            return self.listed_adverse
        if self.regression:
            return "low"
        shares = self.train[self.target].value_counts(normalize=True)
        if len(shares) > 2 and shares.index.dtype.kind in "if":
            return min(shares.index[shares >= min(_COMMON, shares.max())].tolist())
        return shares.index.tolist()[-1]

    @property
    def features(self) -> pd.DataFrame:
        return self.train.drop(columns=self.target)

    def questions(self, count: int) -> pd.DataFrame:
        """Unseen rows with no missing value, since the peers take none."""
        return self.test.drop(columns=self.target).dropna().head(count)


def load_tables(folder: Path, names: Collection[str] = (), seed: int = 0) -> list[Table]:
    """Every CSV in a folder. The target is the last column, unless datasets.json names another."""
    listing = folder / "datasets.json"
    listed = json.loads(listing.read_text()) if listing.exists() else {}
    tables = []
    for path in sorted(folder.glob("*.csv")):
        if names and path.stem not in names:
            continue
        frame, about = pd.read_csv(path), listed.get(path.stem, {})
        target = about.get("target", frame.columns[-1])
        many = frame[target].dtype.kind in "if" and frame[target].nunique() > _MOST_CLASSES
        regression = about["task"] == "regression" if "task" in about else many
        train, test = train_test_split(frame, test_size=0.3, random_state=seed)
        tables.append(Table(path.stem, target, regression, train, test, about.get("adverse")))
    if not tables:
        raise SystemExit(f"There is no matching CSV file in {folder}.")
    return tables


def fit(table: Table, kind: str, seed: int = 0) -> Any:
    """A pipeline that ends in a 100-tree forest, histogram boosting or an MLP."""
    task = "Regressor" if table.regression else "Classifier"
    if kind == "mlp":
        network = getattr(neural_network, f"MLP{task}")
        estimator = network(hidden_layer_sizes=(64, 32), random_state=seed, max_iter=100)
        if table.regression:
            estimator = TransformedTargetRegressor(estimator, transformer=StandardScaler())
    else:
        family = {"forest": "RandomForest", "boosting": "HistGradientBoosting"}[kind]
        estimator = getattr(ensemble, family + task)(random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return pipeline(table.features, estimator).fit(table.features, table.train[table.target])


@dataclass(frozen=True)
class Cache:
    """Results that do not depend on cbr-xai, kept between runs. With no folder, nothing is kept.

    The files are pickles, so use only a folder that you filled yourself.
    """

    folder: Path | None = None

    def get(self, name: str, make: Callable[[], T]) -> T:
        if self.folder is None:
            return make()
        path = self.folder / f"{name}.joblib"
        if path.exists():
            return cast(T, joblib.load(path))
        made = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")  # another process may be reading the folder
        joblib.dump(made, partial)
        partial.replace(path)
        return made


@dataclass
class Task:
    """One table and one kind of model, with the people who ask and the outcome that they want.

    In a classification they want any class but the adverse one. In a regression they want to
    cross the median of the model's predictions for the training rows.
    """

    table: Table
    kind: str
    seed: int = 0
    cache: Cache = Cache()
    trainer: Callable[[Table, str, int], Any] = fit

    @property
    def name(self) -> str:
        return f"{self.table.name}-{self.kind}"

    @cached_property
    def _key(self) -> str:
        """Changes with the table's content, so that an edited file is never served old results."""
        parts = self.table.train, self.table.test
        content = [pd.util.hash_pandas_object(part).to_numpy() for part in parts]
        about = self.table.target, self.table.adverse, self.seed, sklearn.__version__
        return f"{self.name}-{joblib.hash((content, repr(about)))[:8]}"

    def cached(self, name: str, make: Callable[[], T]) -> T:
        """The result of ``make``, kept in the cache under this task and ``name``."""
        return self.cache.get(f"{self._key}/{name}", make)

    @cached_property
    def model(self) -> Any:
        return self.cached("model", lambda: self.trainer(self.table, self.kind, self.seed))

    @cached_property
    def cut(self) -> float:
        """The median prediction of a regression."""
        return self.cached("cut", lambda: float(np.median(self.model.predict(self.table.features))))

    @property
    def desired(self) -> tuple[float | None, float | None] | None:
        """The ``desired`` that gives cbr-xai the same goal as the peers."""
        if not self.table.regression:
            return None
        return (self.cut, None) if self.table.adverse == "low" else (None, self.cut)

    def wanted(self, rows: pd.DataFrame, model: Any = None) -> Mask:
        """Which rows get the wanted outcome from ``predict`` of the model, or of another one."""
        predictions = np.ravel((self.model if model is None else model).predict(rows))
        if not self.table.regression:
            return np.asarray(predictions != self.table.adverse)
        return predictions >= self.cut if self.table.adverse == "low" else predictions <= self.cut

    @cached_property
    def _adverse_rows(self) -> pd.DataFrame:
        complete = self.table.questions(len(self.table.test))
        return complete[~self.cached("wanted", lambda: self.wanted(complete))]

    def questions(self, count: int = ROWS) -> pd.DataFrame:
        """Unseen, complete rows that the model gives the adverse outcome. There may be fewer."""
        return self._adverse_rows.head(count)

    def retrained(self, count: int = ROWS) -> list[Any]:
        """Five models, each with a new seed and a tenth of its training rows replaced.

        The new rows are unseen ones, and never among the first ``count`` questions.
        """
        table, count = self.table, max(count, ROWS)
        unseen = table.test.drop(self.questions(count).index)
        size = min(len(table.train) // 10, len(unseen))

        def retrain(number: int) -> Any:
            seed = _RETRAIN_SEED + _RETRAINS * self.seed + number
            kept = table.train.sample(len(table.train) - size, random_state=seed)
            train = pd.concat([kept, unseen.sample(size, random_state=seed)])
            return self.trainer(replace(table, train=train), self.kind, seed)

        return self.cached(f"retrained-{count}", lambda: list(map(retrain, range(_RETRAINS))))

    def survival(self, rows: pd.DataFrame, retrained: list[Any]) -> Vector:
        """For each row, the share of the retrained models that give it the wanted outcome."""
        return np.asarray(np.mean([self.wanted(rows, model) for model in retrained], axis=0))

    def policy(self) -> Policy:
        """Every column may change, as it may for the peers."""
        return Policy(mutable=list(self.table.features), adverse=self.table.adverse)

    def engine(self, folder: Path | str, *, opaque: bool = False, **options: Any) -> Engine:
        """A new, empty case base. With ``opaque``, cbr-xai is given only a function."""
        model = self.model
        given = {"model": model, "data": self.table.train, "policy": self.policy()}
        if opaque and self.table.regression:
            given["model"] = lambda rows: model.predict(rows)
        elif opaque:
            given["model"] = lambda rows: model.predict_proba(rows)
            given["labels"] = model.classes_.tolist()
        return Engine.create(folder, target=self.table.target, **given | options)


def load_tasks(
    tables: list[Table], kinds: Collection[str] = KINDS, seed: int = 0, cache: Path | None = None
) -> Iterator[Task]:
    """Each table with each kind of model, one at a time, since fitted forests are large."""
    return (Task(table, kind, seed, Cache(cache)) for table in tables for kind in kinds)
