"""The stated limits on input. Past one, a call is refused and nothing is written."""

MEMORY_BYTES = 1_000_000
QUERY_BYTES = 64_000
REQUEST_BYTES = 4_000_000
UPLOAD_BYTES = 2_000_000_000
JSON_DEPTH = 64
TAGS = 100
TRIGGERS = 50
HOOK_BYTES = 32_000_000  # a payload may hold a whole file or image
EXPORT_LINE_CHARACTERS = 64_000_000  # a memory comes with all its earlier wordings
JSON_RECORD_BYTES = 8_000_000  # of an imported array, whose parser slows with a value's length
LABEL_CHARACTERS = 200  # a tag, title, session or project name
SHORT_NOTE_CHARACTERS = 1200
"""A longer note quotes many things in passing, and is too long to arrive word for word."""
