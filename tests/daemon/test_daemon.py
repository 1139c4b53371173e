"""One daemon process for every window: started on demand, gone when idle, never missed."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support.front_doors import PATIENCE_SECONDS, cli, cli_json, eventually
from support.hooks import Conversation, bash
from support.processes import freeze, is_running, kill, thaw

import byheart
from byheart.daemon.listener import Daemon
from byheart.relay import daemons, link
from byheart.relay.address import address


def pids():
    return [status["pid"] for status in daemons.statuses()]


def test_twenty_clients_at_once_share_one_daemon_that_leaves_when_idle(connect, monkeypatch):
    monkeypatch.setenv("BYHEART_IDLE_SECONDS", "2")
    clients = [connect(handshake=False) for _ in range(20)]
    for number, client in enumerate(clients):
        client.handshake()
        client.call("remember", content=f"window{number}")
    clients += [connect() for _ in range(10)]
    assert all(client.request("ping")["result"] == {} for client in clients)
    (status,) = daemons.statuses()
    assert status["clients"] == 30
    assert f"process {status['pid']}" in cli("doctor").stdout
    for client in clients[:10]:
        client.process.kill()
    assert [client.close() for client in clients[10:]] == [0] * 20
    eventually(lambda: not is_running(status["pid"]))
    assert pids() == [] and cli_json("list")["total"] == 20


def test_killing_the_daemon_loses_nothing_and_the_next_call_works(connect):
    client = connect()
    client.call("remember", content="before the crash")
    kill(*pids())
    assert "before the crash" in client.call("recall", query="crash")

    (pid,) = pids()
    freeze(pid)
    call = {"name": "remember", "arguments": {"content": "in flight"}}
    client.send({"id": "flight", "method": "tools/call", "params": call})
    client.send_line(b"its refusal shows that the relay has passed the call on")
    assert "error" in client.receive()
    kill(pid)
    answer = client.receive()
    assert answer["id"] == "flight" and answer["result"]["content"][0]["text"].startswith("created")
    assert cli_json("list")["total"] == 2


def test_stop_ends_it_and_an_open_window_goes_on(connect):
    client = connect()
    (pid,) = pids()
    assert cli_json("stop") == {"stopped": 1}
    eventually(lambda: not is_running(pid))
    assert "No daemon" in cli("stop").stdout
    assert client.call("remember", content="afterwards").startswith("created")


def test_calls_made_while_it_stops_go_to_the_next_one(connect):
    client = connect()
    with ThreadPoolExecutor() as pool:
        client.call("remember", content="the first")
        stopping, count = pool.submit(daemons.stop_all), 1
        while not stopping.done():
            client.call("remember", content=f"note{(count := count + 1)}")
    assert cli_json("list")["total"] == count


def test_a_frozen_daemon_is_passed_over_and_stop_ends_it(connect, monkeypatch, tmp_path):
    connect().call("remember", content="never run `make wipe`", guard=True)
    (pid,) = pids()
    freeze(pid)
    try:
        (tmp_path / "sitecustomize.py").write_text(
            "from byheart.relay import hook, stdio\n"
            "hook.ANSWER_SECONDS, hook.DEADLINE_SECONDS, stdio.WELCOME_SECONDS = 0.1, 60, 0.1"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        monkeypatch.setattr(daemons, "ANSWER_SECONDS", 0.1)
        assert "make wipe" in Conversation().refusal(bash("make wipe"))
        assert "make wipe" in connect().call("recall", query="wipe")
        assert "byheart stop" in cli("list", status=1).output
        assert "byheart stop" in cli("doctor", status=1).stdout
        assert cli_json("stop") == {"stopped": 1}
        eventually(lambda: not is_running(pid))
    finally:
        thaw(pid)


@pytest.mark.parametrize("can_kill", [True, False])
def test_an_open_window_leaves_a_frozen_daemon(connect, tmp_path, can_kill):
    (tmp_path / "sitecustomize.py").write_text(
        "from byheart.relay import daemons, stdio\n"
        "stdio.WATCH_SECONDS = 0.1\n"
        "import os\n"
        "def asking(*given, ask=daemons.is_stuck):\n"
        "    daemons.ANSWER_SECONDS = 0.2\n"
        "    return os.path.exists('frozen') and ask(*given)\n"
        "daemons.is_stuck = asking\n"
        + ("" if can_kill else "daemons.kill = lambda connection: False")
    )
    client = connect(env={"PYTHONPATH": str(tmp_path)})
    client.call("remember", content="before the frost")
    (pid,) = pids()
    with closing(link.connect()) as connection:
        assert not daemons.is_stuck(connection)
    freeze(pid)
    try:
        Path("frozen").touch()
        call = {"name": "remember", "arguments": {"content": "during the frost"}}
        client.send({"id": "call", "method": "tools/call", "params": call})
        if can_kill:
            eventually(lambda: not is_running(pid))
            Path("frozen").unlink()
        assert client.receive()["result"]["content"][0]["text"].startswith("created")
        assert client.call("recall", query="frost").count("the frost") == 2
    finally:
        kill(pid)


def test_it_makes_way_when_a_cleaner_removes_its_socket(connect, monkeypatch):
    monkeypatch.setenv("BYHEART_IDLE_SECONDS", "1")
    client = connect()
    (pid,) = pids()
    Path(address()).unlink()
    eventually(lambda: not is_running(pid))
    assert client.call("remember", content="afterwards").startswith("created")


@pytest.mark.posix
def test_a_sandbox_with_a_temporary_folder_of_its_own_gets_a_daemon(connect):
    connect()
    with tempfile.TemporaryDirectory() as folder:
        where = str(Path(folder, Path(address()).name))
        with subprocess.Popen([sys.executable, "-m", "byheart.daemon", where]) as inside:
            try:
                eventually(lambda: inside.poll() is not None or Path(where).exists())
                assert inside.poll() is None
            finally:
                inside.terminate()
        assert list(Path(folder).iterdir()) == []


def test_a_later_window_gets_its_tools_before_the_daemon_can_answer(connect):
    first = connect()
    tools = first.tools()
    (pid,) = pids()
    freeze(pid)
    later = connect()
    assert (later.welcome, later.tools()) == (first.welcome, tools)
    thaw(pid)
    assert later.call("remember", content="served by the daemon").startswith("created")
    assert daemons.statuses()[0]["clients"] == 2
    assert len(connect("--tools", "tapes").tools()) > len(tools)


def test_each_caller_brings_its_own_project_and_time_zone(connect, project):
    (blog := project.with_name("blog")).mkdir()
    shop, far = connect(), connect(cwd=blog, env={"TZ": "Pacific/Tongatapu"})
    for client, name in [(shop, "shop"), (far, "blog")]:
        client.call("remember", content=f"note of {name}", created_at="2026-03-01T12:00:00Z")
    assert len(pids()) == 1
    assert "2026-03-01" in (answer := shop.call("recall", query="note")) and "blog" not in answer
    assert "2026-03-02" in (answer := far.call("recall", query="note")) and "shop" not in answer


def test_another_store_gets_another_daemon(connect):
    connect().call("remember", content="in the usual store")
    assert "usual" not in connect(env={"BYHEART_STORE": "other.db"}).call("recall", query="usual")
    assert len(pids()) == 2 and Path("other.db").exists()


def test_an_upgrade_with_a_window_still_open_loses_nothing(connect, tmp_path):
    package = shutil.copytree(Path(byheart.__file__).parent, tmp_path / "site" / "byheart")
    env = {"PYTHONPATH": str(package.parent)}
    old = connect(env=env)
    old.call("remember", content="before the upgrade")
    module = package / "__init__.py"
    module.write_text(module.read_text().replace(byheart.__version__, "99.0"))
    new = connect(env=env)
    assert new.welcome["serverInfo"]["version"] == "99.0"
    old.call("remember", content="old window after the upgrade")
    new.call("remember", content="new window after the upgrade")
    for client in (old, new):
        assert client.call("recall", query="upgrade").count("the upgrade") == 3
    cli("stop")
    assert old.call("recall", query="upgrade").count("the upgrade") == 3
    assert [status["version"] for status in daemons.statuses()] == ["99.0"]


@pytest.mark.posix
def test_a_deleted_home_is_not_served_from_memory(connect, home):
    client = connect()
    client.call("remember", content="gone with the folder")
    client.close()
    shutil.rmtree(home)
    assert cli_json("list")["total"] == 0


@pytest.mark.posix
def test_where_no_daemon_can_start_the_engine_runs_in_the_client(connect, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def sandbox(event, args):\n"
        "    if event in ('socket.connect', 'subprocess.Popen'): raise PermissionError\n"
        "    if event == 'sqlite3.connect': print('a banner', flush=True)\n"
        "sys.addaudithook(sandbox)"
    )
    client = connect(env={"PYTHONPATH": str(tmp_path)})
    client.call("remember", content="from the sandbox")
    assert pids() == [] and client.close() == 0
    assert cli_json("list")["total"] == 1


def test_the_relay_needs_only_the_standard_library():
    source = Path(byheart.__file__).parents[1]
    command = [sys.executable, "-S", "-c", "import byheart.relay.stdio, byheart.relay.daemons"]
    subprocess.run(command, env={"PYTHONPATH": str(source)}, check=True)


def test_it_starts_while_a_client_reads_the_address_that_a_killed_one_left(home):
    (where := Path(address())).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    where.write_text("1 stale")
    daemon = Daemon(where)
    with ThreadPoolExecutor() as pool, daemon._stopper, daemon._stop_signal:
        with where.open():
            listening = pool.submit(daemon._listen)
            time.sleep(0.5)  # for it to meet the open file. Later, it would meet none.
        with listening.result(PATIENCE_SECONDS):
            assert where.is_socket() or "stale" not in where.read_text()


def test_its_status_waits_for_no_store(tmp_path):
    daemon = Daemon(tmp_path / "daemon.sock")
    with ThreadPoolExecutor() as pool, daemon.app._opening, daemon._stopper, daemon._stop_signal:
        status = pool.submit(daemon.host.answer, {"kind": "status"})
        assert status.result(PATIENCE_SECONDS)["pid"] == os.getpid()


def test_a_pause_of_both_sides_does_not_make_it_stuck(connect, monkeypatch):
    class Paused(socket.socket):
        is_paused = True

        def recv(self, *given):
            if self.is_paused:
                self.is_paused = False
                raise TimeoutError
            return super().recv(*given)

    connect()
    with closing(link.connect()) as connection:
        monkeypatch.setattr(link, "socket", Paused)
        assert not daemons.is_stuck(connection)


def test_a_large_call_is_sent_again_at_its_own_size(connect):
    client = connect()
    (pid,) = pids()
    freeze(pid)
    call = {"name": "recall", "arguments": {"query": "я" * 1_500_000}}
    message = {"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": call}
    client.send_line(json.dumps(message, ensure_ascii=False).encode())
    time.sleep(1)  # for the relay to begin passing it on. Sooner, it would only be sent once.
    kill(pid)
    assert "past the limit" in client.receive()["result"]["content"][0]["text"]


@pytest.mark.posix
def test_it_opens_the_indexes_of_many_projects_where_a_shell_allows_few_files():
    script = (
        "from resource import *; from byheart.relay.tuning import tune_process\n"
        "setrlimit(RLIMIT_NOFILE, (256, 900)); tune_process(); print(getrlimit(RLIMIT_NOFILE))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"(900, 900)"
