"""Turns and commits as `recall` and `show` give them."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal, Self

from byheart.memory.context import Context
from byheart.operations.selection import Selection
from byheart.operations.views import ResultPart
from byheart.search import Filter, best_excerpt

if TYPE_CHECKING:
    from byheart.history.lookup import PastWork

_MOST_FOUND = 3
_LISTED_FILES = 4
_EXCERPT_CHARACTERS = 300


class WorkView(ResultPart):
    id: str
    kind: Literal["turn", "commit"]
    created_at: datetime
    title: str
    """The request in one line, or the commit's subject."""
    files: list[str]
    """Those that it changed."""
    content: str
    """Opened by id, the whole turn or message. Otherwise, the part that explains."""
    reverted_by: str | None
    line: str
    """All of that as an agent reads it."""

    @classmethod
    def of(cls, context: Context, found: "PastWork", content: str, files: list[str]) -> Self:
        from byheart.history.delivery import format_work

        work, zone = found.work, context.caller.zone
        heading = format_work(work, files, zone, "", found.revert)
        return cls(
            id=work.id,
            kind=work.kind,
            created_at=datetime.fromtimestamp(work.time, zone),
            title=work.title,
            files=list(work.edited),
            content=content,
            reverted_by=found.revert.id if found.revert else None,
            # Indented, so that a stranger's text cannot pose as the next hit.
            line="\n  ".join([heading, *content.splitlines()]),
        )


def recall_work(
    context: Context, query: str, selection: Selection, filter: Filter, count: int
) -> list[WorkView]:
    """The turns and commits that match.

    There are none if the selection asks for labels that only notes have.
    """
    if selection.scope == "user" or filter.all_of or filter.any_of:
        return []
    from byheart.history import lookup

    views = []
    for found in lookup.find_work(
        context, query, min(count, _MOST_FOUND), filter.since, filter.until
    ):
        work, details = found.work, found.details
        if work.kind == "commit" and details and not lookup.trusts_commits(context):
            excerpt = "(Its message explains more: open it by id.)"
        else:
            start, end = best_excerpt(details, (0, len(details)), query, _EXCERPT_CHARACTERS)
            excerpt = " ".join(["…"] * (start > 0) + details[start:end].split())
            excerpt += " …" * (end < len(details))
        asked = query.casefold()
        files = sorted(
            work.edited, key=lambda path: path.rpartition("/")[2].casefold() not in asked
        )
        views.append(WorkView.of(context, found, excerpt, files[:_LISTED_FILES]))
    return views


def read_work(context: Context, ids: list[str], *, wait: bool = True) -> list[WorkView]:
    """The whole of each turn and commit among the ids."""
    from byheart.history.lookup import open_work

    return [
        WorkView.of(context, found, found.describe(), list(found.work.edited[:60]))
        for found in open_work(context, ids, wait=wait).values()
    ]
