"""A project's timeline: its sessions from every client, and its commits, newest first."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from byheart.domain import facets
from byheart.history.commits import Commit, commit_id
from byheart.history.lookup import list_recent_commits
from byheart.history.turns import Activity, load_turns, open_turn_log
from byheart.memory.context import Context
from byheart.memory.search import Sources
from byheart.memory.stored import StoredMemory
from byheart.search import UNARCHIVED, Filter
from byheart.sessions.lookup import sessions_of

_NEWEST_MEMORIES = 300
"""A session that only memories name is listed if one of them is among so many of the newest."""
_MOST_MATCHES = 500
_PROMPTS = Filter().having(facets.tag("user"))
_ANSWERS = Filter().having(facets.tag("assistant"))
_SHORTEST_HASH = len(commit_id("0" * 7))


@dataclass(slots=True)
class TimelineEntry:
    """A session or a commit."""

    id: str
    kind: Literal["session", "commit"]
    time: float
    """Of the latest activity, in Unix seconds."""
    name: str = ""
    """A commit's subject, or the name that a session was given."""
    turns: list[Activity] = field(default_factory=list)
    """Oldest first. Of a commit, the turn that made it."""
    commit: Commit | None = None

    @property
    def files(self) -> list[str]:
        """The files that the session or commit changed."""
        if self.commit:
            return [*self.commit.changed, *self.commit.deleted]
        return _distinct(path for turn in self.turns for path in turn.edited)

    @property
    def branches(self) -> list[str]:
        return _distinct(turn.branch for turn in self.turns)

    @property
    def agents(self) -> list[str]:
        return _distinct(turn.client for turn in self.turns)


def list_entries(context: Context) -> list[TimelineEntry]:
    """Newest first. A session that was merged into another is part of that one."""
    if context.project is None:
        return []
    stored, sessions = sessions_of(context, context.project.id), dict[str, TimelineEntry]()

    def add(id: str, active_at: datetime) -> TimelineEntry:
        known = stored.get(id)
        id, name = (known.id, known.name) if known else (id, "")
        entry = sessions.setdefault(id, TimelineEntry(id, "session", 0, name))
        entry.time = max(entry.time, active_at.timestamp())
        return entry

    for session in stored.all():
        add(session.id, session.last_active)
    by_session = defaultdict(list)
    for turn in _list_turns(context):
        by_session[turn.session].append(turn)
    for id, turns in by_session.items():
        entry = add(id, max(turn.active_at for turn in turns))
        entry.turns = sorted([*entry.turns, *turns], key=lambda turn: turn.started_at)
    for saved in _open_project(context).newest(UNARCHIVED, _NEWEST_MEMORIES):
        if saved.memory.session:
            add(saved.memory.session, saved.memory.created_at)
    makers = {
        commit_id(turn.commit)[:_SHORTEST_HASH]: [turn]
        for entry in sessions.values()
        for turn in entry.turns
        if turn.commit
    }
    commits = [
        TimelineEntry(
            id, "commit", made.time, made.subject, makers.get(id[:_SHORTEST_HASH], []), made
        )
        for id, made in list_recent_commits(context).items()
    ]
    return sorted([*sessions.values(), *commits], key=lambda entry: -entry.time)


def _list_turns(context: Context) -> list[Activity]:
    """Those on record, and one for each other prompt that was captured, as by version 0.1.0."""
    if (log := open_turn_log(context)) is None:
        return []
    recorded = {turn.id: turn for turn in log.all()}
    prompts = context.engine.indexes[log.space].select(_PROMPTS)
    known = context.services.inferred_turns.get(log.space, {})
    others = [id for id, _ in prompts if id not in recorded]
    inferred = {id: known[id] for id in others if id in known}
    for id, episode in context.load([id for id in others if id not in known]).items():
        session, at = episode.memory.session or "", episode.memory.created_at
        inferred[id] = Activity(id=id, session=session, started_at=at, active_at=at)
    context.services.inferred_turns[log.space] = inferred
    return [*recorded.values(), *(turn for turn in inferred.values() if turn.session)]


