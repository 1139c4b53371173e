"""The store on Redis.

head      hash: seq, epoch, format
epochs    sorted set: epoch by its first number
order     sorted set: id by the number of its latest change
labels    hash: id to "revision TAB kind TAB space"
records   hash: id to the packed record
"""

import socket
import ssl
from collections.abc import Mapping
from typing import Any, ClassVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from byheart.errors import InvalidInput
from byheart.stores.addresses import Address
from byheart.stores.database import (
    AWAIT_PRIMARY,
    FORMAT,
    PAGE_BYTES,
    DatabaseStore,
    Head,
    NotSetUp,
    Put,
    Span,
    conflict,
    new_epoch,
)

KEYS = ("head", "epochs", "order", "labels", "records")

_NAMES = f"local {', '.join(KEYS)} = unpack(KEYS)"
# With this first line, a server that is out of memory refuses a script before its first write.
_WRITING = f"#!lua\n{_NAMES}"

SET_UP = f"""{_WRITING}
local epoch, format = unpack(ARGV)
if redis.call('EXISTS', unpack(KEYS)) == 0 then
    redis.call('HSET', head, 'seq', 0, 'epoch', epoch, 'format', format)
    redis.call('ZADD', epochs, 0, epoch)
end
"""

WRITE = f"""{_WRITING}
local known_format, written, new_epoch = unpack(ARGV, 1, 3)
local seq, epoch, format = unpack(redis.call('HMGET', head, 'seq', 'epoch', 'format'))
if not seq then return {{'missing'}} end
if tonumber(format) > tonumber(known_format) then return {{'head', seq, epoch, format}} end

local wanted = {{}}
for at = 4, #ARGV, 7 do
    local id, _, _, revision, parent, or_parent = unpack(ARGV, at, at + 5)
    local stored = string.match(redis.call('HGET', labels, id) or '', '[^\\t]*')
    if stored ~= revision then
        if stored ~= parent and stored ~= or_parent then return {{'conflict', id}} end
        table.insert(wanted, at)
    end
end

-- Also when all is stored: WAITAOF then covers an earlier try that was not yet on disk.
local last = redis.call('HINCRBY', head, 'seq', #wanted)
if #wanted == 0 then return {{'stored'}} end
if written ~= seq .. ':' .. epoch then
    epoch = new_epoch
    redis.call('HSET', head, 'epoch', epoch)
    redis.call('ZADD', epochs, seq + 1, epoch)
end
for number, at in ipairs(wanted) do
    local id, kind, space, revision, _, _, data = unpack(ARGV, at, at + 6)
    redis.call('HSET', records, id, data)
    redis.call('HSET', labels, id, revision .. '\\t' .. kind .. '\\t' .. space)
    redis.call('ZADD', order, seq + number, id)
end
return {{'head', last, epoch, format}}
"""

# It looks at a bounded number of records, since the server does nothing else meanwhile.
SCAN = f"""#!lua flags=no-writes
{_NAMES}
local after, till, limit, bytes, any_space, wanted_space = unpack(ARGV, 1, 6)
limit, bytes = tonumber(limit), tonumber(bytes)
local kinds = {{}}
for at = 7, #ARGV do kinds[ARGV[at]] = true end

local step, found = 2000, {{}}
local listed = redis.call(
    'ZRANGE', order, '(' .. after, till, 'BYSCORE', 'LIMIT', 0, step, 'WITHSCORES')
for at = 1, #listed, 2 do
    local kind, space = string.match(redis.call('HGET', labels, listed[at]), '\\t(.*)\\t(.*)')
    if (any_space == '1' or space == wanted_space) and (#ARGV == 6 or kinds[kind]) then
        table.insert(found, redis.call('HGET', records, listed[at]))
        bytes = bytes - #found[#found]
        if #found == limit or bytes <= 0 then return {{found, listed[at + 1]}} end
    end
end
return {{found, #listed == 2 * step and listed[#listed] or till}}
"""

_FLUSH = "Set `appendonly yes` and `appendfsync always`."
_NO_FILE = (
    f"Redis keeps no append-only file, so a crash would lose writes. {_FLUSH} "
    "A service without these settings, such as Amazon ElastiCache, cannot hold the store."
)
_PASSING_ERRORS = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.ClusterDownError,
    redis.exceptions.TryAgainError,
)
_PASSING_WORDS = ("BUSY ", "NOREPLICAS ", "UNBLOCKED ", "WAITAOF cannot be used with replica")
_ONLY_TLS = "it takes only TLS"


