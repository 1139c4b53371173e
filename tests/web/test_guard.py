"""What stands before every route: credentials, Host, Origin and the limits."""

import base64
import hashlib
import re
import socket

import pytest
from support.front_doors import PATIENCE_SECONDS
from support.web import every_route

from byheart import catalog

OPEN = {"/", "/health", "/auth/login", "/auth/session", "/static/index.html"}
OPEN |= {"/locales/{code}.json"}


def test_no_data_route_answers_without_credentials(site):
    secret = site.token("ana")
    anonymous, walked = site.client(), every_route()
    assert len(walked) > 70 and ("POST", "/mcp") in walked
    offers = [{}, {"Authorization": "Bearer bht_wrong"}, {"Cookie": f"session={secret}"}]
    for method, path in walked:
        for headers in offers if path not in OPEN else ():
            response = anonymous.request(method, path, headers=headers, params={"token": secret})
            assert response.status_code == 401, path
            assert response.json()["error"]["code"] == "not_signed_in"
    assert anonymous.get("/health").json() == {"status": "ok"}
    assert anonymous.get("/auth/session").json() == {"signed_in": False, "password_set": False}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid", "Origin": "http://localhost.other.invalid"},
    ],
)
def test_another_site_is_refused_everywhere_even_with_a_token(site, headers):
    client = site.sign_in()
    for method, path in [*every_route(), ("OPTIONS", "/api/v1/recall"), ("GET", "/absent")]:
        response = client.request(method, path, headers=headers)
        assert (response.status_code, response.json()["error"]["code"]) == (403, "foreign"), path
        assert not any(name.startswith("access-control") for name in response.headers)
    assert client.post("/api/v1/list_projects", headers={"Origin": site.url}).is_success


def test_what_needs_a_working_tree_is_no_route(site):
    client = site.sign_in()
    local = {name for name, one in catalog.all_operations().items() if one.needs_tree}
    assert {"share", "approve", "trust", "export", "import_from", "sync", "readme"} <= local
    assert {client.ask(name).status_code for name in local} == {404}


@pytest.mark.parametrize("path", ["/api/v1/remember", "/mcp", "/store/v1/get", "/auth/login"])
def test_a_body_past_the_limit_is_refused_before_its_end(site, path):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {site.token('ana')}\r\n"
    )
    announced = f"{head}Content-Length: 4000001\r\n\r\n".encode()
    size = 20_000 if path == "/auth/login" else 4_000_001
    unending = f"{head}Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n".encode() + b" " * size
    for request in (announced, unending):
        address = ("127.0.0.1", int(site.url.rpartition(":")[2]))
        with socket.create_connection(address, PATIENCE_SECONDS) as connection:
            connection.sendall(request)
            assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (b'{"a":' * 65 + b"1" + b"}" * 65, "64 levels"),
        (b"[" * 1_000_000, "64 levels"),
        (b"{", "not JSON"),
        (b'{"query": "\xff"}', "not JSON"),
        (b"[]", "one JSON"),
    ],
    ids=["deep", "bottomless", "cut", "latin", "list"],
)
def test_a_malformed_body_is_told_why(site, body, told):
    client = site.sign_in()
    for path in ("/api/v1/recall", "/mcp", "/store/v1/write"):
        response = client.post(path, content=body)
        assert response.status_code == 400 and told in response.text, path


def test_the_page_may_run_only_its_own_files_and_its_import_map(site):
    page = site.client().get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|\*|data:|https?:", policy)
    inline = re.findall(r"<script[^>]*>([^<]+)</script>", page.text)
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in inline]
    assert re.findall("'sha256-(.*?)'", policy) == hashes
    assert site.client().get("/static/%2e%2e/guard.py").status_code == 404


def test_markup_comes_back_as_json_that_no_browser_runs(site):
    client = site.sign_in()
    response = client.ask("remember", content="<script>x</script>", tags=["<b>b</b>"], project="a")
    assert response.json()["tags"] == ["<b>b</b>"]
    assert response.headers["content-type"] == "application/json"
    assert response.headers["x-content-type-options"] == "nosniff"
    assert response.headers["cache-control"] == "no-store"


def test_headers_that_never_end_are_refused(site):
    port = int(site.url.rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX-Long: ".ljust(64_001, b"a"))
        assert b"past the limit of 64 KB" in connection.makefile("rb").read()
    assert site.client().get("/health").status_code == 200
