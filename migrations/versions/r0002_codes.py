"""Records hold codes and the version of their method, which 0.1.0 would misjudge in a replay.

No stored row changes, so every checkpoint stays valid.
"""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index("ix_instances_created", "instances", ["created"])
