"""Two labelled sets from recorded agent sessions. The labels are which turn made which commit.

A turn made a commit if it edited one of its files, since that file's last commit and within a day.
The histories are as earlier_work_replay.py describes them.
"""

import json
import lzma
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from byheart.history.summaries import is_follow_up
from byheart.hooks.capture import LONGEST_MESSAGE
from byheart.hooks.messages import extract_own_words, is_chatter, keep_ends

Fields = dict[str, Any]
Lines = tuple[list[Fields], list[Fields]]
"""Documents and questions, as in `corpus.jsonl` and `queries.jsonl`."""

_MOST_TURNS = 500
"""Of each project, to bound the time that embedding takes."""
_MOST_COMMITS = 500
_MOST_MAKERS = 4
"""The subject of a commit that took more turns says little about each."""
_LONGEST_WAIT = timedelta(days=1)
_DECORATION = re.compile(r"^\W*(?:\w+(?:\(.*?\))?!?: )?|\s*\(#\d+\)$")


@dataclass
class _Turn:
    request: str
    messages: list[Fields] = field(default_factory=list)


@dataclass(frozen=True)
class _Commit:
    id: str
    text: str
    makers: list[_Turn]

    @property
    def subject(self) -> str:
        """Without its emoji, its `fix:` or its pull request's number."""
        return _DECORATION.sub("", self.text.partition("\n")[0])


def read_turns(history: Path, store: str) -> Lines:
    """Prompts and answers as the hooks keep them, to be found by the subject of their commit."""
    turns, commits = _read_history(history)
    asked = [c for c in commits if 0 < len(c.makers) <= _MOST_MAKERS and len(c.subject.split()) > 3]
    # An answer that quotes the subject was written after it, and would give it away.
    kept = {
        message["id"]: {**message, "store": store, "is_episode": True}
        for turn in turns
        for message in turn.messages
        if not any(commit.subject in message["text"] for commit in asked)
    }
    questions = [
        {"id": commit.id, "store": store, "query": commit.subject, "relevant": ids}
        for commit in asked
        if (ids := kept.keys() & {m["id"] for turn in commit.makers for m in turn.messages})
    ]
    return list(kept.values()), questions


def read_commits(history: Path, store: str) -> Lines:
    """Commit messages as notes, to be found by the first request that led to them."""
    commits = _read_history(history)[1][-_MOST_COMMITS:]
    made: dict[str, list[str]] = defaultdict(list)
    for commit in commits:
        requests = (turn.request for turn in commit.makers if not is_follow_up(turn.request))
        if len(commit.makers) <= _MOST_MAKERS and (request := next(requests, "")):
            made[request].append(commit.id)
    return (
        [{"id": commit.id, "store": store, "text": commit.text} for commit in commits],
        [{"id": ids[0], "store": store, "query": q, "relevant": ids} for q, ids in made.items()],
    )


def _read_history(history: Path) -> tuple[list[_Turn], list[_Commit]]:
    turns, commits = list[_Turn](), list[_Commit]()
    edits: dict[str, list[tuple[datetime, int]]] = defaultdict(list)
    places: dict[str, int] = {}
    for line, event in enumerate(_read_events(history)):
        kind, session = event["kind"], event.get("session", "")
        time = datetime.fromisoformat(event["time"])
        if kind == "commit":
            pending = [edit for path in event["changed"] for edit in edits.pop(path, [])]
            makers = sorted({place for at, place in pending if time - at < _LONGEST_WAIT})
            commits.append(_Commit(f"c{line}", event["text"], [turns[at] for at in makers]))
        elif kind == "prompt":
            if len(turns) == _MOST_TURNS:
                break
            places[session] = len(turns)
            turns.append(_Turn(extract_own_words(event["text"])))
        if session not in places:
            continue
        if kind == "edit":
            edits[event["path"]].append((time, places[session]))
        elif kind in ("prompt", "answer"):
            text = keep_ends(extract_own_words(event["text"]), LONGEST_MESSAGE)
            if not is_chatter(text):
                message = {"id": f"m{line}", "text": text, "session": session, "time": time}
                turns[places[session]].messages.append(message)
    return turns, commits


def _read_events(history: Path) -> Iterator[Fields]:
    with lzma.open(history, "rt", encoding="utf-8") as file:
        yield from map(json.loads, file)
