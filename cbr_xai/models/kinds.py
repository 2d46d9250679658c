"""Telling what a model is, without importing the library that it may come from."""

from typing import Any

LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


def is_a(model: object, library: str, *names: str) -> bool:
    """Whether the model's class, or one of its bases, is one of a library's named classes."""
    return any(
        base.__name__ in names and base.__module__.partition(".")[0] == library
        for base in type(model).__mro__
    )


def unwrapped(model: Any) -> Any:
    """The fitted estimator that a search or a frozen wrapper passes its calls to."""
    if is_a(model, "sklearn", "BaseSearchCV") and hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_)
    return unwrapped(model.estimator) if is_a(model, "sklearn", "FrozenEstimator") else model


def last_step(model: Any) -> Any:
    """The estimator that makes the prediction."""
    model = unwrapped(model)
    return last_step(model.steps[-1][1]) if is_a(model, "sklearn", "Pipeline") else model


def library_of(model: object) -> str:
    return type(model).__module__.partition(".")[0]


def overrides_predict(model: Any) -> bool:
    """Whether the user has put a ``predict`` of their own on a library's model, or on its parts."""
    if "predict" in getattr(model, "__dict__", {}):
        return True
    owners = [base for base in type(model).__mro__ if "predict" in vars(base)]
    known = [base.__module__.partition(".")[0] in LIBRARIES for base in owners]
    if any(known) and not known[0]:
        return True
    if is_a(model, "sklearn", "Pipeline"):
        return overrides_predict(model.steps[-1][1])
    inner = (
        getattr(model, "best_estimator_", None) if is_a(model, "sklearn", "BaseSearchCV") else None
    )
    inner = model.estimator if is_a(model, "sklearn", "FrozenEstimator") else inner
    return inner is not None and overrides_predict(inner)
