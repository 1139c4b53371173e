"""What the stores on database servers share: the record format, cursors, writes and errors.

Changes are numbered in the order of their commits. An epoch is an unbroken run of them by one
writer. A cursor names its epoch, so it notices a restore even after its number has been reused.

A writer reads the head, checks the revisions, and then moves the head on with one atomic step
that carries the records. If another writer moved it first, it starts again. So a number is never
taken without its record, and changes have no gaps for a reader to skip.
"""

import hashlib
import json
import random
import re
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Generic, NamedTuple, TypeVar

from byheart.domain.records import Record, derived_id
from byheart.errors import (
    ByheartError,
    Conflict,
    CursorLost,
    InvalidInput,
    StoreError,
    StoreUnreachable,
)
from byheart.stores.addresses import Address
from byheart.stores.base import Changes, Health, count_request

_COMPRESS_FROM = 1_000_000
"""Only a long memory with its earlier wordings gets this large, and those repeat each other."""
_ZSTANDARD = b"\x28\xb5\x2f\xfd"


class Put(NamedTuple):
    """A record to write. The names are keys."""

    id: str
    kind: str
    space: str
    revision: str
    parent: str
    """The revision that must be stored now, or "" for none."""
    or_parent: str
    """Will do as well, where the batch held several revisions of the record."""
    data: bytes


def key(name: str) -> str:
    """A name as short printable ASCII. An ordinary name stays as it is."""
    spelled = json.dumps(name)[1:-1]
    return spelled if len(spelled) <= 120 else f'"{hashlib.sha256(spelled.encode()).hexdigest()}'


def puts_of(records: Sequence[Record]) -> list[Put]:
    """A put for each id. Of a chain of revisions, only the last is kept."""
    chains: dict[str, tuple[Record, Record]] = {}
    for record in records:
        first, last = chains.pop(record.id, (record, record))
        if last.revision not in (record.revision, record.parent):
            raise conflict(record.id)
        chains[record.id] = first, record
    return [
        Put(
            id=key(last.id),
            kind=key(last.kind),
            space=key(last.space),
            revision=key(last.revision),
            parent=key(first.parent or ""),
            or_parent=key(first.revision),
            data=pack(last),
        )
        for first, last in chains.values()
    ]


def outstanding(puts: Sequence[Put], revisions: Mapping[str, str]) -> list[Put]:
    """The puts that are not yet stored, given the stored revisions by id."""
    wanted = [put for put in puts if revisions.get(put.id) != put.revision]
    for put in wanted:
        if revisions.get(put.id, "") not in (put.parent, put.or_parent):
            raise conflict(put.id)
    return wanted


def conflict(id: str) -> Conflict:
    return Conflict(f"{id} was changed by another writer. Read it again and retry.")


def pack(record: Record) -> bytes:
    """A line of JSON with the small fields, then the body, then the blob."""
    body = record.body.encode(errors="surrogateescape")
    names = (record.id, record.kind, record.space, record.owner, record.origin)
    state = (record.revision, record.parent, record.erased, record.lineage)
    header = json.dumps((*names, *state, len(body), record.blob is not None), separators=(",", ":"))
    data = b"".join((header.encode(), b"\n", body, record.blob or b""))
    if len(data) < _COMPRESS_FROM:
        return data
    import pyzstd

    return pyzstd.compress(data)


def unpack(data: bytes) -> Record:
    if data.startswith(_ZSTANDARD):
        import pyzstd

        data = pyzstd.decompress(data)
    header, _, content = data.partition(b"\n")
    try:
        id, kind, space, owner, origin, *state, split, has_blob = json.loads(header)
        revision, parent, erased, lineage = state
    except ValueError:
        raise StoreError("A record in the database is damaged. Restore a backup.") from None
    body = content[:split].decode(errors="surrogateescape")
    blob = content[split:] if has_blob else None
    return Record(id, kind, space, owner, origin, revision, parent, body, blob, erased, lineage)


