"""The signals by which earlier work and its files are judged for a prompt."""

import heapq
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from byheart.history.index import Closeness, WorkIndex, content_terms
from byheart.history.summaries import (
    ROUTINE_WORDS,
    count_topic_words,
    strip_client_text,
    summarise_outcome,
    summarise_request,
)
from byheart.history.works import FileHistory, Kind, Scores, Work, name_of
from byheart.search.terms import terms

Floats = NDArray[np.float64]
_Value = TypeVar("_Value")

_MATCHES = 20
_POOLED_MATCHES = 80
_QUERY_TERMS = 64
_READ_CHARACTERS = 3000
_OPENING_CHARACTERS = 300
_LONG_PROMPT = 1200
_FILES_PER_SIGNAL = 15
_MOST_REMEMBERED = 200
_SHORT_PROMPT = 150
EMBEDDED_CHARACTERS = 400
_NEAREST = 10
_WORKS_IN_A_DAY = 10
_FEWEST_TOPIC_WORDS = 2
_ABOUT_THE_PROMPT = (
    "topics",
    "turns",
    "has_topic",
    "is_first",
    "says_git",
    "says_yes",
    "is_plan",
    "says_review",
)

_ROUTINE_TERMS = frozenset(terms(" ".join(ROUTINE_WORDS)))
_TEST_PATH = re.compile(r"(?:^|[/_.-])(?:tests?|specs?)[/_.-]|[a-z]Tests?\.")
_PROSE_PATH = re.compile(r"\.(?:mdx?|rst|txt|adoc)$")
_GENERATED_PATH = re.compile(
    r"[.-]lock\b|\.sum$|generated|[._]gen\.|\.min\.|\.snap$|(?:^|/)(?:dist|vendor)/"
)
_INTENTS = {
    name: re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for name, pattern in {
        "git": r"^(?=.{0,150}$).*\b(?:commit|push|pr|pull request|merge|rebase|branch)\b",
        "change": r"\b(?:add|fix|implement|change|update|remove|rename|refactor|move|make"
        r"|replace|should|use)\b",
        "yes": r"^(?:yes|yeah|yep|ok|okay|sure|go|do it|let'?s|please|continue|proceed)\b",
        "review": r"\b(?:review|feedback|comments?|severity)\b",
        "docs": r"\b(?:docs?|document\w*|readme|changelog)\b",
    }.items()
}


@dataclass(slots=True)
class SessionState:
    """What the hooks have seen of a session. In each table of files, the latest is last."""

    id: str
    started: float
    requests: list[str] = field(default_factory=list)
    last_answer: str = ""
    met: dict[str, None] = field(default_factory=dict)
    """Files that were read, edited or named in a prompt."""
    edited: dict[str, None] = field(default_factory=dict)
    mentioned: dict[str, int] = field(default_factory=dict)
    """Files that a command, its output or an answer named, and in which turn."""
    last_edit: int = 0
    """The turn, counting from 1."""
    delivered: list[Work] = field(default_factory=list)
    """What it was given since it started or was last compacted."""
    suggested: set[str] = field(default_factory=set)
    """The likely files that it was told of in that time."""

    def restore(self, history: FileHistory, turns: Sequence[Work], last_answer: str) -> None:
        """From its finished turns, oldest first."""
        self.started = min(self.started, turns[0].time)
        for turn in turns:
            self.requests.append(turn.title)
            for path in turn.files:
                self.note_file(path, is_edit=path in turn.edited)
        self.note_answer(history, last_answer)

    def note_prompt(self, history: FileHistory, prompt: str) -> None:
        """Call it after `gather_evidence`."""
        self.requests.append(summarise_request(prompt))
        self.last_answer = ""
        _refresh(self.met, history.find_named(strip_client_text(prompt)), None)

    def note_file(self, path: str, *, is_edit: bool) -> None:
        _refresh(self.met, [path], None)
        if is_edit:
            _refresh(self.edited, [path], None)
            self.last_edit = len(self.requests)

    def note_command(self, history: FileHistory, command: str, output: str) -> None:
        named = history.find_named(f"{command[:1000]} {output[:_READ_CHARACTERS]}")
        _refresh(self.mentioned, named[:20], len(self.requests))

    def note_answer(self, history: FileHistory, answer: str) -> None:
        self.last_answer = answer[:4000]
        _refresh(self.mentioned, history.find_named(self.last_answer), len(self.requests))


