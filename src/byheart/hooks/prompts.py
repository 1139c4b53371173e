"""The few notes that bear on a prompt: whole if they are likely, and else as pointers."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from byheart.embedding import Model
from byheart.history.delivery import get_last_turn
from byheart.history.evidence import EMBEDDED_CHARACTERS
from byheart.history.summaries import (
    count_topic_words,
    find_what_is_left,
    shorten,
    strip_client_text,
    summarise_outcome,
)
from byheart.hooks import notes
from byheart.hooks.errands import score_errand
from byheart.hooks.messages import is_chatter
from byheart.memory import read
from byheart.memory.context import Context, in_tree, within
from byheart.memory.read import ReadRequest
from byheart.memory.search import SearchHit, Signals, Sources
from byheart.search.ranking.query import find_questions

LEAST_FIT = 0.45
WHOLE_FROM = 0.45
POINTER_FROM = 0.02
MOST = 5
LONGEST_NOTE = 800
POINTER_HEADING = "Notes that less surely bear on this prompt (`recall` with `ids` opens each):"

_ERRAND_WEIGHT = 0.5
_LONGEST_POINTER = 80
_SHORT_ANSWER = 250
_WORDS_IN_FOLLOW_UP = 6
_LIKEWISE = re.compile(r"(?i)\b(?:same|likewise|as well)\b|\btoo\W*$")
_CLOSES = re.compile(
    r"(?i)\b(?:thanks?|thx|lgtm|looks|great|perfect|nice|cool|awesome|works|done|hi|hey|hello"
    r"|danke|merci|gracias)\b|谢谢|ありがと"
)
_GIT_CHORE = re.compile(r"(?i)\b(?:commit|push|pr|merge|rebase|branch|stash)\b")
_ERROR_LINE = re.compile(r"(?i)error|exception|fail|panic|fatal|warning")


def notes_for_prompt(
    context: Context, session: str, prompt: str, by_meaning: Callable[[], bool]
) -> list[tuple[SearchHit, str]]:
    """Each note with its reason: "prompt" for a whole note, or "pointer"."""
    sources = notes.open_deliverable(context)
    query = build_query(prompt, *get_last_turn(context, session))
    found = find_candidates(sources, query, by_meaning)
    if not found or not keep_likely(found, find_least_fit(query, context.engine.model)):
        return []
    # All are resolved, since one that fits less may be the newer word on the same subject.
    likely = keep_likely(notes.deliverable(sources, found, find_contradictions=True), least_fit=0)
    return [
        (hit, "prompt" if hit.match and hit.match.confidence >= WHOLE_FROM else "pointer")
        for hit in likely
    ]


def build_query(prompt: str, last_request: str = "", last_answer: str = "") -> str:
    """What to search for, in few enough words for one quick run of the model. Empty for a chore."""
    own = strip_client_text(prompt)
    topics = count_topic_words(own)
    if is_chatter(prompt):
        if not own or own.startswith("/") or _CLOSES.search(own):
            return ""
        own, topics = "", 0
    elif _GIT_CHORE.search(own) and not topics:
        return ""
    is_short = len(own.split()) <= _WORDS_IN_FOLLOW_UP and not _GIT_CHORE.search(own)
    if (is_short and topics < 2) or (topics <= 3 and _LIKEWISE.search(own)):
        if len(last_answer) > _SHORT_ANSWER:  # what the user agrees to stands at its end
            last_answer = f"{find_what_is_left(last_answer)} {summarise_outcome(last_answer)}"
        own = "\n".join(filter(None, [own, last_request, last_answer]))
    elif len(own) > EMBEDDED_CHARACTERS:
        questions, is_pasted = find_questions(prompt)
        errors = [line.strip() for line in prompt.splitlines() if _ERROR_LINE.search(line)]
        if is_pasted and errors and not own.startswith("#") and "\n#" not in own:  # a log, no plan
            own = "\n".join(dict.fromkeys([*questions, errors[-1], *errors, own]))
    return own[:EMBEDDED_CHARACTERS]


def find_least_fit(query: str, model: Model) -> float:
    """The fit from which notes are given. It is higher for an errand.

    It is no lower for a plain task, or most tasks would get notes, whatever the store holds.
    """
    odds = LEAST_FIT * math.exp(_ERRAND_WEIGHT * max(score_errand(query.strip(), model), 0))
    return odds / (odds + 1 - LEAST_FIT)


def keep_likely(found: list[SearchHit], least_fit: float) -> list[SearchHit]:
    return [
        hit
        for hit in found
        if hit.match and hit.match.fit >= least_fit and hit.match.confidence >= POINTER_FROM
    ]


def find_candidates(
    sources: Sources, query: str, by_meaning: Callable[[], bool]
) -> list[SearchHit]:
    if not query or not sources.count(notes.DELIVERABLE):
        return []
    signals: Signals = "all" if by_meaning() else "keywords"
    found = read.find_matches(sources, ReadRequest(query, notes.DELIVERABLE, MOST, signals))
    return [hit for hit in found if _applies_here(sources.context, hit.stored.memory.subtree)]


def point_to(context: Context, hit: SearchHit) -> notes.DeliveryItem:
    """One line, with the note's marks and its opening. The whole note may still come later."""
    whole, text = notes.item_of(context, hit, len(hit.stored.memory.text)), hit.stored.memory.text
    line = " ".join(text.split())
    label = whole.text.removesuffix(text)
    return replace(whole, text=label + shorten(line, _LONGEST_POINTER))


def is_cut(hit: SearchHit) -> bool:
    """Whether a pointer holds less than the note."""
    return len(hit.stored.memory.text) > _LONGEST_POINTER


def _applies_here(context: Context, subtree: str | None) -> bool:
    """From above a subtree, a prompt may be about it. From beside it, it is not."""
    place = subtree and in_tree(context)
    return not subtree or not place or within(place, subtree) or within(subtree, place)