FORMAT = 1
TIMEOUT_SECONDS = 5
AWAIT_PRIMARY = "Wait until its failover has ended, or name the primary in the URL."
PAGE_BYTES = 16_000_000
RECHECK_SECONDS = 30
"""How long a server's configuration is taken to stay as it was."""

_COMMON_ADVICE = {
    "certificate": "Name the server's certificate authority in the URL, or use the certified host.",
    "password|auth|permission|denied|not allowed|HTTP 40[13]": (
        "Check the URL, its password, and that user's rights on the server."
    ),
    "parameter|option|argument": "Correct or remove that parameter of the URL.",
    "does not exist|out of range|not found": "Check the names in the URL.",
}

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Head:
    """The latest change. Every earlier one can be read."""

    seq: int
    epoch: str
    format: int = FORMAT

    @property
    def cursor(self) -> str:
        return f"{self.seq}:{self.epoch}"


@dataclass(frozen=True, slots=True)
class Span:
    """Up to `limit` of the changes with `after < seq <= until`."""

    space: str | None
    kinds: list[str] | None
    after: int
    until: int
    limit: int


class NotSetUp(Exception):
    """The database holds no store: it is new, or was emptied."""


def new_epoch() -> str:
    return secrets.token_hex(8)


def _advise(cause: str, advice: Mapping[str, str]) -> str | None:
    steps = (step for words, step in advice.items() if re.search(words, cause, re.IGNORECASE))
    return next(steps, None)


