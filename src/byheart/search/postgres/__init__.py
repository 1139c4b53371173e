"""An index kept in PostgreSQL, for stores that are too large for each process to index."""
