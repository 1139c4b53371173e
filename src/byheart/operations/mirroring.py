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
    if is_level and mirror.unsettled:
        _settle(context, mirror)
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


def _settle(context: Context, mirror: MirroredStore) -> None:
    """As after a sync: shared numbers, merged or deleted projects, quotes of what was erased."""
    from byheart.exchange import aftermath
    from byheart.lifecycle.survey import ids_in
    from byheart.search import Filter

    engine, chores = context.engine, mirror.unsettled
    caller = replace(context.caller, folder=None, project=None, allowed_projects=None)
    projects = {project.id: project for project in engine.projects.all()}
    whole, spaces = Context(engine, caller), set(chores.values())
    try:
        aftermath.settle(whole, projects, spaces)
        for space in spaces.intersection(whole.every_space()):
            summaries = engine.store.get(ids_in(whole, space, Filter(("form:summary",))))
            aftermath.erase_late_quotes(whole, list(summaries.values()))
    except NotAllowed as error:
        context.notice(f"A merge is left for a teammate who may write to finish: {error}")
    mirror.file.finish_chores(chores)
