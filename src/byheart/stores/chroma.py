"""The store on a ChromaDB server.

Chroma's own client brings dozens of packages, telemetry and no time-out, for four calls.

Chroma has no conditional update, and a request that timed out may still land later. So nothing
is ever overwritten. A write adds new versions together with the item `commit:N`, and Chroma keeps
only the first item of an id. A version counts if that commit names the same attempt as it does.
The versions that a commit replaces are deleted after it, at the latest before the next one.
"""

import random
import secrets
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import urllib3
from urllib3.exceptions import HTTPError, ProtocolError, TimeoutError

from byheart.errors import InvalidInput
from byheart.stores.addresses import Address
from byheart.stores.database import (
    FORMAT,
    PAGE_BYTES,
    Head,
    NotSetUp,
    OptimisticStore,
    Put,
    Span,
    StoredVersion,
    new_epoch,
)

Labels = dict[str, Any]
CLOUD_DOMAIN = "trychroma.com"


@dataclass(frozen=True, slots=True)
class ChromaItem:
    id: str
    labels: Labels
    text: str | None = None
    """Kept as the item's URI: a document would be indexed by trigrams, at seconds a megabyte."""


class Refusal(Exception):
    """The server answered with an error."""

    def __init__(self, status: int, words: str) -> None:
        super().__init__(f"HTTP {status} {words}")
        self.status = status


class ChromaCollection:
    """A client for the few calls of Chroma's HTTP API that the store needs."""

    def __init__(self, address: Address, names: tuple[str, str, str], seconds: float) -> None:
        """`names` are those of the tenant, the database and the collection."""
        ssl = address.query.get("ssl", "false")
        if address.path or address.query.keys() - {"ssl"} or ssl not in ("true", "false"):
            raise InvalidInput(
                "`store` is not a valid Chroma URL. Write it as chroma://HOST:PORT, then if needed "
                "`?ssl=true` and `#tenant=NAME&database=NAME&collection=NAME`."
            )
        if f".{address.hosts.partition(':')[0]}".lower().endswith(f".{CLOUD_DOMAIN}"):
            raise InvalidInput(
                "Chroma Cloud cannot hold the store: it limits the field that keeps a record to "
                "256 bytes. Set `store` to a Chroma server of your own, or to another database."
            )
        has_port = address.hosts.rpartition(":")[2].isdecimal()
        host = address.hosts if has_port or ssl == "true" else f"{address.hosts}:8000"
        tenant, database, self._name = (quote(name, safe="") for name in names)
        self._url = (
            f"{'https' if ssl == 'true' else 'http'}://{host}"
            f"/api/v2/tenants/{tenant}/databases/{database}/collections"
        )
        headers = {}
        if address.password and address.user:
            login = f"{address.user}:{address.password}"
            headers = urllib3.make_headers(basic_auth=login)
        elif address.password:
            headers = {"authorization": f"Bearer {address.password}"}
        self._http = urllib3.PoolManager(headers=headers, timeout=seconds, retries=False, maxsize=8)
        self._id: str | None = None

    def create(self) -> None:
        self._id = self._request("POST", "", {"name": self._name, "get_or_create": True})["id"]

    def count(self) -> int:
        return int(self._call("GET", "count", None))

    def get(self, which: Mapping[str, object], *, texts: bool = False) -> list[ChromaItem]:
        """`which` holds `ids` or `where`. All is read at one moment, and comes in no order."""
        include = ["metadatas", "uris"] if texts else ["metadatas"]
        found = self._call("POST", "get", {**which, "include": include})
        columns = found["ids"], found["metadatas"], found["uris"] or [None] * len(found["ids"])
        return [ChromaItem(*row) for row in zip(*columns, strict=True)]

    def add(self, items: list[ChromaItem]) -> None:
        """Add all items at once. Chroma silently leaves out one whose id is taken."""
        columns = {
            "ids": [item.id for item in items],
            "metadatas": [item.labels for item in items],
            "uris": [item.text for item in items],
            "embeddings": [[random.random()] for _ in items],  # required, and never searched
        }
        self._call("POST", "add", columns)

    def delete(self, ids: list[str]) -> None:
        if ids:
            self._call("POST", "delete", {"ids": ids})

    def close(self) -> None:
        self._http.clear()

    def _call(self, method: str, verb: str, body: object) -> Any:
        try:
            self._id = id = self._id or self._request("GET", f"/{self._name}", None)["id"]
            return self._request(method, f"/{id}/{verb}", body)
        except Refusal as refusal:
            if refusal.status != 404:
                raise
        self._id = None
        raise NotSetUp

    def _request(self, method: str, path: str, body: object) -> Any:
        answer = self._http.request(method, self._url + path, json=body)
        if answer.status >= 300 or "json" not in answer.headers.get("content-type", ""):
            raise Refusal(answer.status, answer.data[:200].decode(errors="replace"))
        return answer.json()


