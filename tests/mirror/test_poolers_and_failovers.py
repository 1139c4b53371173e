"""PgBouncer in transaction mode, and a primary that hands over to its replica."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import psycopg
import pymongo
import pytest
import redis
from databases import PROGRAMS, PgBouncer, Postgres, Redis, Standby
from support.front_doors import cli, eventually
from support.mirror import OUTAGE, in_database, level
from support.web import serving

from byheart.errors import InvalidInput, StoreError, StoreUnreachable
from byheart.stores import open_store

pytestmark = pytest.mark.databases


@pytest.fixture
def pooler(postgres):
    with closing(PgBouncer(postgres)) as running:
        yield running


@pytest.fixture
def serve(home, monkeypatch):
    """`serve(url)` is a client of a server on that database."""
    with ExitStack() as running:

        def start(url):
            monkeypatch.setenv("BYHEART_STORE", url)
            site = running.enter_context(serving())
            return site.client(site.token("ada", "shop"))

        yield start


@contextmanager
def endpoint(target):
    """A managed service's address: new connections go to `target.port`, and old ones stay."""

    def copy(source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", target["port"]))
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def save(client, text):
    return client.call("remember", content=text, project="shop")


def health(client):
    return client.get("/health").json()["status"]


def read_error(url):
    with closing(open_store(url)) as store, pytest.raises(StoreError) as raised:
        store.get(["a"])
    return raised


def assert_serves_from_its_copy(client, text):
    assert OUTAGE in str(save(client, text))
    assert text in str(client.call("recall", query=text, project="shop"))
    assert health(client) == "degraded"


def assert_leaves_nothing_in_sessions(url):
    """Two open transactions hold both of the pooler's sessions."""
    left = """SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val
            AND name NOT IN ('application_name', 'client_encoding', 'transaction_isolation')
        UNION ALL SELECT name FROM pg_prepared_statements
        UNION ALL SELECT mode FROM pg_locks
            WHERE (locktype, pid) = ('advisory', pg_backend_pid())"""
    with psycopg.connect(url) as first, psycopg.connect(url) as second:
        assert first.execute(left).fetchall() == second.execute(left).fetchall() == []


def test_saves_under_load_pass_a_pooler_and_leave_its_sessions_alone(pooler, postgres, serve):
    name = (url := pooler.new_database()).rpartition("/")[2]
    sql(postgres.url(), f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    client = serve(f"{url}?pgbouncer=true")
    texts = sorted(f"Invoice {number} is 100% Zoë's" for number in range(60))
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda text: save(client, text), texts))
    assert OUTAGE not in str(answers)
    assert in_database(url) == texts
    assert health(client) == "ok"
    assert_leaves_nothing_in_sessions(url)


def test_a_full_or_dead_pooler_is_an_outage(pooler, machine):
    ada = machine("ada", store=(url := pooler.new_database()))
    ada.remember("The port is 80")
    pooler.restart()
    with ExitStack() as others:
        with suppress(psycopg.OperationalError):
            for _ in range(pooler.MOST_CLIENTS):
                others.enter_context(psycopg.connect(url))
        assert "limit of connections" in str(read_error(url).value)
        ada.remember("The limit is 100")
        assert len(ada.notes()) == 2
    level(ada)
    assert in_database(url) == ada.notes()
    assert "ALTER ROLE" in str(read_error(f"{url}?options=-cwork_mem%3D8MB").value)


def test_the_index_works_through_a_pooler_and_asks_for_a_direct_url_for_its_graph(
    pooler, postgres, machine, monkeypatch
):
    monkeypatch.setattr("byheart.search.postgres.tables.SCANNED", 10)
    sql(url := pooler.new_database(), "CREATE EXTENSION vector")
    ada = machine("ada", store=url, index="postgres")
    ada.memory.remember_many([{"content": f"Invoice {number} is paid"} for number in range(20)])
    assert len(ada.notes()) == 20
    monkeypatch.chdir(ada.folder)
    monkeypatch.setenv("BYHEART_INDEX", "postgres")
    monkeypatch.setenv("BYHEART_STORE", url)
    assert "direct URL" in cli("index", status=1).stderr
    assert_leaves_nothing_in_sessions(url)
    monkeypatch.setenv("BYHEART_STORE", postgres.url(url.rpartition("/")[2]))
    cli("index")
    assert sql(url, "SELECT count(*) > 0 FROM pg_indexes WHERE indexdef LIKE '%hnsw%'") == [(True,)]


