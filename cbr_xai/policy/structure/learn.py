"""Learn a table's structure. The result is JSON data, and holds no value of a single person."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cbr_xai.policy.structure.codes import learn_codes
from cbr_xai.policy.structure.formulas import learn_counts, learn_formulas
from cbr_xai.policy.structure.groups import as_field, as_numbers, learn_groups
from cbr_xai.policy.structure.identifiers import is_identifier
from cbr_xai.policy.structure.learn_closeness import learn_closeness
from cbr_xai.policy.structure.learn_combinations import learn_combinations
from cbr_xai.policy.structure.lineage import Lineage, raw_first
from cbr_xai.policy.structure.mappings import learn_mappings
from cbr_xai.policy.structure.table import Column, read_column, read_columns
from cbr_xai.records import Json
from cbr_xai.tables.schema import Schema


def learn_structure(
    frame: pd.DataFrame, descriptions: Sequence[Json], missing: object = None
) -> Json:
    """``missing`` is the number that the model itself takes for a missing value, if any."""
    columns = read_columns(frame, descriptions)
    identifiers = [column.name for column in columns if is_identifier(column)]
    unknown: dict[str, list[float]] = {}
    for n, (column, description) in enumerate(zip(columns, descriptions, strict=True)):
        if description["kind"] in ("number", "integer") and column.name not in identifiers:
            whole = read_column(n, description, frame.iloc[:, n])  # a code may be rare
            if codes := learn_codes(_without(whole, model_codes(missing))):
                unknown[column.name] = codes
            columns[n] = _without(column, codes + model_codes(missing))
    fields = {column.name: column for column in columns if column.name not in identifiers}
    groups = learn_groups(list(fields.values()))
    lineage = Lineage()
    for group in groups:
        for name in group["columns"]:
            lineage.add(name, [group["name"]])
        fields[group["name"]] = as_field(group, [fields.pop(name) for name in group["columns"]])
    varied = raw_first([field for field in fields.values() if field.distinct > 1])
    numbers = [field for field in varied if field.labels is None]
    flags = as_numbers([column for column in columns if column not in numbers])
    derived = [*learn_formulas(numbers, flags, lineage), *learn_mappings(varied, lineage)]
    derived += learn_counts(numbers, as_numbers(columns), lineage)
    varied.sort(key=lambda field: field.position)
    free = [field for field in varied if field.name not in lineage.inputs]
    # A number's own states are only zero, other and missing, so its bands take part too.
    banded = {rule["field"] for rule in derived if rule["kind"] == "bands"}
    combined = [field for field in varied if field in free or field.name in banded]
    return {
        "identifiers": identifiers,
        "unknown": unknown,
        "model_codes": model_codes(missing),
        "groups": groups,
        "derived": derived,
        "combinations": learn_combinations(combined, lineage),
        "closeness": learn_closeness([field for field in free if field.labels is None]),
    }


def structure_of(schema: Schema, missing: object = None) -> Json:
    """The same from the stored reference rows, where the whole table is not at hand."""
    return learn_structure(schema.decode(schema.rows), schema.columns, missing)


def carried_over(stored: Json | None, old: Schema, new: Schema, missing: object) -> Json:
    """The structure for a new model or policy. It is learnt again only if it must be."""
    if stored and old.names == new.names and stored["model_codes"] == model_codes(missing):
        return stored
    return structure_of(new, missing)


def model_codes(missing: object) -> list[float]:
    """A model that skips zeros, as for a sparse matrix, still means them as amounts."""
    number = isinstance(missing, int | float) and np.isfinite(missing) and missing != 0
    return [float(str(missing))] if number else []


def _without(column: Column, codes: list[float]) -> Column:
    if not codes:
        return column
    return replace(column, values=np.where(np.isin(column.values, codes), np.nan, column.values))
