"""Reaches the daemon, or starts it. Standard library only, so that it starts at once."""
