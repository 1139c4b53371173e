"""Turns search hits into an answer: current versions, their warnings, and the archive."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import combinations

from byheart.domain.merge import conflicts_of
from byheart.memory.anchors.notes import verdicts
from byheart.memory.context import Context
from byheart.memory.contradictions import Claim
from byheart.memory.history import current_version, replaced_on, successors, superseded_among
from byheart.memory.search import SearchHit, count_of, newest
from byheart.memory.similarity import near_matches, told_apart
from byheart.memory.stored import StoredMemory
from byheart.search import NOTHING_FITS, Filter, catching_up_once
from byheart.text.strings import clip

COMPARED = 30
"""How many notes at the head of an answer are compared with each other."""
MOST_REMARKS = 2
_QUOTED_CHARACTERS = 80


def resolve_and_annotate(
    context: Context,
    notes: Iterable[SearchHit | StoredMemory],
    count: int | None = None,
    *,
    find_contradictions: bool = False,
) -> list[SearchHit]:
    """The first `count` notes as they may be shown.

    A superseded note gives way to its replacement, and of two that disagree the newer comes
    first. Notes beyond `count` serve to find rivals; `find_contradictions` searches for more.
    """
    found = current(
        context, [SearchHit(one) if isinstance(one, StoredMemory) else one for one in notes]
    )
    rivals = _rivals(context, [one.stored for one in found], count, find_contradictions)
    shown = _newer_first(found, rivals)[:count] if rivals else found[:count]
    return _with_marks(context, shown, rivals)


def annotate(
    context: Context, notes: Sequence[StoredMemory], *, find_contradictions: bool = False
) -> list[SearchHit]:
    """These very notes, in this order, with their marks. For lists, and for reading by id."""
    retired = superseded_among(context, notes)
    found = [
        SearchHit(one, None, _retirement(context, one) if one.id in retired else [])
        for one in notes
    ]
    live = [one for one in notes if one.id not in retired and not one.memory.archived_at]
    return _with_marks(context, found, _rivals(context, live, None, find_contradictions))


def stale_marks(context: Context, notes: Sequence[StoredMemory]) -> dict[str, list[str]]:
    """For a view that has no room for the other marks. Only stale notes are in it."""
    return {
        id: marks[:MOST_REMARKS]
        for id, found in verdicts(context, notes).items()
        if (marks := list(dict.fromkeys(one.mark for one in found if one.stale)))
    }


def current(
    context: Context, found: list[SearchHit], *, archived_too: bool = False
) -> list[SearchHit]:
    """Each fact once, in its current version."""
    retired = superseded_among(context, (one.stored for one in found))
    heirs = context.team.heirs if context.team else {}
    facts: dict[str, SearchHit] = {}
    for one in found:
        old = one.stored
        new = current_version(context, old) if old.id in retired else old
        if new and new.id in heirs:  # the team edited or superseded its shared copy
            new = context.load([heirs[new.id]]).get(heirs[new.id])
        if new is None:
            continue
        if new is not old:
            if new.memory.archived_at and not (archived_too or old.memory.archived_at):
                continue
            match = one.match and replace(one.match, id=new.id, span=(0, len(new.memory.text)))
            one = SearchHit(new, match, [_replacing(context, old, new)])
        facts[new.id] = _joined(facts[new.id], one) if new.id in facts else one
    return list(facts.values())


def _joined(first: SearchHit, other: SearchHit) -> SearchHit:
    """The versions of a fact split a search's confidence, and any one of them leads to it."""
    match, marks = first.match, first.marks
    if match and other.match:
        match = replace(match, confidence=min(match.confidence + other.match.confidence, 1))
    if not any(mark.startswith("replaces") for mark in marks):
        marks = [*marks, *(mark for mark in other.marks if mark.startswith("replaces"))]
    return SearchHit(first.stored, match, marks)


