"""Calling a plugin so that its mistakes cost only its own answer."""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.tasks import relayed
from cbr_xai.problem.query import Query

T = TypeVar("T")
PLUGIN_ROWS = 1_000_000  # that one run may ask for; the other methods need the rest of the budget


def guarded(method: Callable[[Query], Any], query: Query) -> Any:
    """Call a plugin with a query that it cannot alter. Gives its answer, or a task for it."""
    own = _read_only(query)
    own.instance = dict(query.instance)
    own.limits, own.population = _read_only(query.limits), _read_only(query.population)
    own.problem = _read_only(query.problem)
    own.schema = own.problem.schema = _read_only(query.schema)
    own.budget = query.cost["model_rows"] + PLUGIN_ROWS
    answer = method(own)
    return relayed(answer, partial(_askable, own)) if isinstance(answer, Generator) else answer


def _read_only(thing: T) -> T:
    """A shallow copy whose arrays refuse to be written."""
    twin = object.__new__(type(thing))
    for name, value in vars(thing).items():
        if isinstance(value, np.ndarray):
            value = value.view()
            value.flags.writeable = False
        vars(twin)[name] = value
    return twin


def _askable(query: Query, asked: Any) -> Matrix:
    """A plugin's rows join other methods' in one call, so they are checked first."""
    schema, rows = query.schema, np.array(asked, dtype=float)
    if rows.ndim != 2 or rows.shape[1] != len(schema) or not len(rows):
        raise ValueError(f"it must yield one or more rows of {len(schema)} values")
    codes = np.nan_to_num(rows[:, schema.categorical])
    sizes = [max(len(f.categories), 1) for f in schema.features if f.kind == "category"]
    if np.isinf(rows).any() or ((codes % 1 != 0) | (codes < 0) | (codes >= sizes)).any():
        raise ValueError("it yielded an infinite number, or a code that is no category")
    query.afford(len(rows))
    return rows
