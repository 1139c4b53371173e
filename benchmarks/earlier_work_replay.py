"""Replays recorded agent sessions through the product's index, and keeps each prompt's evidence.

A history is a file PROJECT.jsonl.xz of events in order. Each has `kind` and `time`. A `commit` has
`text`, `changed` and `deleted`. The others have `session`: a `prompt`, `answer` or `compact` has
`text`, a `read` or `edit` has `path`, and a `command` has `command` and `output`.
"""

import json
import lzma
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from byheart.history.commits import Commit
from byheart.history.evidence import (
    Evidence,
    SessionState,
    build_meaning_query,
    gather_evidence,
    has_subject,
)
from byheart.history.index import WorkIndex, build_postings
from byheart.history.summaries import count_topic_words, is_follow_up, summarise_request
from byheart.history.turns import Activity, Turn
from byheart.history.works import Work, build_embedded_text, build_search_text, name_of
from byheart.hooks.messages import extract_own_words
from byheart.search.arrays import Floats

Event = dict[str, Any]
Embed = Callable[[str, bool], Floats]
"""A text, and whether it is a query."""


@dataclass
class Case:
    """A prompt, its evidence, and what the agent went on to do with files that it had not met."""

    place: int
    """The prompt's line in the history, from 0. Work is named `t` or `c` and its own line."""
    session: str
    compactions: int
    prompt: str
    context: str
    """The request and the answer before it, for whoever judges a delivery."""
    evidence: Evidence
    has_subject: bool
    met: set[str]
    unmet: set[str]
    edited: set[str] = field(default_factory=set)
    opened: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    """Opened from this prompt to the session's end."""
    off_subject: dict[str, Evidence] = field(default_factory=dict)
    """At a first prompt: the evidence for another project's prompt, by that project's name."""


@dataclass
class _Session:
    state: SessionState
    compactions: int = 0
    met: set[str] = field(default_factory=set)
    case: Case | None = None
    turn: Turn | None = None
    is_indexed: bool = True
    subject: str = ""


def read_events(history: Path) -> list[Event]:
    with lzma.open(history, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def list_first_prompts(history: Path) -> list[str]:
    """Those that name a subject."""
    prompts = (event for event in reversed(read_events(history)) if event["kind"] == "prompt")
    first = {event["session"]: extract_own_words(event["text"]) for event in prompts}
    return [prompt for prompt in first.values() if count_topic_words(prompt) >= 4]


class Replay:
    def __init__(self, embed: Embed, foreign: Sequence[tuple[str, str]]) -> None:
        """`foreign` has other projects' names, each with a prompt."""
        self._embed, self._foreign = embed, foreign
        self._index = WorkIndex()
        self._sessions: dict[str, _Session] = {}
        self._files: set[str] = set()
        self._cases: list[Case] = []

    def run(self, history: Path) -> list[Case]:
        events = read_events(history)
        last = {event.get("session"): event for event in events}
        for place, event in enumerate(events):
            now = datetime.fromisoformat(event["time"])
            if event["kind"] == "commit":
                self._add_commit(place, event, now)
                continue
            name = event["session"]
            if name not in self._sessions:
                self._sessions[name] = _Session(SessionState(name, now.timestamp()))
            self._play(self._sessions[name], place, event, now)
            if event is last[name]:
                self._index_turn(self._sessions[name])
        used: dict[str, set[str]] = defaultdict(set)
        for case in reversed(self._cases):
            case.used = used[case.session] = used[case.session] | case.opened
            case.unmet = set()
        return self._cases

    def _play(self, session: _Session, place: int, event: Event, now: datetime) -> None:
        state, history = session.state, self._index.history
        match event["kind"]:
            case "prompt":
                self._index_turn(session)
                self._ask(session, place, extract_own_words(event["text"]))
                activity = Activity(id=f"t{place}", session=state.id, started_at=now, active_at=now)
                session.turn = Turn(activity, event["text"], (), session.subject)
                if not is_follow_up(event["text"]):
                    session.subject = event["text"]
            case "command":
                state.note_command(history, event["command"], event["output"])
            case "compact":
                session.compactions += 1
            case "answer" if turn := session.turn:
                answers = (*turn.answers, event["text"])
                session.turn = Turn(turn.activity, turn.request, answers, turn.earlier_request)
                session.is_indexed = False
                self._index_turn(session)
                state.note_answer(history, event["text"])
            case "read" | "edit":
                self._open_file(session, event["path"], event["kind"] == "edit")

    def _ask(self, session: _Session, place: int, prompt: str) -> None:
        state = session.state
        session.met |= {path for path in self._files if name_of(path) in prompt}
        session.case = Case(
            place,
            state.id,
            session.compactions,
            prompt,
            f"{summarise_request(session.subject)} → {state.last_answer[:400]}",
            self._gather(state, prompt),
            has_subject(state, prompt),
            set(session.met),
            self._files - session.met,
        )
        if not state.requests:
            project, other = self._foreign[place % len(self._foreign)]
            session.case.off_subject[project] = self._gather(state, other)
        self._cases.append(session.case)
        state.note_prompt(self._index.history, prompt)

    def _gather(self, state: SessionState, prompt: str) -> Evidence:
        vector = self._embed(build_meaning_query(state, prompt), True)
        return gather_evidence(self._index, state, prompt, vector)

    def _open_file(self, session: _Session, path: str, is_edit: bool) -> None:
        session.state.note_file(path, is_edit=is_edit)
        if (case := session.case) and path in case.unmet:
            case.opened.add(path)
            case.edited |= {path} if is_edit else set()
        session.met.add(path)
        self._files.add(path)
        if turn := session.turn:
            edited = dict.fromkeys([*turn.activity.edited, *[path] * is_edit])
            read = dict.fromkeys(p for p in (*turn.activity.read, path) if p not in edited)
            activity = turn.activity.model_copy(update={"edited": (*edited,), "read": (*read,)})
            session.turn = Turn(activity, turn.request, turn.answers, turn.earlier_request)
            session.is_indexed = False

    def _index_turn(self, session: _Session) -> None:
        if (turn := session.turn) and not session.is_indexed:
            self._add(Work.from_turn(turn), turn.request, turn.answer, turn.answer)
        session.is_indexed = True

    def _add_commit(self, place: int, event: Event, now: datetime) -> None:
        subject, _, body = event["text"].partition("\n")
        files = event["changed"], event["deleted"]
        commit = Commit(f"c{place}", now.timestamp(), subject, body.strip(), *files, False, "")
        self._add(Work.from_commit(commit), f"{subject}\n{commit.body}", "", commit.body)
        self._files = self._files.union(commit.changed).difference(commit.deleted)

    def _add(self, work: Work, request: str, answer: str, details: str) -> None:
        self._index.add([(work, build_postings(build_search_text(work, request, answer)))])
        self._index.history.add(work)
        if work.is_telling:
            self._index.add_vectors(
                {work.id: self._embed(build_embedded_text(work, details), False)}
            )
