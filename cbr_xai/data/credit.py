"""The demo's example: a credit model, its table, and applicants whom it has not seen."""

from importlib.resources import files

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import Pipeline

from cbr_xai.data.pipelines import pipeline

TARGET = "credit_risk"
POLICY = {
    "adverse": "bad",
    "immutable": ["personal_status_sex", "foreign_worker", "credit_history", "dependents"],
    "increase_only": ["residence_since"],
}
_TRAINING_ROWS = 800


def credit_example() -> tuple[Pipeline, pd.DataFrame, pd.DataFrame]:
    """The model, its training rows, and the rows that were held out."""
    with files("cbr_xai.data").joinpath("german_credit.csv").open("rb") as file:
        table = pd.read_csv(file)
    features = table.drop(columns=TARGET)
    training, unseen = table[:_TRAINING_ROWS], features[_TRAINING_ROWS:]
    trees = GradientBoostingClassifier(max_depth=2, min_samples_leaf=40, random_state=0)
    model = pipeline(features, trees)
    model.fit(features[:_TRAINING_ROWS], training[TARGET])
    return model, training, unseen
