"""The few notes that answer a prompt. Usually there are none."""

from collections.abc import Callable

from byheart.hooks import notes
from byheart.hooks.messages import is_chatter
from byheart.memory import read
from byheart.memory.context import Context, in_tree, within
from byheart.memory.read import ReadRequest
from byheart.memory.search import SearchHit, Signals, Sources

CONFIDENCE = 0.45
LEAST_CONFIDENCE = 0.1
MOST = 3
LONGEST_NOTE = 800
LONGEST_PROMPT = 2000


def notes_for_prompt(
    context: Context, prompt: str, by_meaning: Callable[[], bool]
) -> list[SearchHit]:
    sources = notes.open_deliverable(context)
    if not keep_likely(found := find_candidates(sources, prompt, by_meaning)):
        return []
    # All are resolved, since one that fits less may be the newer word on the same subject.
    return keep_likely(notes.deliverable(sources, found, find_contradictions=True), threshold=0)


def keep_likely(found: list[SearchHit], threshold: float = CONFIDENCE) -> list[SearchHit]:
    """Two notes that answer equally well share the confidence, so the best two count together."""
    confidences = [hit.match.confidence if hit.match else 0 for hit in found]
    if sum(confidences[:2]) < threshold:
        return []
    return [hit for hit, own in zip(found, confidences, strict=True) if own >= LEAST_CONFIDENCE]


def find_candidates(
    sources: Sources, prompt: str, by_meaning: Callable[[], bool]
) -> list[SearchHit]:
    if is_chatter(prompt) or not sources.count(notes.DELIVERABLE):
        return []
    if len(prompt) > LONGEST_PROMPT:  # what is asked stands before or after what was pasted
        prompt = f"{prompt[: LONGEST_PROMPT // 2]}\n{prompt[-LONGEST_PROMPT // 2 :]}"
    signals: Signals = "all" if by_meaning() else "keywords"
    found = read.find_matches(sources, ReadRequest(prompt, notes.DELIVERABLE, MOST, signals))
    return [hit for hit in found if _applies_here(sources.context, hit.stored.memory.subtree)]


def _applies_here(context: Context, subtree: str | None) -> bool:
    """From above a subtree, a prompt may be about it. From beside it, it is not."""
    place = subtree and in_tree(context)
    return not subtree or not place or within(place, subtree) or within(subtree, place)
