"""The one process that serves every window and hook of a user. The relay starts it."""

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from byheart.errors import ByheartError
from byheart.relay import link
from byheart.relay.address import check_private
from byheart.relay.tuning import importing, tune_process

log = logging.getLogger(__name__)


def main(where: Path) -> int:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    where.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    check_private(str(where.parent))
    # Beside the socket: a sandbox with its own /tmp must not wait for one that it cannot reach.
    lock = FileLock(f"{where}.lock", mode=0o600)
    # Many clients may start one each. The heavy imports wait until this one has won.
    for _ in range(link.START_SECONDS * 10):
        try:
            lock.acquire(timeout=0.1)
            break
        except Timeout:
            if link.connect(str(where)):
                return 0
    else:
        return 1

    tune_process()
    with importing():
        from byheart.daemon.listener import Daemon

    daemon = Daemon(where)
    signal.signal(signal.SIGTERM, lambda *_: daemon.stop())
    try:
        daemon.run()
    except ByheartError as error:
        log.error("%s", error)
        return 1
    finally:
        with suppress(OSError):  # Windows keeps a file that is open
            Path(lock.lock_file).unlink()
    return 0


if __name__ == "__main__":
    os._exit(main(Path(sys.argv[1])))  # threads may still wait on clients
