"""The ordinary scikit-learn pipeline that the demo and the benchmarks train."""

from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def pipeline(features: pd.DataFrame, estimator: Any) -> Pipeline:
    """Impute, scale and one-hot code the columns of ``features``, then apply the estimator."""
    numbers = list(features.select_dtypes("number").columns)
    others = [name for name in features.columns if name not in numbers]
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    coded = make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    columns = ColumnTransformer([("numbers", scaled, numbers), ("categories", coded, others)])
    return make_pipeline(columns, estimator)
