"""What a store holds: records, and the memory that is the commonest body of one."""

import hashlib
import os
import re
import secrets
import threading
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from byheart import limits
from byheart.domain import facets
from byheart.domain.facets import Facet
from byheart.domain.kinds import KINDS, kind_named
from byheart.domain.lineage import MOVED, Lineage, changed_fields, lineage_after
from byheart.runtime.system import host_name
from byheart.text.strings import code_names, plain_wording

_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_ID_LENGTH = 12
_ID_LETTERS = (_ID_ALPHABET * 8).encode()
"""The letter for each value of a byte."""

REGISTRY = "registry"
"""The space of records that belong to no project, such as the projects themselves."""

ANYONE = "*"
"""Owns a project that was made for a token, so that any teammate's folder may join it."""

ACCESS = "access"
"""The space of a server's tokens, sessions and passwords. No caller may see it."""

CAPTURED_RULE = "rule"
"""The prefix of the source of a note that a hook took from the user's words."""

CAPTURED_TAG = "captured"
"""The tag of such a note."""

SOLE_OWNER = "me"
"""The owner in a store that only one person uses."""

ORIGIN = hashlib.sha256(host_name().encode()).hexdigest()[:8]
"""Names this machine in the records that it writes."""


def new_id(prefix: str) -> str:
    return _spell_id(prefix, os.urandom(_ID_LENGTH))


def derived_id(prefix: str, *parts: str) -> str:
    """The same id on every machine, so that doing a thing twice writes one record."""
    return _spell_id(prefix, hashlib.sha256("\0".join(parts).encode()).digest()[:_ID_LENGTH])


def _spell_id(prefix: str, seed: bytes) -> str:
    return f"{prefix}_{seed.translate(_ID_LETTERS).decode()}"


def attached_id(kind: str, memory_id: str) -> str:
    return f"{kind}:{memory_id}"


def user_space(owner: str) -> str:
    """The space of a user's own scope. A space is what one index covers, as a project's id is."""
    return f"user:{owner}"


def episode_space(owner: str, project_id: str) -> str:
    return f"episodes:{project_id}:{owner}"


def owner_of_space(space: str) -> str | None:
    """Whose user scope or episodes these are. None for what a team shares."""
    if space.startswith("episodes:"):
        return space.split(":", 2)[-1]
    return space.removeprefix("user:") if space.startswith("user:") else None


@lru_cache(maxsize=1024)
def project_of(space: str) -> str | None:
    """The project that a space belongs to. None for a user's space and the registry."""
    name = space.removeprefix("episodes:").partition(":")[0]
    return name if name.startswith("p_") else None


class Body(BaseModel):
    """The content of a record. Fields that a later release adds are kept, not dropped."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


B = TypeVar("B", bound=Body)


@dataclass(frozen=True, slots=True)
class Record:
    """One version of one thing. `revision` names the version, and `parent` the one it replaced."""

    id: str
    kind: str
    space: str
    owner: str
    origin: str
    revision: str
    parent: str | None
    body: str
    blob: bytes | None = None
    erased: bool = False
    lineage: str = ""
    """The edits that this version contains. To a store it is opaque ASCII."""

    @classmethod
    def create(
        cls, id: str, kind: str, space: str, owner: str, body: Body, blob: bytes | None = None
    ) -> Self:
        if kind not in KINDS:
            raise ValueError(f"The kind {kind!r} is missing from `byheart.domain.kinds.KINDS`.")
        return cls(id, kind, space, owner, ORIGIN, secrets.token_hex(8), None, body.to_json(), blob)

    def revised(self, body: Body, blob: bytes | None = None) -> Self:
        revision, text = secrets.token_hex(8), body.to_json()
        return replace(
            self,
            origin=ORIGIN,
            revision=revision,
            parent=self.revision,
            body=text,
            blob=blob,
            lineage=self.lineage_after(revision, changed_fields(self.body, text)),
        )

    def moved(self, space: str) -> Self:
        """The next revision, which differs only in its space."""
        revision = secrets.token_hex(8)
        lineage = self.lineage_after(revision, [MOVED])
        return replace(self, space=space, revision=revision, parent=self.revision, lineage=lineage)

    def lineage_after(self, revision: str, fields: list[str]) -> str:
        return lineage_after(self.lineage or self.ancestry.text(), revision, fields)

    @property
    def private_to(self) -> str | None:
        """The one person who may see it. None for what a team shares."""
        return self.owner if kind_named(self.kind).private else owner_of_space(self.space)

    @property
    def ancestry(self) -> Lineage:
        return Lineage.read(self.lineage, self.revision, self.body)

    def tombstone(self, kept: Body | None = None) -> Self:
        return replace(self.revised(kept or Body()), erased=True)

    def read(self, model: type[B]) -> B:
        return model.model_validate_json(self.body)


MemoryType = Literal[
    "Decision",
    "Error",
    "Learning",
    "Discovery",
    "Pattern",
    "Task",
    "Context",
    "Observation",
    "Conversation",
    "CodeEdit",
    "FileAccess",
    "Search",
    "Command",
]

Form = Literal["note", "tape", "episode", "summary"]
"""A note was chosen to be kept, a tape has a place in a session, an episode was captured by a hook,
and a summary was made from other memories."""

SUMMARY_TAG = "compressed_cluster"
"""Every summary has it. Reads leave summaries out unless they ask for this tag."""


class Version(Body):
    """A memory as it stood until a change replaced it."""

    until: datetime
    change: str
    fields: dict[str, object]
    """The earlier values of the fields that changed."""


class Trigger(Body):
    """A moment at which a note is delivered by a hook."""

    on: Literal["command", "file", "error"]
    pattern: str
    guard: bool = False
    derived: bool = False

    @property
    def spelling(self) -> str:
        return f"{self.on}:{self.pattern}"

    @property
    def facet(self) -> Facet:
        """Names a word that every match holds, so that the index finds the few candidates."""
        parts = self.pattern.split()
        if self.on == "command":  # options have several spellings, and programs several paths
            parts = [part.rpartition("/")[2] for part in parts if part[0] != "-"]
        words = [word for word in trigger_words(" ".join(parts)) if "*" not in word]
        word = next(
            (word for word in reversed(words) if len(word) > 3), words[-1] if words else "*"
        )
        return facets.trigger(self.on, word, derived=self.derived)


def trigger_words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9_*]+", text.casefold())


class TombstoneFields(Body):
    """What the tombstone of a memory keeps, so that nothing comes back."""

    supersedes: tuple[str, ...] = ()
    source: str | None = None
    chosen: bool = False
    """Whether the user has also saved this captured rule on purpose."""

    @property
    def is_captured_rule(self) -> bool:
        return not self.chosen and (self.source or "").startswith(f"{CAPTURED_RULE}_")


class Tombstone(TombstoneFields):
    """The body of an erased memory."""

    replaced: dict[str, datetime] = Field(default_factory=dict)
    """When the erased memory took the place of each one that it supersedes."""

    def replaced_on(self, id: str) -> datetime:
        return self.replaced.get(id, datetime.min.replace(tzinfo=UTC))


SKETCH_DIGITS = 6
_LINES_AS_FACETS = 4


class Anchor(Body):
    """Code that a note cites, as it was then. With neither symbol nor snippet, the whole file."""

    path: str
    """From the root of the working tree, with forward slashes."""
    symbol: str | None = None
    snippet: str | None = None
    digest: str | None = None
    """Of the symbol's definition, or of a file in which any change counts."""
    lines: str = ""
    """Short hashes of the definition's lines, or of the lines around the snippet."""
    sketch: str = ""
    """Hashes of some of the file's lines, to know it again under another name."""
    ends_line: bool = False
    """Whether nothing followed the snippet, so that `50 * 4` does not pass for `50`."""
    given: bool = False
    """Named by the caller, not found in the note's text."""

    @property
    def spelling(self) -> str:
        code = self.symbol or self.snippet
        return f"{self.path}#{code}" if code else self.path


