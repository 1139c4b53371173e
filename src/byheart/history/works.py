"""Turns and commits in one form, and what they say about each file."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from byheart.history.commits import Commit, commit_id
from byheart.history.summaries import is_follow_up, strip_client_text
from byheart.history.turns import Turn
from byheart.search.terms import terms

Kind = Literal["turn", "commit"]
Scores = dict[str, float]

MOST_FILES_IN_WORK = 60
"""Work that edited more is a merge, a rename or a reformatting, and says little."""
_PASSAGE_CHARACTERS = 1000
_EMBEDDED_CHARACTERS = 250
_MOST_PATHS_PER_TERM = 300
_MOST_NAMESAKES = 5
_LATEST_CHANGES = 20
_WORKS_PER_COMMIT = 3
_LATEST_SESSIONS = 100
_FILE_NAME = re.compile(r"[\w@\[\].+/-]*\w\.\w+")
_REVERTS_HASH = re.compile(r"(?i)\breverts commit ([0-9a-f]{12,64})")
_REVERTS_SUBJECT = re.compile(r'(?i)(?:revert|reapply) "(.+)"|revert\b[\s:(]+(.+)')
_TEST_AFFIX = re.compile(r"^test_|[_-](?:test|spec)$|(?<=[a-z])Tests?$")


@dataclass(frozen=True)
class Work:
    """A finished turn or a commit. Paths are from the project's root, with forward slashes."""

    id: str
    kind: Kind
    time: float
    """In Unix seconds."""
    title: str
    """`summarise_request` of a turn, or the subject of a commit."""
    edited: tuple[str, ...]
    outcome: str = ""
    """`summarise_outcome` of a turn."""
    read: tuple[str, ...] = ()
    """Files that a turn read and did not edit."""
    session: str = ""
    deleted: tuple[str, ...] = ()
    commit: str = ""
    """For a turn, the id of the commit that it made, or the start of that id."""
    reverts: tuple[str, ...] = ()
    """For a revert: the id and the subject of the commit that it undoes, as far as it says."""
    is_by_bot: bool = False
    is_follow_up: bool = False
    """For a turn: its request named no subject, so its title is that of an earlier one."""

    @classmethod
    def from_turn(cls, turn: Turn) -> "Work":
        done = turn.activity
        return cls(
            turn.id,
            "turn",
            done.started_at.timestamp(),
            turn.title,
            done.edited,
            turn.outcome,
            done.read,
            done.session,
            commit=done.commit and commit_id(done.commit),
            is_follow_up=is_follow_up(turn.request),
        )

    @classmethod
    def from_commit(cls, commit: Commit) -> "Work":
        reverts: list[str] = []
        if named := _REVERTS_SUBJECT.match(commit.subject):
            reverts = [*map(commit_id, _REVERTS_HASH.findall(commit.body)), named[1] or named[2]]
        return cls(
            commit.id,
            "commit",
            commit.time,
            commit.subject,
            tuple(commit.changed),
            deleted=tuple(commit.deleted),
            reverts=tuple(reverts),
            is_by_bot=commit.is_by_bot,
        )

    @property
    def files(self) -> tuple[str, ...]:
        return self.edited + self.read[:MOST_FILES_IN_WORK]

    @cached_property
    def title_terms(self) -> frozenset[str]:
        """Kept, since the same work is a candidate for prompt after prompt."""
        return frozenset(terms(self.title))

    @cached_property
    def outcome_terms(self) -> frozenset[str]:
        return frozenset(terms(self.outcome))

    @property
    def changed(self) -> tuple[str, ...]:
        return self.edited + self.deleted

    @property
    def is_routine(self) -> bool:
        return self.is_by_bot or len(self.edited) > MOST_FILES_IN_WORK

    @property
    def is_telling(self) -> bool:
        """Whether it may be delivered by a hook."""
        return bool(self.files or self.outcome) and not self.is_routine


def build_search_text(work: Work, request: str, answer: str = "") -> str:
    """What the work is found by, in one passage. For a commit, `request` is its message."""
    names = " ".join(map(name_of, work.changed[:8]))
    own = strip_client_text(request)[: 400 if answer else 800]
    return f"{work.title}\n{names}\n{own}\n{answer}"[:_PASSAGE_CHARACTERS]


def build_embedded_text(work: Work, details: str) -> str:
    """Short, since thousands are embedded on the first day. `details` is an answer or a body."""
    return f"{work.title}\n{details}"[: _EMBEDDED_CHARACTERS + 100 * (work.kind == "turn")]


def find_file_names(text: str) -> list[str]:
    """The words that look like a file's name or path."""
    words = (word[:200] for word in text.split() if "." in word[1:-1])
    return [name.lstrip("@") for word in words for name in _FILE_NAME.findall(word)]


