"""Named columns of any table, as text."""

from collections.abc import Sequence
from typing import Any

from cbr_xai.tables.sources import load_cells
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.table import as_text


def read_columns(
    data: Any, names: Sequence[str], optional: Sequence[str] = ()
) -> list[dict[str, str | None]]:
    """Each row's cells under ``names``, spelt as subjects are; an empty cell is None.

    Columns named in ``optional`` are read too, if the table has them.
    """
    table = load_cells(data, names)
    present = set(map(folded, table.names))
    columns = table.select([*names, *(name for name in optional if folded(name) in present)])
    table.refuse_faults()
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(as_text, row), strict=True)) for row in rows]
