"""Anchors for one engine: verdicts are kept while files stay, and long searches run behind."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import inf
from pathlib import Path

from byheart.memory.anchors.checking import Verdict, check_in_place, search_for
from byheart.memory.anchors.citations import Citation
from byheart.memory.anchors.finding import MOST_ANCHORS, find_anchors
from byheart.memory.anchors.tree import OutOfTime, Pace, Stamp, Tree
from byheart.memory.engine import Engine
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically
from byheart.records import Anchor

STEPS_WHILE_WAITING = 400
"""A write waits for a search of about half as many files. A longer one runs behind."""
_KEPT_VERDICTS = 5000
_CHEAP_SEARCH_SECONDS = 0.002
_SEARCH_LASTS = 100
"""A search's result is used for this many times as long as the search took."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Kept:
    verdict: Verdict
    stamps: list[tuple[str, Stamp | None]]
    until: float = inf


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._trees: dict[Path, Tree] = {}
        self._large: set[Tree] = set()
        self._verdicts: dict[tuple[Tree, Anchor], _Kept] = {}
        self._searching: set[tuple[Tree, Anchor]] = set()
        self._waiting: dict[tuple[Tree, str], list[tuple[Stored, Sequence[Citation]]]]
        self._waiting = defaultdict(list)
        self._lock = threading.Lock()
        self._closed = False
        self._worker = ThreadPoolExecutor(1, "anchors")
        self._checker = ThreadPoolExecutor(1, "team anchors")
        self._overdue: set[tuple[Tree, Anchor]] = set()
        engine.on_close(self._close)

    def tree(self, root: Path) -> Tree:
        return self._trees.get(root) or self._trees.setdefault(root, Tree(root))

    def find(
        self, tree: Tree, notes: Sequence[Sequence[Citation]], near: str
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

    def find_behind(
        self, tree: Tree, notes: Sequence[tuple[Stored, Sequence[Citation]]], near: str
    ) -> None:
        """Search the whole tree for these saved notes, and write their anchors."""
        with self._lock:
            self._waiting[tree, near] += notes
        self._run_behind(partial(self._anchor_waiting, tree, near))

    def verdict(self, tree: Tree, anchor: Anchor, deadline: float) -> Verdict:
        """`deadline`, by `time.monotonic`, ends a search for code that has left its file."""
        key = tree, anchor
        if kept := self._unchanged(tree, anchor):
            if kept.until == inf or time.monotonic() < kept.until:
                return kept.verdict
            if tree in self._large and deadline < inf:
                self._search_behind(tree, anchor)
                return kept.verdict
        stamps = [(anchor.path, tree.stamp(anchor.path))]
        if verdict := check_in_place(tree, anchor):
            return self._keep(key, _Kept(verdict, stamps))

        def pace() -> None:
            if time.monotonic() > deadline:
                raise OutOfTime

        try:
            if deadline == inf or key not in self._searching:
                return self._search(tree, anchor, pace)
        except OutOfTime:
            self._large.add(tree)
            self._search_behind(tree, anchor)
        return Verdict(False, f"unchecked: the code has left {anchor.path}, and may have moved")

    def verdict_by(self, tree: Tree, anchor: Anchor, deadline: float) -> Verdict:
        """For an anchor that another wrote. However long its check takes, the wait ends then."""
        if (kept := self._unchanged(tree, anchor)) and kept.until == inf:
            return kept.verdict
        if (key := (tree, anchor)) not in self._overdue:
            check = self._checker.submit(self.verdict, tree, anchor, deadline)
            if wait([check], max(deadline - time.monotonic(), 0)).done:
                return check.result()
            self._overdue.add(key)
            check.add_done_callback(lambda _: self._overdue.discard(key))
        return kept.verdict if kept else Verdict(False, f"unchecked: {anchor.path} takes too long")

    def _unchanged(self, tree: Tree, anchor: Anchor) -> _Kept | None:
        kept = self._verdicts.get((tree, anchor))
        is_valid = kept and all(old and tree.stamp(path) == old for path, old in kept.stamps)
        return kept if is_valid else None

    def _search(self, tree: Tree, anchor: Anchor, pace: Pace) -> Verdict:
        stamps, began = [(anchor.path, tree.stamp(anchor.path))], time.thread_time()
        verdict = search_for(tree, anchor, pace)
        cost = time.thread_time() - began
        if verdict.path:
            stamps.append((verdict.path, tree.stamp(verdict.path)))
        lasts = 0 if cost < _CHEAP_SEARCH_SECONDS else cost * _SEARCH_LASTS
        until = time.monotonic() + lasts if verdict.stale or not verdict.path else inf
        return self._keep((tree, anchor), _Kept(verdict, stamps, until))

    def _keep(self, key: tuple[Tree, Anchor], kept: _Kept) -> Verdict:
        if len(self._verdicts) >= _KEPT_VERDICTS:
            self._verdicts.clear()
        self._verdicts[key] = kept
        return kept.verdict

    def _search_behind(self, tree: Tree, anchor: Anchor) -> None:
        def pace() -> None:
            if self._closed:
                raise OutOfTime
            self._engine.backlog.give_way()

        def search() -> None:
            try:
                self._search(tree, anchor, pace)
            finally:
                self._searching.discard((tree, anchor))

        if (tree, anchor) not in self._searching:
            self._searching.add((tree, anchor))
            self._run_behind(search)

    def _anchor_waiting(self, tree: Tree, near: str) -> None:
        with self._lock:
            notes = self._waiting.pop((tree, near), [])
        store, give_way = self._engine.store, self._engine.backlog.give_way
        found = find_anchors(tree, [cited for _, cited in notes], give_way, near)
        anchored = [(note, new) for (note, _), new in zip(notes, found, strict=True) if new]

        def write() -> None:
            records, revised = store.get([note.id for note, _ in anchored]), {}
            for note, anchors in anchored:
                if (record := records.get(note.id)) and not record.erased:
                    memory = Stored.read(record).memory
                    joined = _joined(memory.anchors, anchors)
                    if memory.text == note.memory.text and joined != memory.anchors:
                        update = memory.model_copy(update={"anchors": joined})
                        revised[note.id] = record.revised(update)
            store.write(list(revised.values()))

        if anchored:
            atomically(self._engine, write)

    def _run_behind(self, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except OutOfTime:
                pass
            except Exception:
                log.exception("A search for cited code failed")

        self._worker.submit(run)

    def _close(self) -> None:
        self._closed = True
        self._checker.shutdown(cancel_futures=True)
        self._worker.shutdown()


def _joined(earlier: Sequence[Anchor], later: Sequence[Anchor]) -> tuple[Anchor, ...]:
    """Earlier fingerprints stay, since they are nearer to the time of writing."""
    places = {(one.path, one.symbol, one.snippet): one for one in (*later, *earlier)}
    return tuple(places.values())[:MOST_ANCHORS]
