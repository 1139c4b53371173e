"""Real database servers for development and tests.

    python scripts/databases.py [postgres] [redis] [mongodb] [chroma] [team]

starts them, prints their URLs, and removes them and their data on Ctrl-C. The programs are
installed on first use into `.databases/`, or the folder in BYHEART_DATABASES.
"""

import argparse
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
from filelock import FileLock

PROGRAMS = Path(
    os.environ.get("BYHEART_DATABASES") or Path(__file__).parents[1] / ".databases"
).resolve()
START_SECONDS = 120
_INSTALLING = dict(os.environ)  # as it was before a test moved HOME


class Server:
    """One server with its own data, on a free loopback port that it keeps across restarts."""

    program: str
    packages: tuple[str, ...]
    user: str | None = None

    def __init__(self) -> None:
        self.install()
        self.folder = Path(tempfile.mkdtemp(prefix=f"byheart-{type(self).__name__.lower()}-"))
        self.data = self.folder / "data"
        self.data.mkdir(mode=0o700)
        self.password = secrets.token_hex(12)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._process: subprocess.Popen[bytes] | None = None
        try:
            self._initialise()
        except BaseException:
            self.close()
            raise

    @classmethod
    def install(cls) -> None:
        (PROGRAMS / "conda-meta").mkdir(parents=True, exist_ok=True)  # marks it for micromamba
        with FileLock(PROGRAMS / "install.lock"):
            if not (PROGRAMS / cls.program).exists():
                for command in cls._installation():
                    if not shutil.which(command[0]):
                        sys.exit(f"Install {command[0]}, which fetches {cls.packages[0]}.")
                    subprocess.run(command, check=True, env=_INSTALLING, stdout=2)

    def new_database(self) -> str:
        """The URL of an empty store."""
        return self._create(f"b{secrets.token_hex(6)}")

    def start(self, *options: str) -> None:
        """Returns once it answers. `options` are added to the server's command line."""
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [PROGRAMS / self.program, *self._arguments(), *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
                env=self._environment(),
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                said = (self.folder / "log").read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{self.program} did not start:\n{said}")
            time.sleep(0.03)

    def kill(self) -> None:
        """As `kill -9` on each of its processes."""
        processes = self.freeze()
        for process in reversed(processes):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if self._process:
            self._process.wait()
        _await_status(processes, psutil.STATUS_ZOMBIE)
        self._process = None

    def restart(self, *options: str) -> None:
        self.kill()
        self.start(*options)

    def freeze(self) -> list[psutil.Process]:
        """Connections are still accepted, and nothing is answered."""
        for main in self._processes()[:1]:  # first, so that it starts no further child
            main.suspend()
            _await_status([main], psutil.STATUS_STOPPED)
        for process in (processes := self._processes()):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        _await_status(processes, psutil.STATUS_STOPPED)
        return processes

    def thaw(self) -> None:
        for process in reversed(self._processes()):
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def revive(self) -> None:
        """Running with the usual options, whatever was done to it."""
        self.thaw()
        usual = 1 + len(self._arguments())
        if not self._processes() or len(self._process.args) != usual:
            self.restart()

    def back_up(self) -> Path:
        """A snapshot of the files of all its databases, as a file system would take it."""
        self.freeze()
        try:
            return shutil.copytree(self.data, self.folder / f"backup-{secrets.token_hex(4)}")
        finally:
            self.thaw()

    def restore(self, backup: Path) -> None:
        self.kill()
        shutil.rmtree(self.data)
        shutil.copytree(backup, self.data)
        self._hand_over()
        self.start()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def _processes(self) -> list[psutil.Process]:
        if self._process is None or self._process.poll() is not None:
            return []
        main = psutil.Process(self._process.pid)
        return [main, *main.children(recursive=True)]

    def _hand_over(self) -> None:
        if self.user:
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, self.user)

    @classmethod
    def _installation(cls) -> list[list[str]]:
        return [
            [
                "micromamba",
                "install",
                "-qy",
                "-p",
                str(PROGRAMS),
                "-c",
                "conda-forge",
                *cls.packages,
            ]
        ]

    def _initialise(self) -> None:
        self.start()

    def _environment(self) -> dict[str, str] | None:
        return None

    def _arguments(self) -> list[str]:
        raise NotImplementedError

    def _answers(self) -> bool:
        raise NotImplementedError

    def _create(self, name: str) -> str:
        raise NotImplementedError


