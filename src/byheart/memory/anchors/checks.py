"""Checks whether anchors still hold, and caches each verdict while its file is unchanged."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from itertools import count
from math import inf
from pathlib import Path
from posixpath import basename, dirname, splitext

from byheart.domain.records import Anchor
from byheart.memory.anchors.citations import (
    MOST_ANCHORS,
    Citation,
    assigned_name,
    find_anchors,
    longest_word,
)
from byheart.memory.anchors.source import Definition, SourceFile, is_prose, name_of
from byheart.memory.anchors.tree import OutOfTime, Pace, Stamp, WorkingTree, unhurried
from byheart.memory.engine import Engine
from byheart.memory.stored import StoredMemory, atomically
from byheart.runtime.background import Worker
from byheart.text.secrets import mask_secrets
from byheart.text.strings import clip

SAME_FILE = 0.5
"""The share of a file's lines that must remain for it to be known under another name."""
_NOT_REWRITTEN = 0.25
_SHOWN_CHARACTERS = 120
_MASKED_AROUND = 4000
_TELLING_TOKENS = 12
_LIKE_LINE = 0.6


@dataclass(frozen=True, slots=True)
class Verdict:
    """The result of checking one anchor against the code."""

    stale: bool
    remark: str = ""
    """What changed, or where the code went. Empty if it is where and as it was."""
    path: str | None = None
    """The file that holds the code now."""
    symbol: str | None = None
    """Its new name, if it was renamed."""

    @property
    def mark(self) -> str:
        return f"stale: {self.remark}" if self.stale else self.remark


def check(tree: WorkingTree, anchor: Anchor, pace: Pace = unhurried) -> Verdict:
    """Whether the code that an anchor cites is still there, has moved, or has changed."""
    return check_in_place(tree, anchor) or search_for(tree, anchor, pace)


def check_in_place(tree: WorkingTree, anchor: Anchor) -> Verdict | None:
    """The verdict from the anchor's own file. None if the tree must be searched."""
    source = tree.read(anchor.path)
    return _judge(anchor, source) if source else None


def search_for(tree: WorkingTree, anchor: Anchor, pace: Pace) -> Verdict:
    """The verdict on code that is no longer in its file."""
    origin = tree.read(anchor.path)
    if origin is None and tree.has(anchor.path):
        return Verdict(False, f"unchecked: {anchor.path} is ignored by git, large or not text")
    copy, changed = None, None
    for source in _candidates(tree, anchor, pace):
        is_heir = origin is None and source.share_of(anchor.sketch) >= SAME_FILE
        verdict = _judge(anchor, source) if is_heir or _subject(anchor) else None
        if verdict and is_heir and (_subject(anchor) or _is_namesake(anchor, source)):
            return _moved(verdict)
        if verdict and not verdict.stale and _is_telling(anchor, source, origin is None):
            copy = copy or verdict
            if origin:
                break
        elif verdict and verdict.stale:
            changed = changed or verdict
    if copy:
        return _moved(copy)
    if origin is None:
        return changed or Verdict(True, f"{anchor.path} is gone")
    gone = Verdict(True, f"{_subject(anchor)} is gone from {anchor.path}")
    return _closest(anchor, origin) or changed or gone


def _subject(anchor: Anchor) -> str:
    return anchor.symbol or (anchor.snippet and f"`{_shorten(anchor.snippet)}`") or ""


def _moved(verdict: Verdict) -> Verdict:
    return verdict if verdict.remark else Verdict(False, f"moved to {verdict.path}", verdict.path)


def _judge(anchor: Anchor, source: SourceFile) -> Verdict | None:
    valid = Verdict(False, path=source.path)
    if anchor.snippet:
        ends = source.occurrences(anchor.snippet)
        if any(not anchor.ends_line or source.ends_expression(end) for end in ends):
            return valid
        if not anchor.symbol:
            name = assigned_name(anchor.snippet)
            defined = (
                [definition for definition in source.definitions(name) if not definition.is_minor]
                if name
                else []
            )
            changed_at = [
                *ends,
                *(_likest(anchor.snippet, source, definition) for definition in defined),
            ]
            return _now(source, changed_at[0]) if changed_at else None
    if anchor.symbol:
        return _judge_symbol(anchor, anchor.symbol, source)
    if anchor.digest:
        return (
            valid
            if anchor.digest == source.digest
            else Verdict(True, f"{source.path} has changed", source.path)
        )
    is_same = not anchor.sketch or source.share_of(anchor.sketch) >= _NOT_REWRITTEN
    return valid if is_same else Verdict(True, f"{source.path} was rewritten", source.path)


