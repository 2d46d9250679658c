"""The demo's example: a credit model, its table, and an applicant whom it declines."""

from importlib.resources import files

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import Pipeline

from cbr_xai.data.pipelines import pipeline

TARGET = "credit_risk"
POLICY = {
    "immutable": ["personal_status_sex", "foreign_worker", "credit_history", "dependents"],
    "increase_only": ["age", "residence_since"],
}
_TRAINING_ROWS = 800


def credit_example() -> tuple[Pipeline, pd.DataFrame, pd.DataFrame]:
    """The model, its training rows, and the held-out refusal with the median score."""
    with files("cbr_xai.data").joinpath("german_credit.csv").open("rb") as file:
        table = pd.read_csv(file)
    features = table.drop(columns=TARGET)
    training, unseen = table[:_TRAINING_ROWS], features[_TRAINING_ROWS:]
    trees = GradientBoostingClassifier(max_depth=2, min_samples_leaf=40, random_state=0)
    model = pipeline(features, trees)
    model.fit(features[:_TRAINING_ROWS], training[TARGET])
    declined = unseen[model.predict(unseen) == "bad"]
    by_score = model.predict_proba(declined).max(axis=1).argsort(kind="stable")
    return model, training, declined.iloc[[by_score[len(declined) // 2]]]