class DatabaseStore(ABC):
    """A store on a server. Opening makes no connection, so it works while the server is down."""

    OPTIONS: ClassVar[tuple[str, ...]] = ()
    DRIVER_ERRORS: ClassVar[tuple[type[Exception], ...]]
    COPIES: ClassVar[str]
    """Where the server keeps what was overwritten."""
    ADVICE: ClassVar[Mapping[str, str]] = {}
    """The next step, by a pattern in the server's or the driver's message."""

    def __init__(self, address: Address, *names: str) -> None:
        """`names` tell this store from any other, however the URL is spelled."""
        self.address = address
        self.identity = derived_id("store", type(self).__name__, *names)
        if address.options.keys() - {"timeout", *self.OPTIONS}:
            known = ", ".join(("timeout", *self.OPTIONS))
            raise InvalidInput(
                f"`store` has an unknown option after the `#` of {address}. Give only: {known}."
            )
        self.timeout = address.seconds(TIMEOUT_SECONDS)
        self._format_known = False
        self._safe_until = 0.0
        self._written: list[str] = []

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        found: list[bytes] = []
        keys = map(key, set(ids))
        while some := list(islice(keys, 1000)):
            found += self.attempt("read", lambda: self._fetch(some))
        return {record.id: record for record in map(unpack, found)}

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        return self.attempt("read", lambda: self._changes(space, kinds, cursor, limit))

    def write(self, records: Sequence[Record]) -> None:
        if puts := puts_of(records):
            self.attempt("write", lambda: self._write(puts))

    def erase(self, tombstones: Sequence[Record]) -> list[str]:
        self.write(tombstones)
        return [f"{self.address}: {self.COPIES}", f"any backup or replica of {self.address}"]

    def health(self, *, thorough: bool = False) -> Health:
        def examine() -> Health:
            self._check_format(self._head())
            if not (problems := self._problems()):
                self._probe()
            return Health(str(self.address), self._size(), problems, self._warnings())

        try:
            health = self.attempt("check", examine)
            cursor, more = None, thorough
            while more:  # every record can be read
                page = self.changes(None, None, cursor)
                cursor, more = page.cursor, page.more
        except StoreError as error:
            return Health(str(self.address), 0, [str(error)])
        return health

    def is_detached(self) -> bool:
        return False  # connections are made anew as needed, and cursors notice a new history

    def attempt(self, action: str, step: Callable[[], T]) -> T:
        """Run a step that is safe to repeat, with the driver's errors turned into byheart's."""
        count_request()
        try:
            try:
                if not self._format_known:
                    self._check_format(self._head())
                return step()
            except NotSetUp:
                self._set_up()
                self._check_format(self._head())
                return step()
        except ByheartError:
            raise
        except NotSetUp:
            failure = self._failure(action, "a part of it is missing", "Restore a backup.")
        except self.DRIVER_ERRORS as error:
            self._safe_until = 0.0  # it may come back configured otherwise
            cause = " ".join(self.address.redact(self._cause(error)).split()).rstrip(".")
            if self._is_outage(error) and "certificate verify failed" not in cause:
                self._disconnect()
                failure = self._outage(action, cause)
            else:
                advice = _advise(cause, self.ADVICE) or _advise(cause, _COMMON_ADVICE)
                failure = self._failure(action, cause, advice or "Check the URL and the server.")
        raise failure  # outside the handler, so that the driver's error is not chained to it

    def _changes(
        self, space: str | None, kinds: Collection[str] | None, cursor: str | None, limit: int
    ) -> Changes:
        head = self._check_format(self._head())
        if cursor == head.cursor:
            return Changes([], head.cursor, more=False)
        reached = self._position(cursor, head) if cursor else 0
        if kinds is not None and not kinds:
            reached = head.seq
        names = None if space is None else key(space), list(map(key, kinds)) if kinds else None
        found: list[bytes] = []
        while reached < head.seq and len(found) < limit and sum(map(len, found)) < PAGE_BYTES:
            some, reached = self._scan(Span(*names, reached, head.seq, limit - len(found)))
            found += some
        records = [unpack(data) for data in found]
        if reached < head.seq:
            return Changes(records, f"{reached}:{self._epoch_of(reached)}", more=True)
        # A record that was rewritten meanwhile has left the span, and is on the next page.
        return Changes(records, head.cursor, more=self._head() != head)

    def _position(self, cursor: str, head: Head) -> int:
        number, _, epoch = cursor.partition(":")
        known = number.isdecimal() and int(number) <= head.seq
        if not known or (epoch != head.epoch and epoch != self._epoch_of(int(number))):
            raise CursorLost(f"{self.address} was restored or replaced since it was last read.")
        return int(number)

    def _write(self, puts: list[Put]) -> None:
        if time.monotonic() >= self._safe_until:
            if problems := self._problems():
                raise StoreError(f"Nothing was written to {self.address}. {' '.join(problems)}")
            self._safe_until = time.monotonic() + RECHECK_SECONDS
        try:  # taken, not read: after a write of unknown outcome, the epoch must not go on
            written = self._written.pop()
        except IndexError:
            written = ""
        if head := self._commit(puts, written):
            self._written = [self._check_format(head).cursor]

    def _check_format(self, head: Head) -> Head:
        if head.format > FORMAT:
            raise StoreError(
                f"{self.address} has format {head.format}, and this byheart knows up to {FORMAT}. "
                "Nothing was written. Upgrade byheart, then restart the programs that use it."
            )
        self._format_known = True
        return head

    def _failure(self, action: str, cause: str, next_step: str) -> StoreError:
        return StoreError(f"Cannot {action} the store {self.address}: {cause}. {next_step}")

    def _outage(self, action: str, cause: str) -> StoreUnreachable:
        step = _advise(cause, self.ADVICE) or "Check that its server is running and can be reached."
        return StoreUnreachable(str(self._failure(action, cause, step)))

    def _cause(self, error: Exception) -> str:
        return str(error)

    def _warnings(self) -> list[str]:
        return []

    def _disconnect(self) -> None:  # noqa: B027 - for drivers that do not follow a failover
        """Close the idle connections, which may lead to a server that has become a replica."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _set_up(self) -> None:
        """Make an empty store, unless another process just has."""

    @abstractmethod
    def _head(self) -> Head:
        """Read the head in one round trip. Raises NotSetUp."""

    @abstractmethod
    def _epoch_of(self, seq: int) -> str | None: ...

    @abstractmethod
    def _fetch(self, ids: list[str]) -> list[bytes]: ...

    @abstractmethod
    def _scan(self, span: Span) -> tuple[list[bytes], int]:
        """The span's first records in order, and the number up to which none was left out."""

    @abstractmethod
    def _commit(self, puts: list[Put], written: str) -> Head | None:
        """Write durably, and return the new head, or None if all was stored already.

        The epoch goes on only if the head's cursor is `written`. In a newer format nothing is
        written, and the head is returned as it is.
        """

    @abstractmethod
    def _probe(self) -> None:
        """Prove the right to write, and change no record."""

    @abstractmethod
    def _problems(self) -> list[str]:
        """Why the server, as it is configured, could lose an acknowledged write."""

    @abstractmethod
    def _size(self) -> int: ...

    @abstractmethod
    def _is_outage(self, error: Exception) -> bool: ...


