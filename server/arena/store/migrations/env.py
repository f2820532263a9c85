"""Alembic runs this, inside the transaction that `database.migrate_database` holds."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
