"""The one read path, behind recall, lists, the other systems' tools and the hooks.

A read has `Sources`, which say where to look and which team notes it may see, and then

- `search` answers a `ReadRequest`. It is `find_matches`, then `resolve`, which a caller that has
  a ranking of its own may call apart;
- `newest` lists by date;
- `get` reads by id.

Each returns notes with their marks: what a reader must know before trusting them.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from byheart.domain import facets
from byheart.domain.merge import conflicts_of
from byheart.memory.anchors.notes import verdicts
from byheart.memory.associations import associate
from byheart.memory.context import Context
from byheart.memory.contradictions import Claim
from byheart.memory.history import current_version, replaced_on, successors, superseded_among
from byheart.memory.neighbours import Neighbours, find_neighbours
from byheart.memory.search import SearchHit, Signals, Sources
from byheart.memory.stored import StoredMemory
from byheart.memory.usage import count_recall
from byheart.search import CURRENT, Filter, catching_up_once
from byheart.text.strings import clip

SPARE = 2
"""Hits beyond those asked for, among which a note may contradict the last ones."""
MOST_REMARKS = 2
_QUOTED_CHARACTERS = 80
_MOST_SEARCHED = 2000
_EARLIER_WORDING_MATCHES = 0.5


@dataclass(frozen=True, slots=True)
class ReadRequest:
    """What a search asks for. With a blank query, the newest notes match."""

    query: str
    filter: Filter = CURRENT
    count: int = 5
    signals: Signals = "all"
    associative: bool = False
    """Go on from the matches, along links and shared names."""
    deep: bool = False
    explain: bool = False
    as_of: datetime | None = None
    """Answer with what held just before this time, in the words that it had then."""
    archive_fallback: bool = False
    """Search the archive too, if no current note fits."""
    count_use: bool = True
    """Count the hits that fit as used. A look at the ranking or at the past never does."""


@catching_up_once()
def search(sources: Sources, request: ReadRequest) -> list[SearchHit]:
    """The best notes for the request, each fact once and in its current version."""
    if request.as_of:
        return _search_as_of(sources, request, request.as_of)
    if facets.ARCHIVED in request.filter.all_of:  # the archive is shown as it is
        hits = _annotate_hits(sources, find_matches(sources, request))
    else:
        hits = _widen(
            sources,
            request,
            lambda found: resolve(
                sources, found, request.count, as_a_whole=True, query=request.query
            ),
        )
        if request.archive_fallback and not any(map(_fits, hits)):
            hits = _add_archived(sources, request, hits)
    if request.count_use and not request.explain:
        count_recall(sources.context, hits)
    return hits


@catching_up_once()
def newest(sources: Sources, filter: Filter, count: int, offset: int = 0) -> list[SearchHit]:
    """A page of the notes that pass the filter, newest first."""
    return annotate(sources, sources.newest(filter, count, offset))


def get(sources: Sources, ids: Collection[str], as_of: datetime | None = None) -> list[SearchHit]:
    """The notes of these ids that exist, even if they are archived or superseded."""
    notes = list(sources.load(ids).values())
    if as_of is None:
        return annotate(sources, notes, find_contradictions=True)
    then = (note.on(as_of) for note in notes if note.memory.created_at < as_of)
    return _add_team_marks(sources, map(SearchHit, then))


def find_matches(sources: Sources, request: ReadRequest) -> list[SearchHit]:
    """The first step of `search`. Superseded notes match too: they lead to their replacements."""
    filter, count = replace(request.filter, superseded=None), request.count
    if not request.query.strip():
        return list(map(SearchHit, sources.newest(filter, count)))
    hits = sources.matches(
        request.query,
        filter,
        count,
        signals=request.signals,
        deep=request.deep,
        explain=request.explain,
    )
    return associate(sources, hits, filter, count) if request.associative else hits


def resolve(
    sources: Sources,
    notes: Iterable[SearchHit | StoredMemory],
    count: int | None = None,
    *,
    find_contradictions: bool = False,
    as_a_whole: bool = False,
    query: str = "",
) -> list[SearchHit]:
    """The second step of `search`: the first `count` notes as they may be shown.

    A superseded note gives way to its replacement. A note with a newer one on its subject keeps
    its place, and a mark quotes that one, or only names it if the result has it and is shown
    `as_a_whole`. Notes beyond `count` are only compared; `find_contradictions` searches for more.
    Of two that contradict each other and that `query` cannot tell apart, the newer is listed first.
    """
    hits = [SearchHit(note) if isinstance(note, StoredMemory) else note for note in notes]
    hits = _current_versions(sources, hits)
    stored = [hit.stored for hit in hits]
    neighbours = find_neighbours(sources, stored, count, search=find_contradictions)
    shown = {note.id for note in stored[:count]} if as_a_whole else ()
    hits = neighbours.put_newer_first(hits[:count], query) if query else hits[:count]
    return _add_marks(sources, hits, neighbours, shown)


def annotate(
    sources: Sources, notes: Sequence[StoredMemory], *, find_contradictions: bool = False
) -> list[SearchHit]:
    """These very notes, in this order, with their marks."""
    context = sources.context
    superseded = superseded_among(context, notes)
    hits = [
        SearchHit(note, None, _superseded_marks(context, note) if note.id in superseded else [])
        for note in notes
    ]
    current = [note for note in notes if not (note.id in superseded or note.memory.archived_at)]
    neighbours = find_neighbours(sources, current, None, search=find_contradictions)
    return _add_marks(sources, hits, neighbours, {note.id for note in notes})


def stale_marks(context: Context, notes: Sequence[StoredMemory]) -> dict[str, list[str]]:
    """The marks of those notes that are stale, for a view with no room for other marks."""
    return {
        id: marks[:MOST_REMARKS]
        for id, found in verdicts(context, notes).items()
        if (marks := list(dict.fromkeys(verdict.mark for verdict in found if verdict.stale)))
    }


def _widen(
    sources: Sources, request: ReadRequest, reduce: Callable[[list[SearchHit]], list[SearchHit]]
) -> list[SearchHit]:
    """Search further while many versions of one fact leave fewer hits than were asked for."""
    wanted = request.count + SPARE
    while True:
        kept = reduce(found := find_matches(sources, replace(request, count=wanted)))
        if len(kept) >= request.count or len(found) < wanted or wanted >= _MOST_SEARCHED:
            return kept
        wanted *= 4


def _add_archived(sources: Sources, request: ReadRequest, hits: list[SearchHit]) -> list[SearchHit]:
    """The hits, after the archived notes that fit."""
    filter, count = replace(request.filter, superseded=None), request.count
    if not sources.count(filter.having(facets.ARCHIVED)):
        return hits
    # Searched together, so that both are weighed against the same words.
    both = replace(request, filter=filter.allowing(facets.ARCHIVED), count=count + SPARE)
    together = _current_versions(sources, find_matches(sources, both), archived_too=True)
    fitting = resolve(sources, [hit for hit in together if _fits(hit)], count)
    ids = {hit.stored.id for hit in fitting}
    return [*fitting, *(hit for hit in hits if hit.stored.id not in ids)][:count]


def _fits(hit: SearchHit) -> bool:
    return hit.match is not None and hit.match.fits


def _annotate_hits(sources: Sources, hits: list[SearchHit]) -> list[SearchHit]:
    marked = annotate(sources, [hit.stored for hit in hits])
    return [replace(new, match=old.match) for new, old in zip(marked, hits, strict=True)]


def _search_as_of(sources: Sources, request: ReadRequest, when: datetime) -> list[SearchHit]:
    filter = request.filter.allowing(facets.ARCHIVED)  # it may have been archived since
    filter = replace(filter, superseded=None, until=min(filter.until or when, when))
    query = request.query.strip()
    reworded = _by_earlier_wording(sources, filter, when, query) if query else []

    def reduce(found: list[SearchHit]) -> list[SearchHit]:
        return _versions_as_of(sources.context, [*reworded, *found], when)[: request.count]

    return _add_team_marks(sources, _widen(sources, replace(request, filter=filter), reduce))


def _versions_as_of(context: Context, hits: list[SearchHit], when: datetime) -> list[SearchHit]:
    superseded = superseded_among(context, (hit.stored for hit in hits))
    held: dict[str, SearchHit] = {}
    for hit in hits:
        found = hit.stored
        note = current_version(context, found, when) if found.id in superseded else found
        if note and note.id not in held and not (then := note.on(when)).memory.archived_at:
            match = hit.match if then.memory.text == found.memory.text else None
            marks = [] if then.memory.text == note.memory.text else ["edited since"]
            marks += ["superseded since"] if superseded_among(context, [note]) else []
            held[note.id] = SearchHit(then, match, marks)
    return list(held.values())


def _by_earlier_wording(
    sources: Sources, filter: Filter, when: datetime, query: str
) -> list[SearchHit]:
    """The index knows only today's wording, so notes edited since are matched by their words."""
    edited = sources.newest(filter.having(facets.REWORDED), None)
    shares = {}
    for note in edited:
        asked = Claim(note.memory.model_copy(update={"content": query, "title": None})).words
        earlier = len(asked & Claim(note.on(when).memory).words)
        if earlier > len(asked & Claim(note.memory).words):
            shares[note.id] = earlier / len(asked)
    matching = [note for note in edited if shares.get(note.id, 0) >= _EARLIER_WORDING_MATCHES]
    return [SearchHit(note) for note in sorted(matching, key=lambda note: -shares[note.id])]


