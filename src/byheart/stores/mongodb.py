"""The store on MongoDB, standalone or replicated.

One collection holds the head (`_id` -1), the epochs (`_id` is the first number) and the records
(`_id` is the id). A commit puts its records into the head as `pending`. Its writer then copies
them out, or whoever reads the head first, so a writer may die at any point.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar

from pymongo import MongoClient, ReplaceOne, UpdateOne
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError, ConnectionFailure, OperationFailure, PyMongoError

from byheart.errors import StoreError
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
    T,
    new_epoch,
)

Document = dict[str, Any]

HEAD = -1
_UNAUTHORIZED = (13, 8000)  # the second is Atlas's
_OTHER_SET = "available for replica set name"
_READ_PREFERENCES = ("readpreference", "readpreferencetags", "maxstalenessseconds")
_LOGIN_REFUSED = "Authentication failed"
_GOING_DOWN = (91, 189, 10107, 11600, 11602, 13435, 13436)


class MongoStore(OptimisticStore[Head]):
    OPTIONS = ("database", "collection")
    DRIVER_ERRORS = (PyMongoError, OSError, ValueError)  # the last two for a bad parameter
    COPIES = "freed blocks of its data files, the journal, the oplog, the log of slow operations"
    ADVICE: ClassVar[Mapping[str, str]] = {
        _OTHER_SET: "The server is not of that set. Correct or remove `replicaSet` in the URL."
    }

    def __init__(self, location: str) -> None:
        address = Address.parse(location)
        self._database = address.options.get("database") or address.path or "byheart"
        # A collection that is named may well hold another program's documents.
        self._name = "_".join(filter(None, [address.options.get("collection"), "byheart"]))
        super().__init__(address, address.hosts, self._database, self._name)

    @cached_property
    def _documents(self) -> Collection[Document]:
        login: dict[str, Any] = {"username": self.address.user, "password": self.address.password}
        milliseconds = int(self.timeout * 1000)
        client: MongoClient[Document] = MongoClient(
            self.address.for_driver(*_READ_PREFERENCES),
            connectTimeoutMS=milliseconds,
            socketTimeoutMS=milliseconds,
            serverSelectionTimeoutMS=milliseconds // 2,  # a refused connection takes this long too
            retryReads=False,
            retryWrites=False,
            readPreference="primary",
            w="majority",
            journal=True,
            **{name: value for name, value in login.items() if value},
        )
        return client[self._database][self._name]

    def close(self) -> None:
        if (documents := vars(self).pop("_documents", None)) is not None:
            documents.database.client.close()

    def attempt(self, action: str, step: Callable[[], T]) -> T:
        try:
            return super().attempt(action, step)
        except StoreError as error:
            if _LOGIN_REFUSED in str(error):  # this client would now wait for the server to return
                self.close()
            raise

    def _set_up(self) -> None:
        if self._documents.find_one({"_id": {"$ne": 0}}, ["_id"]):
            return
        self._documents.create_index("seq")
        self._documents.create_index(["space", "seq", "kind"])
        first = self._documents.find_one_and_update(
            {"_id": 0}, {"$setOnInsert": {"epoch": new_epoch()}}, upsert=True, return_document=True
        )
        assert first
        head = {"last": 0, "epoch": first["epoch"], "format": FORMAT}
        self._documents.update_one({"_id": HEAD}, {"$setOnInsert": head}, upsert=True)

    def _head(self) -> Head:
        if not (head := self._documents.find_one({"_id": HEAD})):
            raise NotSetUp
        self._copy_out(head)
        return Head(head["last"], head["epoch"], head["format"])

    def _epoch_of(self, seq: int) -> str | None:
        found = self._documents.find_one({"_id": {"$gte": 0, "$lte": seq}}, sort=[("_id", -1)])
        return found["epoch"] if found else None

    def _fetch(self, ids: list[str]) -> list[bytes]:
        found = self._find([HEAD, *ids])
        if found and found[0]["_id"] == HEAD and self._copy_out(found.pop(0)):
            found = self._find([*ids])
        return [document["data"] for document in found]

    def _find(self, ids: list[str | int], *fields: str) -> list[Document]:
        query = {"_id": {"$in": ids}}
        return list(
            self._documents.find(query, fields or None, sort=["_id"], batch_size=len(ids) + 1)
        )

    def _stored(self, ids: list[str]) -> dict[str, StoredVersion]:
        found = self._find([*ids], "seq", "revision")
        return {
            document["_id"]: StoredVersion(document["seq"], document["revision"])
            for document in found
        }

    def _scan(self, span: Span) -> tuple[list[bytes], int]:
        query: Document = {"seq": {"$gt": span.after, "$lte": span.until}}
        if span.space is not None:
            query["space"] = span.space
        if span.kinds:
            query["kind"] = {"$in": span.kinds}
        found, size = [], 0
        page = self._documents.find(query, sort=["seq"], limit=span.limit, batch_size=span.limit)
        with page:
            for document in page:
                found.append(document["data"])
                size += len(document["data"])
                if len(found) == span.limit or size >= PAGE_BYTES:
                    return found, document["seq"]
        return found, span.until

    def _advance(
        self, head: Head, epoch: str, puts: list[Put], stored: dict[str, StoredVersion]
    ) -> Head | None:
        records = [
            {
                "_id": id,
                "seq": seq,
                "kind": kind,
                "space": space,
                "revision": revision,
                "data": data,
            }
            for seq, (id, kind, space, revision, _, _, data) in enumerate(puts, head.seq + 1)
        ]
        pending = {
            "records": records,
            "replaced": [stored[put.id].seq if put.id in stored else None for put in puts],
            "starts_epoch": epoch != head.epoch,
        }
        moved: Document = {"last": head.seq + len(puts), "epoch": epoch, "format": FORMAT}
        unmoved = {"_id": HEAD, "last": head.seq, "epoch": head.epoch, "format": head.format}
        moved["pending"] = pending
        if not self._documents.update_one(unmoved, {"$set": moved}).matched_count:
            return None
        self._copy_out(moved)
        return Head(moved["last"], epoch)

    def _copy_out(self, head: Document) -> bool:
        """Harmless however late or often it is done. Returns whether anything was pending."""
        if head["format"] > FORMAT or not (pending := head.get("pending")):
            return False
        steps: list[UpdateOne | ReplaceOne[Document]] = [
            ReplaceOne({"_id": record["_id"], "seq": replaced}, record)
            if replaced
            else UpdateOne({"_id": record["_id"]}, {"$setOnInsert": record}, upsert=True)
            for record, replaced in zip(pending["records"], pending["replaced"], strict=True)
        ]
        if pending["starts_epoch"]:
            first = {"_id": pending["records"][0]["seq"]}
            steps.append(UpdateOne(first, {"$set": {"epoch": head["epoch"]}}, upsert=True))
        this_head = {"_id": HEAD, "last": head["last"], "epoch": head["epoch"]}
        self._documents.bulk_write([*steps, UpdateOne(this_head, {"$unset": {"pending": ""}})])
        return True

    def _finish_pending(self, head: Head) -> None:
        """A write that changes nothing still waits for the journal."""
        self._documents.update_one({"_id": HEAD}, {"$max": {"last": 0}})

    def _problems(self) -> list[str]:
        problems = []
        if self._is_persistent() is False:
            problems.append("MongoDB keeps its data in memory only. Use the WiredTiger engine.")
        # The head is read second, so a record beyond it is no writer's work in progress.
        newest = self._documents.find_one({"seq": {"$gt": 0}}, ["seq"], sort=[("seq", -1)])
        if newest and newest["seq"] > self._head().seq:
            problems.append(
                "It was restored from a dump made in the midst of writes. Restore a snapshot, or "
                "a dump made with `--oplog` or while nothing wrote."
            )
        return problems

    def _is_persistent(self) -> bool | None:
        """None if this user may not ask."""
        try:
            status = self._documents.database.command("serverStatus", metrics=0, wiredTiger=0)
        except OperationFailure as error:
            if error.code in _UNAUTHORIZED:
                return None
            raise
        persistent: bool | None = status.get("storageEngine", {}).get("persistent")
        return persistent

    def _size(self) -> int:
        parts = self._documents.aggregate([{"$collStats": {"storageStats": {}}}])
        return sum(int(part["storageStats"]["size"]) for part in parts)

    def _is_outage(self, error: Exception) -> bool:
        if _LOGIN_REFUSED in str(error) or _OTHER_SET in str(error):
            return False
        if isinstance(error, BulkWriteError):
            failures = (*error.details["writeErrors"], *error.details["writeConcernErrors"])
            return all(failure["code"] in _GOING_DOWN for failure in failures)
        if type(error.__cause__).__module__.startswith("dns."):  # `mongodb+srv://`, offline
            return True
        return isinstance(error, ConnectionFailure) or getattr(error, "code", 0) in _GOING_DOWN

    def _cause(self, error: Exception) -> str:
        """The error's text without the details, which can quote a command with its records."""
        text = str(error)
        for details in (", full error", " to execute command", ", Timeout:", " (configured time"):
            text = text.partition(details)[0]
        return text
