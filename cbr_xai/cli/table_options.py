"""The options of every command that reads a table."""

from typing import Annotated

from typer import Option

from cbr_xai.tables.options import Function, reads_tables

_OPTIONS = {
    "encoding": Annotated[
        str | None,
        Option(metavar="NAME", help="The table's encoding, such as cp1252. Default: UTF-8."),
    ],
    "decimal": Annotated[
        str | None,
        Option(metavar="MARK", help="The table's decimal mark, '.' or ',', if it is unclear."),
    ],
    "errors_as_missing": Annotated[
        bool, Option("--errors-as-missing", help="Read a workbook's error cells as missing.")
    ],
}


def with_table_options(command: Function) -> Function:
    return reads_tables(command, _OPTIONS)