def _await_status(processes: list[psutil.Process], status: str) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() not in (status, psutil.STATUS_ZOMBIE):
                time.sleep(0.002)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _serves(place: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://127.0.0.1:{place}"):
        return True
    return False


class Postgres(Server):
    program = "bin/postgres"
    packages = ("postgresql", "pgvector")
    user = (
        "nobody" if os.name == "posix" and os.geteuid() == 0 else None
    )  # it refuses to run as root

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://byheart:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self, *options: str) -> None:
        (self.data / "postmaster.pid").unlink(missing_ok=True)  # may name a process not yet reaped
        super().start(*options)

    def close(self) -> None:
        if self._processes():  # unlike a kill, this gives its shared memory back
            self.thaw()
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
        super().close()

    def _initialise(self) -> None:
        (self.folder / "password").write_text(self.password)
        self._hand_over()
        options = "-U byheart --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [PROGRAMS / "bin/initdb", "-D", self.data, *options.split()],
            cwd=self.folder,
            user=self.user,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self.start()

    def _arguments(self) -> list[str]:
        return [
            *("-D", str(self.data), "-h", "127.0.0.1", "-p", str(self.port), "-k", ""),
            *("--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap"),
            *(["--recovery_init_sync_method=syncfs"] if sys.platform == "linux" else []),
        ]

    def _answers(self) -> bool:
        from psycopg import pq

        return pq.PGconn.ping(self.url().encode()) == pq.Ping.OK

    def _create(self, name: str) -> str:
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Standby(Postgres):
    """A streaming replica of another server."""

    def __init__(self, primary: Postgres) -> None:
        self._primary = primary
        super().__init__()

    def _initialise(self) -> None:
        self.password = self._primary.password
        options = "--write-recovery-conf --checkpoint=fast --no-sync"
        source = self._primary.url()
        subprocess.run(
            [PROGRAMS / "bin/pg_basebackup", "-d", source, "-D", self.data, *options.split()],
            check=True,
        )
        self._hand_over()
        self.start()


class PgBouncer(Server):
    """A pooler in transaction mode, with two sessions for each database of a server."""

    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    user = Postgres.user
    MOST_CLIENTS = 30

    def __init__(self, server: Postgres) -> None:
        self._server = server
        super().__init__()

    @classmethod
    def install(cls) -> None:
        if not Path(cls.program).exists():  # conda-forge does not have it
            sys.exit("Install PgBouncer, as with `apt-get install pgbouncer`.")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://byheart:{self._server.password}@127.0.0.1:{self.port}/{database}"

    def _initialise(self) -> None:
        (self.folder / "users").write_text(f'"byheart" "{self._server.password}"\n')
        lines = [
            *("[databases]", f"* = host=127.0.0.1 port={self._server.port}", "[pgbouncer]"),
            *("listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir ="),
            *("auth_type = scram-sha-256", "auth_file = users", "pool_mode = transaction"),
            *("default_pool_size = 2", f"max_client_conn = {self.MOST_CLIENTS}"),
            "server_round_robin = 1",  # so that a client's next statement meets another session
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))
        self._hand_over()
        self.start()

    def _arguments(self) -> list[str]:
        return ["pgbouncer.ini"]

    def _answers(self) -> bool:
        return _listens(self.port)

    def _create(self, name: str) -> str:
        self._server._create(name)
        return self.url(name)


