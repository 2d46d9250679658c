"""What tells one model from another: its file, and what it answers."""

import hashlib

from cbr_xai.arrays import Matrix
from cbr_xai.records import Json, canonical

_DIGITS = 5  # 32-bit arithmetic varies in the digits after these


def fingerprint(source: Json | None, outputs: Matrix) -> str:
    """A SHA-256 of the model's file, if it has one, and of its outputs for the reference rows."""
    rounded = [f"{number:.{_DIGITS}g}" for number in outputs.ravel().tolist()]
    return hashlib.sha256(canonical([(source or {}).get("sha256"), rounded]).encode()).hexdigest()
