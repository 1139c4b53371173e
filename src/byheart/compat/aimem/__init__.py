"""AIMem's tools: sessions, context chunks and metrics."""