def _judge_symbol(anchor: Anchor, symbol: str, source: SourceFile) -> Verdict | None:
    definitions = source.definitions(symbol)
    if definitions:
        # A bare method name stays valid when another class gains a method of that name.
        apart = definitions[0].indent and symbol.isidentifier()
        groups = [definitions, *([definition] for definition in definitions if apart)]
        if anchor.digest in (None, *(source.block(group).digest for group in groups)):
            return Verdict(False, path=source.path)
        if source.is_same_large_class(definitions[0], anchor.lines):
            return Verdict(False, path=source.path)
        if not definitions[0].is_minor:
            return _changed_symbol(anchor, source, definitions)
    if source.path != anchor.path and source.share_of(anchor.sketch) < SAME_FILE:
        return None
    for other in source.all_definitions():
        if other.name != name_of(symbol) and not other.is_minor:
            block = source.block([other])
            if block.digest == anchor.digest and len(block.tokens) >= _TELLING_TOKENS:
                path = source.path
                return Verdict(False, f"{symbol} is now {other.name} in {path}", path, other.name)
    return None


def _changed_symbol(anchor: Anchor, source: SourceFile, definitions: list[Definition]) -> Verdict:
    position = source.first_new_line(source.block(definitions), anchor.lines)
    if position is not None:
        return _now(source, position)
    place = f"{source.path}:{source.line_number(definitions[0].start)}"
    return Verdict(True, f"{anchor.symbol} has changed at {place}", source.path)


def _likest(snippet: str, source: SourceFile, definition: Definition) -> int:
    """Where the first line of the definition starts that the snippet does not have."""
    quoted, at = "".join(snippet.split()), definition.start
    for line in source.code[at : source.block([definition]).end].split("\n"):
        if "".join(line.split()) not in quoted:
            return at
        at += len(line) + 1
    return definition.start


def _closest(anchor: Anchor, source: SourceFile) -> Verdict | None:
    """What seems to have taken the place of the cited code in its own file."""
    if anchor.symbol:
        definitions = source.definitions(anchor.symbol)
        return _changed_symbol(anchor, source, definitions) if definitions else None
    lines = [line.strip() for line in (anchor.snippet or "").split("\n")]
    lost = next((line for line in lines if line not in source.code), "")[:_SHOWN_CHARACTERS]
    matcher, likeness, at = SequenceMatcher(None, "", lost, autojunk=False), {}, 0
    for line in source.code.split("\n"):
        matcher.set_seq1(line.strip())
        if line.strip() and min(matcher.real_quick_ratio(), matcher.quick_ratio()) >= _LIKE_LINE:
            likeness[at] = matcher.ratio()
        at += len(line) + 1
    best = max(likeness, key=likeness.__getitem__, default=None)
    return _now(source, best) if best is not None and likeness[best] >= _LIKE_LINE else None


def _now(source: SourceFile, position: int) -> Verdict:
    line = mask_secrets(source.line_at(position).strip())[0]
    place = f"{source.path}:{source.line_number(position)}"
    # A secret may span lines, so that no line alone looks like one.
    around = source.code[max(position - _MASKED_AROUND, 0) : position + _MASKED_AROUND]
    if line not in mask_secrets(around)[0]:
        return Verdict(True, f"{place} has changed", source.path)
    return Verdict(True, f"{place} now has `{_shorten(line)}`", source.path)


def _shorten(code: str) -> str:
    return clip(" ".join(code.split()), _SHOWN_CHARACTERS)


def _is_namesake(anchor: Anchor, source: SourceFile) -> bool:
    return basename(source.path) == basename(anchor.path)


