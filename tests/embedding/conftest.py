import functools
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from support.tiny_model import write_tiny_model

from byheart.embedding import Model
from byheart.settings import Settings

COMMIT = "c" * 40


@pytest.fixture(scope="session")
def real_settings(fetched_models):
    return functools.partial(Settings, home=fetched_models, models=fetched_models)


@pytest.fixture(scope="session")
def real(real_settings):
    """The encoder of a real model, by name."""
    Model(real_settings(model="Xenova/all-MiniLM-L6-v2")).fetch(progress=False)
    return functools.cache(lambda name: Model(real_settings(model=name)).load())


@pytest.fixture
def folder(tmp_path):
    return write_tiny_model(tmp_path / "tiny", 24, 1)


class Hub(BaseHTTPRequestHandler):
    """Serves the server's `folder` under any name, as the model hub would."""

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((self.command, self.path, self.headers))
        if path.startswith("/api/models/"):
            found = [file for file in hub.folder.rglob("*") if file.is_file()]
            siblings = [{"rfilename": file.relative_to(hub.folder).as_posix()} for file in found]
            body = json.dumps({"id": "acme/tiny", "sha": COMMIT, "siblings": siblings}).encode()
        elif "/resolve/" in path and (name := path.split("/", 5)[5]) not in hub.refused:
            body = (hub.folder / name).read_bytes()
        else:
            self.send_error(403)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests, server.refused = folder, [], set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in list(os.environ):
            if name.startswith("HF_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server
        server.shutdown()
