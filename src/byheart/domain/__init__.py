"""The data model: records, their bodies, and how two versions of one merge."""
