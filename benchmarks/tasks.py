"""The tables and models that every benchmark uses."""

import json
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import ensemble, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from cbr_xai.data.pipelines import pipeline

KINDS = ("forest", "boosting", "mlp")
_MOST_CLASSES = 10  # a numeric target with more values than this is a regression


@dataclass
class Table:
    """A table split 70/30. Both parts include the target column."""

    name: str
    target: str
    regression: bool
    train: pd.DataFrame
    test: pd.DataFrame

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
        tables.append(Table(path.stem, target, regression, train, test))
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
