"""Records as JSON Lines, as CSV and as a DataFrame."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Record, Value
from cbr_xai.store.casebase import CaseBase

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # spreadsheets read the full-width signs too
_COLUMNS = (
    *("id", "subject", "created", "origin", "problem", "outcome", "score", "goal", "reasons"),
    *("options", "changes", "distance", "no_counterfactual_reason"),
    *("support", "explainer_agreement", "low_agreement", "explainers", "widened", "redacted"),
)


def lines(store: CaseBase, format: str, records: Iterator[Record]) -> Iterator[str]:
    if format == "jsonl":
        return (json.dumps(record) + "\n" for record in records)
    if format != "csv":
        raise InputError(f"there is no format {format!r}. {suggest(format, ['jsonl', 'csv'])}")
    header, rows = _table(store, records)
    return chain([_csv_line(header)], map(_csv_line, rows))


def frame(store: CaseBase, records: Iterator[Record]) -> "DataFrame":
    import pandas as pd

    header, rows = _table(store, records)
    table = pd.DataFrame(rows, columns=header)
    return table.assign(created=pd.to_datetime(table["created"], utc=True, format="ISO8601"))


def _table(store: CaseBase, records: Iterator[Record]) -> tuple[list[str], Iterator[list[Value]]]:
    columns = (column for spec in store.specs().values() for column in spec.columns)
    names = list(dict.fromkeys(column["name"] for column in columns))
    features = [f"{part}.{name}" for part in ("instance", "attribution") for name in names]
    return [*_COLUMNS, *features], (_row(record, names) for record in records)


def _row(record: Record, names: list[str]) -> list[Value]:
    options, agreement = record["counterfactuals"], record["agreement"]
    used = [each["name"] for each in record["attribution"]["explainers"] if each["weight"]]
    return [
        *(record["id"], record["subject"], record["created"], record["origin"], record["problem"]),
        *(record["prediction"]["outcome"], record["prediction"]["score"], record["goal"]),
        _json([reason["feature"] for reason in record["reasons"]]),
        len(options),
        _json(options[0]["changes"]) if options else None,
        options[0]["distance"] if options else None,
        record["no_counterfactual_reason"],
        *(agreement["support"], agreement["explainers"], agreement["low"], _json(used)),
        *(bool(record["widened"]), record.get("redacted", False)),
        *map(record["instance"].get, names),
        *map(record["attribution"]["values"].get, names),
    ]


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)


def _csv_line(cells: Iterable[Value]) -> str:
    """Text is quoted, so that it stays one cell where the separator is a semicolon."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, cells))
    return line.getvalue()


def _inert(cell: Value) -> Value:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA) or cell[:1].isspace())
    return f"'{cell}" if risky else cell