class Redis(Server):
    program = "bin/redis-server"
    packages = ("redis-server",)

    def url(self) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def _initialise(self) -> None:
        (self.folder / "redis.conf").write_text(
            f'bind 127.0.0.1\nport {self.port}\nrequirepass {self.password}\ndir "{self.data}"\n'
            'appendonly yes\nappendfsync always\nmaxmemory-policy noeviction\nsave ""\n'
            "set-proc-title no\nlocale-collate C\n"
        )
        self.start()

    def _arguments(self) -> list[str]:
        return [str(self.folder / "redis.conf")]

    def _answers(self) -> bool:
        import redis

        with suppress(redis.ConnectionError), redis.from_url(self.url(), retry=None) as client:
            return bool(client.ping())
        return False

    def _create(self, name: str) -> str:
        return f"{self.url()}#prefix={name}"


class Mongo(Server):
    program = "bin/mongod"
    packages = ("mongodb",)

    def url(self) -> str:
        return f"mongodb://byheart:{self.password}@127.0.0.1:{self.port}/"

    def _initialise(self) -> None:
        import pymongo

        self.start()
        # A server without users lets the first one be made from its own machine.
        with pymongo.MongoClient("127.0.0.1", self.port) as client:
            client.admin.command(
                "createUser", "byheart", pwd=self.password, roles=["root"], writeConcern={"j": True}
            )

    def _arguments(self) -> list[str]:
        return [
            *("--dbpath", str(self.data), "--bind_ip", "127.0.0.1", "--port", str(self.port)),
            *("--auth", "--nounixsocket", "--quiet", "--wiredTigerCacheSizeGB", "0.25"),
            *("--wiredTigerEngineConfigString", "log=(file_max=10MB,prealloc=false)"),
            *("--setParameter", "diagnosticDataCollectionEnabled=false"),
        ]

    def _answers(self) -> bool:
        return _listens(self.port)

    def _create(self, name: str) -> str:
        return f"{self.url()}#database={name}"


class Chroma(Server):
    """Its server has no passwords."""

    program = "chroma/bin/chroma"
    packages = ("chromadb",)

    def url(self) -> str:
        return f"chroma://127.0.0.1:{self.port}"

    @classmethod
    def _installation(cls) -> list[list[str]]:
        venv = str(PROGRAMS / "chroma")
        return [
            ["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, venv],
            ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", venv, *cls.packages],
        ]

    def _arguments(self) -> list[str]:
        return ["run", "--path", str(self.data), "--host", "127.0.0.1", "--port", str(self.port)]

    def _answers(self) -> bool:
        return _serves(f"{self.port}/api/v2/heartbeat")

    def _create(self, name: str) -> str:
        return f"{self.url()}#collection={name}"


class Team(Server):
    """`byheart serve` on SQLite. It has one store, which `new_database` empties."""

    program = str(Path(sys.executable).with_name("byheart"))

    @classmethod
    def install(cls) -> None:
        pass

    def revive(self) -> None:
        self.thaw()

    def _initialise(self) -> None:
        self.password = secrets.token_urlsafe(32)

    def _environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "BYHEART_HOME": str(self.data),
            "BYHEART_STORE": str(self.data / "memory.db"),
            "BYHEART_OWNER": "team",
            "BYHEART_SERVER_TOKEN": self.password,
        }

    def _arguments(self) -> list[str]:
        return ["serve", "--port", str(self.port), "--quiet"]

    def _answers(self) -> bool:
        return _serves(f"{self.port}/")

    def _create(self, name: str) -> str:
        self.kill()
        shutil.rmtree(self.data)
        self.start()
        return f"http://{self.password}@127.0.0.1:{self.port}"


SERVERS: dict[str, type[Server]] = {
    "postgres": Postgres,
    "redis": Redis,
    "mongodb": Mongo,
    "chroma": Chroma,
    "team": Team,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(SERVERS)}; default: all")
    parser.add_argument("--install", action="store_true", help="install them, and start nothing")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(SERVERS):
        parser.error(f"there is no server named {unknown.pop()}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        for kind in options.kinds or SERVERS:
            SERVERS[kind].install()
            if not options.install:
                server = running.enter_context(closing(SERVERS[kind]()))
                print(f"{kind:9}{server.new_database()}", flush=True)
        if not options.install:
            signal.pause()


if __name__ == "__main__":
    main()
