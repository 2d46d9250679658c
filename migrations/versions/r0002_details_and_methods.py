"""Add a table for the compressed bulk of new records, and one for the changes of method.

A server, which has no folder, also gets a table for the saved index of precedents.
No stored row changes, so every checkpoint stays valid.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
TABLES: dict[str, dict[str, Any]] = {
    "details": {"record": SERIAL, "content": sa.LargeBinary()},
    "methods": {"method": sa.Integer(), "version": sa.Text(), "first_record": SERIAL},
}
# On a server, a new table gets the owner and the grants of those that are there.
SHARE = """
DO $$ DECLARE old record; BEGIN
  FOR old IN
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS who
    FROM pg_class, aclexplode(relacl) WHERE oid = 'attributions'::regclass
  LOOP EXECUTE 'GRANT ' || old.privilege_type || ' ON {table} TO ' || old.who; END LOOP;
  EXECUTE 'ALTER TABLE {table} OWNER TO '
    || (SELECT relowner::regrole::text FROM pg_class WHERE oid = 'attributions'::regclass);
END $$
"""


def upgrade() -> None:
    server = op.get_bind().dialect.name == "postgresql"
    refusal = "BEGIN SELECT RAISE(ABORT, 'the rows of a case base are immutable'); END"
    for table, kinds in TABLES.items():
        op.create_table(
            table,
            sa.Column("id", SERIAL, primary_key=True, autoincrement=False),
            sa.Column("salt", sa.LargeBinary, nullable=False),
            *(sa.Column(name, kind, nullable=False) for name, kind in kinds.items()),
        )
        action = "EXECUTE FUNCTION casebase_refuse()" if server else refusal
        op.execute(
            f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} FOR EACH ROW {action}"
        )
        if server:
            op.execute(SHARE.format(table=table))
    op.create_index("ix_details_record", "details", ["record"], unique=True)
    if server:
        op.create_table(
            "saved_index",
            sa.Column("name", sa.Text, primary_key=True),
            sa.Column("content", sa.LargeBinary, nullable=False),
        )
        op.execute(SHARE.format(table="saved_index"))
