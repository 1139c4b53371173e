"""`byheart web --daemon`: a detached server that answers `byheart stop` as a resident does."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import byheart
from byheart.errors import ByheartError
from byheart.host.serving import Server, WebHost, log_to_stderr
from byheart.relay import link
from byheart.relay.address import SUFFIX, address, check_private

START_SECONDS = 90


def start(listener: socket.socket, log: Path, *, quiet: bool) -> None:
    """Hands the port to a new process, and returns once that serves."""
    if sys.platform == "win32":
        raise ByheartError("--daemon works on macOS and Linux. Leave it out.")
    where = f"{address().removesuffix(SUFFIX)}-{listener.getsockname()[1]}{SUFFIX}"
    Path(where).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    check_private(str(Path(where).parent))
    log.touch(mode=0o600)
    arguments = [str(listener.fileno()), where, "quiet" if quiet else "logged"]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    deadline = time.monotonic() + START_SECONDS
    while not (connection := link.connect(where)):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise ByheartError(f"The dashboard did not start. See {log}.")
        time.sleep(0.05)
    connection.close()


def _answer(control: socket.socket, server: Server) -> None:
    while True:
        connection, _ = control.accept()
        with connection, suppress(OSError):
            connection.settimeout(1)
            if link.receive(connection)["kind"] == "stop":
                server.stop()
                threading.Event().wait()  # the caller sees this process end
            status = {"pid": os.getpid(), "version": byheart.__version__, "clients": "browsers"}
            link.send(connection, {**status, "store": server.url})


def main(descriptor: int, where: Path, quiet: bool) -> None:
    if sys.platform == "win32":
        raise NotImplementedError("`start` refuses Windows")
    log_to_stderr()
    with closing(WebHost()) as host:
        server = Server(host, socket.socket(fileno=descriptor), quiet=quiet)
        os.chdir("/")  # the caller's folder must stay free to be removed
        signal.signal(signal.SIGTERM, lambda *_: server.stop())
        with server.announced():
            where.unlink(missing_ok=True)
            control = socket.create_server(str(where), family=socket.AF_UNIX)
            threading.Thread(target=_answer, args=(control, server), daemon=True).start()
            try:
                server.run()
            finally:
                where.unlink(missing_ok=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "quiet")
    os._exit(0)  # a thread may still be loading the model
