"""The edits that a version of a record contains, so that conflicts are found without a clock.

As text: `HEADS|EARLIER|ROOT+DEPTH`. An edit is its revision, a colon and the fields that it set.
The heads are the edits that no other was made on top of: one, or several after a merge. A record
that was never edited has no text, and is its own root.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

EARLIER_KEPT = 100
"""A version older by more edits counts as a conflict, which keeps too much, not too little."""

CONFLICTS = "rivals"
"""The key under which any body keeps, by field, the values of edits that lost a conflict."""

EVERY_FIELD = "*"
MOVED = "_space"
"""What an edit sets that takes a record to another space."""

PATTERN = r"(?:(?:{0}(?: {0})*)\|(?:{0}(?: {0})*)?\|\w+\+\d{{1,15}})?".format(r"\w+:[\w,*]*")

Edits = dict[str, str]
"""The fields that each revision set, with commas between. The latest first."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """The ancestry of one version of a record."""

    heads: Edits
    earlier: Edits
    root: str
    """The revision that created the record."""
    depth: int = 0
    """How many edits lie on the longest way from the root, including those no longer kept."""

    @classmethod
    def read(cls, text: str, revision: str, body: str) -> Self:
        if not text:
            return cls({revision: _spell_fields(json.loads(body))}, {}, revision)
        heads, earlier, origin = text.split("|")
        root, _, depth = origin.partition("+")
        return cls(_read_edits(heads), _read_edits(earlier), root, int(depth or 0))

    def text(self) -> str:
        return f"{_spell_edits(self.heads)}|{_spell_edits(self.earlier)}|{self.root}+{self.depth}"

    @property
    def edits(self) -> Edits:
        return self.heads | self.earlier

    def contains(self, other: "Lineage") -> bool:
        return other.heads.keys() <= self.edits.keys()

    def shares_edits_with(self, other: "Lineage") -> bool:
        return not self.edits.keys().isdisjoint(other.edits)

    def fields_set_apart_from(self, other: "Lineage") -> set[str]:
        """The fields that were set by edits which the other version lacks."""
        known = other.edits
        if not self.shares_edits_with(other) and self.root not in self.edits:
            return {EVERY_FIELD}  # they parted before what is kept
        own = (fields for revision, fields in self.edits.items() if revision not in known)
        return set(",".join(own).split(","))

    def joined(self, other: "Lineage") -> Self:
        heads = {key: fields for key, fields in self.heads.items() if key not in other.earlier}
        heads |= {key: fields for key, fields in other.heads.items() if key not in self.earlier}
        shared = self.earlier.keys() & other.earlier.keys()
        earlier = sorted((self.earlier | other.earlier).items(), key=lambda edit: edit[0] in shared)
        root, depth = min(self.root, other.root), max(self.depth, other.depth)
        return type(self)(dict(sorted(heads.items())), dict(earlier), root, depth)


def lineage_after(lineage: str, revision: str, fields: Iterable[str]) -> str:
    """The text after one more edit. Every write pays for this, so the edits are not parsed."""
    heads, earlier, origin = lineage.split("|")
    root, _, depth = origin.partition("+")
    kept = " ".join(f"{heads} {earlier}".split()[:EARLIER_KEPT])
    return f"{revision}:{_spell_fields(fields)}|{kept}|{root}+{int(depth or 0) + 1}"


def changed_fields(old_body: str, new_body: str) -> list[str]:
    """Resolving a field's conflict counts as setting that field."""
    old, new = json.loads(old_body), json.loads(new_body)
    resolved = _differing(old.pop(CONFLICTS, {}), new.pop(CONFLICTS, {}))
    return sorted(_differing(old, new) | resolved)


def _differing(old: dict[str, Any], new: dict[str, Any]) -> set[str]:
    return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def _spell_fields(fields: Iterable[str]) -> str:
    return ",".join(
        name if name.isascii() and name.isidentifier() else EVERY_FIELD for name in fields
    )


def _read_edits(text: str) -> Edits:
    return {edit[0]: edit[2] for edit in (word.partition(":") for word in text.split())}


def _spell_edits(edits: Edits) -> str:
    return " ".join(f"{revision}:{fields}" for revision, fields in edits.items())
