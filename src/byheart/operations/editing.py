"""Operations that change a note in place."""

from byheart.memory import editing
from byheart.memory.context import Context
from byheart.operations.registry import Result, operation
from byheart.operations.views import MemoryView


class Changed(MemoryView, Result):
    change: str

    def text(self) -> str:
        return f"{self.change} {self.id}"


@operation("manage", idempotent=True)
def pin(context: Context, id: str, pinned: bool = True) -> Changed:
    """Pin a note, so that every briefing shows it and no cleanup archives it, or unpin it."""
    change = "pinned" if pinned else "unpinned"
    return Changed.of(context, editing.edit(context, id, change, pinned=pinned), change=change)
