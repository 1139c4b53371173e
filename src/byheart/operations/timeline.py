"""Operations on a project's timeline: listing it, and opening a session or a commit."""

from bisect import bisect_right
from collections import defaultdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from byheart.errors import NotFound
from byheart.memory.context import Context
from byheart.memory.erase import with_copies
from byheart.memory.read import annotate
from byheart.memory.search import Sources
from byheart.memory.stored import StoredMemory
from byheart.operations.deliveries import Delivered, describe_deliveries
from byheart.operations.registry import Result, operation
from byheart.operations.views import Hit, ResultPart

if TYPE_CHECKING:
    from byheart.sessions.timeline import TimelineEntry

_LISTED_FILES = 3
_LISTED_MEMORIES = 10
_MOST_DELIVERIES = 20_000
_NO_ENTRY = "There is no such session, turn or commit. Find its id with `timeline`."


class EntryView(ResultPart):
    id: str
    kind: Literal["session", "commit"]
    title: str
    at: datetime
    """Of the latest activity."""
    turns: int
    files: list[str]
    """Those that it changed. In a list, only the first."""
    file_count: int
    branches: list[str]
    agents: list[str]

    @classmethod
    def of(
        cls, context: Context, entry: "TimelineEntry", title: str, files: int | None = None
    ) -> Self:
        return cls(
            id=entry.id,
            kind=entry.kind,
            title=title,
            at=datetime.fromtimestamp(entry.time, context.caller.zone),
            turns=0 if entry.commit else len(entry.turns),
            files=entry.files[:files],
            file_count=len(entry.files),
            branches=entry.branches,
            agents=entry.agents,
        )


class Timeline(Result):
    entries: list[EntryView]
    total: int
    offset: int
    branches: list[str]
    """All that there are to filter by, as with the next."""
    agents: list[str]


class Told(ResultPart):
    """One answer of a hook."""

    at: datetime
    subagent: str
    deliveries: list[Delivered] = []
    text: str | None = None
    """Word for word. None once anything that it quotes has been erased."""
    tokens: int | None = None
    stopped: bool = False


class TurnView(ResultPart):
    id: str
    at: datetime
    request: str
    answers: list[str]
    outcome: str
    edited: list[str]
    told: list[Told]
    saved_meanwhile: list[Hit]
    """Notes that name no session, and were saved during the turn."""


class OpenedEntry(Result):
    entry: EntryView
    offset: int = 0
    message: str = ""
    """A commit's body."""
    made_in: str | None = None
    """The session that made the commit."""
    merged: list[str] = []
    """The sessions that were merged into this one."""
    told: list[Told] = []
    """Before the first turn."""
    turns: list[TurnView] = []
    saved: list[Hit] = []
    saved_count: int = 0


class EpisodesToForget(Result):
    ids: list[str]
    notes: list[Hit]
    """Those that would be erased too, since they were taken from these."""


