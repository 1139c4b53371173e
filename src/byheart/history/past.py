"""Keeps a project's index of work in sync with its turns and its git log, in the background."""

import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from byheart.embedding import Model
from byheart.embedding.calibration import centres
from byheart.errors import ByheartError
from byheart.history.cache import ForgottenCommits, HistoryCache
from byheart.history.commits import Commit, commit_id, list_commits, read_commits, stamp_log
from byheart.history.evidence import SessionState
from byheart.history.index import Postings, WorkIndex, build_postings
from byheart.history.turns import Activity, TurnLog, load_turns, open_turn_log
from byheart.history.works import FileHistory, Work, build_embedded_text, build_search_text
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.projects import Workspace
from byheart.projects.git import Repository, readable
from byheart.projects.policies import path_key
from byheart.runtime.background import Stopped, Worker
from byheart.search.arrays import Floats

MOST_TURNS = 3000
_OPEN_PROJECTS = 8
_OPEN_SESSIONS = 100
_COMMITS_AT_ONCE = 500
_TURNS_AT_ONCE = 100
_TURNS_IN_A_CALL = 10
_VECTORS_AT_ONCE = 32
_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = 10
_OUT_OF_ORDER_SECONDS = 86400
_NO_READING = frozenset({"off", "no-capture"})

IndexedCommit = tuple[Commit, Postings]


def embed_text(model: Model, text: str, *, query: bool = False) -> Floats:
    """A unit vector from the model's centre, so that unrelated texts have a cosine near 0."""
    vector = model.load().encode(text, query=query).vector - centres(model).vector
    unit: Floats = vector / np.linalg.norm(vector)
    return unit