@dataclass(frozen=True, slots=True)
class Signals:
    """Named signals, with a row for each key."""

    keys: list[str]
    columns: dict[str, Floats]

    def score(self, weights: Mapping[str, float]) -> Floats:
        """The weighted sum of each row. A signal without a weight is ignored."""
        scores = np.full(len(self.keys), weights.get("bias", 0.0), np.float64)
        for name, column in self.columns.items():
            scores += weights.get(name, 0.0) * column
        return scores

    def predict(self, weights: Mapping[str, float]) -> Floats:
        """Logistic regression."""
        chances: Floats = 1 / (1 + np.exp(-self.score(weights)))
        return chances


@dataclass(frozen=True, slots=True)
class Evidence:
    files: Signals
    """Candidates among the files that the session has not met."""
    sources: list[Work]
    """For each row of `files`, the latest work that touched it."""
    works: Signals
    candidates: list[Work]
    """The work in each row of `works`."""
    met: Scores
    """The session's files, with more weight for those named in the prompt or met lately."""
    turns: int
    """How many prompts the session had before this one."""
    prompt: Scores
    """The signals that describe the prompt and the session so far."""


def has_subject(session: SessionState, prompt: str) -> bool:
    """False for "commit and push", which earlier work seldom helps: do not search.

    The subject of "yes, do that" is in the answer that it agrees to.
    """
    own = strip_client_text(prompt)
    if count_topic_words(own) >= _FEWEST_TOPIC_WORDS:
        return True
    if _INTENTS["git"].search(own):
        return count_topic_words(own) > 0
    return bool(own and (session.last_answer or count_topic_words(own)))


def gather_evidence(
    index: WorkIndex,
    session: SessionState,
    prompt: str,
    vector: NDArray[np.float32] | None,
    root: Path | None = None,
) -> Evidence:
    """`vector` is that of `build_meaning_query`, if there is a model.

    `root` is the working tree. A file that it lacks, as on another branch, is no candidate.
    """
    history, prompt = index.history, strip_client_text(prompt)
    queries = _build_queries(index, session, prompt)
    matches = {
        (name, kind): {id: score / (sum(query.values()) + 10) for id, score in found.items()}
        for name, query in queries.items()
        for kind, found in index.match(query, _MATCHES, among=history.works).items()
    }
    named = history.find_named(prompt)
    latest = list(dict.fromkeys([*named, *reversed(session.met)]))
    met = {path: 1.0 if path in named else (2 + at) ** -0.5 for at, path in enumerate(latest)}

    meaning = index.compare(vector)
    subject = index.compare_to([turn.id for turn in history.list_turns(session.id)[:2]])
    by_meaning, by_subject = (
        closeness.find_nearest(_MATCHES, history.works) if closeness.is_spread else []
        for closeness in (meaning, subject)
    )
    votes = {
        f"{kind}s_by_{name}": _vote(history, found)
        for (name, kind), found in matches.items()
        if name != "answer"
    }
    votes["by_meaning"] = _vote(
        history, {id: max(meaning.standardise(id), 0.01) for id in by_meaning}
    )
    votes["pooled"] = _pool_votes(index, queries["prompt"])
    topics = {
        term: rarity for term, rarity in queries["prompt"].items() if term not in _ROUTINE_TERMS
    }
    for name, query in (queries | {"topics": topics}).items():
        paths = history.match_paths(query)
        unit = max(paths.values(), default=0) + 10
        votes[f"path_by_{name}"] = {path: score / unit for path, score in paths.items()}
    turn = len(session.requests)
    votes["mentioned"] = {path: 1 / (1 + turn - at) for path, at in session.mentioned.items()}
    votes["in_last_answer"] = dict.fromkeys(history.find_named(session.last_answer), 1.0)
    votes["namesake"] = history.find_namesakes(latest[:12])
    votes["namesake_of_named"] = history.find_namesakes(named[:12])
    votes["partner"] = history.find_partners([*named[:4], *list(reversed(session.edited))[:6]])
    votes["usual"], votes["alike"] = history.compare_sessions(session.id, met)
    overall = _describe_prompt(session, prompt, named)
    files, sources = _tabulate_votes(history, votes, met, root)
    files.columns.update(_describe_files(history, files.keys, met, meaning))
    files.columns.update(_match_names(history, files.keys, prompt, session.last_answer))

    found = dict.fromkeys(id for ids in matches.values() for id in ids)
    # A file that is suggested by its name or by the session brings its latest work.
    for name in ("path_by_prompt", "path_by_session", "mentioned", "namesake", "alike"):
        new = {path: vote for path, vote in votes[name].items() if path not in met}
        for path in _find_best(new, 5):
            found |= dict.fromkeys(work.id for work in history.edits.get(path, [])[-3:])
    found |= dict.fromkeys(by_meaning[:_NEAREST] + by_subject[:_NEAREST])
    works = [history.works[id] for id in found if _is_news(history.works[id], session, met)]
    table = _tabulate_works(index, works, matches, queries, met, overall)
    table.columns["meaning"] = np.array(list(map(meaning.standardise, table.keys)))
    table.columns["raw_meaning"] = 3 * np.array(list(map(meaning.get, table.keys)))
    table.columns["subject_meaning"] = np.array(list(map(subject.standardise, table.keys)))
    table.columns["age"] = np.log1p([history.count_later(work) / _WORKS_IN_A_DAY for work in works])
    # The less a prompt says, the more its subject is the session's.
    follows = 1 / (1 + count_topic_words(prompt) / 4) * (1 - overall["says_git"])
    for name in ("subject_meaning", "by_answer", "line_by_answer", "shared_files"):
        table.columns[f"{name}_at_follow_up"] = follows * table.columns[name]
    return Evidence(files, sources, table, works, met, turn, overall)


