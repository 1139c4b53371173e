"""The protocol's own conformance scenarios, which send no token, through a proxy that adds one."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.web import serving

pytestmark = pytest.mark.clients


@pytest.fixture
def proxy():
    """Passes on everything else as it is, Host and Origin too."""
    with serving() as site:
        client = site.client(site.token("conformance", "shop"))

        class AddsToken(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = self.headers.items()
                answer = client.request(self.command, self.path, content=body, headers=headers)
                self.send_response_only(answer.status_code)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(answer.content)

            do_GET = do_DELETE = do_POST

        with ThreadingHTTPServer(("127.0.0.1", 0), AddsToken) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}/mcp"
            server.shutdown()


@pytest.mark.parametrize(
    "scenario", ["server-initialize", "tools-list", "dns-rebinding-protection"]
)
def test_the_scenario_passes(run, proxy, scenario):
    told = run("conformance", "server", "--url", proxy, "--scenario", scenario).stdout
    assert " 0 failed" in told and "Passed: 0/" not in told, told
