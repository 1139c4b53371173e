"""Past conversations. As with hooks, only prompts and final answers are kept."""

from pathlib import Path

from byheart.errors import InvalidInput
from byheart.hooks.authorship import blocks_in, is_generated, text_in
from byheart.hooks.capture import Role, Turn
from byheart.importers.fields import json_object, moment
from byheart.importers.input import Row, json_lines
from byheart.importers.pipeline import ImportRun

_CODEX_ROLES: dict[str, Role] = {
    "UserMessage": "user",
    "user_message": "user",
    "AgentMessage": "assistant",
    "agent_message": "assistant",
}


class _Talk:
    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self.answer: tuple[Turn, str] | None = None
        """The agent's last words, which are final unless more work follows."""

    def say(self, role: Role, text: str, session: object, folder: object, time: object) -> None:
        if not (session and isinstance(folder, str) and folder):
            raise InvalidInput("names no session or folder. Is this a whole transcript?")
        turn = Turn(text, role, str(session), moment(time, "timestamp", self._run.now))
        if role == "assistant":
            self.answer = turn, folder
        else:
            self.end_turn()
            self._run.add_turn(turn, folder)

    def end_turn(self) -> None:
        answer, self.answer = self.answer, None
        if answer:
            self._run.add_turn(*answer)


def claude_code(run: ImportRun, path: Path) -> None:
    talk = _Talk(run)

    def take(row: Row) -> None:
        role, about = row.get("type"), (row.get("sessionId"), row.get("cwd"), row.get("timestamp"))
        if is_generated(row):
            return
        if role in ("user", "assistant"):
            content = json_object(row.get("message"), "message").get("content")
            if blocks_in(content, "tool_use", "tool_result"):
                talk.answer = None
            elif text := text_in(content):
                talk.say(role, text, *about)
        elif role == "attachment":
            queued = json_object(row.get("attachment"), "attachment")
            if queued.get("type") == "queued_command" and not is_generated(queued):
                talk.say("user", text_in(queued.get("prompt")), *about)  # typed amid a turn

    run.each(json_lines(run, path), take)
    talk.end_turn()


def codex(run: ImportRun, path: Path) -> None:
    talk = _Talk(run)
    about: Row = {}

    def take(row: Row) -> None:
        payload = json_object(row.get("payload"), "payload")
        if row.get("type") == "session_meta" and not about:
            about.update(payload)
        elif row.get("type") == "turn_context" and payload.get("cwd"):
            about["cwd"] = payload["cwd"]
        elif row.get("type") == "event_msg" and not isinstance(about.get("source"), dict):
            item = (
                json_object(payload.get("item"))
                if payload.get("type") == "item_completed"
                else payload
            )
            if role := _CODEX_ROLES.get(str(item.get("type"))):
                text = text_in(item.get("content") or item.get("message"))
                talk.say(role, text, about.get("id"), about.get("cwd"), row.get("timestamp"))
            elif payload.get("type") == "turn_aborted":
                talk.answer = None

    run.each(json_lines(run, path), take)
    talk.end_turn()


def folder_of(run: ImportRun, path: Path) -> str | None:
    """Where a Claude Code conversation began."""
    folders = (row.get("cwd") for row in json_lines(run, path, '"cwd"'))
    return next((folder for folder in folders if isinstance(folder, str)), None)
