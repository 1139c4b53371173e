"""Operations that save and read notes."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from byheart.domain.merge import conflicts_of
from byheart.domain.records import MemoryType
from byheart.errors import InvalidInput, ModelUnavailable, NotFound
from byheart.memory import read, write
from byheart.memory.anchors.notes import given_anchors
from byheart.memory.context import Context, Scope, subtree_named
from byheart.memory.drafts import Draft, draft
from byheart.memory.history import as_successor, report_carried_over
from byheart.memory.read import ReadRequest
from byheart.memory.search import SearchHit, Sources, explain_missing_model
from byheart.memory.stored import PROPOSAL_TAG
from byheart.memory.triggers import named_triggers
from byheart.memory.usage import count_use
from byheart.operations.arguments import Arguments, Seen, Unlisted, Unsplit
from byheart.operations.earlier_work import WorkView, read_work, recall_work
from byheart.operations.registry import Command, Result, operation
from byheart.operations.reports import briefing
from byheart.operations.selection import Selection, period_of
from byheart.operations.views import ConflictView, Hit, MemoryView
from byheart.search.index import catching_up_once
from byheart.search.queries import POOR_FIT
from byheart.search.ranking.query import FUNCTION_TERMS
from byheart.search.terms import term_hashes
from byheart.team.access import open_sources, open_sources_for_ids

_USUAL_HITS = 5
_NEAR_ZERO = 0.002
"""Hits below this confidence are left out, unless another number of hits is asked for."""

BATCH = 1000
EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)


class NoteArguments(Arguments):
    content: str
    tags: list[str] = []
    scope: Scope = Field("project", description="user: holds in every project")
    type: MemoryType | None = None
    pinned: bool | None = Field(None, description="Show at the start of every conversation")
    triggers: Annotated[list[str], Unsplit] = Field(
        [], description="Deliver on: command:make seed, file:*.sql, error:TEXT"
    )
    guard: bool = Field(False, description="Stop the first matching call")
    subtree: Annotated[str | None, Unlisted, Field(description="Applies only in this folder")] = (
        None
    )
    supersedes: list[str] = Field([], description="Ids of notes that this replaces")
    anchors: list[str] = Field(
        [],
        description="Code that it depends on: path, path#symbol or path#snippet",
        json_schema_extra={"x-unlisted": True, "x-unsplit": True},
    )
    title: Annotated[str | None, Unlisted] = None
    session: Annotated[str | None, Unlisted] = None
    created_at: str | datetime | None = None
    seen: Seen = None

    def to_draft(self, context: Context) -> Draft:
        created_at = self.created_at and period_of(context, "created_at", self.created_at)[0]
        if created_at and not EARLIEST <= created_at <= context.now + timedelta(days=1):
            raise InvalidInput(
                "`created_at` is in the future, or before 1900. Say when it happened."
            )
        scope = self.scope
        if self.supersedes and "scope" not in self.model_fields_set:
            scope = next((old.scope for old in context.load(self.supersedes).values()), scope)
        new = draft(
            context,
            self.content,
            scope=scope,
            supersedes=tuple(dict.fromkeys(self.supersedes)) or None,
            tags=self.tags,
            type=self.type,
            pinned=self.pinned,
            triggers=named_triggers(self.triggers, self.content, guard=self.guard) or None,
            subtree=subtree_named(context, self.subtree) if self.subtree else None,
            title=self.title or None,
            session=self.session or None,
            created_at=created_at or None,
        )
        if self.anchors:
            new = new.with_fields(anchors=given_anchors(context, self.anchors, new.space))
        return as_successor(context, new, self.seen) if self.supersedes else new


class Remembered(MemoryView, Result):
    action: Literal["created", "updated"]
    near: list[Hit] = []
    """Current notes that this one resembles. They are kept."""

    @classmethod
    def from_save(cls, context: Context, saved: write.SaveResult) -> "Remembered":
        near = [
            Hit.found(
                context,
                SearchHit(similar.stored, None, ["disagrees"] * (similar.relation == "disagrees")),
            )
            for similar in saved.near
        ]
        return cls.of(context, saved.stored, action=saved.action, near=near)

    def text(self) -> str:
        replaced = f", superseding {', '.join(self.supersedes)}" if self.supersedes else ""
        lines = [f"{self.action} {self.id}{replaced}"]
        if self.near:
            lines += ["It resembles these, which were kept:", *(hit.text() for hit in self.near)]
            lines.append("If it replaces one, remember it again with `supersedes` set to that id.")
        return "\n".join(lines)


class RememberedMany(Result):
    memories: list[Remembered]

    def text(self) -> str:
        return "\n".join(memory.text() for memory in self.memories)


@operation(
    "core",
    idempotent=True,
    commands=[
        Command(
            "remember",
            "content...",
            "Save a note.",
            spell={
                "pinned": "--pin",
                "supersedes": "--supersedes ID",
                "created_at": "--created-at DATE",
            },
            help={
                "scope": "A user note holds in every project",
                "title": "A short name for it",
                "session": "The conversation or thread that it belongs to",
                "created_at": "When it happened, if not now",
            },
        )
    ],
)
def remember(context: Context, note: NoteArguments) -> Remembered:
    """Save a decision, correction, preference or fix for later conversations.

    One fact a note, with its reason.
    """
    saved = write.remember(context, note.to_draft(context))
    if saved.action == "updated":
        count_use(context, [saved.stored])
    if note.supersedes:
        report_carried_over(context, note.supersedes, saved.stored)
    if PROPOSAL_TAG in note.tags:
        context.notice(
            "Notes in user scope are never shared with the team."
            if saved.stored.scope == "user"
            else "Proposed for the team. The user decides, in `byheart review`."
        )
    return Remembered.from_save(context, saved)


@operation("manage", idempotent=True, slow=True)
def remember_many(context: Context, items: list[NoteArguments]) -> RememberedMany:
    """Save many notes, all searchable on return. If one is invalid, none is saved."""
    drafts = []
    for number, note in enumerate(items):
        try:
            drafts.append(note.to_draft(context))
        except InvalidInput as error:
            raise InvalidInput(f"In `items.{number}`: {error}") from None
    engine = context.engine
    saved = [
        result
        for start in range(0, len(drafts), BATCH)
        for result in write.remember_silently(context, drafts[start : start + BATCH])
    ]
    for note, result in zip(items, saved, strict=True):
        if note.supersedes:
            report_carried_over(context, note.supersedes, result.stored)
    try:
        if engine.model.on_disk:
            engine.embed_queue.drain({new.space for new in drafts})
        else:
            explain_missing_model(context)
    except ModelUnavailable as error:
        explain_missing_model(context, error)
    return RememberedMany(memories=[Remembered.from_save(context, hit) for hit in saved])


class Recalled(Result):
    success: bool = True
    memories: list[Hit]
    earlier_work: list[WorkView] = []

    def text(self) -> str:
        turns = {work.id for work in self.earlier_work}  # each shows its request itself
        lines = [hit.text() for hit in self.memories if hit.id not in turns]
        if self.earlier_work:
            lines += ["Earlier work:", *(work.line for work in self.earlier_work)]
        return "\n".join(lines) or "No memories found."


class RecalledBriefing(Recalled):
    briefing: str

    def text(self) -> str:
        return self.briefing


class MemoryList(Recalled):
    total: int
    offset: int

    def text(self) -> str:
        shown = self.offset + len(self.memories)
        more = f"\n{self.total - shown:,} more, from offset {shown}." if shown < self.total else ""
        return super().text() + more


class Shown(MemoryView, Result):
    triggers: list[str]
    guards: list[str]
    quoted: list[str]
    """The triggers that follow from its text."""
    subtree: str | None
    conflict: ConflictView | None
    work: WorkView | None = None
    """The commit, or the turn that this episode began."""

    @classmethod
    def of_commit(cls, work: WorkView) -> "Shown":
        return cls(
            **work.model_dump(include={"id", "title", "content", "created_at"}),
            tags=[],
            supersedes=[],
            anchors=[],
            triggers=[],
            guards=[],
            quoted=[],
            session=None,
            subtree=None,
            conflict=None,
            memory_type="CodeEdit",
            form="episode",
            scope="project",
            importance=0,
            pinned=False,
            updated_at=work.created_at,
            marks=["commit"],
            work=work,
        )

    def text(self) -> str:
        if self.work:
            return self.work.line
        fields = {
            "id": self.id,
            "title": self.title,
            "type": self.memory_type,
            "scope": self.scope,
            "tags": ", ".join(self.tags),
            "session": self.session,
            "anchors": ", ".join(self.anchors),
            "triggers": ", ".join(self.triggers),
            "guards": ", ".join(self.guards),
            "subtree": self.subtree,
            "marks": "; ".join(self.marks),
            "created": self.created_at.isoformat(" ", "seconds"),
            "updated": self.updated_at.isoformat(" ", "seconds"),
        }
        header = "".join(f"{name + ':':8} {value}\n" for name, value in fields.items() if value)
        return f"{header}\n{self.content}"


@operation(
    "core",
    read_only=True,
    aliases={"limit": "top_k"},
    commands=[
        Command(
            "recall",
            "query...",
            "Find notes by meaning and keyword.",
            spell={"top_k": "-k -n --top-k --limit", "as_of": "--as-of DATE"},
            help={
                "top_k": "How many hits",
                "mode": "How to search",
                "effort": "Deep also reranks turns of conversation",
            },
        )
    ],
)
def recall(
    context: Context,
    selection: Selection,
    query: str = "",
    top_k: Annotated[int, Field(ge=1, le=100)] = _USUAL_HITS,
    mode: Literal["hybrid", "semantic", "associative", "briefing", "rules"] = "hybrid",
    ids: Annotated[list[str] | None, Field(description="Read these in full")] = None,
    effort: Literal["normal", "deep"] = "normal",
    as_of: Annotated[str | datetime | None, Field(description="What held on a date")] = None,
    explain: Annotated[bool, Unlisted, Field(description="Show each signal's share")] = False,
) -> Recalled:
    """Search notes, earlier work and commits by meaning and keyword.

    Use before a task, on an error, or before asking the user. N% is the chance a hit answers.
    Without hooks, use mode briefing first, and mode rules on a risky command or path.
    """
    when = period_of(context, "as_of", as_of)[1] if as_of else None
    if ids:
        return _in_full(open_sources_for_ids(context, ids), ids, when)
    if mode in ("briefing", "rules"):
        return _as_hooks_would(context, mode, query)
    has_query = bool(query.strip())
    if not (has_query or when or selection.narrows):
        raise InvalidInput("`query` is empty. Give a query, or `tags`, `date` or `ids`.")
    sources, filter = (
        selection.sources(context, "all"),
        selection.filter(context, any_tag=has_query),
    )
    if has_query or when:
        request = ReadRequest(
            query,
            filter,
            top_k,
            signals="meaning" if mode == "semantic" else "all",
            associative=mode == "associative",
            deep=effort == "deep",
            explain=explain,
            as_of=when,
            archive_fallback=True,
        )
        found = read.search(sources, request)
        if top_k == _USUAL_HITS and mode != "associative" and not explain:
            found[1:] = [hit for hit in found[1:] if not _is_near_zero(hit, query)]
    else:
        found = read.newest(sources, filter, top_k)
    work = recall_work(context, query, selection, filter, top_k) if has_query and not when else []
    if context.lacks_project and selection.scope != "user":  # also before any project has a note
        context.explain_lack_of_project()
    if not explain:  # hints for an agent; with `explain`, each hit shows its confidence and marks
        _explain_poor_fit(context, found, has_work=bool(work))
        _explain_stale(context, found)
        if not (found or work) and selection.scope != "user":
            _explain_folder(context)
    hits = [Hit.found(context, hit, query, place=place) for place, hit in enumerate(found)]
    return Recalled(memories=hits, earlier_work=work)


def _explain_poor_fit(context: Context, found: list[SearchHit], *, has_work: bool) -> None:
    """Between a good fit and a poor one, the first hit is right too often to be ruled out."""
    fits = [hit.match.fit for hit in found if hit.match and not hit.match.fits]
    if not found or len(fits) < len(found):
        return
    if max(fits) >= POOR_FIT:
        context.notice("Perhaps none of these notes answers; judge them by their text.")
    else:
        subject = "No note fits" if has_work else "Nothing fits"
        context.notice(f"{subject} well; these are only the closest.")


def _is_near_zero(hit: SearchHit, query: str) -> bool:
    """A note that has a word of the query stays: a far better one may have taken its confidence."""
    if hit.match is None or hit.match.confidence >= _NEAR_ZERO:
        return False
    return (set(term_hashes(query)) - FUNCTION_TERMS).isdisjoint(
        term_hashes(hit.stored.memory.text)
    )


@operation("manage", read_only=True, commands=[Command("list")])
@catching_up_once()
def list_memories(
    context: Context,
    selection: Selection,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> MemoryList:
    """List memories, newest first."""
    sources, filter = selection.sources(context, "all"), selection.filter(context)
    page = read.newest(sources, filter, limit, offset)
    if not page and selection.scope != "user":
        _explain_folder(context)
    return MemoryList(
        memories=[Hit.found(context, hit) for hit in page],
        total=sources.count(filter),
        offset=offset,
    )


@operation("manage", read_only=True, commands=[Command("show", "id")])
def show(context: Context, id: str) -> Shown:
    """Show one memory, turn or commit in full."""
    work = next(iter(read_work(context, [id])), None)
    if work and work.kind == "commit":
        return Shown.of_commit(work)
    if not (hits := read.get(open_sources_for_ids(context, [id]), [id])):
        raise NotFound(f"There is no memory {id!r:.80}. Find its id with `recall`.")
    [found] = hits
    memory, record = found.stored.memory, found.stored.record
    named = [trigger for trigger in memory.triggers if not trigger.derived]
    return Shown.of(
        context,
        found.stored,
        found.marks,
        triggers=[trigger.spelling for trigger in named if not trigger.guard],
        guards=[trigger.spelling for trigger in named if trigger.guard],
        quoted=[trigger.spelling for trigger in memory.triggers if trigger.derived],
        subtree=memory.subtree,
        conflict=ConflictView.of(record) if conflicts_of(record) else None,
        work=work,
    )


def _as_hooks_would(context: Context, mode: str, query: str) -> Recalled:
    from byheart.hooks.triggers import notes_triggered_by

    sources = open_sources(context, team="approved")
    if mode == "briefing":
        made = briefing(context)
        notes = _in_full(sources, [id for id in made.ids if id[:2] in ("m_", "t_")]).memories
        return RecalledBriefing(memories=notes, briefing=made.text())
    if not query.strip():
        raise InvalidInput("`query` is empty. Give the command, path or error.")
    return Recalled(
        memories=[Hit.found(context, hit, whole=True) for hit in notes_triggered_by(context, query)]
    )


def _in_full(sources: Sources, ids: list[str], when: datetime | None = None) -> Recalled:
    context, found = sources.context, read.get(sources, ids, when)
    work = [] if when else read_work(context, ids)
    present = {hit.stored.id for hit in found} | {entry.id for entry in work}
    if missing := [id for id in ids if id not in present]:
        context.notice(f"Not found: {', '.join(missing)}")
    _explain_stale(context, found)
    hits = [Hit.found(context, hit, whole=True) for hit in found]
    return Recalled(memories=hits, earlier_work=work)


def _explain_folder(context: Context) -> None:
    """Asked from the wrong folder, a full store would look empty."""
    is_unknown = context.caller.folder and not (context.project or context.caller.project)
    if is_unknown and len(context.every_space()) > 1:
        context.notice(
            "Nothing has been saved from this folder, and other projects are not searched. "
            "`byheart project list` names them."
        )


def _explain_stale(context: Context, found: list[SearchHit]) -> None:
    if any(mark.startswith("stale") for hit in found for mark in hit.marks):
        context.notice(
            "Check stale notes against the code. Then remember the correction with `supersedes`, "
            "or the same text again to confirm it."
        )
