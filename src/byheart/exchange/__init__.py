"""Taking memory out and bringing it in: export, import, backup and sync."""