class Past:
    """One person's turns in a project, and the commits of one clone of it."""

    def __init__(self, context: Context, workspace: Workspace | None) -> None:
        self._engine = engine = context.engine
        self._context = context
        self._cache = HistoryCache(engine.settings.home)
        self._forgotten = ForgottenCommits(engine.settings.home)
        self._repository = workspace.repository if workspace else None
        self._scope = readable(self._repository.folder) if self._repository else ""
        self._closed_folders = _find_closed_folders(engine, workspace) if workspace else []
        self.lock = threading.RLock()
        """Held around every use of `index`, `commits` and a session."""
        self.index = WorkIndex()
        self.commits: dict[str, Commit] = {}
        self.failure = ""
        """Why work may be missing."""
        self._sessions: OrderedDict[str, SessionState] = OrderedDict()
        self._texts: dict[str, str] = {}
        """What is to be embedded, by id."""
        self._newest = 0.0
        self._is_out_of_order = False
        self._turn_log: TurnLog | None = None
        self._turns: dict[str, Activity] = {}
        self._turns_version: object = None
        self._reading_turns = threading.Lock()
        self._log_stamp: object = None
        self._log_is_due = False
        self._left_out: set[str] = set()
        self._has_newest = threading.Event()
        self._has_newest.set()
        self._is_reading_log = False
        self._unread = 0
        self._retry_at = 0.0
        self._worker = Worker("history")

    def refresh(self, context: Context) -> None:
        """Takes in a few new turns at once, and leaves the rest to the background."""
        self._context, self._turn_log = context, open_turn_log(context)
        stamp = self._repository and [self._forgotten.stamp(), *stamp_log(self._repository)]
        if self._reading_turns.acquire(blocking=False):
            try:
                self._read_turns(_TURNS_IN_A_CALL)
            finally:
                self._reading_turns.release()
        with self.lock:
            if self.failure and time.monotonic() < self._retry_at:
                return
            if stamp and (stamp != self._log_stamp or self.failure):
                self._log_stamp, self._log_is_due = stamp, True
                self._has_newest.clear()
            can_embed = self._texts and self._engine.model.on_disk
            if can_embed or self.is_reading or self._is_out_of_order or self.failure:
                self._worker.wake(self._catch_up)

    @property
    def is_reading(self) -> bool:
        """Whether some work cannot be found by keyword yet."""
        turns = self._turn_log and (self._turn_log, self._turn_log.version)
        return self._log_is_due or self._is_reading_log or turns != self._turns_version

    @property
    def is_reading_old_commits(self) -> bool:
        return self._unread > 0 or not self._has_newest.is_set()

    @property
    def unembedded(self) -> int:
        return len(self._texts) + self._unread

    def wait_for_newest(self, seconds: float) -> None:
        """Until the newest commits are in, which takes no longer in a long log."""
        self._has_newest.wait(seconds)

    def wait(self, seconds: float) -> None:
        """Until all is read and embedded."""
        self._worker.drain(max(seconds, 0))

    def wait_for_commit(self, id: str, seconds: float) -> Commit | None:
        until = time.monotonic() + seconds
        self.wait_for_newest(seconds)
        while id not in self.commits and self._is_reading_log and time.monotonic() < until:
            self.wait(_PAUSE_SECONDS)
        return self.commits.get(id)

    def get_session(self, name: str) -> SessionState:
        with self.lock:
            if name not in self._sessions:
                self._sessions[name] = SessionState(name, self._engine.clock().timestamp())
            self._sessions.move_to_end(name)
            if len(self._sessions) > _OPEN_SESSIONS:
                self._sessions.popitem(last=False)
            return self._sessions[name]

    def forget_commits(self, commits: Collection[Commit]) -> None:
        with self.lock:
            self._forgotten.add(commits)
            self._left_out.update(commit.id for commit in commits)
            self.discard([commit.id for commit in commits])
            self._cache.erase(commit.id for commit in commits)

    def keep_turns(self, space: str, ids: Collection[str]) -> None:
        with self.lock:
            if self._turn_log and self._turn_log.space == space:
                self.discard(self._turns.keys() - ids)

    def discard(self, ids: Collection[str]) -> None:
        """A turn that still exists is read again at the next refresh."""
        with self.lock:
            self.index.remove(ids)
            for id in ids:
                self._texts.pop(id, None)
                self.commits.pop(id, None)
                if self._turns.pop(id, None):
                    self._turns_version = None

    def close(self) -> None:
        self._worker.close()
        self._has_newest.set()

    def _catch_up(self) -> None:
        failures = []
        # Each step runs even if the one before failed: turns need no git.
        for step in (self._read_log, self._read_all_turns, self._embed):
            try:
                step()
            except ByheartError as error:
                failures.append(str(error))
        self.failure = " ".join(dict.fromkeys(failures))
        self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _pause(self) -> None:
        """Shorter than the worker's own, since the call that it gives way to may wait for it."""
        if self._worker.closed:
            raise Stopped
        if self._has_newest.is_set():
            self._engine.gate.wait_until_idle(_PAUSE_SECONDS)

    def _read_log(self) -> None:
        with self.lock:
            if not (self._log_is_due and self._repository):
                return
            self._is_reading_log, self._log_is_due = True, False
        try:
            self._follow_log(self._repository)
            self.failure = ""
        except ByheartError as error:
            self.failure = str(error)  # before a call that waits is released
            raise
        finally:
            self._is_reading_log, self._unread = False, 0
            self._release_waiters()

    def _release_waiters(self) -> None:
        with self.lock:
            if not self._log_is_due:
                self._has_newest.set()

    def _follow_log(self, repository: Repository) -> None:
        hashes = {commit_id(hash): hash for hash in list_commits(repository)}
        forgotten = self._forgotten.read()
        with self.lock:
            self._left_out &= hashes.keys()
            self._left_out |= self._list_unwanted(self.commits.values(), forgotten)
            self.discard([id for id in self.commits if id not in hashes or id in self._left_out])
        if hashes and not self.commits:
            cached = self._cache.load_commits(self._scope)
            entries = [cached[id] for id in hashes if id in cached]
            for start in range(0, len(entries), _COMMITS_AT_ONCE):
                self._add_commits(entries[start : start + _COMMITS_AT_ONCE], forgotten)
            self._cache.drop_removed_repositories()
        missing = [hashes[id] for id in hashes if not (id in self.commits or id in self._left_out)]
        for start in range(0, len(missing) or 1, _COMMITS_AT_ONCE):
            if batch := missing[start : start + _COMMITS_AT_ONCE]:
                kept = self._add_commits(self._read_commits(repository, batch), forgotten)
                # One without files may be the cut-off end of a shallow clone, which can deepen.
                self._cache.save_commits(self._scope, (entry for entry in kept if entry[0].changed))
            self._unread = len(missing) - start - len(batch)
            if start == 0:  # the newest are of use before the rest is read
                self._load_vectors()
                self._sort_history()
                self._release_waiters()
        self._cache.keep_only(self._scope, list(self.commits))

    def _read_commits(self, repository: Repository, hashes: list[str]) -> list[IndexedCommit]:
        entries = []
        for commit in read_commits(repository, hashes):
            self._pause()
            text = build_search_text(Work.from_commit(commit), f"{commit.subject}\n{commit.body}")
            entries.append((commit, build_postings(text)))
        return entries

    def _add_commits(
        self, entries: list[IndexedCommit], forgotten: set[str]
    ) -> list[IndexedCommit]:
        """Returns those that were wanted."""
        unwanted = self._list_unwanted((commit for commit, _ in entries), forgotten)
        with self.lock:  # so that a commit which is forgotten just now does not come back
            self._left_out |= unwanted
            kept = [entry for entry in entries if entry[0].id not in self._left_out]
            self.commits |= {commit.id: commit for commit, _ in kept}
            # Oldest first, since commits of the same second keep this order.
            self._add([(Work.from_commit(c), postings, c.body) for c, postings in reversed(kept)])
        return kept

    def _list_unwanted(self, commits: Iterable[Commit], forgotten: set[str]) -> set[str]:
        return {
            commit.id
            for commit in commits
            if commit.id in forgotten
            or commit.fingerprint in forgotten
            or self._is_restricted(commit)
        }

    def _is_restricted(self, commit: Commit) -> bool:
        return any(
            path_key(Path(path))[: len(folder)] == folder
            for folder in self._closed_folders
            for path in (*commit.changed, *commit.deleted)
        )

    def _read_all_turns(self) -> None:
        while True:
            self._pause()
            with self._reading_turns:
                if not self._read_turns(_TURNS_AT_ONCE):
                    break
        if self._turn_log:
            self._cache.keep_only(self._turn_log.space, list(self._turns))
        self._sort_history()

    def _read_turns(self, count: int) -> bool:
        """Indexes the newest of those that changed. Returns whether any are left."""
        turn_log = self._turn_log
        if (version := turn_log and (turn_log, turn_log.version)) == self._turns_version:
            return False
        finished = _list_finished(turn_log.all()[-MOST_TURNS:]) if turn_log else {}
        with self.lock:
            self.discard(self._turns.keys() - finished.keys())
            changed = [turn for id, turn in finished.items() if self._turns.get(id) is not turn]
        entries = []
        for turn in load_turns(self._context, changed[-count:]):
            work = Work.from_turn(turn)
            text = build_search_text(work, turn.request, turn.answer)
            entries.append((work, build_postings(text), turn.answer))
        with self.lock:
            self._add(entries)
            self._turns |= {turn.id: turn for turn in changed[-count:]}
            if len(changed) <= count:
                self._turns_version = version
        return len(changed) > count

    def _add(self, entries: Sequence[tuple[Work, Postings, str]]) -> None:
        """The string is a turn's answer, or a commit's body."""
        self.index.add([(work, postings) for work, postings, _ in entries])
        self._texts |= {work.id: build_embedded_text(work, more) for work, _, more in entries}
        if len(entries) > _TURNS_AT_ONCE:  # too many for the lock
            self._is_out_of_order = True
            return
        for work in sorted((work for work, _, _ in entries), key=_time_of):
            self._is_out_of_order |= work.time < self._newest - _OUT_OF_ORDER_SECONDS
            self._newest = max(self._newest, work.time)
            self.index.history.add(work)

    def _sort_history(self) -> None:
        """Builds the history of files again, outside the lock, if work came newest first."""
        with self.lock:
            if not self._is_out_of_order:
                return
            self._is_out_of_order, works = False, dict(self.index.works)
        history = FileHistory()
        for work in sorted(works.values(), key=_time_of):
            self._pause()
            history.add(work)
            self._newest = max(self._newest, work.time)
        with self.lock:
            for id in works.keys() - self.index.works.keys():
                history.remove(id)
            for id, work in self.index.works.items():
                if works.get(id) is not work:
                    history.add(work)
            self.index.history = history

    def _scope_of(self, id: str) -> str:
        return self._turn_log.space if self._turn_log and id in self._turns else self._scope

    def _digest(self, text: str) -> str:
        return xxh3_64_hexdigest(f"{self._engine.model.fingerprint}\n{text}".encode())

    def _load_vectors(self) -> None:
        with self.lock:
            texts = dict(self._texts)
        if texts and self._engine.model.on_disk:
            digests = {id: self._digest(text) for id, text in texts.items()}
            self._add_vectors(self._cache.load_vectors(digests), texts)

    def _add_vectors(self, vectors: dict[str, Floats], texts: dict[str, str]) -> list[str]:
        """Returns the ids whose text has not changed or been erased meanwhile."""
        with self.lock:
            current = [id for id in vectors if self._texts.get(id) == texts[id]]
            self.index.add_vectors({id: vectors[id] for id in current})
            for id in current:
                del self._texts[id]
            return current

    def _embed(self) -> None:
        self._load_vectors()
        with self.lock:
            waiting = sorted(self._texts.items(), key=lambda item: -self.index.works[item[0]].time)
        model = self._engine.model
        if not model.on_disk:
            return

        def embed(text: str) -> Floats | None:
            self._pause()
            # Keywords come first, and `refresh` has asked for a new round.
            return None if self._log_is_due else embed_text(model, text)

        with model.mapping(len(waiting)) as map_jobs:
            for start in range(0, len(waiting), _VECTORS_AT_ONCE):
                texts = dict(waiting[start : start + _VECTORS_AT_ONCE])
                done = zip(texts, map_jobs(embed, [texts[id] or id for id in texts]), strict=True)
                vectors = {id: vector for id, vector in done if vector is not None}
                with self.lock:
                    self._cache.save_vectors(
                        (self._scope_of(id), id, self._digest(texts[id]), vectors[id])
                        for id in self._add_vectors(vectors, texts)
                    )
                if self.is_reading:
                    return


