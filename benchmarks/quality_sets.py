"""Labelled sets of documents and questions: reading them, their splits, and stores cut from them.

A set is a folder. `corpus.jsonl` has `id`, `store`, `text` and perhaps `session` and `time`.
`queries.jsonl` has `id`, `store`, `query`, `relevant` (document ids) and perhaps `category`.
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from quality_history import read_commits, read_turns

Split = Literal["fit", "held-out", "all"]
STAMPED = "locomo-stamped"
"""LoCoMo as `[date] speaker: text`, with no session and no time: the form given to the peers."""
_HISTORIES = "agent-history"
_FROM_HISTORIES = {"agent-turns": read_turns, "agent-commits": read_commits}


class Document(BaseModel, frozen=True, coerce_numbers_to_str=True):
    id: str
    store: str
    text: str
    session: str | None = None
    time: datetime | None = None
    is_episode: bool = False


class Question(BaseModel, frozen=True, coerce_numbers_to_str=True):
    id: str
    store: str
    query: str
    relevant: frozenset[str]
    category: str = ""


@dataclass(frozen=True)
class Case:
    """One store, and the questions put to it."""

    documents: list[Document]
    questions: list[Question]


Line = TypeVar("Line", Document, Question)

# Whether weights may be fitted on a question, given its place in the set and its store's.
_FITTED: dict[str, Callable[[Question, int, int], bool]] = {
    "locomo": lambda question, place, store: store < 5,
    STAMPED: lambda question, place, store: store < 5,
    "agent-turns": lambda question, place, store: store < 3,
    "agent-commits": lambda question, place, store: store < 3,
    "askubuntu": lambda question, place, store: place < 250,
    "cosqa": lambda question, place, store: question.category == "dev",
    "xquad-mono": lambda question, place, store: place % 5 == 0,
    "xquad-cross": lambda question, place, store: place % 5 == 0,
}
FITTED_SETS = tuple(name for name in _FITTED if name != STAMPED)
CONVERSATIONS = ("locomo", "agent-turns")


def family(name: str) -> str:
    """Sets that are made from the same texts, as `xquad-mono` and `xquad-cross`, share one."""
    return name.partition("-")[0]


def set_names(folder: Path) -> list[str]:
    names = [path.parent.name for path in folder.glob("*/queries.jsonl")]
    names += list(_FROM_HISTORIES) * (folder / _HISTORIES).is_dir()
    return sorted(names + [STAMPED] * (folder / "locomo" / "locomo10.json").is_file())


def read_set(folder: Path, name: str, split: Split = "all") -> list[Case]:
    if name == STAMPED:
        documents, questions = _read_stamped(folder / "locomo" / "locomo10.json")
    elif name in _FROM_HISTORIES:
        documents, questions = _read_histories(folder / _HISTORIES, name)
    else:
        documents = read_lines(folder / name / "corpus.jsonl", Document)
        questions = read_lines(folder / name / "queries.jsonl", Question)
    cases = {store: Case([], []) for store in dict.fromkeys(one.store for one in documents)}
    for document in documents:
        cases[document.store].documents.append(document)
    known = {(document.store, document.id) for document in documents}
    stores, is_fitted = list(cases), _FITTED.get(name, lambda *_: False)
    for place, question in enumerate(questions):
        if (
            question.store not in cases
            or {(question.store, id) for id in question.relevant} - known
        ):
            raise SystemExit(f"{name}: question {question.id} names an unknown store or document.")
        fitted = is_fitted(question, place, stores.index(question.store))
        if split == "all" or fitted == (split == "fit"):
            cases[question.store].questions.append(question)
    return [case for case in cases.values() if case.questions]


def read_lines(path: Path, shape: type[Line]) -> list[Line]:
    read = []
    try:
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):  # noqa: B007
            if line.strip():
                read.append(shape.model_validate_json(line))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ", ".join(map(str, (path, f"line {number}", *problem["loc"])))
        raise SystemExit(f"{where}: {problem['msg']}") from None
    except (OSError, UnicodeError) as error:
        raise SystemExit(f"Cannot read {path} as UTF-8: {error}") from None
    return read


def _read_histories(folder: Path, name: str) -> tuple[list[Document], list[Question]]:
    documents, questions = list[Document](), list[Question]()
    for history in sorted(folder.glob("*.jsonl.xz")):
        stored, asked = _FROM_HISTORIES[name](history, history.name.partition(".")[0])
        documents += map(Document.model_validate, stored)
        questions += map(Question.model_validate, asked)
    return documents, questions


def _read_stamped(path: Path) -> tuple[list[Document], list[Question]]:
    documents, questions = [], []
    for sample in TypeAdapter(list[dict]).validate_json(path.read_bytes()):
        store, talk = sample["sample_id"], sample["conversation"]
        turns = {
            turn["dia_id"]: f"[{talk[key + '_date_time']}] {turn['speaker']}: {turn['text']}"
            for key in talk
            if re.fullmatch(r"session_\d+", key)
            for turn in talk[key]
        }
        documents += [Document(id=id, store=store, text=text.strip()) for id, text in turns.items()]
        for number, asked in enumerate(sample["qa"]):
            evidence = turns.keys() & re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))
            if asked["category"] <= 4 and evidence:
                fields = {"query": asked["question"], "category": asked["category"]}
                questions.append(Question(id=number, store=store, relevant=evidence, **fields))
    return documents, questions


def sampled(cases: list[Case], count: int | None) -> list[Case]:
    """About `count` questions, the same ones every time."""
    total = sum(len(case.questions) for case in cases)
    if count is None or count >= total:
        return cases
    chance = random.Random(0)
    sizes = [max(1, len(case.questions) * count // total) for case in cases]
    return [
        replace(case, questions=chance.sample(case.questions, size))
        for case, size in zip(cases, sizes, strict=True)
    ]


def shrunk(cases: list[Case], size: int) -> Iterator[Case]:
    """Stores of `size` documents: the answers to some questions, and others drawn by chance."""
    chance = random.Random(size)
    for case in cases:
        waiting = [one for one in case.questions if 0 < len(one.relevant) <= size]
        chance.shuffle(waiting)
        while waiting and size < len(case.documents):
            kept, asked = set[str](), []
            while waiting and len(kept | waiting[-1].relevant) <= size:
                asked.append(waiting.pop())
                kept |= asked[-1].relevant
            others = [one.id for one in case.documents if one.id not in kept]
            kept.update(chance.sample(others, size - len(kept)))
            yield Case([one for one in case.documents if one.id in kept], asked)


def dealt(cases: list[Case], size: int) -> Iterator[Case]:
    """The documents dealt into stores of `size`, each asked what it answers and as much else."""
    chance = random.Random(size)
    for case in cases:
        documents = chance.sample(case.documents, len(case.documents))
        for start in range(0, len(documents) - size + 1, size):
            kept = documents[start : start + size]
            ids = {one.id for one in kept}
            asked = [q.model_copy(update={"relevant": q.relevant & ids}) for q in case.questions]
            if answered := [one for one in asked if one.relevant]:
                others = [one for one in asked if not one.relevant]
                yield Case(kept, answered + chance.sample(others, min(len(others), len(answered))))


def half_unanswerable(cases: list[Case]) -> Iterator[Case]:
    """The same stores without the answers to about half of their questions."""
    chance = random.Random(0)
    for case in cases:
        gone, lost = set[str](), 0
        for question in chance.sample(case.questions, len(case.questions)):
            if lost + chance.random() > len(case.questions) / 2:
                break
            gone |= question.relevant
            lost = sum(one.relevant <= gone for one in case.questions)
        yield Case(
            [one for one in case.documents if one.id not in gone],
            [one.model_copy(update={"relevant": one.relevant - gone}) for one in case.questions],
        )


def off_topic(cases: list[Case], others: list[Case]) -> Iterator[Case]:
    """The same stores, with as many questions again from another set, which they cannot answer."""
    chance = random.Random(0)
    foreign = [question for case in others for question in case.questions]
    for case in cases:
        asked = chance.choices(foreign, k=len(case.questions))
        yield Case(case.documents, [q.model_copy(update={"relevant": frozenset()}) for q in asked])


def mixed(talk: Case, notes: Case) -> Case:
    """One store of both, with a run of notes saved after every twenty turns."""
    runs = -(-len(talk.documents) // 20)
    step = -(-len(notes.documents) // runs)
    documents = [
        document
        for run in range(runs)
        for document in (
            *talk.documents[20 * run : 20 * (run + 1)],
            *notes.documents[step * run : step * (run + 1)],
        )
    ]
    return Case(documents, talk.questions + notes.questions)
