"""byheart accepts the command, the probe and the settings that the container files give it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml
from support.web import serving

from byheart.cli.server import serve
from byheart.errors import StoreError
from byheart.settings import settings_under
from byheart.settings.sources import OWN

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text("utf-8")
PROBE, COMMAND = map(json.loads, re.findall(r"CMD (\[.*\])", DOCKERFILE))


def test_the_probe_passes_only_while_the_store_is_readable(home, monkeypatch):
    port = serve.make_context("serve", COMMAND[1:]).params["port"]

    def probe():
        script = PROBE[-1].replace(str(port), site.url.rpartition(":")[2].strip("/"))
        return subprocess.run([sys.executable, *PROBE[1:-1], script]).returncode

    def fail(ids):
        raise StoreError("gone")

    with serving() as site:
        assert probe() == 0
        monkeypatch.setattr(site.engine.store, "get", fail)
        assert probe() == 1


def test_every_profile_gives_settings_that_a_server_starts_with(tmp_path):
    image = dict(re.findall(r"^ENV (BYHEART_\w+)=(.*)", DOCKERFILE, re.M))
    compose = (ROOT / "compose.yaml").read_text("utf-8")
    compose = re.sub(r"\$\{\w+:\?.*?\}", "kN3vQ8xL2pT7wZ5rB9mD4hF6", compose)  # the secrets
    services = yaml.safe_load(re.sub(r"\$\{\w+:-(.*?)\}", r"\1", compose))["services"]
    servers = [service for name, service in services.items() if name.startswith("byheart-")]
    assert servers
    for server in servers:
        variables = image | server["environment"] | {"BYHEART_HOME": str(tmp_path)}
        assert set(variables) <= set(OWN)
        settings = settings_under(variables)
        assert settings.server_hosts and settings.server_token  # or the wide --bind is refused