WINDOW = 1000
"""Chroma cannot sort, so changes are listed by ranges of this many numbers."""
_LEAPS = (0, *(2**power for power in range(20)))


@dataclass(frozen=True, slots=True)
class ChromaHead(Head):
    number: int = 0
    replaced: str = ""
    """The ids of items, with spaces between them."""


class ChromaStore(OptimisticStore[ChromaHead]):
    STEP_RECORDS = 250  # the server is slow to add, and each step must end within the time-out
    OPTIONS = ("tenant", "database", "collection")
    DRIVER_ERRORS = (HTTPError, Refusal, OSError, ValueError)
    COPIES = "its write-ahead log and free pages (`chroma vacuum`), and writes that were cut short"

    def __init__(self, location: str) -> None:
        address = Address.parse(location)
        names = (
            address.options.get("tenant", "default_tenant"),
            address.options.get("database", "default_database"),
            address.options.get("collection", "byheart"),
        )
        super().__init__(address, address.hosts, *names)
        self._items = ChromaCollection(address, names, self.timeout)
        self._latest = ChromaHead(0, "")
        self._seen: list[ChromaItem] = []

    def close(self) -> None:
        self._items.close()

    def _set_up(self) -> None:
        self._items.create()
        if not self._items.count():
            self._items.add([_commit_item(ChromaHead(0, new_epoch()), first=0, attempt="")])
        elif not self._commits([0]):
            step = "Name a new one with `#collection=NAME`."
            raise self._failure("open", "the collection is another program's", step)

    def _head(self) -> ChromaHead:
        number = self._latest.number
        while True:
            found = self._commits([number + leap for leap in _LEAPS])
            if not found and not number:
                raise NotSetUp
            if list(found) == [number]:
                last, labels = found[number]["last"], found[number]
                head = ChromaHead(
                    last, labels["epoch"], labels["format"], number, labels["replaced"]
                )
                self._latest = head
                return head
            number = max(found, default=0)

    def _commits(self, numbers: list[int]) -> dict[int, Labels]:
        found = self._items.get({"ids": [f"commit:{n}" for n in numbers]}) if numbers else []
        return {item.labels["number"]: item.labels for item in found}

    def _epoch_of(self, seq: int) -> str | None:
        near = [item.labels for item in self._within("last", seq, seq + self.STEP_RECORDS)]
        return next((commit["epoch"] for commit in near if commit["first"] <= seq), None)

    def _within(self, label: str, low: int, high: int) -> list[ChromaItem]:
        # With `$gte` and `$lte`, Chroma would walk everything on either side.
        return self._items.get({"where": {label: {"$in": list(range(low, high + 1))}}})

    def _versions(self, ids: list[str], *, texts: bool = False) -> list[ChromaItem]:
        return self._items.get({"where": {"id": {"$in": ids}}}, texts=texts)

    def _current(self, versions: list[ChromaItem]) -> list[ChromaItem]:
        """The latest committed version of each record, in order."""
        commits = self._commits(list({version.labels["commit"] for version in versions}))
        latest: dict[str, ChromaItem] = {}
        for version in sorted(versions, key=lambda version: version.labels["seq"]):
            labels = version.labels
            if commits.get(labels["commit"], {}).get("attempt") == labels["attempt"]:
                latest.pop(labels["id"], None)
                latest[labels["id"]] = version
        return list(latest.values())

    def _fetch(self, ids: list[str]) -> list[bytes]:
        return [
            b64decode(version.text or "")
            for version in self._current(self._versions(ids, texts=True))
        ]

    def _stored(self, ids: list[str]) -> dict[str, StoredVersion]:
        self._seen = self._versions(ids)  # for `_advance`, which follows in the same turn
        labels = [version.labels for version in self._current(self._seen)]
        return {label["id"]: StoredVersion(label["seq"], label["revision"]) for label in labels}

    def _scan(self, span: Span) -> tuple[list[bytes], int]:
        reached = min(span.until, span.after + WINDOW)
        replaced = set(self._latest.replaced.split())
        ids: list[str] = []
        size = 0
        for version in self._current(self._within("seq", span.after + 1, reached)):
            labels = version.labels
            is_of_kind = span.kinds is None or labels["kind"] in span.kinds
            if is_of_kind and span.space in (None, labels["space"]) and version.id not in replaced:
                ids.append(version.id)
                size += labels["bytes"]
                if len(ids) == span.limit or size >= PAGE_BYTES:
                    reached = labels["seq"]
                    break
        found = self._items.get({"ids": ids}, texts=True) if ids else []
        found.sort(key=lambda version: version.labels["seq"])
        return [b64decode(version.text or "") for version in found], reached

    def _advance(
        self, head: ChromaHead, epoch: str, puts: list[Put], stored: dict[str, StoredVersion]
    ) -> Head | None:
        if epoch != head.epoch:  # the last commit was another's, who may have died since
            self._items.delete(head.replaced.split())
        attempt, ids = secrets.token_hex(8), {put.id for put in puts}
        replaced = [version.id for version in self._seen if version.labels["id"] in ids]
        commit = ChromaHead(
            head.seq + len(puts), epoch, FORMAT, head.number + 1, " ".join(replaced)
        )
        versions = [
            _version_item(put, seq, commit.number, attempt)
            for seq, put in enumerate(puts, head.seq + 1)
        ]
        self._items.add([*versions, _commit_item(commit, head.seq + 1, attempt)])
        if not (winner := self._commits([commit.number]).get(commit.number)):
            raise self._outage("write", "the server has not applied the write yet")
        if winner["attempt"] != attempt:
            self._items.delete([version.id for version in versions])
            return None
        self._items.delete(replaced)
        self._latest = commit
        return commit

    def _finish_pending(self, head: ChromaHead) -> None:
        self._items.delete(head.replaced.split() or ["nothing"])

    def _problems(self) -> list[str]:
        """Adds the first commit again, with a mark that must not stick."""
        self._head()
        if not (first := self._commits([0]).get(0)):
            return ["Some of the store's items were deleted. Restore a backup."]
        self._items.add([ChromaItem("commit:0", {**first, "mark": (mark := secrets.token_hex(8))})])
        if self._commits([0])[0].get("mark") != mark:
            return []
        return [
            "This server's `add` overwrites an item, so two writers would lose each other's "
            "changes. Use Chroma's own server."
        ]

    def _size(self) -> int:
        return 0  # its API does not tell

    def _is_outage(self, error: Exception) -> bool:
        if isinstance(error, Refusal):
            return error.status in (429, 502, 503, 504)
        return isinstance(error, TimeoutError | ProtocolError | ConnectionError)


def _commit_item(commit: ChromaHead, first: int, attempt: str) -> ChromaItem:
    span = {"number": commit.number, "first": first, "last": commit.seq, "attempt": attempt}
    state = {"epoch": commit.epoch, "format": commit.format, "replaced": commit.replaced}
    return ChromaItem(f"commit:{commit.number}", {**span, **state})


def _version_item(put: Put, seq: int, commit: int, attempt: str) -> ChromaItem:
    names = {"id": put.id, "kind": put.kind, "space": put.space, "revision": put.revision}
    place = {"seq": seq, "commit": commit, "attempt": attempt, "bytes": len(put.data)}
    return ChromaItem(f"{attempt}:{seq}", {**names, **place}, b64encode(put.data).decode())