def _is_telling(anchor: Anchor, source: SourceFile, file_is_gone: bool) -> bool:
    """A short line in another file may always have been there, as a twin of the cited one."""
    if anchor.symbol or not anchor.snippet:
        return True
    if file_is_gone and source.share_of(anchor.sketch) >= _NOT_REWRITTEN:
        return True
    name = assigned_name(anchor.snippet)
    is_defined = name and source.defines(name)
    return bool(is_defined) or source.has_in_surroundings(anchor.snippet, anchor.lines)


def _candidates(tree: WorkingTree, anchor: Anchor, pace: Pace) -> Iterator[SourceFile]:
    """Files of the same kind or name that may hold the code, the likeliest first."""
    stem, suffix = splitext(basename(anchor.path))
    word = name_of(anchor.symbol) if anchor.symbol else longest_word(anchor.snippet or "")
    word = (anchor.snippet and assigned_name(anchor.snippet)) or word
    paths = [
        path
        for path in tree.paths(pace)
        if path != anchor.path
        and (path.endswith(suffix) or splitext(basename(path))[0] == stem)
        and is_prose(path) == is_prose(anchor.path)
    ]
    folder = dirname(anchor.path)
    paths.sort(key=lambda path: (splitext(basename(path))[0] != stem, dirname(path) != folder))
    for path in paths:
        pace()
        if (data := tree.peek(path)) is None or word.encode() not in data:
            continue
        is_likely = word or SourceFile(path, data.decode(errors="replace")).share_of(anchor.sketch)
        if is_likely and (source := tree.read(path)):
            yield source


STEPS_WHILE_WAITING = 400
"""A write waits for a search of about half as many files. A longer one runs afterwards."""
_KEPT_VERDICTS = 5000
_CHEAP_SEARCH_SECONDS = 0.002
_SEARCH_LASTS = 100
"""A search's result is used for this many times as long as the search took."""


@dataclass(frozen=True, slots=True)
class _CachedVerdict:
    verdict: Verdict
    stamps: list[tuple[str, Stamp | None]]
    until: float = inf