class RedisStore(DatabaseStore):
    OPTIONS = ("prefix",)
    DRIVER_ERRORS = (redis.RedisError, OSError, TypeError)  # the last for an unknown parameter
    COPIES = "the append-only file until it is rewritten (BGREWRITEAOF), snapshots, the slow log"
    ADVICE: ClassVar[Mapping[str, str]] = {
        "NOREPLICAS": "Start its replicas, or lower `min-replicas-to-write`.",
        "replica": AWAIT_PRIMARY,
        r"same slot|cluster mode|^\d+ \S+:\d+$": (  # the last is a redirection to another node
            "The store cannot be spread over a Redis Cluster. Use a server without cluster mode."
        ),
        "maxmemory": "Raise `maxmemory`, or free some of the server's memory.",
        "MISCONF": "Redis cannot write to its disk. Read its log.",
        _ONLY_TLS: "Start the URL with `rediss://`.",
    }

    def __init__(self, location: str) -> None:
        address = Address.parse(location)
        prefix = address.options.get("prefix", "byheart")
        number = address.query.get("db") or address.path or "0"
        super().__init__(address, address.hosts, number, prefix)
        self._keys = {name: f"{prefix}:{name}" for name in KEYS}
        try:
            self._client: Any = redis.Redis.from_url(
                address.for_driver(),
                db=int(number),  # the driver would take any other path for database 0
                username=address.user or None,
                password=address.password or None,
                socket_timeout=self.timeout,
                socket_connect_timeout=self.timeout,
                retry=Retry(NoBackoff(), 0),
                protocol=2,
            )
        except ValueError as error:
            cause = address.redact(str(error))
            raise InvalidInput(
                f"`store` is not a valid Redis URL: {cause}. Write it as redis://HOST:PORT/NUMBER."
            ) from None

    def close(self) -> None:
        self._client.close()

    def _disconnect(self) -> None:
        self._client.connection_pool.disconnect(inuse_connections=False)

    def _call(self, script: str, *arguments: object) -> tuple[object, ...]:
        return "EVAL", script, len(self._keys), *self._keys.values(), *arguments

    def _set_up(self) -> None:
        self._client.execute_command(*self._call(SET_UP, new_epoch(), FORMAT))

    def _head(self) -> Head:
        try:
            return _head_from(*self._client.hmget(self._keys["head"], "seq", "epoch", "format"))
        except redis.ConnectionError as error:
            # A TLS port hangs up on plain text, just as a proxy does whose server is down.
            hung_up = any(words in str(error) for words in ("reset by peer", "closed by server"))
            if hung_up and not self._format_known and self._takes_only_tls():
                raise redis.RedisError(_ONLY_TLS) from None
            raise

    def _takes_only_tls(self) -> bool:
        """Tries a handshake, and sends nothing else."""
        if self.address.scheme != "redis":
            return False
        given = self._client.connection_pool.connection_kwargs
        place = given.get("host", "localhost"), given.get("port", 6379)
        context = ssl.create_default_context()
        try:
            with socket.create_connection(place, self.timeout) as plain:
                context.wrap_socket(plain, server_hostname=place[0]).close()
        except OSError as error:
            return isinstance(error, ssl.SSLCertVerificationError)
        return True

    def _epoch_of(self, seq: int) -> str | None:
        found = self._client.zrevrangebyscore(self._keys["epochs"], seq, 0, start=0, num=1)
        return found[0].decode() if found else None

    def _fetch(self, ids: list[str]) -> list[bytes]:
        return list(filter(None, self._client.hmget(self._keys["records"], ids)))

    def _scan(self, span: Span) -> tuple[list[bytes], int]:
        bounds = span.after, span.until, span.limit, PAGE_BYTES
        wanted = int(span.space is None), span.space or "", *(span.kinds or ())
        found, reached = self._client.execute_command(*self._call(SCAN, *bounds, *wanted))
        return found, int(reached)

    def _commit(self, puts: list[Put], written: str) -> Head | None:
        values = [value for put in puts for value in put]
        trip = self._client.pipeline(transaction=False)
        trip.execute_command(*self._call(WRITE, FORMAT, written, new_epoch(), *values))
        trip.execute_command("WAITAOF", 1, 0, int(self.timeout * 800))
        answers = trip.execute(raise_on_error=False)  # its own error would quote the records
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        (outcome, *details), (flushed, _) = answers
        if outcome == b"missing":
            raise NotSetUp
        if outcome == b"conflict":
            raise conflict(details[0].decode())
        if not flushed:
            raise self._failure("write", "Redis did not flush the write to disk in time", _FLUSH)
        return _head_from(*details) if details else None

    def _probe(self) -> None:
        self._commit([], "")

    def _problems(self) -> list[str]:
        info = self._client.info()
        if info.get("role") == "slave":  # whose settings say nothing of the primary's
            raise redis.ReadOnlyError("it is a read-only replica")
        version = tuple(map(int, str(info["redis_version"]).split(".")[:2]))
        policy = info.get("maxmemory_policy", "")
        findings = {
            "Redis before 7.2 cannot confirm that a write is on disk. Upgrade it.": version
            < (7, 2),
            _NO_FILE: not info.get("aof_enabled"),
            f"Redis never flushes its append-only file (`appendfsync no`). {_FLUSH}": (
                self._flushing() == "no"
            ),
            f"Redis drops keys when it is full (`{policy}`). Set `maxmemory-policy noeviction`.": (
                info.get("maxmemory") and policy.startswith("allkeys")
            ),
            "Some of the store's keys were deleted or evicted. Restore a backup.": self._is_torn(),
        }
        return [problem for problem, found in findings.items() if found]

    def _is_torn(self) -> bool:
        parts = [self._keys[name] for name in ("order", "labels", "records")]
        return self._client.exists(*parts) not in (0, len(parts))

    def _warnings(self) -> list[str]:
        if self._flushing() != "everysec":
            return []
        return [f"Each write waits up to a second for Redis to flush it. {_FLUSH}"]

    def _flushing(self) -> str | None:
        """None where CONFIG is forbidden. Each write proves its own flush all the same."""
        try:
            mode: str | None = self._client.config_get("appendfsync").get("appendfsync")
        except redis.ResponseError:
            return None
        return mode

    def _size(self) -> int:
        return int(self._client.memory_usage(self._keys["records"]) or 0)

    def _is_outage(self, error: Exception) -> bool:
        if isinstance(error, redis.AuthenticationError | redis.exceptions.AuthorizationError):
            return False  # the driver counts these among connection errors
        return isinstance(error, _PASSING_ERRORS) or str(error).startswith(_PASSING_WORDS)


def _head_from(seq: bytes | None, epoch: bytes, format: bytes) -> Head:
    if seq is None:
        raise NotSetUp
    return Head(int(seq), epoch.decode(), int(format))
