"""Operations on a tag, across all the memories that have it."""

from typing import Annotated, Literal

from pydantic import Field

from byheart.memory import tagging
from byheart.memory.context import Context, Reach
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unsplit

Tags = Annotated[list[str], Field(min_length=1, max_length=1000), Unsplit]


class Tag(Part):
    name: str
    count: int
    """Of current memories."""
    total: int
    """With the archived and superseded ones."""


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


@operation("manage", read_only=True)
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
    counts, totals = tagging.tag_counts(context, spaces)
    names = sorted(name for name in totals if wanted in name.casefold())
    names.sort(key=str.casefold)
    if order == "count":
        names.sort(key=lambda name: -counts[name])
    page = names[offset : offset + limit]
    tags = [Tag(name=name, count=counts[name], total=totals[name]) for name in page]
    return TagList(tags=tags, total=len(names), offset=offset)


@operation("manage", idempotent=True, slow=True)
def rename_tag(context: Context, tag: str, to: str, scope: Reach = "all") -> Retagged:
    """Rename a tag on every memory that has it. Each keeps the change in its history."""
    return merge_tags(context, [tag], to, scope)


@operation("manage", idempotent=True, slow=True)
def merge_tags(context: Context, tags: Tags, into: str, scope: Reach = "all") -> Retagged:
    """Put one tag in place of several. Each memory keeps the change in its history."""
    return Retagged(changed=tagging.retag(context, context.spaces(scope), tags, into))


@operation("manage", idempotent=True, slow=True)
def remove_tags(context: Context, tags: Tags, scope: Reach = "all") -> Retagged:
    """Take tags off every memory that has them. The memories stay, with the change in history."""
    return Retagged(changed=tagging.retag(context, context.spaces(scope), tags, None))