def _replacing(context: Context, old: StoredMemory, new: StoredMemory) -> str:
    if old.id in new.memory.cites:
        return f"replaces {old.id}, merged into it"
    text = " ".join(old.memory.text[: 2 * _QUOTED_CHARACTERS].split())
    quoted = clip(text, _QUOTED_CHARACTERS)
    return f'replaces {old.id} of {_day(context, old.memory.created_at)}, "{quoted}"'


def _conflict(note: StoredMemory) -> str:
    wordings = conflicts_of(note.record).get("content", [])[:MOST_REMARKS]
    quoted = "".join(
        f', "{" ".join(str(one).split())[: 2 * _QUOTED_CHARACTERS]}"' for one in wordings
    )
    return f"in conflict with an edit on another machine{quoted}"


def _retirement(context: Context, note: StoredMemory) -> list[str]:
    return [
        "superseded by a note since forgotten"
        if later.erased
        else f"superseded by {later.id} on {_day(context, replaced_on(later, note.id))}"
        for later in successors(context, note.record)[-1:]
    ]


def _rivals(
    context: Context, notes: Sequence[StoredMemory], count: int | None, seek: bool
) -> dict[str, list[StoredMemory]]:
    short = [
        (place, note, claim)
        for place, note in enumerate(notes[:COMPARED])
        if note.memory.form == "note" and (claim := Claim(note.memory)).opening
    ]
    rivals: dict[str, list[StoredMemory]] = {}
    for (place, one, claim), (_, other, other_claim) in combinations(short, 2):
        if count is not None and place >= count:
            break
        if claim.disagrees_with(other_claim) and not told_apart(one, other):
            rivals.setdefault(one.id, []).append(other)
            rivals.setdefault(other.id, []).append(one)
    for _, note, _ in short[:count] if seek else ():
        near = near_matches(context, note, None) if note.id not in rivals else ()
        if unseen := [one.stored for one in near if one.relation == "disagrees"]:
            rivals[note.id] = unseen
    return rivals


def _newer_first(found: list[SearchHit], rivals: dict[str, list[StoredMemory]]) -> list[SearchHit]:
    """Rivals trade places among themselves, so that no other note moves.

    Confidence stays with the place: it says that the subject fits, not which of the two is true.
    """
    ordered = list(found)
    for place, one in enumerate(ordered):
        theirs = {rival.id for rival in rivals.get(one.stored.id, ())}
        later = [at for at in range(place, len(ordered)) if ordered[at].stored.id in theirs]
        newest = max([place, *later], key=lambda at: ordered[at].stored.age_order)
        ordered[place], ordered[newest] = ordered[newest], one
    return [
        replace(one, match=replace(one.match, confidence=was.match.confidence))
        if one is not was and one.match and was.match
        else one
        for one, was in zip(ordered, found, strict=True)
    ]


def _with_marks(
    context: Context, found: list[SearchHit], rivals: dict[str, list[StoredMemory]]
) -> list[SearchHit]:
    checked = verdicts(context, [one.stored for one in found])
    conflicts = {one.stored.id for one in found if conflicts_of(one.stored.record)}
    if not checked and not rivals and not conflicts:
        return found
    result = []
    for one in found:
        note, marks = one.stored, list(one.marks)
        if theirs := rivals.get(note.id):
            newest = max(theirs, key=lambda rival: rival.age_order)
            age = "newer" if newest.age_order > note.age_order else "older"
            marks.append(f"disagrees with {age} {newest.id}")
        if note.id in conflicts:
            marks.append(_conflict(note))
        remarks = sorted(checked.get(note.id, ()), key=lambda verdict: not verdict.stale)
        marks += list(dict.fromkeys(one.mark for one in remarks if one.remark))[:MOST_REMARKS]
        result.append(replace(one, marks=marks))
    return result


def _day(context: Context, when: datetime) -> str:
    return when.astimezone(context.caller.zone).date().isoformat()


SPARE = 2
"""Hits beyond those asked for, in which a rival of the last ones would be."""
_MOST_SEARCHED = 2000
_EARLIER_WORDING_MATCHES = 0.5

