"""The official client, on /mcp."""

from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp.client.client import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from support.front_doors import PATIENCE_SECONDS, cli


@asynccontextmanager
async def connected(url, secret, mode="auto", **headers):
    headers["Authorization"] = f"Bearer {secret}"
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_works_in_its_project_until_its_token_is_revoked(site, mode):
    secret = site.token("ana", "shop", "docs")

    async def converse():
        async with connected(f"{site.url}/mcp?project=shop", secret, mode) as client:
            assert await names(client) == {
                "remember",
                "recall",
                "forget",
                "status",
                "track",
                "task",
            }
            saved = await client.call_tool("remember", {"content": "Use pnpm", "pinned": True})
            assert saved.content[0].text.startswith("created m_")
            assert "Use pnpm" in (await client.read_resource("byheart://briefing")).contents[0].text
            elsewhere = await client.call_tool("recall", {"query": "pnpm", "project": "docs"})
            assert "Use pnpm" not in elsewhere.content[0].text
            assert (await client.call_tool("recall", {"query": "x", "project": "vault"})).is_error
            with pytest.raises(MCPError, match="no access"):
                await client.get_prompt("briefing", {"project": "vault"})
            cli("token", "revoke", "ana")
            with pytest.raises(MCPError):
                await client.call_tool("recall", {"query": "pnpm"})

    anyio.run(converse)


def test_tools_that_the_caller_cannot_use_are_neither_listed_nor_run(site):
    writer, reader = site.token("ana", "shop"), site.token("bob", "shop", may_write=False)

    async def converse():
        async with connected(f"{site.url}/mcp", writer, **{"X-Tools": "all"}) as client:
            listed = await names(client)
            assert "unwind" in listed and not listed & {"readme", "auto_store_project", "share"}
            assert (await client.call_tool("readme", {})).is_error
            for name, arguments in [("trust", {}), ("export", {"path": "x"})]:
                with pytest.raises(MCPError, match="not a tool"):
                    await client.call_tool(name, arguments)
        async with connected(f"{site.url}/mcp", reader) as client:
            assert await names(client) == {"recall", "status", "track", "task"}
            assert (await client.call_tool("remember", {"content": "x"})).is_error

    anyio.run(converse)
    assert "no toolset" in site.client(writer).post("/mcp?tools=tape", json={}).text


def test_a_batch_is_answered_as_one_where_the_protocol_has_batches(site):
    client = site.client(site.token("ana", "shop"))
    client.headers["Accept"] = "application/json, text/event-stream"
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = [notification, *({"jsonrpc": "2.0", "id": id, "method": "ping"} for id in (1, 2))]

    def post(messages, version="2025-03-26"):
        return client.post("/mcp/", json=messages, headers={"MCP-Protocol-Version": version})

    assert post(batch).json() == [{"jsonrpc": "2.0", "id": id, "result": {}} for id in (1, 2)]
    assert post([notification]).status_code == 202
    for refused in (post(batch, "2025-06-18"), post([]), post(batch * 40)):
        assert refused.status_code == 400 and "batch of up to 100" in refused.text


def test_tapes_that_were_read_without_a_project_come_with_no_notice_against_it(site):
    client = site.sign_in()
    client.post("/memory/store", json={"text": "Use pnpm", "sessionId": "s", "project": "shop"})
    for route, given in (("unwind", {}), ("session-summary", {"sessionId": "s"})):
        answer = client.post(f"/memory/{route}", json=given).text
        assert "Use pnpm" in answer and "No project is open" not in answer
