"""Memory of work: turns, commits, and the commands that went wrong."""