class Pasts:
    """The `Past` of each project that was used lately."""

    def __init__(self, engine: Engine) -> None:
        self._lock = threading.Lock()
        self._open: OrderedDict[tuple[object, ...], Past] = OrderedDict()
        engine.on_close(self.close)

    def open(self, context: Context, *, refresh: bool = True) -> Past | None:
        """The caller's. None outside any project. One that is new is always refreshed."""
        checkout = context.checkout if context.caller.operator else None
        if not (checkout and checkout.repository) or context.restrictions & _NO_READING:
            checkout = None
        if checkout and checkout.repository:
            key = (context.caller.owner, checkout.repository.folder, checkout.repository.stamp)
        elif context.project:
            key = (context.caller.owner, Path(), context.project.id)
        else:
            return None
        with self._lock:
            refresh |= key not in self._open
            past = self._open[key] = self._open.get(key) or Past(context, checkout)
            self._open.move_to_end(key)
            surplus = len(self._open) > _OPEN_PROJECTS and self._open.popitem(last=False)[1]
        if surplus:
            surplus.close()
        if refresh:
            past.refresh(context)
        return past

    def all(self) -> list[Past]:
        with self._lock:
            return list(self._open.values())

    def close(self) -> None:
        with self._lock:
            pasts, self._open = self._open.values(), OrderedDict()
        for past in pasts:
            past.close()


def _find_closed_folders(engine: Engine, workspace: Workspace) -> list[tuple[str, ...]]:
    """The folders within the tree from which nothing may be captured, from its root."""
    return [
        path_key(folder.resolve().relative_to(root))
        for folder, given in engine.settings.folders.items()
        if not _NO_READING.isdisjoint([given] if isinstance(given, str) else given)
        for root in {workspace.root, workspace.main_root}
        if folder.resolve().is_relative_to(root) and folder.resolve() != root
    ]


def _list_finished(turns: Iterable[Activity]) -> dict[str, Activity]:
    """The turns, without one that a session is still working on, unless that has an answer."""
    found = {turn.id: turn for turn in turns}
    latest = {turn.session: turn for turn in found.values()}
    for turn in latest.values():
        if not (turn.answers or turn.is_answered or turn.ends_session):
            del found[turn.id]
    return found


def _time_of(work: Work) -> float:
    return work.time
