"""What every reader does before it shows notes: take the current version, and add the marks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import combinations

from byheart.clipping import clipped
from byheart.memory.anchoring import verdicts
from byheart.memory.claims import Claim
from byheart.memory.context import Context
from byheart.memory.likeness import near_matches, told_apart
from byheart.memory.recalling import Found
from byheart.memory.stored import Stored
from byheart.memory.succession import current_version, replaced_on, successors, superseded_among
from byheart.merge import rivals_of

COMPARED = 30
"""How many notes at the head of an answer are compared with each other."""
MOST_REMARKS = 2
_QUOTED_CHARACTERS = 80


def vetted(
    context: Context,
    notes: Iterable[Found | Stored],
    count: int | None = None,
    *,
    seek_rivals: bool = False,
) -> list[Found]:
    """The first `count` notes as they may be shown.

    A superseded note gives way to its replacement, and of two that disagree the newer comes
    first. Notes beyond `count` serve to find rivals; `seek_rivals` searches for more.
    """
    found = current(context, [Found(one) if isinstance(one, Stored) else one for one in notes])
    rivals = _rivals(context, [one.stored for one in found], count, seek_rivals)
    shown = _newer_first(found, rivals)[:count] if rivals else found[:count]
    return _with_marks(context, shown, rivals)


def marked(context: Context, notes: Sequence[Stored], *, seek_rivals: bool = False) -> list[Found]:
    """These very notes, in this order, with their marks. For lists, and for reading by id."""
    retired = superseded_among(context, notes)
    found = [
        Found(one, None, _retirement(context, one) if one.id in retired else []) for one in notes
    ]
    live = [one for one in notes if one.id not in retired and not one.memory.archived_at]
    return _with_marks(context, found, _rivals(context, live, None, seek_rivals))


def stale_marks(context: Context, notes: Sequence[Stored]) -> dict[str, list[str]]:
    """For a view that has no room for the other marks. Only stale notes are in it."""
    return {
        id: marks[:MOST_REMARKS]
        for id, found in verdicts(context, notes).items()
        if (marks := list(dict.fromkeys(one.mark for one in found if one.stale)))
    }


def current(context: Context, found: list[Found], *, archived_too: bool = False) -> list[Found]:
    """Each fact once, in its current version."""
    retired = superseded_among(context, (one.stored for one in found))
    heirs = context.team.heirs if context.team else {}
    facts: dict[str, Found] = {}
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
            one = Found(new, match, [_replacing(context, old, new)])
        facts[new.id] = _joined(facts[new.id], one) if new.id in facts else one
    return list(facts.values())


def _joined(first: Found, other: Found) -> Found:
    """The versions of a fact split a search's confidence, and any one of them leads to it."""
    match, marks = first.match, first.marks
    if match and other.match:
        match = replace(match, confidence=min(match.confidence + other.match.confidence, 1))
    if not any(mark.startswith("replaces") for mark in marks):
        marks = [*marks, *(mark for mark in other.marks if mark.startswith("replaces"))]
    return Found(first.stored, match, marks)


def _replacing(context: Context, old: Stored, new: Stored) -> str:
    if old.id in new.memory.cites:
        return f"replaces {old.id}, merged into it"
    text = " ".join(old.memory.text[: 2 * _QUOTED_CHARACTERS].split())
    quoted = clipped(text, _QUOTED_CHARACTERS)
    return f'replaces {old.id} of {_day(context, old.memory.created_at)}, "{quoted}"'


def _conflict(note: Stored) -> str:
    wordings = rivals_of(note.record).get("content", [])[:MOST_REMARKS]
    quoted = "".join(
        f', "{" ".join(str(one).split())[: 2 * _QUOTED_CHARACTERS]}"' for one in wordings
    )
    return f"in conflict with an edit on another machine{quoted}"


def _retirement(context: Context, note: Stored) -> list[str]:
    return [
        "superseded by a note since forgotten"
        if later.erased
        else f"superseded by {later.id} on {_day(context, replaced_on(later, note.id))}"
        for later in successors(context, note.record)[-1:]
    ]


def _rivals(
    context: Context, notes: Sequence[Stored], count: int | None, seek: bool
) -> dict[str, list[Stored]]:
    short = [
        (place, note, claim)
        for place, note in enumerate(notes[:COMPARED])
        if note.memory.form == "note" and (claim := Claim(note.memory)).opening
    ]
    rivals: dict[str, list[Stored]] = {}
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


def _newer_first(found: list[Found], rivals: dict[str, list[Stored]]) -> list[Found]:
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
    context: Context, found: list[Found], rivals: dict[str, list[Stored]]
) -> list[Found]:
    checked = verdicts(context, [one.stored for one in found])
    conflicts = {one.stored.id for one in found if rivals_of(one.stored.record)}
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
