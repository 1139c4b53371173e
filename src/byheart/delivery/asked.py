"""What hooks would deliver, for an agent that has none and asks."""

from byheart.delivery import notes
from byheart.delivery.events import Event
from byheart.delivery.triggered import Call, fired
from byheart.memory.context import Context
from byheart.memory.recalling import Found


def covering(context: Context, text: str) -> list[Found]:
    """The notes that `text` triggers as a command, a path or an error. Guards come first."""
    text = text.strip()
    event = Event("before_tool", "", "", command=text, files=(text,), writes=True, can_stop=True)
    found = [one.found for one in fired(context, Call(context, event, text))]
    return notes.deliverable(context, found)