STEP_BYTES = 8_000_000
RECORD_BYTES = 15_000_000
"""MongoDB's documents end at 16 MB, and Chroma's requests at 40 MB."""

H = TypeVar("H", bound=Head)


class StoredVersion(NamedTuple):
    seq: int
    revision: str


class OptimisticStore(DatabaseStore, Generic[H]):
    """For servers without transactions: a write that loses the race for the head retries."""

    STEP_RECORDS = 1000

    def __init__(self, address: Address, *names: str) -> None:
        super().__init__(address, *names)
        self._turn = threading.Lock()  # threads that raced each other would only waste steps

    def _commit(self, puts: list[Put], written: str) -> Head | None:
        for put in puts:
            if len(put.data) > RECORD_BYTES:
                raise InvalidInput(
                    f"{put.id} with its history takes {len(put.data):,} bytes, and this store "
                    f"holds up to {RECORD_BYTES:,} in one record. Save the text as a new memory."
                )
        steps = list(_steps(puts, self.STEP_RECORDS))
        if not self._turn.acquire(timeout=self.timeout):
            raise self._outage("write", "an earlier write is still waiting for the server")
        try:
            for step in steps[1:]:  # so that a conflict refuses the whole batch
                self._outstanding(step)
            head = None
            for step in steps:
                head = self._commit_step(step, head.cursor if head else written) or head
            return head
        finally:
            self._turn.release()

    def _commit_step(self, puts: list[Put], written: str) -> Head | None:
        deadline = time.monotonic() + self.timeout
        while True:
            head = self._head()
            self._check_format(head)
            wanted, stored = self._outstanding(puts)
            if not wanted:
                self._finish_pending(head)
                return None
            epoch = head.epoch if head.cursor == written else new_epoch()
            if moved := self._advance(head, epoch, wanted, stored):
                return moved
            if time.monotonic() > deadline:
                raise self._outage("write", "other writers keep it busy")
            time.sleep(random.uniform(0, 0.01))

    def _outstanding(self, puts: list[Put]) -> tuple[list[Put], dict[str, StoredVersion]]:
        stored = self._stored([put.id for put in puts])
        return outstanding(puts, {id: version.revision for id, version in stored.items()}), stored

    def _probe(self) -> None:
        self._finish_pending(self._head())

    @abstractmethod
    def _head(self) -> H: ...

    @abstractmethod
    def _stored(self, ids: list[str]) -> dict[str, StoredVersion]: ...

    @abstractmethod
    def _advance(
        self, head: H, epoch: str, puts: list[Put], stored: dict[str, StoredVersion]
    ) -> Head | None:
        """Commit the records as the changes after `head`. None if another writer came first."""

    @abstractmethod
    def _finish_pending(self, head: H) -> None:
        """Finish durably what an interrupted write may have left undone. It needs write access."""


def _steps(puts: Sequence[Put], most: int) -> Iterator[list[Put]]:
    step: list[Put] = []
    size = 0
    for put in puts:
        if step and (len(step) == most or size + len(put.data) > STEP_BYTES):
            yield step
            step, size = [], 0
        step.append(put)
        size += len(put.data)
    yield step
