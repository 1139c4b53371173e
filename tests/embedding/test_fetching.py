"""Downloads, from a hub that the test runs."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from byheart.cli import commands
from byheart.embedding import Model
from byheart.errors import ModelUnavailable
from byheart.settings import Settings


@pytest.fixture
def model(tmp_path, hub):
    return Model(Settings(home=tmp_path / "home", model="acme/tiny"))


def downloads(hub, name):
    return [path for method, path, _ in hub.requests if method == "GET" and path.endswith(name)]


def test_rivals_download_once_at_one_commit_without_the_token(model, hub, monkeypatch, capfd):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    with pytest.raises(ModelUnavailable, match="byheart model fetch acme/tiny"):
        _ = model.fingerprint
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: model.fetch(), range(2)))
    assert downloads(hub, "model.onnx") == [f"/acme/tiny/resolve/{'c' * 40}/onnx/model.onnx"]
    assert all("acme/tiny" in path for _, path, _ in hub.requests)
    assert not any("Authorization" in headers for _, _, headers in hub.requests)
    printed = capfd.readouterr()
    assert (printed.out, "Downloading acme/tiny" in printed.err) == ("", True)
    assert model.load().width == 24


def test_half_a_download_is_no_model_and_is_resumed(model, hub):
    hub.refused.add("onnx/model.onnx")
    with pytest.raises(ModelUnavailable, match="403"):
        model.fetch(progress=False)
    assert not model.on_disk
    hub.refused.clear()
    model.fetch(progress=False)
    assert model.on_disk
    assert len(downloads(hub, "tokenizer.json")) == 1


def test_the_command_fetches_through_a_proxy_and_mends_damage(model, hub, tmp_path, monkeypatch):
    def byheart(*arguments):
        variables = {
            "BYHEART_HOME": str(tmp_path / "home"),
            "BYHEART_MODELS": None,
            "BYHEART_MODEL": "acme/tiny",
        }
        result = CliRunner().invoke(commands, ["model", *arguments], env=variables)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.setenv("http_proxy", hub.url)
    assert "is ready" in byheart("fetch")
    assert all(path.startswith(hub.url) for _, path, _ in hub.requests)  # as a proxy is asked
    graph = model.folder / "onnx" / "model.onnx"
    whole = graph.read_bytes()
    os.truncate(graph, 100)
    assert "missing or damaged" in byheart("show").splitlines()[1]
    graph.write_bytes(bytes(len(whole)))
    byheart("fetch", "acme/tiny")
    assert graph.read_bytes() == whole
    assert json.loads(byheart("show", "--json"))["model"]["on_disk"] is True


def test_a_built_in_model_with_other_bytes_is_refused(hub, tmp_path):
    (hub.folder / "model.safetensors").write_bytes(b"something else")
    model = Model(Settings(home=tmp_path, model="minilm"))
    with pytest.raises(ModelUnavailable, match="wrong checksum"):
        model.fetch(progress=False)
    assert not model.on_disk
    assert "/resolve/1110a243" in downloads(hub, "model.safetensors")[0]


def test_a_model_without_onnx_is_refused(model, hub):
    (hub.folder / "onnx" / "model.onnx").unlink()
    with pytest.raises(ModelUnavailable, match="does not ship"):
        model.fetch(progress=False)


def test_a_users_files_are_never_replaced(model):
    model.folder.mkdir(parents=True)
    (model.folder / "thesis.txt").write_text("mine")
    with pytest.raises(ModelUnavailable, match=r"thesis\.txt"):
        model.fetch(progress=False)
    assert (model.folder / "thesis.txt").read_text() == "mine"


def test_offline_mode_sends_nothing(model, hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnavailable, match="HF_HUB_OFFLINE"):
        model.fetch(progress=False)
    assert not hub.requests


def test_a_hub_that_is_down_is_an_error_with_the_way_on(model, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(ModelUnavailable, match=r"refused.*copy the folder"):
            model.fetch(progress=False)
