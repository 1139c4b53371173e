"""Consolidation: decay, links, clusters, summaries and archiving, run on a schedule."""
