"""Operations that change, review and retag notes."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field

from byheart.consolidation.summaries import drop_outdated_lines
from byheart.domain import facets
from byheart.domain.records import Memory, MemoryType, project_of
from byheart.errors import InvalidInput
from byheart.memory import edit as editing
from byheart.memory import review
from byheart.memory.anchors.notes import given_anchors
from byheart.memory.context import Context, Reach, subtree_named
from byheart.memory.drafts import mask_value
from byheart.memory.edit import retag, tag_counts
from byheart.memory.history import HistoryEntry, report_carried_over, superseded_among, timeline
from byheart.memory.read import stale_marks
from byheart.memory.review import Concern, Kind
from byheart.memory.search import SearchHit, count_of, newest
from byheart.memory.stored import PROPOSAL_TAG, StoredMemory, changed_fields, editable_fields
from byheart.memory.triggers import replace_triggers
from byheart.operations.arguments import Seen, Unlisted, Unsplit
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import Hit, MemoryView, ResultPart
from byheart.search import CURRENT_NOTES
from byheart.text.strings import clip

Ids = Annotated[list[str], Field(min_length=1)]
Spellings = Annotated[list[str] | None, Unsplit]


class Changed(MemoryView, Result):
    change: str

    def text(self) -> str:
        return f"{self.change} {self.id}"


class Undone(MemoryView, Result):
    undone: str
    """The change that was reversed."""

    def text(self) -> str:
        return f"undid: {self.undone}\n{self.line(self.content[:200])}"


class History(Result):
    events: list[HistoryEntry]

    def text(self) -> str:
        return "\n".join(
            f"{event.at:%Y-%m-%d %H:%M} {event.id} {event.change}"
            + (f": {event.content}" if event.content else "")
            for event in self.events
        )


class Moved(Result):
    change: str
    ids: list[str]
    not_found: list[str]

    @classmethod
    def of(cls, context: Context, change: str, asked: list[str], moved: list[StoredMemory]) -> Self:
        known = context.load(asked)
        missing = [id for id in asked if id not in known]
        return cls(change=change, ids=[stored.id for stored in moved], not_found=missing)

    def text(self) -> str:
        missing = f"\nNot found: {', '.join(self.not_found)}" if self.not_found else ""
        return f"{self.change} {len(self.ids)}{missing}"


@operation(
    "manage",
    idempotent=True,
    commands=[
        Command("pin", "id", "Show a note in every briefing, and never archive it.", omit="pinned"),
        Command("unpin", "id", "Take a note's pin away.", fixed={"pinned": False}),
    ],
)
def pin(context: Context, id: str, pinned: bool = True) -> Changed:
    """Pin a note, so that every briefing shows it and no cleanup archives it, or unpin it."""
    change = "pinned" if pinned else "unpinned"
    return Changed.of(context, editing.edit(context, id, change, pinned=pinned), change=change)


@operation(
    "manage",
    idempotent=True,
    commands=[
        Command(
            "edit",
            "id content...",
            spell={"tags": "-t --tags", "guards": "--guard"},
            comma_separated="tags",
            help={
                "tags": "In place of its tags: a,b",
                "triggers": "In place of its triggers; '' for none",
                "guards": "In place of its guards; '' for none",
            },
        )
    ],
)
def edit(
    context: Context,
    id: str,
    content: str | None = None,
    title: Annotated[str | None, Field(description="Empty removes it")] = None,
    tags: Annotated[list[str] | None, Field(description="In place of its tags")] = None,
    type: MemoryType | None = None,
    anchors: Annotated[list[str] | None, Unsplit, Field(description="As for remember")] = None,
    triggers: Annotated[Spellings, Field(description="In place of those that do not guard")] = None,
    guards: Annotated[Spellings, Field(description="In place of those that do")] = None,
    subtree: Annotated[str | None, Field(description="Empty removes it")] = None,
    seen: Seen = None,
) -> Changed:
    """Correct a note in place. The earlier version stays in its history."""
    named = {"content": content, "title": title, "tags": tags, "type": type, "subtree": subtree}
    named |= {"anchors": anchors, "triggers": triggers, "guards": guards}
    given = {name: value for name, value in named.items() if value is not None}
    if not given:
        raise InvalidInput("Nothing to change. Give content, title, tags or another field.")
    fields = changed_fields(given, seen)
    anchors, triggers, guards = (
        fields.pop(name, None) for name in ("anchors", "triggers", "guards")
    )
    if fields.get("title") == "":
        fields["title"] = None
    if "subtree" in fields:
        folder = fields["subtree"] = subtree_named(context, fields["subtree"])
        if folder and context.checkout and not (context.checkout.root / folder).is_dir():
            context.notice(f"The project has no folder {folder}. Check its spelling.")
    cited = None if anchors is None else given_anchors(context, anchors, context.require(id).space)

    def derive(memory: Memory) -> dict[str, Any]:
        derived: dict[str, Any] = {}
        if cited is not None:
            derived["anchors"] = cited + tuple(
                anchor for anchor in memory.anchors if not anchor.given
            )
        if triggers is not None or guards is not None:
            derived["triggers"] = mask_value(
                context, replace_triggers(memory.triggers, triggers, guards)
            )
        return derived

    edited = editing.edit(context, id, seen=seen, derive=derive, **fields)
    return Changed.of(context, edited, change="edited")


@operation(
    "manage",
    idempotent=True,
    commands=[
        Command(
            "confirm",
            "id beside",
            "Say that a note still holds, also BESIDE those that it resembles.",
        )
    ],
)
def confirm(
    context: Context,
    id: str,
    beside: Annotated[list[str] | None, Field(description="Like notes that hold too")] = None,
) -> Changed:
    """Say that a note still holds, which clears its stale mark and its place in the review."""
    return Changed.of(context, editing.confirm(context, id, beside or ()), change="confirmed")


@operation(
    "manage",
    idempotent=True,
    aliases={"id": "ids"},
    commands=[
        Command(
            "supersede",
            "ids",
            spell={"by": "--by ID"},
            help={"by": "The note that holds in their place"},
        )
    ],
)
def supersede(context: Context, ids: Ids, by: str) -> Changed:
    """Retire notes in favour of one that is saved already. They stay as dated history."""
    kept = editing.supersede(context, ids, by)
    report_carried_over(context, ids, kept)
    return Changed.of(context, kept, change=f"superseded {', '.join(ids)} by")


@operation("manage", commands=[Command("merge", "ids")])
def merge(
    context: Context,
    ids: Ids,
    content: Annotated[str | None, Field(description="Default: their texts, joined")] = None,
    seen: Seen = None,
) -> Changed:
    """Put one new note in place of several. They stay as dated history."""
    merged = editing.merge(context, ids, content, seen).stored
    report_carried_over(context, ids, merged)
    return Changed.of(context, merged, change="merged into")


@operation("manage", commands=[Command("undo", "id", omit="at")])
def undo(
    context: Context,
    id: str,
    at: Annotated[
        datetime | None, Unlisted, Field(description="Only if the change was made then")
    ] = None,
) -> Undone:
    """Reverse the latest change to a note: an edit, a supersession, a merge or archiving."""
    note, undone = editing.undo(context, id, at)
    return Undone.of(context, note, undone=undone)


@operation("manage", read_only=True, commands=[Command("history", "id")])
def history(context: Context, id: str) -> History:
    """Show how a note changed, with the notes that it replaced or was replaced by."""
    events = timeline(context, context.require(id))
    zone = context.caller.zone
    return History(events=[replace(event, at=event.at.astimezone(zone)) for event in events])


@operation(
    "manage",
    idempotent=True,
    aliases={"id": "ids"},
    commands=[Command("archive", "ids", fails_if="not_found")],
)
def archive(context: Context, ids: Ids) -> Moved:
    """Put notes aside. Recall finds them only when nothing else fits, and restore undoes it."""
    return Moved.of(context, "archived", ids, editing.archive(context, ids))


@operation("manage", idempotent=True, aliases={"id": "ids"}, commands=[Command("restore", "ids")])
def restore(context: Context, ids: Ids) -> Moved:
    """Take notes out of the archive."""
    restored = editing.restore(context, ids)
    if retired := superseded_among(context, context.load(ids).values()):
        context.notice(f"Still superseded, until an undo: {', '.join(sorted(retired))}")
    return Moved.of(context, "restored", ids, restored)


EXCERPT_CHARACTERS = 200


class Excerpt(ResultPart):
    text: str
    is_archived: bool


class Excerpts(Result):
    memories: dict[str, Excerpt]
    """By id, without those that were forgotten."""

    def text(self) -> str:
        return "\n".join(f"{id} {excerpt.text}" for id, excerpt in self.memories.items())


@operation(None, read_only=True)
def excerpts(context: Context, ids: Annotated[list[str], Field(max_length=1000)]) -> Excerpts:
    """Show how each of these memories begins. It does not count as using them."""
    found = {
        id: drop_outdated_lines(context, note).memory for id, note in context.load(ids).items()
    }
    return Excerpts(
        memories={
            id: Excerpt(
                text=clip(
                    ": ".join(filter(None, (memory.title, memory.content))), EXCERPT_CHARACTERS
                ),
                is_archived=bool(memory.archived_at),
            )
            for id, memory in found.items()
        }
    )


KINDS: tuple[Kind, ...] = get_args(Kind)
CHECKED_FOR_EACH_PAIRED = 5
"""Checking a note against the code costs less than pairing it."""


class ReviewItem(ResultPart):
    kind: Kind
    reason: str
    memories: list[Hit]
    """Of two, the newer comes first."""
    guards: dict[str, list[str]]
    """Those of each memory, by its id, as with the next."""
    triggers: dict[str, list[str]]

    def text(self) -> str:
        return "\n".join([f"{self.kind}: {self.reason}", *(f"  {h.text()}" for h in self.memories)])


_PROPOSED = CURRENT_NOTES.having(facets.tag(PROPOSAL_TAG))


class ReviewQueue(Result):
    items: list[ReviewItem]
    total: int
    offset: int
    counts: dict[Kind, int]
    notes: int
    compared: int
    """How many of the notes were searched for pairs."""
    has_checkout: bool
    """Without one, no note is found stale."""

    def text(self) -> str:
        hidden = max(self.total - self.offset - len(self.items), 0)
        lines = [item.text() for item in self.items] + [f"And {hidden:,} more."] * bool(hidden)
        return "\n".join(lines) or "Nothing to review."


@operation(
    "manage",
    read_only=True,
    slow=True,
    commands=[
        Command(
            "review",
            summary="Walk through proposed, stale, conflicting, duplicate and long-unused notes.",
            omit="limit offset window",
            spell={"kinds": "--kind"},
            help={"unused_days": "When a note counts as unused"},
        )
    ],
)
def review_queue(
    context: Context,
    kinds: Annotated[list[Kind] | None, Field(description="Default: all")] = None,
    unused_days: Annotated[int, Field(ge=1, le=36500)] = 180,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
    window: Annotated[int | None, Field(ge=2, description="Pair only the newest so many")] = None,
) -> ReviewQueue:
    """List notes that are proposed for the team, stale, disagreeing, alike or long unused.

    Deal with each by confirm, edit, merge, supersede, archive or forget.
    """
    wanted, concerns, spaces, compared = kinds or KINDS, list[Concern](), context.spaces(), 0
    for space in spaces:
        if "proposed" in wanted and project_of(space):
            proposed = newest(context, [space], _PROPOSED, None)
            concerns += (Concern("proposed", (note,), _proposal(note)) for note in proposed)
        if "stale" in wanted and context.checkout:
            concerns += review.stale(context, _anchored(context, space, window))
        if "conflict" in wanted or "duplicate" in wanted:
            compared += len(notes := newest(context, [space], CURRENT_NOTES, window))
            concerns += (
                concern for concern in review.alike(context, space, notes) if concern.kind in wanted
            )
    concerns.sort(key=lambda concern: KINDS.index(concern.kind))
    # Of these there may be very many, so only the page's are read.
    idle = _idle_days(context, spaces, unused_days) if "unused" in wanted else {}
    first, end = (max(place - len(concerns), 0) for place in (offset, offset + limit))
    page = concerns[offset : offset + limit] + [
        Concern("unused", (note,), f"not used for {int(idle[id]):,} days")
        for id, note in context.load(list(idle)[first:end]).items()
    ]
    stale = stale_marks(
        context, [n for concern in page if concern.kind != "stale" for n in concern.notes]
    )
    items = [
        ReviewItem(
            kind=concern.kind,
            reason=concern.reason,
            memories=[
                Hit.found(context, SearchHit(note, None, stale.get(note.id, [])))
                for note in concern.notes
            ],
            guards={note.id: editable_fields(note.memory)["guards"] for note in concern.notes},
            triggers={note.id: editable_fields(note.memory)["triggers"] for note in concern.notes},
        )
        for concern in page
    ]
    counts = Counter(concern.kind for concern in concerns)
    counts["unused"] = len(idle)
    return ReviewQueue(
        items=items,
        total=counts.total(),
        offset=offset,
        counts={kind: counts[kind] for kind in KINDS if kind in wanted},
        notes=count_of(context, spaces, CURRENT_NOTES),
        compared=compared,
        has_checkout=context.checkout is not None,
    )


def _anchored(context: Context, space: str, window: int | None) -> list[StoredMemory]:
    most = window and window * CHECKED_FOR_EACH_PAIRED
    notes = newest(context, [space], CURRENT_NOTES.having(facets.ANCHORED), most and most + 1)
    if most and len(notes) > most:
        context.notice(f"Only the newest {most:,} notes that cite code were checked against it.")
    return notes[:most]


def _proposal(note: StoredMemory) -> str:
    """All that the user agrees to, beside its text."""
    memory = note.memory
    named = [trigger for trigger in memory.triggers if not trigger.derived]
    effects = [f"{'guards' if trigger.guard else 'on'} {trigger.spelling}" for trigger in named]
    effects += ["pinned"] * memory.pinned + [f"titled {memory.title}"] * bool(memory.title)
    return "; ".join(["to share with the team", *effects])


def _idle_days(context: Context, spaces: list[str], least: int) -> dict[str, float]:
    from byheart.stats.counts import memory_columns

    notes = memory_columns(context, spaces, CURRENT_NOTES.without(facets.PINNED))
    days = notes.idle_days(context.now)
    return notes.named(days > least, days)


Tags = Annotated[list[str], Field(min_length=1, max_length=1000), Unsplit]


class Tag(ResultPart):
    name: str
    count: int
    """Of current memories."""
    total: int
    """With the archived and superseded ones."""
    archived: int
    superseded: int


class TagList(Result):
    tags: list[Tag]
    total: int
    offset: int

    def text(self) -> str:
        lines = [f"{tag.count:>7,}  {tag.name}" for tag in self.tags] or ["No tags found."]
        if (shown := self.offset + len(self.tags)) < self.total:
            lines.append(f"{self.total - shown:,} more, from offset {shown}.")
        return "\n".join(lines)


class Retagged(Result):
    changed: int

    def text(self) -> str:
        return f"changed {self.changed:,}"


@operation(
    "manage",
    read_only=True,
    commands=[
        Command(
            "tags list",
            "search",
            "List the tags, or those whose names hold SEARCH, with their counts.",
        )
    ],
)
def list_tags(
    context: Context,
    search: Annotated[str, Field(description="Only names that hold this")] = "",
    order: Literal["count", "name"] = "count",
    scope: Reach = "all",
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> TagList:
    """List the tags, with how many memories have each."""
    spaces, wanted = context.spaces(scope), search.strip().casefold()
    counts = tag_counts(context, spaces)
    names = sorted(name for name in counts.total if wanted in name.casefold())
    names.sort(key=str.casefold)
    if order == "count":
        names.sort(key=lambda name: -counts.current[name])
    page = names[offset : offset + limit]
    tags = [
        Tag(
            name=name,
            count=counts.current[name],
            total=counts.total[name],
            archived=counts.archived[name],
            superseded=counts.superseded[name],
        )
        for name in page
    ]
    return TagList(tags=tags, total=len(names), offset=offset)


@operation("manage", idempotent=True, slow=True, commands=[Command("tags rename", "tag to")])
def rename_tag(context: Context, tag: str, to: str, scope: Reach = "all") -> Retagged:
    """Rename a tag on every memory that has it. Each keeps the change in its history."""
    return merge_tags(context, [tag], to, scope)


@operation(
    "manage",
    idempotent=True,
    slow=True,
    commands=[Command("tags merge", "tags", help={"into": "The tag that replaces them"})],
)
def merge_tags(context: Context, tags: Tags, into: str, scope: Reach = "all") -> Retagged:
    """Put one tag in place of several. Each memory keeps the change in its history."""
    return Retagged(changed=retag(context, context.spaces(scope), tags, into))


@operation("manage", idempotent=True, slow=True, commands=[Command("tags remove", "tags")])
def remove_tags(context: Context, tags: Tags, scope: Reach = "all") -> Retagged:
    """Take tags off every memory that has them. The memories stay, with the change in history."""
    return Retagged(changed=retag(context, context.spaces(scope), tags, None))