class AnchorCache:
    """Working trees and verdicts that calls share, and the searches that outlast a call."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._trees: dict[Path, WorkingTree] = {}
        self._large: set[WorkingTree] = set()
        self._verdicts: dict[tuple[WorkingTree, Anchor], _CachedVerdict] = {}
        self._searching: set[tuple[WorkingTree, Anchor]] = set()
        self._waiting: dict[tuple[WorkingTree, str], list[tuple[StoredMemory, Sequence[Citation]]]]
        self._waiting = defaultdict(list)
        self._lock = threading.Lock()
        self._worker = Worker("anchors", engine.gate, must_finish=True)
        self._checker = Worker("team anchors")
        self._overdue: set[tuple[WorkingTree, Anchor]] = set()
        engine.on_close(self._close)

    def tree(self, root: Path) -> WorkingTree:
        return self._trees.get(root) or self._trees.setdefault(root, WorkingTree(root))

    def find(
        self, tree: WorkingTree, notes: Sequence[Sequence[Citation]], near: str
    ) -> tuple[list[tuple[Anchor, ...]], bool]:
        """The anchors that are found without a long wait, and whether those are all."""
        steps = count(STEPS_WHILE_WAITING if tree in self._large else 0)

        def pace() -> None:
            if next(steps) >= STEPS_WHILE_WAITING:
                raise OutOfTime

        try:
            return find_anchors(tree, notes, pace, near), True
        except OutOfTime:
            self._large.add(tree)
            return find_anchors(tree, notes, None, near), False

    def find_in_background(
        self, tree: WorkingTree, notes: Sequence[tuple[StoredMemory, Sequence[Citation]]], near: str
    ) -> None:
        """Search the whole tree for these saved notes, and write their anchors."""
        with self._lock:
            self._waiting[tree, near] += notes
        self._worker.wake(partial(self._anchor_waiting, tree, near))

    def verdict(self, tree: WorkingTree, anchor: Anchor, deadline: float) -> Verdict:
        """`deadline`, by `time.monotonic`, ends a search for code that has left its file."""
        key = tree, anchor
        if kept := self._unchanged(tree, anchor):
            if kept.until == inf or time.monotonic() < kept.until:
                return kept.verdict
            if tree in self._large and deadline < inf:
                self._search_in_background(tree, anchor)
                return kept.verdict
        stamps = [(anchor.path, tree.stamp(anchor.path))]
        if verdict := check_in_place(tree, anchor):
            return self._keep(key, _CachedVerdict(verdict, stamps))

        def pace() -> None:
            if time.monotonic() > deadline:
                raise OutOfTime

        try:
            if deadline == inf or key not in self._searching:
                return self._search(tree, anchor, pace)
        except OutOfTime:
            self._large.add(tree)
            self._search_in_background(tree, anchor)
        return Verdict(False, f"unchecked: the code has left {anchor.path}, and may have moved")

    def verdict_by(self, tree: WorkingTree, anchor: Anchor, deadline: float) -> Verdict:
        """The verdict on a team note's anchor, with a wait that ends at `deadline`."""
        if (kept := self._unchanged(tree, anchor)) and kept.until == inf:
            return kept.verdict
        if (key := (tree, anchor)) not in self._overdue:
            check = self._checker.submit(partial(self.verdict, tree, anchor, deadline))
            if wait([check], max(deadline - time.monotonic(), 0)).done:
                return check.result()
            self._overdue.add(key)
            check.add_done_callback(lambda _: self._overdue.discard(key))
        return kept.verdict if kept else Verdict(False, f"unchecked: {anchor.path} takes too long")

    def _unchanged(self, tree: WorkingTree, anchor: Anchor) -> _CachedVerdict | None:
        kept = self._verdicts.get((tree, anchor))
        is_valid = kept and all(old and tree.stamp(path) == old for path, old in kept.stamps)
        return kept if is_valid else None

    def _search(self, tree: WorkingTree, anchor: Anchor, pace: Pace) -> Verdict:
        stamps, began = [(anchor.path, tree.stamp(anchor.path))], time.thread_time()
        verdict = search_for(tree, anchor, pace)
        cost = time.thread_time() - began
        if verdict.path:
            stamps.append((verdict.path, tree.stamp(verdict.path)))
        lasts = 0 if cost < _CHEAP_SEARCH_SECONDS else cost * _SEARCH_LASTS
        until = time.monotonic() + lasts if verdict.stale or not verdict.path else inf
        return self._keep((tree, anchor), _CachedVerdict(verdict, stamps, until))

    def _keep(self, key: tuple[WorkingTree, Anchor], kept: _CachedVerdict) -> Verdict:
        if len(self._verdicts) >= _KEPT_VERDICTS:
            self._verdicts.clear()
        self._verdicts[key] = kept
        return kept.verdict

    def _search_in_background(self, tree: WorkingTree, anchor: Anchor) -> None:
        def search() -> None:
            try:
                self._search(tree, anchor, self._worker.pause)
            finally:
                self._searching.discard((tree, anchor))

        if (tree, anchor) not in self._searching:
            self._searching.add((tree, anchor))
            self._worker.wake(search)

    def _anchor_waiting(self, tree: WorkingTree, near: str) -> None:
        with self._lock:
            notes = self._waiting.pop((tree, near), [])
        store, wait_until_idle = self._engine.store, self._engine.gate.wait_until_idle
        found = find_anchors(tree, [cited for _, cited in notes], wait_until_idle, near)
        anchored = [(note, new) for (note, _), new in zip(notes, found, strict=True) if new]

        def write() -> None:
            records, revised = store.get([note.id for note, _ in anchored]), {}
            for note, anchors in anchored:
                if (record := records.get(note.id)) and not record.erased:
                    memory = StoredMemory.read(record).memory
                    joined = _join_anchors(memory.anchors, anchors)
                    if memory.text == note.memory.text and joined != memory.anchors:
                        update = memory.model_copy(update={"anchors": joined})
                        revised[note.id] = record.revised(update)
            store.write(list(revised.values()))

        if anchored:
            atomically(self._engine, write)

    def _close(self) -> None:
        self._checker.close()
        self._worker.close()


def _join_anchors(earlier: Sequence[Anchor], later: Sequence[Anchor]) -> tuple[Anchor, ...]:
    """Earlier fingerprints stay, since they are nearer to the time of writing."""
    places = {(anchor.path, anchor.symbol, anchor.snippet): anchor for anchor in (*later, *earlier)}
    return tuple(places.values())[:MOST_ANCHORS]
