"""Lets a call read the team notes of its working tree. Where there are none, it loads nothing."""

import os
import re
from collections.abc import Collection, Iterable

from byheart.errors import InvalidInput
from byheart.memory.context import Context, Reach
from byheart.memory.stored import FOLDER, is_team_id

_NAMED = 3


def has_notes(context: Context) -> bool:
    checkout = context.checkout
    return checkout is not None and os.access(f"{checkout.root}/{FOLDER}", os.F_OK)


def team_spaces(context: Context, reach: Reach = "all", *, unasked: bool = False) -> list[str]:
    """Opens them for this call. What arrives `unasked` is only what the user vouches for."""
    if reach == "user":
        return []
    if context.team_opened_unasked is not unasked:
        context.team, context.team_opened_unasked = None, unasked
        if has_notes(context):
            _open(context, unasked)
    return [context.team.space] if context.team else []


def open_for(context: Context, ids: Iterable[str]) -> None:
    if context.team is None and any(map(is_team_id, ids)):
        team_spaces(context)


def held_back(context: Context) -> int:
    """How many files do not arrive unasked. For a call that has opened them."""
    if context.team is None:
        return 0
    from byheart.team.checkout import checkout_of

    checkout = checkout_of(context)
    return len(checkout.files) - checkout.views[True].count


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


def _open(context: Context, unasked: bool) -> None:
    from byheart.team.checkout import checkout_of

    checkout = checkout_of(context)
    try:
        context.team = view = checkout.view(context, unasked=unasked)
    except InvalidInput as error:  # the user's own notes must still be found
        context.notice(f"Team notes were left out. {error}")
        return
    if checkout.consent.failure:
        context.notice(checkout.consent.failure)
    if broken := view.unreadable:
        names = ", ".join(file.name for file in broken[:_NAMED]) + ", …" * (len(broken) > _NAMED)
        context.notice(
            f"Team notes left out, as malformed or in conflict: {names}. `byheart check` says why."
        )