def _current_versions(
    sources: Sources, hits: list[SearchHit], *, archived_too: bool = False
) -> list[SearchHit]:
    """Each fact once, in its current version."""
    context = sources.context
    superseded = superseded_among(context, (hit.stored for hit in hits))
    by_team = sources.team.replacements if sources.team else {}
    facts: dict[str, SearchHit] = {}
    for hit in hits:
        old = hit.stored
        new = current_version(context, old) if old.id in superseded else old
        if new and new.id in by_team:  # the team edited or superseded its shared copy
            new = sources.load([by_team[new.id]]).get(by_team[new.id])
        if new is None:  # its replacement was forgotten
            continue
        if new is not old:
            if new.memory.archived_at and not (archived_too or old.memory.archived_at):
                continue
            match = hit.match and replace(hit.match, id=new.id, span=(0, len(new.memory.text)))
            hit = SearchHit(new, match, [_replacement_mark(context, old, new)])
        facts[new.id] = _join(facts[new.id], hit) if new.id in facts else hit
    return list(facts.values())


def _join(first: SearchHit, other: SearchHit) -> SearchHit:
    """The versions of a fact split a search's confidence, and any one of them leads to it."""
    match, marks = first.match, first.marks
    if match and other.match:
        match = replace(match, confidence=min(match.confidence + other.match.confidence, 1))
    if not any(mark.startswith("replaces") for mark in marks):
        marks = [*marks, *(mark for mark in other.marks if mark.startswith("replaces"))]
    return SearchHit(first.stored, match, marks)