@operation(None, read_only=True)
def timeline(
    context: Context,
    query: Annotated[str, Field(description="Words that must all occur")] = "",
    file: Annotated[str, Field(description="Part of the path of a changed file")] = "",
    branch: str = "",
    agent: str = "",
    kind: Literal["session", "commit"] | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 25,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Timeline:
    """List the project's sessions and commits, newest first."""
    from byheart.sessions.timeline import find_titles, list_entries, search_entries

    everything, path = list_entries(context), file.strip().replace("\\", "/").casefold()
    found = [
        entry
        for entry in search_entries(context, everything, query)
        if kind in (None, entry.kind)
        if not branch or branch in entry.branches
        if not agent or agent in entry.agents
        if not path or any(path in changed.casefold() for changed in entry.files)
    ]
    titles = find_titles(context, page := found[offset : offset + limit])
    turns = [turn for entry in everything for turn in entry.turns]
    return Timeline(
        entries=[EntryView.of(context, entry, titles[entry.id], _LISTED_FILES) for entry in page],
        total=len(found),
        offset=offset,
        branches=sorted({turn.branch for turn in turns} - {""}),
        agents=sorted({turn.client for turn in turns} - {""}),
    )


@operation(None, read_only=True)
def timeline_entry(
    context: Context,
    id: Annotated[str, Field(description="Of a session, one of its turns, or a commit")],
    limit: Annotated[int, Field(ge=1, le=100, description="Of turns")] = 10,
    offset: Annotated[int | None, Field(ge=0, description="Default: the named turn's page")] = None,
) -> OpenedEntry:
    """Open a commit, or a session with its turns, what it saved and what hooks told it."""
    from byheart.history.turns import load_turns
    from byheart.sessions.timeline import find_saved, find_saved_meanwhile, find_titles

    entry, ids = _find_entry(context, id)
    view = EntryView.of(context, entry, find_titles(context, [entry])[entry.id])
    if entry.commit:
        made_in = entry.turns[0].session if entry.turns else None
        return OpenedEntry(entry=view, message=entry.commit.body, made_in=made_in)
    if offset is None:
        place = next((place for place, turn in enumerate(entry.turns) if turn.id == id), 0)
        offset = place - place % limit
    saved = find_saved(context, ids, entry.turns)
    told = _find_told(context, entry, ids, range(offset, offset + limit))
    if not entry.time:
        times = [note.memory.created_at for note in saved] + [said.at for said in told[""]]
        if not times:
            raise NotFound(_NO_ENTRY)
        view.at = max(times)
    turns = [
        TurnView(
            id=turn.id,
            at=turn.activity.started_at,
            request=turn.request,
            answers=list(turn.answers),
            outcome=turn.outcome,
            edited=list(turn.activity.edited),
            told=told[turn.id],
            saved_meanwhile=_show(context, find_saved_meanwhile(context, turn.activity)),
        )
        for turn in load_turns(context, entry.turns[offset : offset + limit])
    ]
    return OpenedEntry(
        entry=view,
        offset=offset,
        merged=ids[1:],
        told=told[""],
        turns=turns,
        saved=_show(context, saved[:_LISTED_MEMORIES]),
        saved_count=len(saved),
    )


@operation(None, read_only=True)
def preview_forget_session(
    context: Context, id: Annotated[str, Field(description="Of a session, or of one turn")]
) -> EpisodesToForget:
    """Show what was captured of a session or a turn. Pass the ids to forget to erase it."""
    from byheart.sessions.timeline import list_episodes

    entry, ids = _find_entry(context, id)
    episodes = {episode.id: episode for episode in list_episodes(context, ids)}
    if turn := next((turn for turn in entry.turns if turn.id == id), None):
        # A turn names only its last few answers, so the others are known by their time.
        later = (other.started_at for other in entry.turns if other.started_at > turn.started_at)
        end = min(later, default=context.now)
        others = {id for other in entry.turns if other is not turn for id in other.episodes}
        episodes = context.load(turn.episodes) | {
            id: episode
            for id, episode in episodes.items()
            if turn.started_at <= episode.memory.created_at < end and id not in others
        }
    notes = [
        note for note in with_copies(context, episodes).values() if note.memory.form != "episode"
    ]
    return EpisodesToForget(ids=list(episodes), notes=_show(context, notes))


def _find_entry(context: Context, id: str) -> "tuple[TimelineEntry, list[str]]":
    """The entry, and the ids of the sessions that it is made of. An unlisted entry has no time."""
    from byheart.sessions.lookup import sessions_of
    from byheart.sessions.timeline import TimelineEntry, infer_answers, list_entries

    if context.project is None:
        raise NotFound(_NO_ENTRY)
    entries = list_entries(context)
    turns = (turn for entry in entries for turn in entry.turns)
    id = next((turn.session for turn in turns if turn.id == id), id)
    stored = sessions_of(context, context.project.id)
    id = known.id if (known := stored.get(id)) else id
    entry = next((entry for entry in entries if entry.id == id), TimelineEntry(id, "session", 0))
    infer_answers(context, entry, ids := stored.own_ids(id))
    return entry, ids


def _find_told(
    context: Context, entry: "TimelineEntry", ids: list[str], places: range
) -> dict[str, list[Told]]:
    """What hooks said in these turns, by the turn's id, or under "" before the first."""
    from byheart.hooks.journal import DeliveryFilter, journal_keys

    journal, starts = context.services.journal, [turn.started_at for turn in entry.turns]
    # A first conversation begins before its project is registered.
    keys = [*keys, ""] if (keys := journal_keys(context)) else []
    answers: dict[tuple[datetime, str], Told] = {}

    def is_on_page(at: datetime) -> bool:
        return max(bisect_right(starts, at) - 1, 0) in places

    def told_at(at: datetime, conversation: str, session: str) -> Told:
        subagent = conversation.removeprefix(session).lstrip("/")
        return answers.setdefault((at, conversation), Told(at=at, subagent=subagent))

    for id in ids:
        for answer in journal.answers(keys, id):
            if is_on_page(answer.at):
                told = told_at(answer.at, answer.conversation, id)
                told.text, told.tokens = answer.text, answer.tokens
                told.stopped = bool(answer.stopped)
        given, _ = journal.recent(DeliveryFilter(keys, session=id), _MOST_DELIVERIES, 0)
        shown = [delivery for delivery in reversed(given) if is_on_page(delivery.at)]
        for raw, delivery in zip(shown, describe_deliveries(context, shown), strict=True):
            told_at(raw.at, raw.conversation, id).deliveries.append(delivery)
    by_turn: dict[str, list[Told]] = defaultdict(list)
    for (at, _), told in sorted(answers.items()):
        place = bisect_right(starts, at)
        by_turn[entry.turns[place - 1].id if place else ""].append(told)
    return by_turn


def _show(context: Context, notes: list[StoredMemory]) -> list[Hit]:
    return [Hit.found(context, hit) for hit in annotate(Sources(context), notes)]