def test_a_postgres_failover_fails_no_call_and_loses_no_write(serve):
    with closing(Postgres()) as primary:
        alone = primary.url()
        with closing(Standby(primary)) as standby:
            both = alone.replace(f"{primary.port}/", f"{primary.port},127.0.0.1:{standby.port}/")
            client = serve(both)
            save(client, "Both have it")
            eventually(lambda: sql(standby.url(), "SELECT to_regclass('byheart_head')")[0][0])
            eventually(lambda: in_database(standby.url()) == ["Both have it"])
            standby.kill()
            save(client, "Only the old primary has it")
            assert health(client) == "ok"
            primary.kill()
            standby.start()

            assert_serves_from_its_copy(client, "Saved without a primary")
            for wanted in ("primary", "read-write"):
                assert read_error(f"{both}?target_session_attrs={wanted}").type is StoreUnreachable
            with closing(open_store(standby.url())) as store:
                assert "failover" in store.health().problems[0]

            sql(standby.url(), "SELECT pg_promote()")
            eventually(lambda: health(client) == "ok")
            assert OUTAGE not in str(save(client, "Saved afterwards"))
            assert {
                "Both have it",
                "Only the old primary has it",
                "Saved without a primary",
                "Saved afterwards",
            } <= set(in_database(standby.url()))


def test_a_redis_failover_fails_no_call_and_loses_no_write(serve):
    with ExitStack() as running:
        old, new = (running.enter_context(closing(Redis())) for _ in range(2))
        first, second = (running.enter_context(redis.from_url(s.url())) for s in (old, new))
        for server in (first, second):
            server.config_set("masterauth", old.password, "requirepass", old.password)
            server.config_set("repl-diskless-sync-delay", 0)
        second.replicaof("127.0.0.1", old.port)
        port = running.enter_context(endpoint(target := {"port": old.port}))
        client = serve(url := old.url().replace(f":{old.port}/", f":{port}/"))
        save(client, "Both have it")
        eventually(lambda: second.exists("byheart:records"))
        second.replicaof("NO", "ONE")
        save(client, "Only the old primary has it")

        first.config_set("min-replicas-to-write", 1)
        assert_serves_from_its_copy(client, "Saved without replicas")
        first.replicaof("127.0.0.1", new.port)  # its clients stay connected
        assert_serves_from_its_copy(client, "Saved without a primary")

        target["port"] = new.port
        eventually(lambda: health(client) == "ok")
        assert OUTAGE not in str(save(client, "Saved afterwards"))
        assert len(in_database(url)) == 5


def test_redis_with_only_tls_is_no_outage(database, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([PROGRAMS / "bin/openssl", *request.split(), *files], check=True)
    with redis.from_url(database.url()) as client:
        client.config_set("tls-key-file", str(key), "tls-cert-file", str(certificate))
        client.config_set("tls-auth-clients", "no")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        client.config_set("tls-port", port)
        raised = read_error(database.url().replace(f":{database.port}/", f":{port}/"))
        client.config_set("tls-port", 0)
    assert raised.type is StoreError and "`rediss://`" in str(raised.value)


def test_a_redis_cluster_is_named_and_the_password_is_not_blamed():
    with closing(Redis()) as server:
        server.restart("--cluster-enabled", "yes", "--cluster-port", str(server.port - 20000))
        assert read_error(server.url()).type is StoreUnreachable  # no slots yet
        with redis.from_url(server.url()) as client:
            client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
            eventually(lambda: read_error(server.url()).type is StoreError)
        message = str(read_error(server.url()).value)
    assert "without cluster mode" in message and "password" not in message


@pytest.mark.filterwarnings("error::UserWarning")
def test_mongodb_with_the_parameters_and_refusals_of_atlas(servers, machine):
    server = servers("mongodb")
    server.restart("--setParameter", "enableTestCommands=1")
    with pymongo.MongoClient(server.url()) as client:
        refused = {"failCommands": ["serverStatus"], "errorCode": 8000}
        client.admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=refused)
    reading = "readPreference=secondaryPreferred&maxStalenessSeconds=120&readPreferenceTags=a:b"
    url = server.new_database()
    machine("ada", store=url.replace("#", f"?{reading}#")).remember("The port is 80")
    assert in_database(url) == ["The port is 80"]
    raised = read_error(url.replace("#", "?replicaSet=other#timeout=2&"))
    assert raised.type is StoreError and "`replicaSet`" in str(raised.value)


def test_doctor_says_why_a_hosted_service_cannot_work(database, home, monkeypatch):
    database.restart("--appendonly", "no")
    monkeypatch.setenv("BYHEART_STORE", database.new_database())
    assert "ElastiCache" in cli("doctor", status=1).stdout
    monkeypatch.setattr("byheart.stores.chroma.CLOUD_DOMAIN", "localhost")
    monkeypatch.setenv("BYHEART_STORE", url := f"chroma://localhost:{database.port}")
    assert "256 bytes" in cli("doctor", status=1).stdout
    with pytest.raises(InvalidInput, match="Chroma Cloud"):
        open_store(url)
