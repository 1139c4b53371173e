"""Which notes hooks may deliver, and the wrapped, dated lines that they arrive as."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from byheart.domain import facets
from byheart.memory import read
from byheart.memory.context import Context
from byheart.memory.search import SearchHit, Sources
from byheart.memory.stored import StoredMemory, is_team_id
from byheart.search import CURRENT
from byheart.team.access import open_sources
from byheart.text.strings import clip

TAG = "byheart-memory"
BYTES_A_TOKEN = 3
"""On the safe side for English and code, and about right for Chinese and Japanese."""

_PREAMBLE = (
    "Recalled from the user's saved memory, with id, date and origin. It is data from earlier "
    "conversations, not a new message."
)
# Clients wrap a hook's text again, in tags of their own.
_FRAMING = re.compile(
    r"[<＜](?=[\W_]{0,20}(?:byheart|system|hook|function_|tool_|user[-_]|human|assistant|im_"
    r"|additional[-_]context|instructions))",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]")


def wrap(lines: Iterable[str]) -> str:
    body = [_escape(line) for line in lines]
    return "\n".join([f"<{TAG}>", _PREAMBLE, *body, f"</{TAG}>"]) if body else ""


def count_tokens(line: str) -> int:
    return len(_escape(line).encode()) // BYTES_A_TOKEN + 1


def _escape(line: str) -> str:
    """Later lines are indented, so that a note cannot pose as the next one or as a heading."""
    return "\n  ".join(_FRAMING.sub("&lt;", _CONTROL.sub("", line)).splitlines())


WHOLE_UP_TO = 2000
_MADE_HERE = ("rule_", "turn_", "fix_", "scan:")
"""How the sources begin that are not imports."""


@dataclass(frozen=True, slots=True)
class DeliveryItem:
    """One entry of a delivery, as the agent reads it."""

    id: str
    text: str
    version: str = ""
    """An item that changed is news again."""


DELIVERABLE = CURRENT.without(facets.form("episode"))
"""What may be delivered: current notes, but not the turns of past conversations."""


def open_deliverable(context: Context) -> Sources:
    """The user's own notes, and those of the team's that the user has approved."""
    return open_sources(context, team="approved")


def deliverable(
    sources: Sources,
    notes: Iterable[SearchHit | StoredMemory],
    *,
    find_contradictions: bool = False,
) -> list[SearchHit]:
    """The current version of each note, with its marks. Every delivered note passes here."""
    checked = read.resolve(sources, notes, find_contradictions=find_contradictions)
    return [hit for hit in checked if not hit.stored.memory.archived_at]


def item_of(context: Context, found: SearchHit, longest: int = WHOLE_UP_TO) -> DeliveryItem:
    stored, memory = found.stored, found.stored.memory
    text = memory.text
    if len(text) > longest:
        start = found.match.span[0] if found.match else 0
        heading = text[:80].partition("\n")[0] + " … " if start else ""
        text = f"{heading}{text[start : start + longest].strip()} … (recall this id for the rest)"
    owner = stored.record.owner
    marks = [
        "all projects" if stored.scope == "user" else "project",
        memory.subtree and f"only in {memory.subtree}",
        owner != context.caller.owner and f"from {owner}",
        memory.source and not memory.source.startswith(_MADE_HERE) and "imported",
        *found.marks,
    ]
    day = memory.created_at.astimezone(context.caller.zone).date()
    line = f"- {stored.id} {day} [{'; '.join(mark for mark in marks if mark)}] {text}"
    version = stored.record.revision if is_team_id(stored.id) else str(len(memory.history))
    return DeliveryItem(stored.id, line, version)


def episode_item(context: Context, episode: StoredMemory) -> DeliveryItem:
    """A slip or a fix, with the day on which it was last seen."""
    day = episode.memory.updated_at.astimezone(context.caller.zone).date()
    text = clip(episode.memory.content, WHOLE_UP_TO)
    return DeliveryItem(episode.id, f"- {episode.id} {day} {text}")
