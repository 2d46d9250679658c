"""Alembic's entry point. The store hands over a connection that already holds the write lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
