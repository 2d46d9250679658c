"""Create the ledger and the tables that it covers."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
TEXT, BYTES = sa.Text, sa.LargeBinary
LISTED = {"id": SERIAL, "salt": BYTES}

# The first column of each table is its primary key.
TABLES: dict[str, dict[str, Any]] = {
    "ledger": {
        "position": SERIAL,
        "created": TEXT,
        "kind": TEXT,
        "last_row": SERIAL,
        "last_record": SERIAL,
        "last_problem": SERIAL,
        "last_erasure": SERIAL,
        "last_feedback": SERIAL,
        "hash": TEXT,
        "erased": TEXT,
        "added": TEXT,
    },
    "problems": {**LISTED, "problem": SERIAL, "created": TEXT, "spec": TEXT},
    "reference_rows": {**LISTED, "problem": SERIAL, "body": TEXT},
    "instances": {
        **LISTED,
        "record": SERIAL,
        "subject": TEXT,
        "created": TEXT,
        "origin": TEXT,
        "problem": SERIAL,
        "question_key": TEXT,
        "blobs": TEXT,
        "instance": TEXT,
        "body": TEXT,
    },
    "predictions": {
        **LISTED,
        "record": SERIAL,
        "outcome": TEXT,
        "score": sa.Double,
        "support": sa.Double,
        "low": sa.Integer,
        "learned": sa.Integer,
        "body": TEXT,
    },
    "attributions": {**LISTED, "record": SERIAL, "body": TEXT},
    "counterfactuals": {**LISTED, "record": SERIAL, "role": TEXT, "body": TEXT},
    "memberships": {
        **LISTED,
        "position": SERIAL,
        "record": SERIAL,
        "problem": SERIAL,
        "case_group": TEXT,
        "vector": BYTES,
    },
    "events": {
        **LISTED,
        "position": SERIAL,
        "created": TEXT,
        "kind": TEXT,
        "record": SERIAL,
        "payload": TEXT,
    },
    "blobs": {**LISTED, "blob_key": TEXT, "content": BYTES},
}
NULLABLE = {
    ("ledger", "erased"),
    ("instances", "subject"),
    ("predictions", "support"),
    ("memberships", "vector"),
    ("events", "record"),
}
UNIQUE = [
    ("problems", "problem"),
    ("instances", "record"),
    ("predictions", "record"),
    ("attributions", "record"),
    ("blobs", "blob_key"),
]
INDEXED = [
    ("ledger", "kind"),
    ("reference_rows", "problem"),
    ("instances", "subject"),
    ("instances", "question_key"),
    ("memberships", "record"),
    ("events", "kind"),
    ("events", "record"),
]
REFUSAL = "'the rows of a case base are immutable'"


def upgrade() -> None:
    for table, kinds in TABLES.items():
        key, *others = kinds
        op.create_table(
            table,
            sa.Column(key, kinds[key], primary_key=True, autoincrement=False),
            *(sa.Column(name, kinds[name], nullable=(table, name) in NULLABLE) for name in others),
        )
    for table, name in UNIQUE + INDEXED:
        op.create_index(f"ix_{table}_{name}", table, [name], unique=(table, name) in UNIQUE)
    op.create_index("ix_counterfactuals_record", "counterfactuals", ["record", "role"])
    op.create_index("ix_memberships_group", "memberships", ["problem", "case_group", "position"])

    action = f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE OR REPLACE FUNCTION casebase_refuse() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {REFUSAL}; END $$"
        )
        action = "EXECUTE FUNCTION casebase_refuse()"
    for table, verb in [*((table, "update") for table in TABLES), ("ledger", "delete")]:
        op.execute(
            f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} FOR EACH ROW {action}"
        )
