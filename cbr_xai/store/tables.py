"""The tables, for building statements. Only the migrations create them.

JSON is kept as text and flags as integers, so that every database returns what was hashed.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISIONS = ("0001", "0002")  # that this code reads, oldest first
REVISION = REVISIONS[-1]
VERSION_TABLE = "casebase_version"
SAVED_INDEX = "saved_index"  # on a server only; it is a cache, which the ledger does not list

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")


def _column(name: str, kind: Any, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=nullable, **options)


def _listed(name: str, *parts: Column[Any] | Index) -> Table:
    """A table whose rows the ledger lists. All such tables draw ids from one sequence."""
    identity = _column("id", Serial, primary_key=True, autoincrement=False)
    return Table(name, metadata, identity, _column("salt", LargeBinary), *parts)


ledger = Table(
    "ledger",
    metadata,
    _column("position", Serial, primary_key=True, autoincrement=False),
    _column("created", Text),
    _column("kind", Text, index=True),
    _column("last_row", Serial),
    _column("last_record", Serial),
    _column("last_problem", Serial),
    _column("last_erasure", Serial),
    _column("last_feedback", Serial),
    _column("hash", Text),
    _column("erased", Text, nullable=True),
    _column("added", Text),
)
problems = _listed(
    "problems",
    _column("problem", Serial, index=True, unique=True),
    _column("created", Text),
    _column("spec", Text),
)
reference_rows = _listed(
    "reference_rows",
    _column("problem", Serial, index=True),
    _column("body", Text),
)
instances = _listed(
    "instances",
    _column("record", Serial, index=True, unique=True),
    _column("subject", Text, nullable=True, index=True),
    _column("created", Text),
    _column("origin", Text),
    _column("problem", Serial),
    _column("question_key", Text, index=True),
    _column("blobs", Text),
    _column("instance", Text),
    _column("body", Text),
)
predictions = _listed(
    "predictions",
    _column("record", Serial, index=True, unique=True),
    _column("outcome", Text),
    _column("score", Double),
    _column("support", Double, nullable=True),
    _column("low", Integer),
    _column("learned", Integer),
    _column("body", Text),
)
attributions = _listed(
    "attributions",
    _column("record", Serial, index=True, unique=True),
    _column("body", Text),
)
counterfactuals = _listed(
    "counterfactuals",
    _column("record", Serial),
    _column("role", Text),
    _column("body", Text),
    Index("ix_counterfactuals_record", "record", "role"),
)
memberships = _listed(
    "memberships",
    _column("position", Serial),
    _column("record", Serial, index=True),
    _column("problem", Serial),
    _column("case_group", Text),
    _column("vector", LargeBinary, nullable=True),  # none when the record leaves
    Index("ix_memberships_group", "problem", "case_group", "position"),
)
events = _listed(
    "events",
    _column("position", Serial),
    _column("created", Text),
    _column("kind", Text, index=True),
    _column("record", Serial, nullable=True, index=True),
    _column("payload", Text),
)
blobs = _listed(
    "blobs",
    _column("blob_key", Text, index=True, unique=True),
    _column("content", LargeBinary),
)
details = _listed(
    "details",
    _column("record", Serial, index=True, unique=True),
    _column("content", LargeBinary),
)
methods = _listed(
    "methods",
    _column("method", Integer),
    _column("version", Text),
    _column("first_record", Serial),
)

ADDED_LATER = {"0001": {"details", "methods"}, "0002": set[str]()}  # the tables a revision lacks
LISTED = [table for table in metadata.tables.values() if table is not ledger]
