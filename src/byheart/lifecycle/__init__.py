"""What time and use do to memories: strength, links, and consolidation on a schedule."""