def build_meaning_query(session: SessionState, prompt: str) -> str:
    """What to embed, kept short for speed. A short prompt borrows the subject of the one before."""
    own = strip_client_text(prompt)
    if len(own) > _SHORT_PROMPT:
        return own[:EMBEDDED_CHARACTERS]
    topical = (title for title in reversed(session.requests) if count_topic_words(title) >= 3)
    return f"{own}\n{next(topical, '')}"


def _build_queries(index: WorkIndex, session: SessionState, prompt: str) -> dict[str, Scores]:
    """The prompt, its title, and the prompt with the session so far, which a follow-up needs."""
    title = terms(summarise_request(prompt))
    own = title * 2 + terms(prompt[:_READ_CHARACTERS])
    names = map(name_of, list(session.met)[-8:])
    before = terms(" ".join([*session.requests[-6:], *names, session.last_answer[:600]]))
    counted = {"title": Counter(title), "prompt": Counter(own), "session": Counter(own + before)}
    answer = f"{summarise_outcome(session.last_answer)} {session.last_answer[:_READ_CHARACTERS]}"
    counted["answer"] = Counter(title + terms(answer))
    queries = {}
    for name, counts in counted.items():
        words = content_terms(counts)
        weights = {
            term: rarity * (1 + math.log(counts[term]))
            for term, rarity in zip(words, index.weigh(words), strict=True)
            if rarity
        }
        queries[name] = {term: weights[term] for term in _find_best(weights, _QUERY_TERMS)}
    return queries


def _vote(history: FileHistory, matches: Scores) -> Scores:
    """Close matches with few files count most."""
    votes: Scores = defaultdict(float)
    best = max(matches.values(), default=0)
    for id, score in matches.items():
        work = history.works[id]
        vote = best * (score / best) ** 3 / math.sqrt(len(work.edited) or 1)
        for path in work.edited:
            votes[path] += vote
        for path in work.files[len(work.edited) :]:
            votes[path] += vote / (2 * math.sqrt(len(work.read)))
    return votes


