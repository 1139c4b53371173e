"""What a call owes to a store that is a database behind a local mirror."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from byheart.errors import NotAllowed, NotFound
from byheart.memory.context import Context
from byheart.mirror import CALL_SECONDS

if TYPE_CHECKING:
    from byheart.mirror.store import MirroredStore


@contextmanager
def level_with_database(context: Context, mirror: MirroredStore, *, slow: bool) -> Iterator[None]:
    """A slow call, such as an export, waits for as long as the database goes on answering."""
    is_level = mirror.catch_up(math.inf if slow else CALL_SECONDS)
    if mirror.has_chores or not is_level:  # a round that was cut short may have noted some
        _do_chores(context, mirror, is_level)
    try:
        yield
    except NotFound as error:
        if is_level:
            raise
        raise NotFound(f"{error} {mirror.shortfall()}") from None
    if not is_level or mirror.is_down:
        context.notice(mirror.shortfall())
    if context.caller.operator and (refusal := mirror.new_refusal()):
        context.notice(refusal)


def tell_of_outbox(context: Context) -> None:
    mirror = context.engine.mirror
    if mirror and context.caller.operator and (refusal := mirror.outbox().refusal()):
        context.notice(refusal)


def _do_chores(context: Context, mirror: MirroredStore, is_level: bool) -> None:
    """What follows an arrival. Erased text cannot wait for the database, but the rest must."""
    due = ("erase quotations", "break ring", "tell of survivors", *["settle"] * is_level)
    if not (chores := [row for row in mirror.file.chores() if row[1] in due]):
        return
    from byheart.exchange.apply import Arrival, tell_of_survivors
    from byheart.memory.succession import break_rings
    from byheart.merge.erasures import survivors

    def subjects(chore: str) -> list[str]:
        return [subject for _, name, subject in chores if name == chore]

    engine = context.engine
    caller = replace(context.caller, folder=None, project=None, allowed_projects=None)
    whole = Context(engine, caller)
    if context.caller.allowed_projects is None:
        whole.notices = context.notices
    try:
        arrival = Arrival(whole)
        arrival.erase_quotations_of(subjects("erase quotations"))
        if spaces := subjects("settle"):
            arrival.finish(spaces)
        else:
            arrival.finish_erasures()
        break_rings(whole, subjects("break ring"))
    except NotAllowed as error:
        context.notice(f"A merge is left for a teammate who may write to finish: {error}")
    for project in filter(None, map(engine.projects.get, subjects("tell of survivors"))):
        tell_of_survivors(whole, project, survivors(engine.store, project.id))
    mirror.file.finish_chores(number for number, _, _ in chores)
