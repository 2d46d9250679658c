"""The largest inputs that are accepted. Past these, reading stops at once."""

from cbr_xai.errors import InputError

LIMITS = {
    "columns": 2_000,
    "categories": 20_000,
    "rows": 2_000_000,
    "characters in a line": 1_000_000,
    "characters without a line break": 100_000_000,
    "characters in a cell": 200_000,
    "characters in an id": 500,
    "levels of nesting": 64,
    "bytes of JSON": 200_000_000,
    "bytes of TOML": 2_000_000,
    "bytes when unpacked": 1_000_000_000,
    "cells in a sheet": 20_000_000,
    "pixels": 64_000_000,
}
_REMEDIES = {
    "columns": "Leave out those that the model does not use, or give it fewer inputs.",
    "categories": "If it identifies rows, name it as the id column; else group its rare values.",
    "rows": "Use a random sample of them, or split the table.",
    "characters in a line": "Leave out long texts that the model does not use, or use Parquet.",
    "characters without a line break": "Give a table with one row on each line.",
    "characters in a cell": "Shorten it.",
    "characters in an id": "Use a shorter id.",
    "levels of nesting": "Write plain names and values.",
    "bytes of JSON": "Save it as JSON Lines, CSV or Parquet.",
    "bytes of TOML": "Check that it is the right file.",
    "bytes when unpacked": "Save the table as CSV or Parquet.",
    "cells in a sheet": "Delete stray cells far from the table, or save it as CSV or Parquet.",
    "pixels": "Scale it down first.",
}


def past_limit(what: str, where: str) -> str:
    """The message for something that has more ``what`` than ``LIMITS`` allows."""
    return f"{where} has more than {LIMITS[what]:,} {what}. {_REMEDIES[what]}"


def check_limit(what: str, count: int, where: str, error: type[InputError] = InputError) -> None:
    """Refuse more ``what`` than ``LIMITS`` allows."""
    if count > LIMITS[what]:
        raise error(past_limit(what, where))
