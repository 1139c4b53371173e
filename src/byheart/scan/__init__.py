"""Scanning a project's files for facts. Nothing in the project is run or written."""
