"""REST, its OpenAPI document, Tapedeck's endpoints and the metrics."""

import re

import jsonschema
from prometheus_client.parser import text_string_to_metric_families
from support.web import every_route


def test_what_is_saved_over_rest_is_recalled_everywhere(site, memory):
    memory.remember("The queue is RabbitMQ")
    client = site.client(site.token("me"))
    saved = client.call("remember", content="Deploys need DB=scratch", project="shop")
    assert memory.recall("deploys")[0].id == saved["id"]
    headers = {"X-Project": "shop", "X-Time-Zone": "Asia/Tokyo"}
    answer = client.post("/api/v1/recall", json={"query": "queue"}, headers=headers).json()
    assert answer["memories"][0]["content"] == "The queue is RabbitMQ"
    assert answer["memories"][0]["created_at"].endswith("+09:00") and "notices" in answer


def test_a_caller_who_names_no_project_is_told_how_to(site):
    client = site.client(site.token("ana"))
    assert client.call("list_memories")["notices"] == []
    client.call("remember", content="Use pnpm", project="shop")
    assert "?project=NAME" in client.call("recall", query="pnpm")["notices"][0]
    assert "?project=NAME" in client.ask("remember", content="x").json()["error"]["message"]
    assert client.call("list_memories", scope="user")["notices"] == []


def test_each_failure_has_its_status_and_names_the_cause(site):
    client = site.sign_in()
    zone = {"X-Time-Zone": "/etc/localtime"}
    for response, status, code, told in [
        (client.ask("remember"), 400, "invalid_input", "`content` is required"),
        (client.ask("recall", **{"é": 1}), 400, "invalid_input", "no argument"),
        (client.post("/api/v1/recall", content=b'{"\\ud800":1}'), 400, "invalid_input", "surrog"),
        (client.ask("show", id="m_absent"), 404, "not_found", "no memory"),
        (client.ask("recall", query="x", project="some/folder"), 403, "not_allowed", "a folder"),
        (client.get("/api/v1/recall"), 405, "method_not_allowed", "openapi.json"),
        (client.post("/api/v1/recall", headers=zone), 400, "invalid_input", "X-Time-Zone"),
    ]:
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (status, code)
        assert told in error["message"]


def test_tapedecks_five_endpoints(site):
    client = site.client(site.token("ana"))

    def post(name, **body):
        return client.post(f"/memory/{name}", json=body).raise_for_status().json()

    tape = post("store", text="Use pnpm", tags=["js"], project="my-app", sessionId="s1")
    found = post("search", searchQuery="pnpm", tags=["js"], project="my-app")
    assert [one["text"] for one in found["tapes"]] == ["Use pnpm"]
    assert post("session-summary", sessionId="s1")["tapeCount"] == 1
    assert post("unwind", count=5, project="my-app")["count"] == 1
    assert post("delete", tapeId=tape["id"])["deleted"] is True
    assert post("unwind", project="my-app")["count"] == 0


def test_openapi_lists_every_route_and_describes_real_answers(site):
    client = site.client(site.token("ana", "shop"))
    response = client.get("/openapi.json")
    document = response.json()
    listed = {(verb.upper(), path) for path, verbs in document["paths"].items() for verb in verbs}
    unlisted = {path for _, path in set(every_route()) - listed}
    assert unlisted == {"/", "/static/index.html", "/locales/{code}.json"}
    named = set(re.findall(r'"#/components/schemas/(.*?)"', response.text))
    assert named <= document["components"]["schemas"].keys()
    for name, arguments in [("remember", {"content": "Use pnpm"}), ("recall", {"query": "pnpm"})]:
        entry = document["paths"][f"/api/v1/{name}"]["post"]
        parts = [entry["requestBody"], entry["responses"]["200"]]
        for part, value in zip(parts, [arguments, client.call(name, **arguments)], strict=True):
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": document["components"]})


def test_metrics_count_calls_and_memories_for_a_token_with_every_project(site):
    client = site.client(site.token("prometheus", may_write=False))
    site.sign_in().call("remember", content="Use pnpm", project='the "shop"')
    client.ask("show", id="m_absent")
    client.call("change_stamp")
    samples = {
        (sample.name, sample.labels.get("operation") or sample.labels.get("project")): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["byheart_operation_seconds_count", "remember"] == 1
    assert samples["byheart_operation_errors_total", "show"] == 1
    assert "change_stamp" not in {name for _, name in samples}  # an open page asks every second
    assert samples["byheart_memories", 'the "shop"'] == 1
    assert site.client(site.token("ana", "shop")).get("/metrics").status_code == 403