def _pool_votes(index: WorkIndex, query: Scores) -> Scores:
    """Files that much recent work on the subject touched, even if none of it matches closely."""
    history, votes = index.history, defaultdict[str, float](float)
    found = index.match(query, _POOLED_MATCHES, among=history.works)
    matches = found["turn"] | found["commit"]
    best = max(matches.values(), default=0)
    for id, score in matches.items():
        work = history.works[id]
        vote = (score / best) ** 2 / (1 + history.count_later(work) / 30)
        for paths, share in ((work.edited, 1), (work.files[len(work.edited) :], 0.5)):
            each = share * vote / (len(paths) or 1) ** 0.4
            for path in paths:
                votes[path] += each
    return votes


def _describe_prompt(session: SessionState, prompt: str, named: Sequence[str]) -> Scores:
    topics, turns = count_topic_words(prompt), len(session.requests)
    opening = prompt[:_OPENING_CHARACTERS]
    flags = {f"says_{name}": bool(pattern.search(opening)) for name, pattern in _INTENTS.items()}
    flags |= {
        "has_topic": topics >= _FEWEST_TOPIC_WORDS,
        "is_long": len(prompt) > _LONG_PROMPT,
        "is_plan": len(prompt) > _LONG_PROMPT and "\n#" in prompt,
        "is_first": not turns,
        "is_question": "?" in prompt[-200:],
        "none_edited": not session.last_edit,
        "last_edited": 0 < session.last_edit == turns,
    }
    return {name: float(flag) for name, flag in flags.items()} | {
        "topics": math.log1p(min(topics, 60)),
        "turns": math.log1p(turns),
        "files_named": math.log1p(len(named)),
    }


def _tabulate_votes(
    history: FileHistory, votes: Mapping[str, Scores], met: Scores, root: Path | None
) -> tuple[Signals, list[Work]]:
    """The files that lead by any signal, and the latest work on each."""
    votes = {
        name: {
            path: vote for path, vote in found.items() if path in history.edits and path not in met
        }
        for name, found in votes.items()
    }
    leading = {path for found in votes.values() for path in _find_best(found, _FILES_PER_SIGNAL)}
    present = (path for path in sorted(leading) if not root or os.path.lexists(f"{root}/{path}"))
    sources = {path: work for path in present if (work := history.find_latest(path))}
    columns: dict[str, Floats] = {}
    for name, found in votes.items():
        column = np.array([found.get(path, 0.0) for path in sources])
        columns[name] = np.sqrt(column)
        columns[f"{name}_share"] = column / (column.max(initial=0) or 1)
    return Signals(list(sources), columns), list(sources.values())


def _describe_files(
    history: FileHistory, paths: list[str], met: Scores, meaning: Closeness
) -> dict[str, Floats]:
    folders = {path.rpartition("/")[0]: weight for path, weight in reversed(met.items())}
    changes = [history.edits[path][-10:] for path in paths]
    ids = {work.id for works in changes for work in works}
    closeness = {id: meaning.standardise(id) for id in ids}
    return {
        "mean_meaning": np.array(
            [sum(closeness[work.id] for work in works) / (len(works) + 1) for works in changes]
        ),
        "near_met": np.array([folders.get(path.rpartition("/")[0], 0.0) for path in paths]),
        "age": np.log1p([history.age_of(path) for path in paths]),
        "edits": np.log1p([len(history.edits[path]) for path in paths]),
        "reads": np.log1p([len(history.reads.get(path, ())) for path in paths]),
        "is_test": _flag(_TEST_PATH, paths),
        "is_prose": _flag(_PROSE_PATH, paths),
        "is_generated": _flag(_GENERATED_PATH, paths),
    }


def _match_names(
    history: FileHistory, paths: list[str], prompt: str, answer: str
) -> dict[str, Floats]:
    """How far the prompt and the answer before it spell out each file's name or folder."""
    said, opening = set(terms(prompt)), set(terms(prompt[:_OPENING_CHARACTERS]))
    names = [history.name_terms[path] for path in paths]
    folders, text = [name_of(path.rpartition("/")[0]).lower() for path in paths], prompt.lower()

    def cover(words: set[str]) -> Floats:
        return np.square([len(words & name) / (len(name) or 1) for name in names])

    return {
        "name_said": cover(said),
        "name_is_topic": cover(said - _ROUTINE_TERMS),
        "name_in_answer": cover(set(terms(answer))),
        "rare_name_said": np.array(
            [max(map(history.rarity_of, opening & name), default=0) / 5 for name in names]
        ),
        "folder_said": np.array([float(len(name) > 2 and name in text) for name in folders]),
    }


