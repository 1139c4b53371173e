"""What a store's client and `byheart serve` agree on."""

from base64 import b64decode, b64encode
from typing import Any

from byheart import limits
from byheart.records import Record

ROUTES = "/store/v1"
PAGE = 1000
"""The most records that are asked for at once."""
WRITE_BYTES = limits.EXPORT_LINE_CHARACTERS
"""One record may pass the limit of a request: a long memory has its history, and its vectors."""


def to_wire(record: Record) -> dict[str, Any]:
    fields = {name: getattr(record, name) for name in Record.__slots__}
    return fields | {"blob": None if record.blob is None else b64encode(record.blob).decode()}


def from_wire(fields: dict[str, Any]) -> Record:
    blob = fields["blob"]
    fields = fields | {"blob": None if blob is None else b64decode(blob, validate=True)}
    return Record(**fields)