def split_sketch(sketch: str) -> list[str]:
    """The hash of each line in a file's sketch."""
    return [sketch[at : at + SKETCH_DIGITS] for at in range(0, len(sketch), SKETCH_DIGITS)]


_last_sequence = 0
_sequence_lock = threading.Lock()


def _next_sequence() -> int:
    """Microseconds of the clock, but never the same twice in a process."""
    global _last_sequence
    with _sequence_lock:
        _last_sequence = max(_last_sequence + 1, time.time_ns() // 1000)
        return _last_sequence


class Memory(TombstoneFields):
    """The body of a record of kind `memory`. Times are UTC."""

    content: str
    created_at: datetime
    updated_at: datetime
    form: Form = "note"
    type: MemoryType = "Observation"
    title: str | None = None
    tags: tuple[str, ...] = ()
    session: str | None = None
    pinned: bool = False
    importance: float | None = None
    archived_at: datetime | None = None
    triggers: tuple[Trigger, ...] = ()
    subtree: str | None = None
    cites: tuple[str, ...] = ()
    """The memories that this one quotes or was taken from."""
    anchors: tuple[Anchor, ...] = ()
    follows: tuple[str, ...] = ()
    """Older notes on its subject when it was saved. It may have outdated them."""
    distinct_from: tuple[str, ...] = ()
    """Notes that resemble this one, and were confirmed to hold as well."""
    history: tuple[Version, ...] = ()
    sequence: int = Field(default_factory=_next_sequence)
    """Orders memories as they were first written, whatever their dates. Edits keep it."""

    @property
    def text(self) -> str:
        """What is searched and embedded."""
        return f"{self.title}\n\n{self.content}" if self.title else self.content

    def facets(self) -> list[Facet]:
        """The exact labels by which an index finds and filters this memory."""
        flags = {
            facets.ANCHORED: self.anchors,
            facets.REWORDED: any("content" in version.fields for version in self.history),
            facets.GUARD: any(trigger.guard for trigger in self.triggers),
            facets.IN_A_SUBTREE: self.subtree,
            facets.PINNED: self.pinned,
            facets.ARCHIVED: self.archived_at,
            facets.TRIGGERED: self.triggers,
        }
        return [
            facets.form(self.form),
            facets.memory_type(self.type),
            wording_facet(self.text),
            *map(facets.tag, self.tags),
            *map(facets.cites, self.cites),
            *map(facets.follows, self.follows),
            *{trigger.facet for trigger in self.triggers},
            *([facets.subtree(self.subtree)] if self.subtree else []),
            *([facets.session(self.session)] if self.session else []),
            *(flag for flag, raised in flags.items() if raised),
            *(self._code_facets() if self.form == "note" else ()),
        ]

    def _code_facets(self) -> set[Facet]:
        """The facets by which a file finds the notes about it."""
        is_short = len(self.text) <= limits.SHORT_NOTE_CHARACTERS
        found = set(map(facets.code_name, code_names(self.text) if is_short else ()))
        for anchor in self.anchors:
            found.add(facets.anchor(anchor.path))
            found.update(map(facets.sketch, split_sketch(anchor.sketch)[:_LINES_AS_FACETS]))
            found.update(map(facets.code_name, re.findall(r"\w+$", anchor.symbol or "")))
        return found


def wording_facet(text: str) -> Facet:
    """The facet that texts share if they have the same `plain_wording`."""
    return Facet(derived_id("wording", *plain_wording(text)))
