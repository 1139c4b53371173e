"""Operations that erase."""

from typing import Annotated, Self

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.memory import forgetting, recalling
from byheart.memory.context import Context
from byheart.memory.recalling import Found
from byheart.operations.registry import Result, operation
from byheart.operations.selection import Selection
from byheart.operations.views import Hit

PREVIEWED = 20


class Forgotten(Result):
    deleted: int
    not_found: list[str] = []
    copies: list[str] = []
    """Places beyond reach that may still hold the text."""

    @classmethod
    def of(cls, erasure: forgetting.Erasure) -> Self:
        return cls(deleted=len(erasure.erased), not_found=erasure.not_found, copies=erasure.copies)

    def text(self) -> str:
        lines = [f"deleted {self.deleted}"]
        if self.not_found:
            lines.append(f"Not found: {', '.join(self.not_found)}")
        if self.deleted:
            copies = [*self.copies, "your own backups, exports and git history"]
            lines.append(f"Copies may remain in: {'; '.join(copies)}.")
        return "\n".join(lines)


class Matching(Result):
    ids: list[str]
    preview: list[Hit]

    def text(self) -> str:
        lines = [f"{len(self.ids):,} would be erased.", *(hit.text() for hit in self.preview)]
        hidden = len(self.ids) - len(self.preview)
        return "\n".join(lines) + (f"\nAnd {hidden:,} more." if hidden else "")


@operation("core", destructive=True, idempotent=True, aliases={"memory_id": "id"})
def forget(context: Context, id: str = "", memory_ids: list[str] | None = None) -> Forgotten:
    """Erase notes for good."""
    ids = [*filter(None, [id.strip()]), *(memory_ids or [])]
    if not ids:
        raise InvalidInput("id: is required. Give `id`, or several as `memory_ids`.")
    return Forgotten.of(forgetting.forget(context, ids))


@operation("manage", read_only=True)
def preview_forget(
    context: Context,
    selection: Selection,
    any_tag: Annotated[bool, Field(description="One of the tags is enough")] = False,
) -> Matching:
    """Show which memories a filter would erase. Pass the ids to forget to erase them."""
    if not selection.narrows:
        raise InvalidInput("The filter is empty. Give tags, a type, a session or a date.")
    filter = selection.filter(context, any_tag=any_tag)
    doomed = recalling.newest(context, selection.spaces(context), filter, None)
    preview = [Hit.found(context, Found(stored)) for stored in doomed[:PREVIEWED]]
    return Matching(ids=[stored.id for stored in doomed], preview=preview)
