"""What teaches an agent, and what stands in for hooks."""

import re

from byheart import catalog
from byheart.operations import guidance

RULE = "Run `make seed` only with `DB=scratch`: it wipes its database."


def test_a_client_without_hooks_gets_the_briefing_and_the_rules(connect):
    client = connect()
    assert client.welcome["instructions"] == guidance.INSTRUCTIONS
    client.call("remember", content=RULE, type="Pattern", tags=["rule"])
    client.call("remember", content="Never edit these by hand.", triggers=["file:migrations/**"])

    briefing = client.call("recall", mode="briefing")
    assert RULE in briefing and "by hand" not in briefing
    assert RULE in client.call("recall", mode="rules", query="cd api && make seed")
    assert "by hand" in client.call("recall", mode="rules", query="migrations/0001.sql")
    assert client.call("recall", mode="rules", query="make test") == "No memories found."
    assert "`query` is empty" in client.refusal("recall", mode="rules")

    resources = client.request("resources/list")["result"]["resources"]
    texts = [
        client.request("resources/read", {"uri": one["uri"]})["result"]["contents"][0]["text"]
        for one in resources
    ]
    assert texts == [briefing, guidance.SKILL]
    assert "No such" in client.request("resources/read", {"uri": "byheart://x"})["error"]["message"]

    def prompt(name, **arguments):
        answer = client.request("prompts/get", {"name": name, "arguments": arguments})
        return answer.get("error") or answer["result"]["messages"][0]["content"]["text"]

    listed = client.request("prompts/list")["result"]["prompts"]
    assert [one["name"] for one in listed] == ["briefing", "remember", "recall", "wrap_up"]
    assert prompt("briefing") == prompt("briefing", project="shop") == briefing
    assert prompt("remember", what="use {tabs}").endswith("\nuse {tabs}")
    assert "`type`" in prompt("wrap_up")
    assert prompt("recall")["message"] == "`topic` is required."


def test_the_guidance_names_only_what_exists():
    tools = catalog.tools_in("")
    known = {tool.name for tool in tools} | {n for t in tools for n in t.arguments.model_fields}
    assert set(re.findall(r"`([a-z_]+)[`=]", guidance.SKILL + guidance.WRAP_UP)) <= known


def test_the_examples_are_accepted(memory):
    rows = re.findall(r"^\| A .*? \| (\w+) \| (.*?) \| (.*) \|$", guidance.SKILL, re.M)
    saved = [memory.remember(content, type=type, tags=[tag]) for type, tag, content in rows]
    assert len(saved) == 5 and saved[0].id in [hit.id for hit in memory.recall(mode="briefing")]
