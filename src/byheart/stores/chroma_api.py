"""One collection of a Chroma server, through its HTTP API.

Chroma's own client brings dozens of packages, telemetry and no time-out, for four calls.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import urllib3

from byheart.errors import InvalidInput
from byheart.stores.addresses import Address
from byheart.stores.database import NotSetUp

Labels = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    labels: Labels
    text: str | None = None
    """Kept as the item's URI: a document would be indexed by trigrams, at seconds a megabyte."""


class Refusal(Exception):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(f"HTTP {status} {words}")
        self.status = status


class ChromaCollection:
    def __init__(self, address: Address, names: tuple[str, str, str], seconds: float) -> None:
        """`names` are those of the tenant, the database and the collection."""
        ssl = address.query.get("ssl", "false")
        if address.path or address.query.keys() - {"ssl"} or ssl not in ("true", "false"):
            raise InvalidInput(
                "store: write a Chroma URL as chroma://HOST:PORT, then if needed `?ssl=true` and "
                "`#tenant=NAME&database=NAME&collection=NAME`."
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

    def get(self, which: Mapping[str, object], *, texts: bool = False) -> list[Item]:
        """`which` holds `ids` or `where`. All is read at one moment, and comes in no order."""
        include = ["metadatas", "uris"] if texts else ["metadatas"]
        found = self._call("POST", "get", {**which, "include": include})
        columns = found["ids"], found["metadatas"], found["uris"] or [None] * len(found["ids"])
        return [Item(*row) for row in zip(*columns, strict=True)]

    def add(self, items: list[Item]) -> None:
        """All at once. An item whose id is taken is left out, without a word."""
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
