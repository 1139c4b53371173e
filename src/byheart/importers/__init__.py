"""Importing what other programs wrote: one pipeline, and a reader for each format."""
