"""The Dockerfile and compose.yaml stay true to the commands, the settings and the docs."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from browser_libraries import NPM_FILES
from support.web import serving

from byheart.cli.server import serve
from byheart.errors import StoreError
from byheart.settings import settings_under
from byheart.settings.sources import OWN
from byheart.stores import SCHEMES

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text("utf-8")
COMPOSE = (ROOT / "compose.yaml").read_text("utf-8")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
GIVEN = {"BYHEART_SERVER_TOKEN": "kN3vQ8xL2pT7wZ5rB9mD4hF6", "DATABASE_PASSWORD": "c0ffee"}
ENVIRONMENT = dict(re.findall(r"^ENV (BYHEART_\w+)=(.*)", DOCKERFILE, re.M))
PROBE, COMMAND = map(json.loads, re.findall(r"CMD (\[.*\])", DOCKERFILE))
VARIABLE = re.compile(r"\$\{(\w+):([-?])(.*?)\}")
FILLED = yaml.safe_load(VARIABLE.sub(lambda one: GIVEN.get(one[1], one[3]), COMPOSE))
SERVICES = FILLED["services"]
DATABASES = {module for module, _ in SCHEMES.values()} & {
    *PROJECT["project"]["optional-dependencies"]
}


def test_the_image_serves_on_the_port_that_is_exposed_probed_and_published():
    assert COMMAND[0] == serve.name
    port = serve.make_context("serve", COMMAND[1:]).params["port"]
    assert f"EXPOSE {port}" in DOCKERFILE and str(port) in PROBE[-1]
    assert SERVICES["byheart-sqlite"]["ports"] == [f"127.0.0.1:{port}:{port}"]
    assert SERVICES["byheart-sqlite"]["volumes"] == [f"data:{ENVIRONMENT['BYHEART_HOME']}"]
    assert f"VOLUME {ENVIRONMENT['BYHEART_HOME']}" in DOCKERFILE
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.M)[-1]) > 0


def test_the_probe_passes_only_while_the_store_is_readable(home, monkeypatch):
    def probe():
        script = PROBE[-1].replace("5000", site.url.rpartition(":")[2].strip("/"))
        return subprocess.run([sys.executable, *PROBE[1:-1], script]).returncode

    def fail(ids):
        raise StoreError("gone")

    with serving() as site:
        assert probe() == 0
        monkeypatch.setattr(site.engine.store, "get", fail)
        assert probe() == 1


@pytest.mark.parametrize("profile", ["sqlite", *sorted(DATABASES)])
def test_a_profile_sets_byheart_up_for_its_own_private_database(profile, tmp_path):
    services = {name: one for name, one in SERVICES.items() if one["profiles"] == [profile]}
    server = services.pop(f"byheart-{profile}")
    variables = ENVIRONMENT | server["environment"] | {"BYHEART_HOME": str(tmp_path)}
    assert set(variables) <= set(OWN)
    settings = settings_under(variables)
    assert settings.server_hosts and settings.server_token  # or the wide --bind is refused
    assert list(services) == list(server.get("depends_on", [])) == [profile] * (profile != "sqlite")
    for name, database in services.items():
        url = urlsplit(settings.store)
        assert (SCHEMES[url.scheme][0], url.hostname) == (profile, name)
        assert "ports" not in database and database["networks"] == ["store"]
        assert database["volumes"] and database["healthcheck"]["test"]
        assert re.search(r":\d+\.\d+\.\d+", database["image"])
        if profile != "chroma":
            assert url.password == GIVEN["DATABASE_PASSWORD"]
            assert url.password in database["environment"].values()


def test_no_secret_has_a_default_and_redis_is_set_up_as_the_docs_require():
    assert {kind for name, kind, _ in VARIABLE.findall(COMPOSE) if name in GIVEN} == {"?"}
    assert FILLED["networks"]["store"]["internal"]
    page = (ROOT / "docs/databases.md").read_text("utf-8").partition("## Redis")[2]
    required = re.search(r"```text\n(.*?)```", page, re.S)[1]
    assert FILLED["configs"]["redis.conf"]["content"] == f'requirepass "c0ffee"\n{required}'


def test_the_build_gets_what_it_needs_and_nothing_else():
    lines = (ROOT / ".dockerignore").read_text("utf-8").splitlines()
    let_in = {line[1:] for line in lines if line.startswith("!")}
    hook = PROJECT["tool"]["hatch"]["build"]["hooks"]["custom"]["path"]
    named = {PROJECT["project"]["readme"], *PROJECT["project"]["license-files"], hook, *NPM_FILES}
    assert "*" in lines and let_in == named | {"pyproject.toml", "requirements.lock", "src"}
