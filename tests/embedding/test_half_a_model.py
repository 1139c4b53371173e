"""A download that stalls or breaks off, as commands, a window and hooks meet it."""

import threading

from support.front_doors import cli, eventually
from support.hooks import Conversation, bash

RULE = "Never run `make wipe`"


def test_all_works_by_keyword_while_a_download_stalls_and_after_it_breaks_off(
    hub, home, connect, monkeypatch
):
    monkeypatch.setenv("BYHEART_MODEL", "acme/tiny")
    reached, broken_off, whole = threading.Event(), threading.Event(), hub.RequestHandlerClass

    class Halfway(whole):
        def do_GET(self):
            if not self.path.endswith("model.onnx"):
                return super().do_GET()
            send = self.wfile.write

            def send_half(data):
                if len(data) < 10_000:
                    return send(data)
                send(data[: len(data) // 2])
                reached.set()
                return broken_off.wait()

            if broken_off.is_set():
                return self.send_error(403)
            self.wfile.write = send_half
            return super().do_GET()

    hub.RequestHandlerClass = Halfway
    try:
        window = connect()
        assert window.tools()
        eventually(reached.is_set)
        assert connect("--tools", "all").tools()
        assert "being downloaded" in window.call("remember", content=RULE, guard=True)
    finally:
        broken_off.set()
    eventually(lambda: "byheart model fetch" in window.call("recall", query="wipe"))
    for answer in (window.call("recall", query="wipe"), cli("recall", "wipe").output):
        assert RULE in answer and "only keywords match" in answer
    assert RULE in Conversation().refusal(bash("make wipe"))
    assert "byheart model fetch acme/tiny" in cli("doctor", status=1).output

    hub.RequestHandlerClass = whole
    cli("model", "fetch")
    eventually(lambda: "Note:" not in window.call("recall", query=RULE))
    cli("doctor")
