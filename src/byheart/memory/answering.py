"""A question's answer from a search: what holds now, what held on a date, or else the archive."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from byheart.memory.claims import Claim
from byheart.memory.context import Context
from byheart.memory.recalling import Found, count_of, newest
from byheart.memory.succession import current_version, superseded_among
from byheart.memory.vetting import current, marked, vetted
from byheart.search import NOTHING_FITS, Filter, catching_up_once

SPARE = 2
"""Hits beyond those asked for, in which a rival of the last ones would be."""
_MOST_SEARCHED = 2000
_EARLIER_WORDING_MATCHES = 0.5

Search = Callable[[Filter, int], list[Found]]


@catching_up_once()
def answer(
    context: Context, search: Search, spaces: Sequence[str], filter: Filter, count: int
) -> list[Found]:
    """Superseded notes are searched too, since their words lead to their replacements."""
    if "archived" in filter.all_of:
        return _as_they_are(context, search(filter, count))
    anything = replace(filter, superseded=None)
    live = _enough(search, anything, count, lambda found: vetted(context, found, count))
    if any(map(_fits, live)):
        return live
    archive = _with_archive(replace(anything, all_of=(*filter.all_of, "archived")))
    if not count_of(context, spaces, archive):
        return live
    # Searched together, so that both are weighed against the same words.
    together = current(context, search(_with_archive(anything), count + SPARE), archived_too=True)
    shelved = vetted(context, [one for one in together if _fits(one)], count)
    ids = {one.stored.id for one in shelved}
    return [*shelved, *(one for one in live if one.stored.id not in ids)][:count]


def answer_on(
    context: Context,
    search: Search,
    spaces: Sequence[str],
    filter: Filter,
    count: int,
    *,
    when: datetime,
    query: str,
) -> list[Found]:
    """The notes that held just before `when`, in the words that they had then."""
    then = replace(_with_archive(filter), superseded=None, until=min(filter.until or when, when))
    reworded = _by_earlier_wording(context, spaces, then, when, query) if query.strip() else []

    def held(found: list[Found]) -> list[Found]:
        return _held_on(context, [*reworded, *found], when)[:count]

    return _enough(search, then, count, held)


def _enough(
    search: Search, filter: Filter, count: int, sift: Callable[[list[Found]], list[Found]]
) -> list[Found]:
    """Search further while many versions of one fact leave fewer than `count`."""
    wanted = count + SPARE
    while True:
        kept = sift(found := search(filter, wanted))
        if len(kept) >= count or len(found) < wanted or wanted >= _MOST_SEARCHED:
            return kept
        wanted *= 4


def _held_on(context: Context, found: list[Found], when: datetime) -> list[Found]:
    retired = superseded_among(context, (one.stored for one in found))
    held: dict[str, Found] = {}
    for one in found:
        note = (
            current_version(context, one.stored, when) if one.stored.id in retired else one.stored
        )
        if note and note.id not in held and not (then := note.on(when)).memory.archived_at:
            is_same = then.memory.text == one.stored.memory.text
            match = one.match if is_same else None
            marks = [] if then.memory.text == note.memory.text else ["edited since"]
            marks += ["superseded since"] if superseded_among(context, [note]) else []
            held[note.id] = Found(then, match, marks)
    return list(held.values())


def _by_earlier_wording(
    context: Context, spaces: Sequence[str], filter: Filter, when: datetime, query: str
) -> list[Found]:
    """The index knows only today's wording, so notes edited since are matched by their words."""
    edited = newest(context, spaces, replace(filter, all_of=(*filter.all_of, "reworded")), None)
    shares = {}
    for note in edited:
        asked = Claim(note.memory.model_copy(update={"content": query, "title": None})).words
        earlier = len(asked & Claim(note.on(when).memory).words)
        if earlier > len(asked & Claim(note.memory).words):
            shares[note.id] = earlier / len(asked)
    matching = [note for note in edited if shares.get(note.id, 0) >= _EARLIER_WORDING_MATCHES]
    return [Found(note) for note in sorted(matching, key=lambda note: -shares[note.id])]


def _as_they_are(context: Context, found: Iterable[Found]) -> list[Found]:
    matches = {one.stored.id: one for one in found}
    notes = marked(context, [one.stored for one in matches.values()])
    return [replace(one, match=matches[one.stored.id].match) for one in notes]


def _with_archive(filter: Filter) -> Filter:
    return replace(filter, none_of=tuple(one for one in filter.none_of if one != "archived"))


def _fits(found: Found) -> bool:
    return found.match is not None and found.match.confidence >= NOTHING_FITS