def _add_marks(
    sources: Sources, hits: list[SearchHit], neighbours: Neighbours, shown: Collection[str]
) -> list[SearchHit]:
    checked = verdicts(sources.context, [hit.stored for hit in hits])
    result = []
    for hit in _add_team_marks(sources, hits):
        note, marks = hit.stored, neighbours.marks(hit.stored, shown)
        if conflicts_of(note.record):
            marks.append(_conflict_mark(note))
        if note.id in checked:
            stale_first = sorted(checked[note.id], key=lambda verdict: not verdict.stale)
            remarks = dict.fromkeys(verdict.mark for verdict in stale_first if verdict.remark)
            marks += list(remarks)[:MOST_REMARKS]
        result.append(replace(hit, marks=[*hit.marks, *marks]) if marks else hit)
    return result


def _add_team_marks(sources: Sources, hits: Iterable[SearchHit]) -> list[SearchHit]:
    """Says which file a team note is from and whether it is approved, or that a note is shared."""
    marks = sources.team.marks if sources.team else {}
    return [
        replace(hit, marks=[*marks[hit.stored.id], *hit.marks]) if hit.stored.id in marks else hit
        for hit in hits
    ]


def _replacement_mark(context: Context, old: StoredMemory, new: StoredMemory) -> str:
    if old.id in new.memory.cites:
        return f"replaces {old.id}, merged into it"
    text = " ".join(old.memory.text[: 2 * _QUOTED_CHARACTERS].split())
    quoted = clip(text, _QUOTED_CHARACTERS)
    return f'replaces {old.id} of {_day(context, old.memory.created_at)}, "{quoted}"'


def _conflict_mark(note: StoredMemory) -> str:
    wordings = conflicts_of(note.record).get("content", [])[:MOST_REMARKS]
    quoted = "".join(
        f', "{" ".join(str(wording).split())[: 2 * _QUOTED_CHARACTERS]}"' for wording in wordings
    )
    return f"in conflict with an edit on another machine{quoted}"


def _superseded_marks(context: Context, note: StoredMemory) -> list[str]:
    return [
        "superseded by a note since forgotten"
        if later.erased
        else f"superseded by {later.id} on {_day(context, replaced_on(later, note.id))}"
        for later in successors(context, note.record)[-1:]
    ]


def _day(context: Context, when: datetime) -> str:
    return when.astimezone(context.caller.zone).date().isoformat()
