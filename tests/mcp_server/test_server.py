"""`byheart mcp`, as clients use and misuse it."""

import json
import os
import re

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.front_doors import BYHEART, PATIENCE_SECONDS, cli_json, shell
from support.inside import context_of

import byheart
from byheart.memory.drafts import draft
from byheart.memory.write import remember_silently


def test_the_official_client_remembers_recalls_and_forgets(connect):
    connect()  # the same daemon also serves the other era of the protocol

    async def converse():
        server = StdioServerParameters(command=BYHEART, args=["mcp"], env=dict(os.environ))
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.structured_content is None
                return result.content[0].text

            assert {"remember", "recall"} < {
                tool.name for tool in (await client.list_tools()).tools
            }
            id = re.match(r"created (m_\w{12})", await call("remember", content="Use pnpm"))[1]
            assert await call("remember", content="Use pnpm") == f"updated {id}"
            hit = await call("recall", query="pnpm")
            assert re.fullmatch(rf"{id} \d{{4}}-\d\d-\d\d \d+% Use pnpm", hit.splitlines()[0])
            assert (await call("forget", memory_id=id)).startswith("deleted 1")
            assert (await call("recall", query="pnpm")).startswith("No memories found.")
            assert (await client.call_tool("remember", {"content": "a\\" * 600_000})).is_error

    anyio.run(converse)


def test_arguments_arrive_in_other_shapes_and_schemas_are_plain(connect):
    client = connect("--tools", "all")
    for number, tags in enumerate([["db", "ci"], '["db","ci"]', "db, ci", None, ["dbt"]]):
        client.call("remember", content=f"shape {number}", tags=tags)
    tags = [hit["tags"] for hit in cli_json("list")["memories"]]
    assert tags == [["dbt"], [], ["db", "ci"], ["db", "ci"], ["db", "ci"]]
    assert len(re.findall(r"(?m)^m_.* shape \d$", client.call("recall", tags="db", limit="5"))) == 3
    assert client.refusal("recall", query="shape", limit=-1).startswith("`top_k` is too small")
    unknown = client.request("tools/call", {"name": "no_such_tool"})["error"]
    assert unknown["code"] == -32602 and "recall" in unknown["message"]

    def check(schema):
        assert isinstance(schema["type"], str) and not {"anyOf", "$ref", "$defs"} & set(schema)
        for part in schema.get("properties", {}).values():
            check(part)
        if schema["type"] == "array":
            check(schema["items"])

    for tool in client.tools():
        check(tool["inputSchema"])
    listed = json.loads(client.call("list_memories", limit=1))
    assert listed == client.result("list_memories", limit=1)["structuredContent"]


def test_every_request_gets_an_answer_and_stdout_holds_nothing_else(connect, project, tmp_path):
    (folder := project / "Zoë Å").mkdir()
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, args: event == 'sqlite3.connect' and print('a banner'))"
    )
    env = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONPATH": str(tmp_path)}
    client = connect(cwd=folder, env={**env, "PYTHONUNBUFFERED": "1"})
    client.call("remember", content="Đường → 完了 🚀")
    assert "Đường → 完了 🚀" in client.call("recall", query="完了")
    assert "lone surrogate" in client.refusal("remember", content="a\ud800")
    assert "64 levels" in client.refusal("remember", content=json.loads("[" * 70 + "]" * 70))
    huge = client.request("tools/call", {"name": "remember", "arguments": {"content": "x" * 9**7}})
    assert "4 MB" in huge["error"]["message"]
    client.send_line(b'{"params":' + b"[" * 100_000 + b"]" * 100_000 + b',"id":"last"}')
    assert client.receive()["id"] == "last"
    client.send_line(b"\xff not json")
    assert client.receive()["error"]["code"] == -32700
    assert "Đường" in client.call("recall", query="完了")


def test_the_project_comes_from_the_option_the_roots_or_the_argument(connect, home, project):
    lost = connect(cwd=home.parent)
    assert "Give `project`" in lost.refusal("remember", content="nowhere")
    lost.call("remember", content="by argument", project=str(project))
    connect(cwd=home.parent, roots=[project]).call("remember", content="by root")
    connect("--project-dir", project, cwd=home.parent).call("remember", content="by option")
    assert cli_json("list")["total"] == 3
    for options, cause in [(["--tools", "x"], b"no toolset"), (["--project-dir=x"], b"no folder")]:
        run = shell("mcp", *options)
        assert run.returncode == 1 and cause in run.stderr and not run.stdout


@pytest.mark.filterwarnings("ignore:The model is not on this machine")
def test_with_no_model_and_a_large_backlog_it_serves_by_keyword_and_says_so(no_model, connect):
    with byheart.open() as memory:
        context = context_of(memory)
        remember_silently(context, [draft(context, f"ticket{n} is open") for n in range(20_000)])
    client = connect()
    assert client.tools()
    assert client.call("remember", content="Invoices round half-even").startswith("created")
    answer = client.call("recall", query="ticket19999", top_k=1)
    assert "ticket19999 is open" in answer and "Search by meaning is not ready" in answer


def test_a_damaged_store_is_named_in_each_answer(connect, home):
    home.mkdir()
    (home / "memory.db").write_text("not a database, " * 100)
    client = connect()
    assert client.tools()
    assert "Restore a backup" in client.refusal("recall", query="anything")
    assert client.close() == 0


def test_requests_piped_in_are_answered_before_it_exits():
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "remember", "arguments": {"content": "piped"}, "_meta": meta}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    answer = json.loads(shell("mcp", stdin=line.encode()).stdout)
    assert answer["result"]["content"][0]["text"].startswith("created")


def test_calls_that_come_together_share_one_question_for_the_roots(connect, home, project):
    client = connect(cwd=home.parent, roots=[project])
    for id in ("one", "two"):
        call = {"name": "remember", "arguments": {"content": f"call {id}"}}
        client.send({"id": id, "method": "tools/call", "params": call})
    question = json.loads(client._lines.get(timeout=PATIENCE_SECONDS))
    client.send({"id": question["id"], "result": {"roots": [{"uri": project.as_uri()}]}})
    client._roots = []  # a second question would find nothing
    assert all(not client.receive()["result"].get("isError") for _ in range(2))
    client.call("remember", content="a later call")
    assert cli_json("list")["total"] == 3


def test_a_batch_is_answered_as_one(connect):
    client = connect()
    save = {"name": "remember", "arguments": {"content": "Use pnpm"}}
    batch = [{"id": "a", "method": "tools/call", "params": save}, {"id": "b", "method": "ping"}]
    client.send_line(json.dumps([{"jsonrpc": "2.0", **message} for message in batch]).encode())
    answers = json.loads(client._lines.get(timeout=PATIENCE_SECONDS))
    assert sorted(answer["id"] for answer in answers) == ["a", "b"]
    assert "Use pnpm" in client.call("recall", query="pnpm")
