"""Counts and graphs of a store's memories, for reports and the dashboard."""
