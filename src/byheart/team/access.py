"""Opens the sources of a read, with the team notes of the caller's working tree."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Literal

from byheart.errors import InvalidInput
from byheart.memory.context import Context, Reach
from byheart.memory.search import Sources
from byheart.memory.stored import FOLDER, TeamNotes, is_team_id

TeamAccess = Literal["none", "approved", "all"]
"""Which team notes a read sees.

`approved` is for all that reaches an agent without its asking, such as hooks and the briefing.
`all` is for a search that somebody asked for, which marks the notes that are not approved.
"""

_FILES_NAMED = 3


def has_notes(context: Context) -> bool:
    checkout = context.checkout
    return checkout is not None and os.access(f"{checkout.root}/{FOLDER}", os.F_OK)


def open_sources(
    context: Context, scope: Reach = "all", *, team: TeamAccess, episodes: bool = False
) -> Sources:
    """The spaces in `scope`, and the team notes that `team` admits. Open them once a call."""
    spaces = tuple(context.spaces(scope, episodes=episodes))
    return Sources(context, spaces, open_team_notes(context, "none" if scope == "user" else team))


def open_sources_for_ids(context: Context, ids: Iterable[str]) -> Sources:
    """The sources for a read by id. Team notes are opened only if an id is a team note's."""
    team = open_team_notes(context, "all" if any(map(is_team_id, ids)) else "none")
    return Sources(context, team=team)


def open_team_notes(context: Context, access: TeamAccess) -> TeamNotes | None:
    """None if there are none, or if they cannot be read, which a notice then says."""
    if access == "none" or not has_notes(context):
        return None
    from byheart.team.checkout import checkout_of

    checkout = checkout_of(context)
    try:
        view = checkout.view(context, approved_only=access == "approved")
    except InvalidInput as error:  # the user's own notes must still be found
        context.notice(f"Team notes were left out. {error}")
        return None
    if checkout.consent.failure:
        context.notice(checkout.consent.failure)
    if broken := view.unreadable:
        names = ", ".join(file.name for file in broken[:_FILES_NAMED])
        names += ", …" * (len(broken) > _FILES_NAMED)
        context.notice(
            f"Team notes left out, as malformed or in conflict: {names}. `byheart check` says why."
        )
    return view


def shared_copies(context: Context, ids: Collection[str]) -> list[str]:
    """The files in this working tree to which these local notes were shared."""
    if not has_notes(context):
        return []
    from byheart.team.checkout import checkout_of

    try:
        (checkout := checkout_of(context)).refresh(context)
    except InvalidInput as error:
        context.notice(f"Shared copies were not looked for. {error}")
        return []
    wanted, named = {id.encode() for id in ids}, re.compile(rb"\b(m_\w+)/").findall
    # By their bytes, since a file in conflict holds the text as much as any.
    return [file.path for file in checkout.files if not wanted.isdisjoint(named(file.data))]
