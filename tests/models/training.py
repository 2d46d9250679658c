"""Each gives a small fitted estimator and its native booster, and saves the booster."""

import numpy as np
import pytest


def lightgbm(rows, target, path):
    library = pytest.importorskip("lightgbm")
    kind = library.LGBMRegressor if target.dtype == float else library.LGBMClassifier
    model = kind(n_estimators=5, verbose=-1, n_jobs=1, min_data_per_group=5).fit(rows, target)
    model.booster_.save_model(path)
    return model, model.booster_


def xgboost(rows, target, path):
    library = pytest.importorskip("xgboost")
    kind = library.XGBRegressor
    if target.dtype != float:
        kind, target = library.XGBClassifier, np.unique(target, return_inverse=True)[1]
    model = kind(n_estimators=5, n_jobs=1, enable_categorical=True).fit(rows, target)
    model.save_model(path.with_suffix(".ubj"))
    path.with_suffix(".ubj").rename(path)
    return model, model.get_booster()


def catboost(rows, target, path):
    library = pytest.importorskip("catboost")
    kind = library.CatBoostRegressor if target.dtype == float else library.CatBoostClassifier
    model = kind(iterations=5, verbose=0, thread_count=1, allow_writing_files=False)
    model.fit(rows, target, cat_features=list(range(3, rows.shape[1]))).save_model(str(path))
    return model, model