def infer_answers(context: Context, entry: TimelineEntry, ids: list[str]) -> None:
    """Give each of a session's turns that is not on record the answers that followed its prompt."""
    log, turns = open_turn_log(context), entry.turns
    if log is None or all(log.get(turn.id) for turn in turns):
        return
    starts = [turn.started_at.timestamp() for turn in turns]
    filter = _ANSWERS.having_any(map(facets.session, ids))
    for id, time in context.engine.indexes[log.space].select(filter, newest_first=False):
        place = bisect_right(starts, time) - 1
        if place >= 0 and not log.get((turn := turns[place]).id):
            turns[place] = turn.model_copy(update={"answers": (*turn.answers, id)})


def search_entries(
    context: Context, entries: list[TimelineEntry], query: str
) -> list[TimelineEntry]:
    """The entries with every word of the query in their name, message or one of their memories."""
    if not (context.project and (words := query.casefold().split())):
        return entries

    def matches(text: str) -> bool:
        return all(map(text.casefold().__contains__, words))

    named: set[str] = set()
    # Episodes apart from notes, which mostly name no session and could crowd them out.
    for space in context.spaces("project", episodes=True):
        sources = Sources(context, [space])
        hits = sources.matches(query, UNARCHIVED, _MOST_MATCHES, signals="keywords")
        found = [hit.stored.memory for hit in hits if matches(hit.stored.memory.text)]
        if len(found) == _MOST_MATCHES:
            context.notice("Very many memories match, so sessions may be missing. Add a word.")
        named.update(memory.session for memory in found if memory.session)
    stored = sessions_of(context, context.project.id)
    ids = {known.id if (known := stored.get(id)) else id for id in named}
    return [
        entry
        for entry in entries
        if entry.id in ids
        or matches(f"{entry.id} {entry.name} {entry.commit.body if entry.commit else ''}")
    ]


def find_titles(context: Context, entries: Sequence[TimelineEntry]) -> dict[str, str]:
    """Each entry's title, by id. A conversation goes by its first request."""
    unnamed = {e.turns[0].id: e for e in entries if e.turns and e.name in ("", e.id)}
    first_turns = load_turns(context, (entry.turns[0] for entry in unnamed.values()))
    asked = {unnamed[turn.id].id: turn.title or turn.request[:100] for turn in first_turns}
    return {entry.id: asked.get(entry.id) or entry.name or entry.id for entry in entries}


def find_saved(context: Context, ids: list[str], turns: Sequence[Activity]) -> list[StoredMemory]:
    """What names these sessions or was taken from their turns, but for the turns' own words."""
    own = [*map(facets.session, ids), *(facets.cites(turn.id) for turn in turns)]
    words = tuple(id for turn in turns for id in turn.episodes)
    sources = Sources(context, context.spaces(episodes=True))
    return sources.newest(Filter(except_ids=words).having_any(own), None)


def find_saved_meanwhile(context: Context, turn: Activity) -> list[StoredMemory]:
    """Notes of no session from the time of a turn, since an agent's `remember` names none."""
    during = Filter(since=turn.started_at, until=turn.active_at).having(facets.form("note"))
    notes = Sources(context, context.spaces()).newest(during, 10)
    return [note for note in notes if not (note.memory.session or note.memory.source)]


def list_episodes(context: Context, ids: list[str]) -> list[StoredMemory]:
    """All that hooks captured in these sessions."""
    own = Filter().having(facets.form("episode")).having_any(map(facets.session, ids))
    return _open_project(context).newest(own, None)


def _open_project(context: Context) -> Sources:
    return Sources(context, context.spaces("project", episodes=True))


def _distinct(values: Iterable[str]) -> list[str]:
    return list(filter(None, dict.fromkeys(values)))
