"""What an index keeps of a memory: a row for each passage, its cues, and its facets."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple, get_args

import numpy as np
from pydantic import ValidationError
from xxhash import xxh3_64_intdigest

from byheart.domain.importance import base_importance
from byheart.domain.records import Memory, MemoryType, Record, TombstoneFields, attached_id
from byheart.errors import StoreError
from byheart.search import encodings
from byheart.search.encodings import EncodedVectors, Scheme, read_vectors
from byheart.search.passages import split_passages
from byheart.search.terms import term_hashes
from byheart.stores.base import RecordSource
from byheart.text.dates import find_day

EPOCH = date(1970, 1, 1)
DAY_SECONDS = 86_400


class Mark:
    """Bits of `Cues.marks`."""

    SPOKEN = 1
    """It opens with a speaker's name."""
    ASKS = 2
    PERSONAL = 4
    """It asks, exclaims, or says "I" or "you"."""
    SHORT = 8
    IN_SESSION = 16
    DECLARED_TURN = 32
    ENDS_ASKING = 64
    TELLS_TIME = 128


class Cues(NamedTuple):
    """What a passage's wording shows about its part in a conversation."""

    speaker: int
    """The hash of the first word of the speaker's name, or zero."""
    dated: float
    """Noon of the date that the text opens with, or else when it was created: Unix seconds."""
    marks: int
    specifics: int
    """How many names, numbers and quotations it holds."""


_OPENING_CHARACTERS = 80
_SHORT_CHARACTERS = 300
_OPENING = re.compile(
    r"(?P<stamp>\[[^\]\n]{4,50}\]|\([^)\n]{4,50}\)|\d[\d/:.TZ+ -]{7,32})?[\s:-]*"
    r"(?:<(?P<nick>[^\s<>]{1,24})> "
    r"|\**(?P<name>[^\W\d][\w.'-]{0,23}(?: [\w.'-]{1,24}){0,2})\**(?::\**\s|：))?"
)
_HEADINGS = {kind.lower() for kind in get_args(MemoryType)} | {
    *("note", "todo", "fix", "bug", "warning", "rule", "tip", "gotcha", "important", "summary"),
    *("feat", "chore", "docs", "test", "refactor", "preference", "lesson", "issue", "title"),
}
_QUESTION = re.compile(r"\?(?![\w=.])|[？؟]")
_QUESTION_MARKS = ("?", "？", "؟")
_WORD = re.compile(r"[a-z]+|[!！]")
_PERSONAL = frozenset(("i", "my", "me", "you", "your", "!", "！"))
_TIME_WORDS = frozenset(
    """yesterday today tomorrow tonight ago last next recently since week weeks weekend month
    months year years monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
)
_SPECIFIC = re.compile(r"[a-zа-я] [A-ZА-Я]|\d+|[\"“«「`]")
_stamped_day = lru_cache(maxsize=1)(find_day)  # the turns of a session share their stamp


def read_cues(memory: Memory, passages: list[str]) -> list[Cues]:
    """The cues of each passage. Speaker and day come from the start of the memory."""
    opening = _OPENING.match(passages[0], 0, _OPENING_CHARACTERS)
    assert opening  # every part of the pattern is optional
    name = opening["nick"] or opening["name"] or ""
    speaker = 0 if name.lower() in _HEADINGS else next(term_hashes(name), 0)
    day = _stamped_day(opening["stamp"]) if opening["stamp"] else None
    dated = ((day - EPOCH).days + 0.5) * DAY_SECONDS if day else memory.created_at.timestamp()
    shared = (
        Mark.SPOKEN * bool(speaker)
        | Mark.SHORT * (len(memory.content) <= _SHORT_CHARACTERS)
        | Mark.IN_SESSION * bool(memory.session)
        | Mark.DECLARED_TURN * (memory.form == "episode" or memory.type == "Conversation")
    )
    return [
        Cues(
            speaker,
            dated,
            shared | _marks(body),
            min(len(_SPECIFIC.findall(body)), 255),
        )
        for body in (passages[0][opening.end() :], *passages[1:])
    ]


def _marks(text: str) -> int:
    words = _WORD.findall(text.lower())
    asks = bool(_QUESTION.search(text))
    return (
        Mark.ASKS * asks
        | Mark.PERSONAL * (asks or not _PERSONAL.isdisjoint(words))
        | Mark.ENDS_ASKING * text.rstrip().endswith(_QUESTION_MARKS)
        | Mark.TELLS_TIME * (not _TIME_WORDS.isdisjoint(words))
    )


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
    """One memory or tombstone, ready to be indexed."""

    id: str
    rows: list[Row]
    terms: list[dict[int, int]]
    """For each row, how often each term occurs."""
    labels: set[int]
    """Hashes that lead to every row."""
    supersedes: list[int]
    vectors: EncodedVectors | None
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
        body = record.read(TombstoneFields if record.erased else Memory)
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


def _scales(vectors: EncodedVectors) -> tuple[list[float], float]:
    passages = vectors.passages.astype(np.float32)
    scales = [1 / (math.sqrt(vector @ vector) or 1) for vector in passages]
    if len(scales) == 1:
        return scales, 1.0
    total = scales @ passages
    return scales, 1 / (math.sqrt(total @ total) or 1)


KINDS = ("memory", encodings.KIND)


def changed_memories(
    source: RecordSource, changed: list[Record]
) -> list[tuple[Record, Record | None]]:
    """Each memory that changed, or whose encoding did, with its encoding."""
    records = {record.id: record for record in changed}
    prefix = attached_id(encodings.KIND, "")
    ids = list(dict.fromkeys(id.removeprefix(prefix) for id in records))
    if missing := [key for id in ids for key in (id, prefix + id) if key not in records]:
        records |= source.get(missing)
    return [(records[id], records.get(prefix + id)) for id in ids if id in records]