Search = Callable[[Filter, int], list[SearchHit]]


@catching_up_once()
def answer(
    context: Context, search: Search, spaces: Sequence[str], filter: Filter, count: int
) -> list[SearchHit]:
    """Superseded notes are searched too, since their words lead to their replacements."""
    if "archived" in filter.all_of:
        return _as_they_are(context, search(filter, count))
    anything = replace(filter, superseded=None)
    live = _enough(
        search, anything, count, lambda found: resolve_and_annotate(context, found, count)
    )
    if any(map(_fits, live)):
        return live
    archive = _with_archive(replace(anything, all_of=(*filter.all_of, "archived")))
    if not count_of(context, spaces, archive):
        return live
    # Searched together, so that both are weighed against the same words.
    together = current(context, search(_with_archive(anything), count + SPARE), archived_too=True)
    shelved = resolve_and_annotate(context, [one for one in together if _fits(one)], count)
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
) -> list[SearchHit]:
    """The notes that held just before `when`, in the words that they had then."""
    then = replace(_with_archive(filter), superseded=None, until=min(filter.until or when, when))
    reworded = _by_earlier_wording(context, spaces, then, when, query) if query.strip() else []

    def held(found: list[SearchHit]) -> list[SearchHit]:
        return _held_on(context, [*reworded, *found], when)[:count]

    return _enough(search, then, count, held)


def _enough(
    search: Search, filter: Filter, count: int, sift: Callable[[list[SearchHit]], list[SearchHit]]
) -> list[SearchHit]:
    """Search further while many versions of one fact leave fewer than `count`."""
    wanted = count + SPARE
    while True:
        kept = sift(found := search(filter, wanted))
        if len(kept) >= count or len(found) < wanted or wanted >= _MOST_SEARCHED:
            return kept
        wanted *= 4


def _held_on(context: Context, found: list[SearchHit], when: datetime) -> list[SearchHit]:
    retired = superseded_among(context, (one.stored for one in found))
    held: dict[str, SearchHit] = {}
    for one in found:
        note = (
            current_version(context, one.stored, when) if one.stored.id in retired else one.stored
        )
        if note and note.id not in held and not (then := note.on(when)).memory.archived_at:
            is_same = then.memory.text == one.stored.memory.text
            match = one.match if is_same else None
            marks = [] if then.memory.text == note.memory.text else ["edited since"]
            marks += ["superseded since"] if superseded_among(context, [note]) else []
            held[note.id] = SearchHit(then, match, marks)
    return list(held.values())


def _by_earlier_wording(
    context: Context, spaces: Sequence[str], filter: Filter, when: datetime, query: str
) -> list[SearchHit]:
    """The index knows only today's wording, so notes edited since are matched by their words."""
    edited = newest(context, spaces, replace(filter, all_of=(*filter.all_of, "reworded")), None)
    shares = {}
    for note in edited:
        asked = Claim(note.memory.model_copy(update={"content": query, "title": None})).words
        earlier = len(asked & Claim(note.on(when).memory).words)
        if earlier > len(asked & Claim(note.memory).words):
            shares[note.id] = earlier / len(asked)
    matching = [note for note in edited if shares.get(note.id, 0) >= _EARLIER_WORDING_MATCHES]
    return [SearchHit(note) for note in sorted(matching, key=lambda note: -shares[note.id])]


def _as_they_are(context: Context, found: Iterable[SearchHit]) -> list[SearchHit]:
    matches = {one.stored.id: one for one in found}
    notes = annotate(context, [one.stored for one in matches.values()])
    return [replace(one, match=matches[one.stored.id].match) for one in notes]


def _with_archive(filter: Filter) -> Filter:
    return replace(filter, none_of=tuple(one for one in filter.none_of if one != "archived"))


def _fits(found: SearchHit) -> bool:
    return found.match is not None and found.match.confidence >= NOTHING_FITS
