"""The largest tables that are accepted. Past these, reading stops at once."""

from cbr_xai.errors import InputError

LIMITS = {"columns": 2_000, "categories": 20_000, "rows": 2_000_000}
_REMEDIES = {
    "columns": "Leave out those that the model does not use, or give it fewer inputs.",
    "categories": "If it identifies rows, name it as the id column; else group its rare values.",
    "rows": "Use a random sample of them, or split the table.",
}


def check_limit(what: str, count: int, where: str) -> None:
    """Refuse more ``what`` than ``LIMITS`` allows."""
    if count > LIMITS[what]:
        raise InputError(f"{where} has more than {LIMITS[what]:,} {what}. {_REMEDIES[what]}")
