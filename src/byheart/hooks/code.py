"""Finds the notes about a source file: those anchored in it, and those that name what it holds."""

import re
from enum import IntEnum
from posixpath import basename

from byheart import limits
from byheart.domain import facets
from byheart.domain.facets import Facet
from byheart.domain.records import Anchor, Memory, split_sketch
from byheart.hooks.notes import DELIVERABLE
from byheart.memory.anchors.checks import SAME_FILE
from byheart.memory.anchors.source import SourceFile, is_prose, name_of
from byheart.memory.anchors.tree import WorkingTree
from byheart.memory.context import within
from byheart.memory.search import Sources
from byheart.memory.stored import StoredMemory
from byheart.text.strings import code_names

MOST_NOTES = 20
MOST_GUESSES = 4
"""Of the notes that only share the file's name, and of those about a name that it only uses."""
_CANDIDATES = 100
_LARGEST_FILE_CHARACTERS = 300_000

_CANDIDATE_NOTES = DELIVERABLE.without(facets.tag("scan"))
_COMPOUND = re.compile(r"[a-zA-Z0-9]_[a-zA-Z0-9]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_COMMON_NAME = re.compile(r"\w*(?:Error|Exception)|__\w+__")
_GENERAL_FILE = re.compile(
    r"(?:any|app|base|common|core|default|file|helper|index|init|lib|main|mod|test|type|util)s?"
)


class _Bond(IntEnum):
    """What ties a note to a file, the most specific first."""

    CODE = 0
    """It is anchored to a symbol or snippet there, or names something that is defined there."""
    FILE = 1
    WORD = 2
    """It has a single word, such as `Queue`, that is defined there."""
    FILE_NAME = 3
    USE = 4


def find_notes_on(sources: Sources, path: str) -> list[StoredMemory]:
    """The project's notes about a file of the working tree, the most specific first."""
    context = sources.context
    if context.working_tree is None or not sources.count(_CANDIDATE_NOTES):
        return []
    tree = context.services.anchors.tree(context.working_tree)
    if (source := tree.read(path)) is None:
        return []
    is_code = not is_prose(path) and len(source.text) <= _LARGEST_FILE_CHARACTERS
    bonds: dict[str, tuple[_Bond, StoredMemory]] = {}
    for note in _find_candidates(sources, source, is_code):
        if (bond := _find_bond(note.memory, tree, source, is_code)) is not None:
            bonds[note.id] = bond, note
    for note in _find_namesakes(sources, path) if is_code else ():
        if note.id not in bonds or bonds[note.id][0] == _Bond.USE:
            bonds[note.id] = _Bond.FILE_NAME, note
    ranked = sorted(
        ((bond, note) for bond, note in bonds.values() if _may_arrive(note, path)),
        key=lambda entry: (entry[0], len({anchor.path for anchor in entry[1].memory.anchors})),
    )
    users = [note for bond, note in ranked if bond == _Bond.USE][:MOST_GUESSES]
    return [*(note for bond, note in ranked if bond != _Bond.USE), *users][:MOST_NOTES]


def _find_candidates(sources: Sources, source: SourceFile, is_code: bool) -> list[StoredMemory]:
    """Two searches, so that many notes on a common name do not crowd out the anchored ones."""
    anchored = [facets.anchor(source.path)]
    named = [*map(facets.code_name, source.names)] if is_code else []
    if len(source.text) <= _LARGEST_FILE_CHARACTERS:
        named += map(facets.sketch, split_sketch(source.sketch))
    found: list[StoredMemory] = []
    for wanted in (anchored, named):
        indexes = (sources.context.engine.indexes[space] for space in sources.all_spaces)
        if held := {Facet(facet) for index in indexes for facet in index.existing_facets(wanted)}:
            found += sources.newest(_CANDIDATE_NOTES.having_any(held), _CANDIDATES)
    return found


def _find_bond(
    memory: Memory, tree: WorkingTree, source: SourceFile, is_code: bool
) -> _Bond | None:
    is_short = len(memory.text) <= limits.SHORT_NOTE_CHARACTERS
    anchors = [anchor for anchor in memory.anchors if is_short or anchor.given]
    if here := [anchor for anchor in anchors if _is_in(anchor, tree, source)]:
        return _Bond.CODE if any(anchor.symbol or anchor.snippet for anchor in here) else _Bond.FILE
    symbols = {name_of(anchor.symbol): anchor.path for anchor in anchors if anchor.symbol}
    names_its_files = any(basename(anchor.path) in memory.text for anchor in anchors)
    bonds = []
    for name in {*symbols, *(code_names(memory.text) if is_short else ())} if is_code else ():
        if name not in source.names or _COMMON_NAME.fullmatch(name):
            continue
        is_compound, is_defined = bool(_COMPOUND.search(name)), source.defines(name)
        if is_defined and name in symbols:  # it has moved here, unless it is still there
            origin = tree.read(symbols[name])
            if origin is None or not origin.defines(name):
                return _Bond.CODE
        elif is_defined:
            bonds.append(_Bond.CODE if is_compound else _Bond.WORD)
        if is_compound and not names_its_files:
            bonds.append(_Bond.USE)
    return min(bonds, default=None)


def _is_in(anchor: Anchor, tree: WorkingTree, source: SourceFile) -> bool:
    """Whether this is the anchor's file, under its name or a new one."""
    if anchor.path == source.path:
        return True
    return not tree.has(anchor.path) and source.share_of(anchor.sketch) >= SAME_FILE


def _find_namesakes(sources: Sources, path: str) -> list[StoredMemory]:
    """The notes that say "scheduler", for `scheduler.py`. None if many do: then it says little."""
    name = basename(path).partition(".")[0]
    words = re.findall(r"[A-Z]?[a-z]+", name)
    if len(name) < 4 or not words or _GENERAL_FILE.fullmatch(name.strip("_").lower()):
        return []
    phrase = re.compile(rf"\b{'[ _-]?'.join(words).removesuffix('s')}s?\b", re.IGNORECASE)
    hits = sources.matches(" ".join(words), _CANDIDATE_NOTES, 3 * MOST_GUESSES, signals="keywords")
    found = [
        hit.stored
        for hit in hits
        if len(text := hit.stored.memory.text) <= limits.SHORT_NOTE_CHARACTERS
        and phrase.search(text)
    ]
    return found if len(found) <= MOST_GUESSES else []


def _may_arrive(note: StoredMemory, path: str) -> bool:
    """A note that names its own files, or its folder, arrives only with those."""
    memory = note.memory
    names_files = any(trigger.on == "file" and not trigger.derived for trigger in memory.triggers)
    is_in_reach = not memory.subtree or within(path, memory.subtree)
    return note.scope == "project" and is_in_reach and not names_files
