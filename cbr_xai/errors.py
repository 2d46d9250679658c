"""Every error that cbr-xai raises on purpose. Each message names the cause and the remedy."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class CbrXaiError(Exception):
    """The root of all errors that are the user's to fix."""


class InputError(CbrXaiError, ValueError):
    """A table, row, policy or option is wrong."""


class RowError(InputError):
    """One row cannot be explained; the other rows of its batch can."""


class ModelError(CbrXaiError):
    """The model cannot be loaded, or fails."""


class ChangedModelError(ModelError):
    """The model gives other outputs than the one that the case base was built with."""


class CaseBaseError(CbrXaiError):
    """The case base is missing, already there, of another version, or cannot be written."""


class ClusterError(CbrXaiError):
    """The Dask cluster cannot be reached, or has stopped working."""


class ErasedError(CaseBaseError):
    """The reference rows that an answer needs have been erased."""


class MissingExtraError(CbrXaiError):
    """An optional package is needed and not installed."""


class BudgetError(CbrXaiError):
    """An explainer asked for more model rows than it is allowed."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional module, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. "
            f'In the cbr-xai folder, run: pip install ".[{extra}]"'
        ) from error


def suggest(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the closest choice, or else lists them."""
    names = [str(choice) for choice in choices]
    if close := difflib.get_close_matches(str(word), names, n=1):
        return f"Did you mean {close[0]!r}?"
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"Choose from: {', '.join(names[:12])}{more}."
