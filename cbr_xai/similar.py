"""The recorded decisions that are nearest to rows, or to one record."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

from cbr_xai import arguments
from cbr_xai.errors import InputError
from cbr_xai.explanation import Explanation, record_id
from cbr_xai.memory.precedents import precedents
from cbr_xai.memory.recall import Memory
from cbr_xai.metrics.checks import whole_number
from cbr_xai.reports.notebook import Similar


def search(
    memory: Memory, asked: Any, count: int, regions: Any = None, single: bool = False
) -> Iterator[tuple[str, Similar]]:
    """For each row, its name and its nearest decisions. Nothing is stored, and no model asked."""
    view, count = memory.view(), whole_number(count, "count")
    if isinstance(asked, Explanation | Integral):
        record = view.store.get(number := record_id(asked))
        row, said = record["instance"], record["prediction"]
        found = precedents(view, row, count, said, lambda ids: ids != number)
        yield f"explanation {number}", Similar(*found)
        return
    rows = arguments.rows(view, asked, {}, regions)
    if single:
        first = list(islice(rows, 2))
        if len(first) != 1:
            raise InputError("give one row, an explanation or its id. Ask for each row in turn.")
        rows = iter(first)
    for each in rows:
        if each.instance is None:
            raise each.error or InputError(f"{each.place} cannot be read.")
        view.problem.picture(each.instance, each.picture)
        yield each.subject or each.place, Similar(*precedents(view, each.instance, count))
