"""Files, locks and background threads."""
