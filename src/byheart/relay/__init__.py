"""Reaches the resident process, or starts it. Standard library only, so that it starts at once."""
