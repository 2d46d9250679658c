"""Telling what a model is, without importing the library that it may come from."""

from typing import Any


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
