"""`byheart hook CLIENT`: passes a payload to the daemon, and always exits 0 in time.

An agent waits for this at every tool call, so it imports nothing that takes time to load.
"""

from __future__ import annotations

import _thread
import os
import time

from byheart.limits import HOOK_BYTES
from byheart.relay import handover, link
from byheart.relay.failures import record_failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from byheart.daemon.host import Host
    from byheart.relay.messages import HookRequest, Origin, Reply

DEADLINE_SECONDS = 8
CLIENT_TIMEOUT_SECONDS = 10
"""What to tell a client, so that the hook always ends by itself first."""
INPUT_SECONDS = 2
ANSWER_SECONDS = 4

_POLL_SECONDS = 0.05


class HookFailure(Exception):
    pass


def run(client: str) -> NoReturn:
    deadline = time.time() + DEADLINE_SECONDS
    try:
        _thread.start_new_thread(_end_at_deadline, (client,))
        output = os.dup(1)
        os.dup2(2, 1)  # whatever a library prints must miss the client
        payload = _read_payload()
        if not os.path.exists(os.curdir) or not os.stat(os.curdir).st_nlink:
            os.chdir(os.sep)  # the agent removed its folder; the payload says where it is
        if client == handover.CLIENT:
            handover.offer(payload)
        said, host = answer(client, payload, link.origin(), deadline)
        with open(output, "wb") as stream:
            stream.write(said)
        if host:
            host.close()
    except BaseException as error:  # noqa: BLE001 - any other status could block the agent
        record_failure(client, describe(error))
    finally:
        os._exit(0)


def answer(
    client: str, payload: bytes, origin: Origin, deadline: float
) -> tuple[bytes, Host | None]:
    """The hook's output, and the host to close after it has left, if no daemon gave it."""
    request: HookRequest = {
        **origin,
        "kind": "hook",
        "client": client,
        "payload": payload,
        "deadline": deadline,
        "alone": False,
    }
    host = None
    if (reply := _ask_daemon(request)) is None:
        host = link.host_in_process()
        reply = host.answer({**request, "alone": True})
    if "error" in reply:
        if host:
            host.close()
        raise HookFailure(reply["error"])
    return reply["output"], host


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, HookFailure) else repr(error)


def _end_at_deadline(client: str) -> None:
    time.sleep(DEADLINE_SECONDS)
    try:
        record_failure(client, f"The engine gave no answer in {DEADLINE_SECONDS} seconds.")
    finally:
        os._exit(0)


def _read_payload() -> bytes:
    """Read standard input. Some clients leave it open, with or without writing to it."""
    data, finished = bytearray(), _thread.allocate_lock()

    def read() -> None:
        try:
            while chunk := os.read(0, 1 << 16):
                if len(data) <= HOOK_BYTES:
                    data.extend(chunk)
        finally:
            finished.release()

    finished.acquire()
    _thread.start_new_thread(read, ())
    size, give_up = -1, time.monotonic() + INPUT_SECONDS
    while not finished.acquire(timeout=_POLL_SECONDS) and time.monotonic() < give_up:
        if size == len(data) and data[-8:].rstrip().endswith(b"}"):
            break
        size = len(data)
    if len(data) > HOOK_BYTES:
        raise HookFailure(f"The payload is past the limit of {HOOK_BYTES // 1_000_000} MB.")
    if not data:
        raise HookFailure("The client sent no payload on standard input.")
    return bytes(data)


def _ask_daemon(request: HookRequest) -> Reply | None:
    """None if no daemon can run here, or the one that runs is stuck or may not read the folder."""
    deadline = request["deadline"]
    for _ in range(2):  # one that is just leaving may accept and hang up
        if not (connection := link.connect_or_start(DEADLINE_SECONDS)):
            return None
        deadline = min(deadline, time.time() + ANSWER_SECONDS)
        try:
            connection.settimeout(ANSWER_SECONDS)
            link.send(connection, {**request, "deadline": deadline})
            reply: Reply = link.receive(connection)
            return None if "denied" in reply else reply
        except TimeoutError:
            cause = f"The daemon gave no answer in {ANSWER_SECONDS} seconds. Run `byheart stop`."
            record_failure(request["client"], cause)
            break
        except ConnectionError:
            continue
        finally:
            connection.close()
    return None
