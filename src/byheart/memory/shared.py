"""What the core knows of team notes: they can be read beside the store's own, and never written."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from byheart.errors import NotAllowed
from byheart.records import Record
from byheart.stores.base import Source

FOLDER = ".byheart/notes"
ID_PREFIX = "t"
SPACE_PREFIX = "team:"
CHECK_SECONDS = 1.0
PROPOSAL_TAG = "for-team"
"""An agent proposes a note with it. Only the user shares one."""


class Shared(Source, Protocol):
    """The team notes of one working tree, as one kind of reader may see them."""

    space: str
    heirs: Mapping[str, str]
    """For a local note whose shared copy was edited or superseded, the note that holds now."""
    marks: Mapping[str, list[str]]
    """Where each team note is from, and where each local note was shared."""

    def unembedded(self) -> list[Record]: ...

    def embed(self) -> None:
        """Give vectors to the notes that lack them: a few at once, and the rest behind."""


def is_team_space(space: str) -> bool:
    return space.startswith(SPACE_PREFIX)


def is_team_id(id: str) -> bool:
    return id.startswith(f"{ID_PREFIX}_")


def stored_spaces(spaces: Iterable[str]) -> list[str]:
    return [space for space in spaces if not is_team_space(space)]


def refuse_team_notes(ids: Iterable[str], field: str = "id") -> None:
    if id := next(filter(is_team_id, ids), "")[:80]:
        raise NotAllowed(
            f"{field}: {id} is a team note, which is a file in {FOLDER}/ that recall names. "
            f"Edit that file, or remove it with `byheart unshare {id}`, and commit."
        )
