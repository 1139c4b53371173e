"""An agent client, as hooks see it."""

import json
import os
import time

from byheart.daemon.host import Host
from byheart.relay import link
from support.front_doors import shell


class Conversation:
    """Sends Claude Code's payloads to a host in this process, or with none to the real command."""

    def __init__(self, host=None, session="one", client="claude-code", cwd=None):
        self.host, self.session, self.client = host, session, client
        self.cwd = str(cwd or os.curdir)

    def output(self, payload):
        data = json.dumps(payload).encode()
        if self.host is None:
            done = shell("hook", self.client, stdin=data)
            assert (done.returncode, done.stderr) == (0, b"")
            return done.stdout.decode()
        request = {
            **link.origin(),
            "kind": "hook",
            "client": self.client,
            "payload": data,
            "deadline": time.time() + 60,
        }
        reply = self.host.answer(request)
        assert "error" not in reply, reply
        return reply["output"].decode()

    def answer(self, event, **fields):
        common = {"session_id": self.session, "cwd": self.cwd, "hook_event_name": event}
        return json.loads(self.output({**common, **fields}) or "{}")

    def context(self, event, **fields):
        specific = self.answer(event, **fields).get("hookSpecificOutput", {})
        assert specific.keys() <= {"hookEventName", "additionalContext"}
        return specific.get("additionalContext", "")

    def start(self, source="startup"):
        return self.context("SessionStart", source=source)

    def prompt(self, text):
        return self.context("UserPromptSubmit", prompt=text)

    def run(self, command):
        return self.context("PreToolUse", **bash(command))

    def read(self, path):
        return self.context("PreToolUse", tool_name="Read", tool_input={"file_path": str(path)})

    def refusal(self, tool):
        """The reason for which the call is stopped, or None."""
        specific = self.answer("PreToolUse", **tool).get("hookSpecificOutput", {})
        assert specific.get("permissionDecision", "deny") == "deny"
        return specific.get("permissionDecisionReason")

    def fails(self, command, output):
        return self.context("PostToolUseFailure", **bash(command), error=f"Exit code 1\n{output}")

    def works(self, command, output=""):
        response = {"stdout": output, "stderr": ""}
        return self.context("PostToolUse", **bash(command), tool_response=response)


class Agents:
    """Opens conversations on one host."""

    def __init__(self):
        self.host = Host()

    def __call__(self, session="one", **more):
        return Conversation(self, session, **more)

    def answer(self, request):
        return self.host.answer({**request, "alone": True})

    def restart(self):
        """Which also finishes what hooks write behind their answers."""
        self.host.close()
        self.host = Host()


def bash(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}
