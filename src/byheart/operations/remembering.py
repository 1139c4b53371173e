"""Operations that save notes."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field

from byheart.errors import InvalidInput, ModelUnavailable
from byheart.lifecycle.usage import note_use
from byheart.memory import writing
from byheart.memory.anchoring import given_anchors
from byheart.memory.context import Context, Scope
from byheart.memory.drafts import Draft, draft
from byheart.memory.meaning import explain_missing_model
from byheart.memory.places import subtree_named
from byheart.memory.recalling import Found
from byheart.memory.shared import PROPOSAL_TAG
from byheart.memory.succession import replacing, report_carried_over
from byheart.memory.triggers import named_triggers
from byheart.operations.arguments import Arguments
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Seen, Unlisted, Unsplit
from byheart.operations.selection import period_of
from byheart.operations.views import Hit, MemoryView
from byheart.records import MemoryType

BATCH = 1000
EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)


class Note(Arguments):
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

    def drafted(self, context: Context) -> Draft:
        created_at = self.created_at and period_of(context, "created_at", self.created_at)[0]
        if created_at and not EARLIEST <= created_at <= context.now + timedelta(days=1):
            raise InvalidInput(
                "created_at: is in the future, or before 1900. Say when it happened."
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
        return replacing(context, new, self.seen) if self.supersedes else new


class Remembered(MemoryView, Result):
    action: Literal["created", "updated"]
    near: list[Hit] = []
    """Current notes that this one resembles. They are kept."""

    @classmethod
    def saved(cls, context: Context, saved: writing.Saved) -> "Remembered":
        near = [
            Hit.found(
                context, Found(one.stored, None, ["disagrees"] * (one.relation == "disagrees"))
            )
            for one in saved.near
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


@operation("core", idempotent=True)
def remember(context: Context, note: Note) -> Remembered:
    """Save a decision, correction, preference or fix for later conversations.

    One fact a note, with its reason.
    """
    saved = writing.remember(context, note.drafted(context))
    if saved.action == "updated":
        note_use(context, [saved.stored])
    if note.supersedes:
        report_carried_over(context, note.supersedes, saved.stored)
    if PROPOSAL_TAG in note.tags:
        context.notice(
            "Notes in user scope are never shared with the team."
            if saved.stored.scope == "user"
            else "Proposed for the team. The user decides, in `byheart review`."
        )
    return Remembered.saved(context, saved)


@operation("manage", idempotent=True, slow=True)
def remember_many(context: Context, items: list[Note]) -> RememberedMany:
    """Save many notes, all searchable on return. If one is invalid, none is saved."""
    drafts = []
    for number, note in enumerate(items):
        try:
            drafts.append(note.drafted(context))
        except InvalidInput as error:
            raise InvalidInput(f"items.{number}.{error}") from None
    engine = context.engine
    saved = [
        one
        for start in range(0, len(drafts), BATCH)
        for one in writing.remember_silently(context, drafts[start : start + BATCH])
    ]
    for note, one in zip(items, saved, strict=True):
        if note.supersedes:
            report_carried_over(context, note.supersedes, one.stored)
    try:
        if engine.model.on_disk:
            engine.backlog.drain({one.space for one in drafts})
        else:
            explain_missing_model(context)
    except ModelUnavailable as error:
        explain_missing_model(context, error)
    return RememberedMany(memories=[Remembered.saved(context, one) for one in saved])
