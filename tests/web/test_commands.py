"""`byheart serve` and `byheart web`, as processes."""

import os
import re
import socket
import subprocess
import sys

import httpx2
import pytest
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli, shell
from support.web import Client

TOKEN = "0123456789abcdefghijklmnopqrstuv"


@pytest.mark.parametrize("command", ["serve", "web"])
@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--token", "admin123"], "openssl rand"),
        (["--token", "abcdefgh" * 4], "openssl rand"),
        (["--bind", "0.0.0.0"], "--host"),
        (["--bind", "nowhere"], "IP address"),
        (["--host", "*"], "--host"),
    ],
)
def test_an_unsafe_or_wrong_option_is_refused(command, options, told):
    assert told in cli(command, "--port", 0, *options, status=1).output


def test_tokens_are_not_made_on_a_client_of_a_server(site, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", site.store_url(site.token("ana")))
    assert "Run this there" in cli("token", "create", "bob", status=1).output


def test_a_port_that_another_program_holds_gets_no_link():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        told = cli("web", "--port", port, status=1).output
    assert f"Port {port} is in use" in told and "code=" not in told


@pytest.mark.posix
def test_serve_answers_to_its_names_keeps_the_schedules_and_logs_no_token():
    process = subprocess.Popen(
        [BYHEART, "serve", "--port", "0", "--host", "memory.example.com"],
        env={**os.environ, "BYHEART_SERVER_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        with Client(url, TOKEN) as client:
            assert client.call("scheduler_status")["running"]
            proxied = {"Host": "memory.example.com", "Origin": "https://memory.example.com"}
            assert client.get(f"/metrics?token={TOKEN}", headers=proxied).is_success
    finally:
        process.terminate()
        log = process.communicate(timeout=PATIENCE_SECONDS)[1]
    assert process.returncode == 0
    assert "GET /metrics" in log and TOKEN not in log and "Traceback" not in log


@pytest.mark.posix
def test_a_daemon_is_reused_with_a_fresh_link_until_it_is_stopped():
    first = shell("web", "--daemon", "--quiet", "--port", "0").stdout.decode().strip()
    url = first.partition("/#/")[0]
    second = cli("web", "--port", url.rpartition(":")[2]).stdout.strip()
    with Client(url) as client:
        for link in (first, second):
            assert client.post("/auth/login", json={"code": link.partition("code=")[2]}).is_success
        assert "Stopped 1" in cli("stop").stdout
        with pytest.raises(httpx2.TransportError):
            client.get("/health")


def test_nothing_else_imports_the_web_app():
    script = (
        "import sys, byheart.daemon.listener, byheart.cli\n"
        "byheart.cli.commands.main(['--help'], standalone_mode=False)\n"
        "byheart.catalog.all_operations()\n"
        "assert not {'byheart.web', 'uvicorn', 'argon2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
