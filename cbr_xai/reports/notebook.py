"""Lists and dicts that a notebook shows as tables. In every other way they are plain data."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from cbr_xai.records import Json

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN = 50  # rows of a table


class Similar(list[Json]):
    """Recorded decisions, nearest first. ``other_outcome`` is the nearest that ended otherwise."""

    def __init__(self, nearest: Iterable[Json] = (), other_outcome: Json | None = None) -> None:
        super().__init__(nearest)
        self.other_outcome = other_outcome

    def _repr_html_(self) -> str:
        return _render(similar=self)


class Batch(list[Any]):
    """The explanations of many rows, with a ``Failure`` for each row that has none."""

    def to_frame(self) -> "DataFrame":
        """One row for each, with its outcome, main reasons and first option."""
        import pandas as pd

        return pd.DataFrame(map(_outline, self)).convert_dtypes()

    def _repr_html_(self) -> str:
        return _render(tables=[_table("", [_outline(each) for each in self[:_SHOWN]], len(self))])


class Result(dict[str, Any]):
    """What a check found."""

    def _repr_html_(self) -> str:
        return _render(tables=list(_tables("", self)))


class Listing(Iterator[Json]):
    """Rows that are read as they are needed. Showing the first of them uses none up."""

    def __init__(self, rows: Iterator[Json]) -> None:
        self._rows = rows

    def __next__(self) -> Json:
        return next(self._rows)

    def _repr_html_(self) -> str:
        first = list(islice(self._rows, _SHOWN + 1))
        self._rows = chain(first, self._rows)
        return _render(tables=[_table("", first, None)])


def _outline(result: Any) -> Json:
    from cbr_xai.reports import past

    record = getattr(result, "record", None)
    return {
        "id": record and record["id"],
        "subject": result.subject,
        "outcome": record and record["prediction"]["outcome"],
        "score": record and record["prediction"]["score"],
        "reasons": record and past.reasons(record),
        "advice": record and past.advice(record),
        "error": None if record else result.error,
    }


def _tables(title: str, data: Json) -> Iterator[Json]:
    """A table of the plain values, and one more for each part that has rows or parts of its own."""
    parts = {key: value for key, value in data.items() if _nested(value)}
    if plain := [[key, _cell(value)] for key, value in data.items() if key not in parts]:
        yield {"title": title, "columns": [], "rows": plain, "note": ""}
    for key, value in parts.items():
        name = f"{title}.{key}".removeprefix(".")
        if isinstance(value, dict):
            yield from _tables(name, value)
        elif any(isinstance(part, list) and _nested(part) for part in value[0].values()):
            for place, part in enumerate(value[:_SHOWN]):
                yield from _tables(f"{name}[{place}]", part)
        else:
            yield _table(name, value, len(value))


def _nested(value: object) -> bool:
    rows = value if isinstance(value, list) else [value]
    return bool(value) and all(isinstance(row, dict) for row in rows)


def _table(title: str, rows: Sequence[Json], total: int | None) -> Json:
    columns = list({key: None for row in rows for key, value in row.items() if value is not None})
    cells = [[_cell(row.get(key)) for key in columns] for row in rows[:_SHOWN]]
    note = "" if rows else "There are no rows."
    if (total or len(rows)) > _SHOWN:
        note = f"The first {_SHOWN}{f' of {total:,}' if total else ''} are shown."
    return {"title": title, "columns": columns, "rows": cells, "note": note}


def _cell(value: object) -> str:
    from cbr_xai.reports.text import exact, listing

    if isinstance(value, dict):
        return listing([f"{key}: {_cell(part)}" for key, part in value.items()], 12)
    if isinstance(value, list):
        return listing([_cell(part) for part in value], 12)
    return "" if value is None else exact(value)


def _render(similar: Similar | None = None, tables: Sequence[Json] = ()) -> str:
    from cbr_xai.reports.html import render

    return render("results.html", similar=similar, tables=tables)
