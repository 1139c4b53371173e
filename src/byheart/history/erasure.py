"""Carries the erasure of episodes on to what the memory of work has made of them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from byheart.history.cache import HistoryCache
from byheart.history.turns import Activity, FailedCommand, find_turn_log
from byheart.memory.stored import StoredMemory
from byheart.search import Filter

if TYPE_CHECKING:
    from byheart.app import Services

_FAILED_COMMAND = re.compile(r"`(.+?)…?` failed: ")


class WorkEraser:
    def __init__(self, services: "Services") -> None:
        self._services = services

    def remove_failures(self, lessons: Iterable[StoredMemory]) -> None:
        """Take what these slips and fixes quote out of every turn.

        Call it before they are erased, since that is what clears the store's files of old text.
        """
        texts: dict[str, list[str]] = {}
        for lesson in lessons:
            texts.setdefault(lesson.space, []).append(lesson.memory.content)
        for space, contents in texts.items():
            log = find_turn_log(self._services, space)
            with log.lock:
                records = [
                    log.records[id].revised(cleared)
                    for id, turn in log.bodies.items()
                    if (cleared := _remove_quoted(turn, contents)) is not turn
                ]
            if records:
                self._services.engine.store.write(records)
                self._services.journal.erase_texts([record.read(Activity).id for record in records])

    def erase_derived(self, space: str) -> None:
        """After an erasure: the vectors of turns that lost words, and the watched failures."""
        engine = self._services.engine
        living = {"", *(id for id, _ in engine.indexes[space].select(Filter()))}
        whole = {
            turn.id
            for turn in find_turn_log(self._services, space).all()
            if living.issuperset((turn.id, turn.follows, *turn.answers))
        }
        for past in self._services.pasts.all():
            past.keep_turns(space, whole)
        cache = HistoryCache(engine.settings.home)
        cache.keep_only(space, whole)
        cache.erase_watchers(space)


def _remove_quoted(turn: Activity, lessons: list[str]) -> Activity:
    kept = tuple(
        failure
        for failure in turn.failures
        if not any(_is_quoted(failure, lesson) for lesson in lessons)
    )
    return turn if kept == turn.failures else turn.model_copy(update={"failures": kept})


def _is_quoted(failure: FailedCommand, lesson: str) -> bool:
    """A turn keeps a command's variables and more of its error than a slip does."""
    command = _FAILED_COMMAND.match(lesson)
    return failure.error in lesson or bool(command and command[1] in failure.command)