class FileHistory:
    """Which work touched each file, and when. Work is added oldest first."""

    def __init__(self) -> None:
        self.works: dict[str, Work] = {}
        """Only what is telling."""
        self._added = 0
        self._kind_counts: Counter[Kind] = Counter()
        self._ordinals: dict[str, int] = {}
        self.places: dict[str, int] = {}
        """For each turn, how many its session had before it."""
        self._turn_counts: Counter[str] = Counter()
        self.edits: dict[str, list[Work]] = {}
        """For every file that exists, the work that edited it."""
        self.reads: dict[str, list[Work]] = {}
        """The turns that read a file and did not edit it."""
        self.name_terms: dict[str, frozenset[str]] = {}
        self._last_seen: dict[str, int] = {}
        self._sessions: dict[str, Scores] = {}
        self._by_term: defaultdict[str, Scores] = defaultdict(dict)
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._by_stem: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, work: Work) -> None:
        self.remove(work.id)
        if work.is_telling:
            self.works[work.id] = work
            self._added += 1
            if work.id not in self._ordinals:
                self._kind_counts[work.kind] += 1
                self._ordinals[work.id] = self._kind_counts[work.kind]
            for path in work.read:
                self.reads.setdefault(path, []).append(work)
        for path in (*work.edited, *work.read):
            if path not in self.edits:
                self._add_file(path)
            self._last_seen[path] = self._added
        for path in work.edited if work.is_telling else ():
            self.edits[path].append(work)
        if work.kind == "turn":
            if work.id not in self.places:
                self.places[work.id] = self._turn_counts[work.session]
                self._turn_counts[work.session] += 1
            earlier = self._sessions.pop(work.session, {})
            read, edited = dict.fromkeys(work.read, 0.5), dict.fromkeys(work.edited, 1.0)
            self._sessions[work.session] = read | earlier | edited
        for path in work.deleted:
            self._remove_file(path)

    def remove(self, id: str) -> None:
        """Drop a turn or commit.

        Its files stay known, but are only ever named if other work touched them.
        """
        if work := self.works.pop(id, None):
            for table, paths in ((self.edits, work.edited), (self.reads, work.read)):
                for path in table.keys() & paths:
                    table[path] = [other for other in table[path] if other.id != id]

    def find_latest(self, path: str) -> Work | None:
        """The last work that edited a file that exists, or else the last that read it."""
        works = path in self.edits and (self.edits[path] or self.reads.get(path))
        return works[-1] if works else None

    def list_turns(self, session: str) -> list[Work]:
        """Among the latest work, newest first."""
        latest = islice(reversed(self.works.values()), _LATEST_SESSIONS)
        return [work for work in latest if work.session == session]

    def age_of(self, path: str) -> int:
        """Counted in turns and commits and not in days, since projects pause.

        A commit can be pulled long after its date, so the commits since count on their own too.
        """
        age = self._added - self._last_seen[path]
        commits = (work for work in reversed(self.edits[path]) if work.kind == "commit")
        last = next(commits, None)
        return min(age, _WORKS_PER_COMMIT * self.count_later(last)) if last else age

    def count_later(self, work: Work) -> int:
        """The turns since a turn, or the commits since a commit: its age, at any pace of work."""
        return self._kind_counts[work.kind] - self._ordinals[work.id]

    def rarity_of(self, term: str) -> float:
        """Among the terms of paths."""
        return math.log(1 + len(self.edits) / (len(self._by_term.get(term, ())) or 1))

    def find_named(self, text: str) -> list[str]:
        """The files that the text names, by their whole path or by its end."""
        found: list[str] = []
        for name in find_file_names(text):
            paths = sorted(self._by_name.get(name_of(name), ()))
            whole = [path for path in paths if f"/{name}".endswith(f"/{path}")]
            found += whole or [path for path in paths if path.endswith(f"/{name}")][:3]
        return list(dict.fromkeys(found))

    def match_paths(self, query: Mapping[str, float]) -> Scores:
        """How well the words of each path match the query."""
        scores: Scores = defaultdict(float)
        for term, weight in query.items():
            if len(paths := self._by_term.get(term, {})) <= _MOST_PATHS_PER_TERM:
                worth = weight * self.rarity_of(term)
                for path, share in paths.items():
                    scores[path] += worth * share
        return scores

    def find_namesakes(self, paths: Sequence[str]) -> Scores:
        """Files such as a module's test, which differ from one of these by affix or folder."""
        groups = [self._by_stem.get(_stem_of(path), set()) for path in paths]
        small = [group for group in groups if 1 < len(group) <= _MOST_NAMESAKES]
        return {path: 1 / (len(group) - 1) for group in small for path in group}

    def find_partners(self, paths: Sequence[str]) -> Scores:
        """The files that have lately changed together with these. The first paths count most."""
        scores: Scores = defaultdict(float)
        for place, path in enumerate(paths, 1):
            works = self.edits.get(path, [])[-_LATEST_CHANGES:]
            for age, work in enumerate(reversed(works)):
                vote = 0.95**age / (len(works) + 2) / math.sqrt(place) / len(work.edited) ** 0.35
                for other in work.edited:
                    scores[other] += vote
        return scores

    def compare_sessions(self, session: str, met: Mapping[str, float]) -> tuple[Scores, Scores]:
        """What other sessions usually open, and what those that met the same files opened."""
        usual: Scores = defaultdict(float)
        alike: Scores = defaultdict(float)
        latest = islice(reversed(self._sessions.items()), _LATEST_SESSIONS)
        whole = sum(met.values()) or 1
        for age, files in enumerate(files for name, files in latest if name != session):
            shared = sum(met[path] for path in met.keys() & files.keys())
            likeness = shared**2 / (whole * (len(files) or 1)) * 0.99**age
            for path, weight in files.items():
                usual[path] += 0.05 * 0.95**age * weight
                if likeness:
                    alike[path] += likeness * weight
        return usual, alike

    def _add_file(self, path: str) -> None:
        self.edits[path] = []
        self._by_name[name_of(path)].add(path)
        self._by_stem[_stem_of(path)].add(path)
        own = frozenset(terms(re.sub(r"[_-]", " ", _stem_of(path))))
        self.name_terms[path] = own
        for term in terms(path):
            self._by_term[term][path] = len(own) ** -0.5 if term in own else 0.3

    def _remove_file(self, path: str) -> None:
        if self.edits.pop(path, None) is not None:
            self._by_name[name_of(path)].discard(path)
            self._by_stem[_stem_of(path)].discard(path)
            for term in terms(path):
                self._by_term[term].pop(path, None)


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def _stem_of(path: str) -> str:
    return _TEST_AFFIX.sub("", name_of(path).lstrip(".").partition(".")[0])
