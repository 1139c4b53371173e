"""What the index keeps of one memory: a row for each passage, and hashes to find them by."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError
from xxhash import xxh3_64_intdigest

from byheart.errors import StoreError
from byheart.importance import base_importance
from byheart.records import Memory, Record, Remains
from byheart.search.cues import read_cues
from byheart.search.encodings import Scheme, Vectors, read_vectors
from byheart.search.passages import split_passages
from byheart.search.terms import term_hashes


class Row(NamedTuple):
    """One passage, or a tombstone."""

    key: int
    stamp: int
    """Changes with the revision of the memory or of its encoding."""
    session: int = 0
    sequence: int = 0
    created: float = 0.0
    part: int = 0
    """The passage's place in its memory. The rows of a memory are adjacent."""
    start: int = 0
    end: int = 0
    length: int = 0
    """In terms."""
    tokens: int = 0
    scale: float = 0.0
    """Brings the int8 vector to unit length. Zero without a vector."""
    whole_scale: float = 0.0
    """The same for the sum of the memory's unit vectors."""
    speaker: int = 0
    """This and the next three are the passage's `Cues`."""
    dated: float = 0.0
    marks: int = 0
    specifics: int = 0
    updated: float = 0.0
    """This and the next two are of the whole memory, and only statistics read them."""
    importance: float = 0.0
    size: int = 0
    erased: bool = False


_CUE_TYPES = ("u8", "f8", "u1", "u1")
FIGURES = {"updated": "f8", "importance": "f8", "size": "i4"}
_LATER_TYPES = (*_CUE_TYPES, *FIGURES.values(), "?")
_ROW_TYPES = ("u8", "u8", "u8", "i8", "f8", *["i4"] * 5, "f4", "f4", *_LATER_TYPES)
ROW: np.dtype[Any] = np.dtype(list(zip(Row._fields, _ROW_TYPES, strict=True)), align=True)


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    rows: list[Row]
    terms: list[dict[int, int]]
    """For each row, how often each term occurs."""
    labels: set[int]
    """Hashes that lead to every row."""
    supersedes: list[int]
    vectors: Vectors | None
    tags: tuple[int, ...] = ()
    """The hashes of their facets."""


# Terms are hashed with seed 0, so no text can pass for a label.
def facet_hash(facet: str) -> int:
    return xxh3_64_intdigest(facet.encode(), 1)


def key_of(id: str) -> int:
    return xxh3_64_intdigest(id.encode(), 2)


def successor_hash(id: str) -> int:
    return xxh3_64_intdigest(id.encode(), 3)


def stamp_of(record: Record, encoding: Record | None) -> int:
    return xxh3_64_intdigest(f"{record.revision} {encoding and encoding.revision}".encode())


def unreadable(record: Record, error: ValidationError) -> StoreError:
    return StoreError(
        f"Cannot read the memory {record.id}: {error.errors()[0]['msg']}. If a newer "
        f"byheart wrote it, upgrade; otherwise restore a backup, or forget {record.id}."
    )


def make_entry(record: Record, encoding: Record | None, scheme: Scheme | None) -> Entry:
    try:
        body = record.read(Remains if record.erased else Memory)
    except ValidationError as error:
        raise unreadable(record, error) from None
    key, stamp = key_of(record.id), stamp_of(record, encoding)
    superseded = [id for id in body.supersedes if id != record.id]
    labels = {key, *map(successor_hash, superseded)}
    supersedes = [key_of(id) for id in superseded]
    if not isinstance(body, Memory):
        id = record.id if supersedes else ""
        return Entry(id, [Row(key, stamp, erased=True)], [{}], labels, supersedes, None)

    text = body.text
    labels.update(map(facet_hash, body.facets()))
    vectors = read_vectors(encoding, text, scheme) if encoding and scheme else None
    spans = vectors.spans if vectors else split_passages(text)
    counts = vectors.token_counts if vectors else [0] * len(spans)
    scales, whole = _scales(vectors) if vectors else ([0.0] * len(spans), 0.0)
    session = facet_hash(body.session) if body.session else 0
    shared = (key, stamp, session, body.sequence, body.created_at.timestamp())
    passages = [text[start:end] for start, end in spans]
    terms, cues = [Counter(term_hashes(passage)) for passage in passages], read_cues(body, passages)
    figures = (body.updated_at.timestamp(), base_importance(body), len(text.encode()))
    rows = [
        Row._make((*shared, part, *span, found.total(), count, scale, whole, *cue, *figures, False))
        for part, (span, found, count, scale, cue) in enumerate(
            zip(spans, terms, counts, scales, cues, strict=True)
        )
    ]
    tags = tuple({facet_hash(f"tag:{tag}") for tag in body.tags})
    return Entry(record.id, rows, list(terms), labels, supersedes, vectors, tags)


def _scales(vectors: Vectors) -> tuple[list[float], float]:
    passages = vectors.passages.astype(np.float32)
    scales = [1 / (math.sqrt(vector @ vector) or 1) for vector in passages]
    if len(scales) == 1:
        return scales, 1.0
    total = scales @ passages
    return scales, 1 / (math.sqrt(total @ total) or 1)
