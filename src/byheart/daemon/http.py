"""Runs the web app: in the foreground, detached, or on a thread of another program."""

import errno
import gc
import ipaddress
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from byheart.app import App
from byheart.auth.credentials import refuse_weak
from byheart.daemon.host import Host
from byheart.domain.records import derived_id
from byheart.errors import ByheartError, InvalidInput, StoreError
from byheart.memory.context import Caller
from byheart.memory.edit import tag_counts
from byheart.relay import link
from byheart.relay.address import SUFFIX, address, check_private
from byheart.runtime.system import share_heaps
from byheart.settings import Settings
from byheart.stats.counts import memory_columns
from byheart.web.app import build_app
from byheart.web.guard import host_name

HEAD_BYTES = 64_000


class LimitedProtocol(HttpToolsProtocol):
    """Headers are gathered in memory before any credentials are looked at."""

    _gathered = 0

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are past the limit of 64 KB.")

    def on_headers_complete(self) -> None:
        self._gathered = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)


log = logging.getLogger(__name__)


def warm_pages(app: App) -> None:
    """Fill the caches that the dashboard's first page needs."""
    try:
        with app.call(Caller(app.settings.owner), slow=True) as context:
            for space in context.every_space():
                for read in (tag_counts, memory_columns):
                    context.engine.gate.wait_until_idle()
                    read(context, [space])
    except ByheartError as error:  # the page that needs it meets the same, and shows it
        log.info("The dashboard was not prepared: %s", error)
    gc.freeze()  # or a full collection walks every module in the middle of some page's call


FINISH_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first


class PortBusy(ByheartError):
    """Another socket listens there."""


def listen(bind: str, port: int, settings: Settings) -> socket.socket:
    """Port 0 takes a free one."""
    if settings.server_token:
        refuse_weak(settings.server_token.get_secret_value())
    try:
        address = ipaddress.ip_address("127.0.0.1" if bind == "localhost" else bind.strip("[]"))
    except ValueError:
        raise InvalidInput("`--bind` must be an IP address, such as 127.0.0.1.") from None
    if not _named_hosts(settings) and not address.is_loopback:
        raise InvalidInput(
            f"--bind {bind} lets other machines in. Say which name they will use with `--host`, "
            "and put TLS in front: see docs/guide/server.md."
        )
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortBusy(f"Port {port} is in use. Choose another with `--port`.") from None
        raise InvalidInput(
            f"Cannot listen on {bind}, port {port}: {error.strerror}. Change `--bind` or `--port`."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


class HttpServer:
    """The web app under uvicorn, on a socket that listens already."""

    def __init__(self, app: App, listener: socket.socket, *, quiet: bool) -> None:
        self.app = app
        self._listener = listener
        address, self.port = listener.getsockname()[:2]
        if ipaddress.ip_address(address).is_unspecified:
            address = "::1" if ":" in address else "127.0.0.1"
        name = f"[{address}]" if ":" in address else address
        self.url = f"http://{name}:{self.port}"
        if problems := app.engine.store.health().problems:
            raise StoreError(problems[0])
        if mirror := app.engine.mirror:
            mirror.catch_up()  # a database's wrong password is told now
        config = uvicorn.Config(
            build_app(app, [name, *_named_hosts(app.settings)], app.settings.language),
            http=LimitedProtocol,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=not quiet,
            proxy_headers=False,  # or any local program could guess passwords from any address
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=FINISH_SECONDS,
        )
        self._uvicorn = uvicorn.Server(config)

    def link(self) -> str:
        return sign_in_link(self.app, self.url)

    @contextmanager
    def announce(self) -> Iterator[None]:
        """While inside, `running_at` finds this server."""
        notice = _notice_file(self.app.settings, self.port)
        notice.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        notice.write_text(self.url, encoding="ascii")
        with FileLock(f"{notice}.lock", mode=0o600):
            try:
                yield
            finally:
                notice.unlink(missing_ok=True)

    def run(self) -> None:
        """Until `stop`, or on the main thread a signal."""
        share_heaps()
        self.app.warm_up()
        if not self.app.everyone:  # a team's server has many projects that nobody looks at
            threading.Thread(
                target=warm_pages, args=[self.app], name="warming", daemon=True
            ).start()
        self._uvicorn.run([self._listener])

    def status(self) -> dict[str, str]:
        return {"clients": "browsers", "store": self.url}

    def stop(self) -> None:
        self._uvicorn.should_exit = True


@contextmanager
def in_background(app: App | None = None, port: int = 0) -> Iterator[HttpServer]:
    """The app on loopback, on a thread. Port 0 takes a free one. Its `link()` signs a window in."""
    app = app or App(schedules=True)
    with closing(app), listen("127.0.0.1", port, app.settings) as listener:
        server = HttpServer(app, listener, quiet=True)
        thread = threading.Thread(target=server.run, name="web", daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.stop()
            thread.join()


def sign_in_link(app: App, url: str) -> str:
    """The code is in the fragment, which a browser never sends and so no server logs."""
    return f"{url}/#/signin?code={app.services.logins.new_code()}"


def running_at(settings: Settings, port: int) -> str | None:
    """The URL of this user's own server on this store. Asking the port would trust a stranger."""
    notice = _notice_file(settings, port)
    if not notice.exists():
        return None
    try:
        with FileLock(f"{notice}.lock", timeout=0, mode=0o600):
            return None
    except Timeout:
        return notice.read_text(encoding="ascii")


def log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    requests = logging.getLogger("uvicorn.access")
    requests.setLevel(logging.INFO)
    requests.addFilter(_without_query)


def _without_query(record: logging.LogRecord) -> bool:
    """A client may put its token there, though that never signs it in."""
    if isinstance(record.args, tuple):
        parts = (arg.partition("?")[0] if isinstance(arg, str) else arg for arg in record.args)
        record.args = tuple(parts)
    return True


def _notice_file(settings: Settings, port: int) -> Path:
    return settings.home / "run" / f"{derived_id('web', settings.store, settings.owner)}-{port}"


def _named_hosts(settings: Settings) -> list[str]:
    names = list(map(host_name, settings.server_hosts))
    if None in names:
        raise InvalidInput("`--host` must be a name or an address, such as memory.example.com.")
    return list(filter(None, names))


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


def _serve_control(control: socket.socket, host: Host) -> None:
    while True:
        connection, _ = control.accept()
        with suppress(OSError):
            connection.settimeout(1)
            host.serve(connection)


def main(descriptor: int, where: Path, quiet: bool) -> None:
    if sys.platform == "win32":
        raise NotImplementedError("`start` refuses Windows")
    log_to_stderr()
    with closing(App(schedules=True)) as app:
        server = HttpServer(app, socket.socket(fileno=descriptor), quiet=quiet)
        os.chdir("/")  # the caller's folder must stay free to be removed
        signal.signal(signal.SIGTERM, lambda *_: server.stop())
        with server.announce():
            where.unlink(missing_ok=True)
            control = socket.create_server(str(where), family=socket.AF_UNIX)
            threading.Thread(
                target=_serve_control, args=(control, Host(app, server)), daemon=True
            ).start()
            try:
                server.run()
            finally:
                where.unlink(missing_ok=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "quiet")
    os._exit(0)  # a thread may still be loading the model
