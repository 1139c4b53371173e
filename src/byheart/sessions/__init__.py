"""Sessions and the memories in them, scans that store notes, and the upkeep of projects."""
