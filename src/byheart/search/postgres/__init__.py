"""An index kept in PostgreSQL, for stores that are too large for each process to index."""

from byheart.search.postgres.index import PostgresIndex, PostgresIndexes

__all__ = ["PostgresIndex", "PostgresIndexes"]
