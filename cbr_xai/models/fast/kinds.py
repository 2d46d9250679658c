"""Recognises library classes without importing them."""

from typing import Any

LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")
_METHODS = {"transform", "predict", "predict_proba", "decision_function"}


class Unsupported(Exception):
    """A part of the model has no quicker equivalent."""


def kind(model: Any, library: str = "sklearn") -> str:
    """The class name if the object is exactly one of the library's own, else an empty string.

    A subclass, or an object with a replaced method, may do anything, so it has no kind.
    """
    own = type(model).__module__.partition(".")[0] == library
    return type(model).__name__ if own and _METHODS.isdisjoint(vars(model)) else ""