def _tabulate_works(
    index: WorkIndex,
    works: Sequence[Work],
    matches: Mapping[tuple[str, Kind], Scores],
    queries: Mapping[str, Scores],
    met: Scores,
    overall: Scores,
) -> Signals:
    columns: dict[str, Floats] = {}
    titles = [set(content_terms(work.title_terms)) for work in works]
    outcomes = [work.outcome_terms for work in works]
    words = list(set().union(*titles))
    rarity = dict(zip(words, index.weigh(words), strict=True))
    for name, query in queries.items():
        found = matches[name, "turn"] | matches[name, "commit"]
        column = np.array([found.get(work.id, 0.0) for work in works])
        columns[f"by_{name}"] = np.sqrt(column)
        columns[f"by_{name}_share"] = (column / (column.max(initial=0) or 1)) ** 2
        # The agent reads only the line, so the line itself must share the prompt's subject.
        length = math.hypot(*query.values(), 5)
        columns[f"line_by_{name}"] = np.sqrt(
            [
                (
                    sum(query[term] * rarity[term] for term in query.keys() & title)
                    / math.hypot(*map(rarity.__getitem__, title), 5)
                    + sum(query[term] for term in query.keys() & outcome - title) / 8
                )
                / length
                for title, outcome in zip(titles, outcomes, strict=True)
            ]
        )
    main = [work.edited or work.files for work in works]
    sizes = np.array([len(paths) or 1 for paths in main])
    shared = np.array([sum(met.get(path, 0.0) for path in paths) for paths in main])
    columns["shared_files"] = np.sqrt(shared / np.sqrt(sizes * (sum(met.values()) or 1)))
    # A request from the middle of a session often makes sense only there.
    columns["place"] = np.log1p([index.history.places.get(work.id, 0) for work in works])
    columns["is_follow_up"] = np.array([float(work.is_follow_up) for work in works])
    columns["no_files"] = np.array([float(not work.files) for work in works])
    columns["size"] = np.log(sizes)
    columns["is_commit"] = np.array([float(work.kind == "commit") for work in works])
    columns["has_outcome"] = np.array([float(bool(work.outcome)) for work in works])
    columns["only_read"] = np.array([float(not work.edited) for work in works])
    columns |= {name: np.full(len(works), overall[name]) for name in _ABOUT_THE_PROMPT}
    # One rare word in common says more than several usual ones.
    for name in ("title", "prompt"):
        columns[f"rarest_by_{name}"] = np.array(
            [
                max((rarity[term] for term in queries[name].keys() & title), default=0)
                for title in titles
            ]
        ) / math.log(len(index.works) + 21)
    columns["title_said"] = np.array(
        [
            sum(rarity[term] for term in queries["session"].keys() & title)
            / (sum(map(rarity.__getitem__, title)) + 5)
            for title in titles
        ]
    )
    columns["title_topics"] = np.log1p([min(count_topic_words(work.title), 5) for work in works])
    return Signals([work.id for work in works], columns)


def _is_news(work: Work, session: SessionState, met: Scores) -> bool:
    """False for what the session did itself, and for work whose line would say nothing."""
    if work.kind == "turn":
        is_own = work.session == session.id
    else:
        is_in_own_files = 2 * len(met.keys() & set(work.edited)) >= len(work.edited)
        is_own = work.time >= session.started and is_in_own_files
    has_substance = bool(work.edited or work.outcome)
    return not is_own and has_substance and count_topic_words(f"{work.title} {work.outcome}") >= 2


def _find_best(scores: Mapping[str, float], count: int) -> list[str]:
    return heapq.nlargest(count, scores, key=lambda key: (scores[key], key))


def _flag(pattern: re.Pattern[str], paths: Sequence[str]) -> Floats:
    return np.array([float(bool(pattern.search(path))) for path in paths])


def _refresh(table: dict[str, _Value], paths: Iterable[str], value: _Value) -> None:
    for path in paths:
        table.pop(path, None)
        table[path] = value
    while len(table) > _MOST_REMEMBERED:
        del table[next(iter(table))]
