"""Counts uses off the read path: a recall only appends, and a batch is written a little later."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import reduce
from itertools import permutations

from byheart.errors import StoreError
from byheart.lifecycle import attached
from byheart.lifecycle.links import Links
from byheart.lifecycle.strength import Usage
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.memory.recalling import Found
from byheart.memory.stored import Stored
from byheart.records import project_of
from byheart.search import NOTHING_FITS

WRITE_AFTER_SECONDS = 30
ALSO_FITS = 0.03
"""The best hit takes most of the confidence, so those beside it need little."""
LINKED_TOGETHER = 3
"""Linking every pair of a long answer would bury the links that mean something."""

log = logging.getLogger(__name__)

_Event = tuple[datetime, list[tuple[str, str]], bool]
"""When, the id and space of each memory, and whether to link them."""


def note_use(context: Context, used: Sequence[Stored], *, link: bool = False) -> None:
    """Count a use of each. With `link`, the first few of one space become linked."""
    if used and context.caller.may_write:
        places = [(one.record.id, one.record.space) for one in used]
        if context.policy == "confined":
            places = [(id, space) for id, space in places if project_of(space)]
        context.engine.part(Tally).add((context.now, places, link))


def note_recall(context: Context, found: Sequence[Found]) -> None:
    """A hit that only fills the answer was not used, and says nothing about the others."""
    sure = [(one.stored, one.match.confidence) for one in found if one.match]
    if any(confidence >= NOTHING_FITS for _, confidence in sure):
        note_use(context, [note for note, confidence in sure if confidence >= ALSO_FITS], link=True)


def usage_of(engine: Engine, ids: Collection[str]) -> dict[str, Usage]:
    """One for each id, with the uses that are not written yet."""
    stored, waiting = attached.read(engine, Usage, ids), _Batch(engine.part(Tally).waiting())
    return {id: waiting.usage(id, usage) for id, usage in stored.items()}


def links_of(engine: Engine, ids: Collection[str]) -> dict[str, Links]:
    """One for each id. A link may lead to a memory since archived, superseded or erased."""
    stored, waiting = attached.read(engine, Links, ids), _Batch(engine.part(Tally).waiting())
    return {id: waiting.links(id, links) for id, links in stored.items()}


class Tally:
    """The uses that wait to be written. Its timer runs only while there are some."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._events: list[_Event] = []
        self._timer: threading.Timer | None = None
        self._adding = threading.Lock()
        self._writing = threading.Lock()
        self._closed = False
        engine.on_close(self._close)

    def add(self, event: _Event) -> None:
        with self._adding:
            self._events.append(event)
            if self._timer is None and not self._closed:
                self._timer = threading.Timer(WRITE_AFTER_SECONDS, self.write)
                self._timer.daemon = True
                self._timer.start()

    def waiting(self) -> list[_Event]:
        return self._events.copy()

    def write(self) -> None:
        with self._writing:
            with self._adding:
                batch, self._events = _Batch(self._events), []
                if self._timer:
                    self._timer.cancel()
                self._timer = None
            try:
                self._write(batch)
            except StoreError as error:  # a store that can only be read must still be of use
                log.warning("Uses were not counted: %s", error)

    def _write(self, batch: "_Batch") -> None:
        for ids in attached.batches(list(batch.uses)):
            if not self._closed:
                self._engine.backlog.give_way()
            attached.revise(self._engine, Usage, ids, batch.usage)
            attached.revise(self._engine, Links, [id for id in ids if id in batch.met], batch.links)

    def _close(self) -> None:
        self._closed = True
        self.write()


class _Batch:
    def __init__(self, events: Iterable[_Event]) -> None:
        self.uses: dict[str, list[datetime]] = defaultdict(list)
        self.met: dict[str, list[tuple[str, datetime]]] = defaultdict(list)
        for local_time, places, link in events:
            when = local_time.astimezone(UTC)
            for id, _ in places:
                self.uses[id].append(when)
            linked = places[:LINKED_TOGETHER] if link else []
            for (one, space), (other, other_space) in permutations(linked, 2):
                if space == other_space:  # or a user's note would lead from project to project
                    self.met[one].append((other, when))

    def usage(self, id: str, usage: Usage) -> Usage:
        return reduce(Usage.used, self.uses.get(id, ()), usage)

    def links(self, id: str, links: Links) -> Links:
        for other, when in self.met.get(id, ()):
            links = links.joined(other, when, used=True)
        return links
