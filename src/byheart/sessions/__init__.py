"""Sessions, which group a project's memories, and merging projects."""
