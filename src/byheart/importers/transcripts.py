"""Past conversations, which become the same episodes and turns that hooks would have made."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from byheart.errors import InvalidInput, NotAllowed
from byheart.history.commands import CommandRun
from byheart.history.lessons import Lessons, Watchers
from byheart.history.recording import TurnRecorder
from byheart.hooks import capture
from byheart.hooks.authorship import blocks_in, is_generated, text_in
from byheart.hooks.capture import Message, Role
from byheart.hooks.dialects import tool_of
from byheart.importers.fields import json_object, moment
from byheart.importers.input import Row, json_lines
from byheart.importers.pipeline import ImportRun
from byheart.memory.context import Context, in_tree
from byheart.projects.git import readable
from byheart.text.secrets import mask_secrets

_CLAUDE_FILE_TOOLS = ("Read", "Edit", "MultiEdit", "Write", "NotebookEdit")
_REFUSAL = "The user doesn't want to "
_WORDS_ON_REFUSING = re.compile(
    r"(?:the user said|reason for the rejection):\s*(.+?)(?:\n\nNote: The user's next|\Z)",
    re.DOTALL,
)
_SLASH_COMMAND = re.compile(r"<command-name>/?([\w:.-]+)</command-name>")
_SLASH_ARGUMENTS = re.compile(r"<command-args>(.*?)</command-args>", re.DOTALL)
_CLIENT_SETTINGS = frozenset(
    """add-dir agents cd clear color config context cost effort exit export fast help hooks login
    logout mcp memory model permissions plugin rename resume status theme usage""".split()  # noqa: SIM905
)
"""Slash commands that Claude Code handles itself, and that ask the agent for nothing."""
_CODEX_ROLES: dict[str, Role] = {
    "UserMessage": "user",
    "user_message": "user",
    "AgentMessage": "assistant",
    "agent_message": "assistant",
}


@dataclass(frozen=True, slots=True)
class _Place:
    """Where and when a row of a transcript happened."""

    session: str
    folder: str
    time: datetime
    branch: str


@dataclass(frozen=True, slots=True)
class _Session:
    """One session's work in one project."""

    context: Context
    turns: TurnRecorder
    lessons: Lessons
    watchers: Watchers


class _Transcript:
    """Takes one file's events in order. What was said long ago makes no rule and no guard."""

    def __init__(self, run: ImportRun, client: str) -> None:
        self._run, self._client = run, client
        self._sessions: dict[tuple[str, str], _Session] = {}
        self.answer: tuple[str, _Place] | None = None
        """The agent's last words, which are final unless more work follows."""

    def locate(self, session: object, folder: object, time: object, branch: object) -> _Place:
        if not (session and isinstance(folder, str) and folder):
            raise InvalidInput("It names no session or folder. Is this a whole transcript?")
        name = mask_secrets(branch)[0] if isinstance(branch, str) and branch != "HEAD" else ""
        return _Place(str(session), folder, moment(time, "timestamp", self._run.now), name)

    def say(self, role: Role, text: str, place: _Place) -> None:
        if role == "assistant":
            self.answer = text, place
        else:
            self.end_turn()
            self._add_message(role, text, place)

    def end_turn(self) -> None:
        answer, self.answer = self.answer, None
        if answer:
            self._add_message("assistant", *answer)

    def add_files(self, files: list[str], place: _Place, *, edited: bool) -> None:
        if (context := self._find_context(place)) and (session := self._find_session(place)):
            inside = (_find_path(context, place.folder, file) for file in files)
            paths = capture.filter_paths(context, inside)
            for path in paths if edited else ():
                session.watchers.fixes.observe_edit(path)
            session.turns.add_files(paths, place.time, edited=edited)

    def add_command(self, ran: CommandRun, place: _Place) -> None:
        if not self._run.dry_run and (session := self._find_session(place)):
            ran = ran.mask()
            mended = session.lessons.learn(ran, session.watchers, place.session, place.time)
            session.turns.add_command(ran, mended, place.time)

    def finish(self) -> None:
        self.end_turn()
        for session in self._sessions.values():
            self._run.add_turns(session.context, list(session.turns.changed.values()))
        self._run.report_progress(self._run.share_done)  # a batch may span hundreds of files

    def _add_message(self, role: Role, text: str, place: _Place) -> None:
        if (context := self._find_context(place)) is None:
            self._run.left_out["turns outside a project, or where a folder's policy forbids"] += 1
            return
        session = self._find_session(place)
        opens = role == "user" and not (session and session.turns.current)
        message = Message(text, role, place.session, place.time, opens)
        id = None
        if episode := capture.draft_episode(context, message):
            self._run.queue(context, episode)
            id = capture.id_of(episode)
        if (session := self._find_session(place)) is None:  # drafting registers a new project
            return
        if role == "assistant":
            session.turns.add_answer(id, place.time, place.branch)
        elif role == "user" and id:
            worktree = readable(context.working_tree or place.folder)
            session.turns.begin(id, text, place.time, worktree, place.branch)
        elif id:
            session.turns.add_summary(id, place.time)
        elif role == "user" and not text.startswith("[Request interrupted"):
            session.turns.resume(place.time)

    def _find_context(self, place: _Place) -> Context | None:
        try:
            context = self._run.places.named(place.folder)
        except NotAllowed:
            return None
        return context if context and capture.may_capture(context) else None

    def _find_session(self, place: _Place) -> _Session | None:
        if not ((context := self._find_context(place)) and context.project):
            return None
        if (key := (place.session, context.project.id)) not in self._sessions:
            turns = TurnRecorder(place.session, self._client)
            self._sessions[key] = _Session(context, turns, Lessons(context), Watchers())
        return self._sessions[key]


class _ClaudeTranscript(_Transcript):
    def __init__(self, run: ImportRun) -> None:
        super().__init__(run, "claude-code")
        self._calls: dict[str, Row] = {}
        self._queued: list[str] = []
        self._taken_from_queue: list[str] = []
        """Typed during a turn. Some versions of the client record it nowhere else."""

    def take(self, row: Row) -> None:
        kind = row.get("type")
        if row.get("isCompactSummary") and not row.get("isSidechain"):
            self.say("summary", text_in(_content_of(row)), self._place_of(row))
        elif kind == "queue-operation":
            self._take_queue_operation(row)
        elif kind == "attachment":
            queued = json_object(row.get("attachment"), "attachment")
            if queued.get("type") == "queued_command":
                self._taken_from_queue.clear()  # this row also says who sent it
                if not (is_generated(row) or is_generated(queued)):
                    self.say("user", text_in(queued.get("prompt")), self._place_of(row))
        elif kind == "assistant" and not is_generated(row):
            self._take_answer(_content_of(row), self._place_of(row))
        elif kind == "user" and not is_generated(row):
            self._take_prompt(_content_of(row), self._place_of(row))

    def _take_queue_operation(self, row: Row) -> None:
        operation, text = row.get("operation"), text_in(row.get("content"))
        if operation == "enqueue":
            self._queued.append(text)
        elif operation not in ("remove", "dequeue"):  # the user took them all back
            self._queued.clear()
        elif self._queued:
            text = self._queued.pop(self._queued.index(text) if text in self._queued else 0)
            if operation == "remove":  # one that is dequeued gets a row of its own
                self._taken_from_queue.append(text)

    def _take_answer(self, content: object, place: _Place) -> None:
        while self._taken_from_queue:
            self.say("user", self._taken_from_queue.pop(0), place)
        if calls := blocks_in(content, "tool_use"):
            self.answer = None
            self._calls |= {str(call.get("id")): call for call in calls}
        elif text := text_in(content):
            self.say("assistant", text, place)

    def _take_prompt(self, content: object, place: _Place) -> None:
        for result in blocks_in(content, "tool_result"):
            self.answer = None
            self._take_result(result, place)
        text = text_in(content)
        if text.lstrip().startswith("<command-") and (name := _SLASH_COMMAND.search(text)):
            arguments = "".join(_SLASH_ARGUMENTS.findall(text)[:1]).strip()
            is_request = name[1] not in _CLIENT_SETTINGS and (arguments or name[1] != "compact")
            text = f"/{name[1]} {arguments}".strip() if is_request else ""
        if text and not text.startswith("<local-command-"):
            self.say("user", text, place)

    def _take_result(self, result: Row, place: _Place) -> None:
        call = self._calls.pop(str(result.get("tool_use_id")), {})
        output, failed = text_in(result.get("content")), bool(result.get("is_error"))
        name = call.get("name")
        command, files, writes = tool_of({"tool_name": name, "tool_input": call.get("input")})
        if failed and output.startswith(_REFUSAL):
            if said := _WORDS_ON_REFUSING.search(output):
                self.say("user", said[1], place)
        elif command and name in ("Bash", "PowerShell"):
            self.add_command(CommandRun.read(command, output, failed=failed), place)
        elif name in _CLAUDE_FILE_TOOLS and not failed:
            self.add_files(list(files), place, edited=writes)

    def _place_of(self, row: Row) -> _Place:
        return self.locate(*map(row.get, ("sessionId", "cwd", "timestamp", "gitBranch")))


class _CodexTranscript(_Transcript):
    def __init__(self, run: ImportRun) -> None:
        super().__init__(run, "codex")
        self._about: Row = {}

    def take(self, row: Row) -> None:
        kind, payload = row.get("type"), json_object(row.get("payload"), "payload")
        if kind == "session_meta" and not self._about:
            self._about.update(payload)
        elif isinstance(self._about.get("source"), dict):  # a subagent's conversation
            return
        elif kind == "turn_context" and payload.get("cwd"):
            self._about["cwd"] = payload["cwd"]
        elif kind == "compacted" and (summary := text_in(payload.get("message"))):
            self.say("summary", summary, self._place_of(row))
        elif kind == "event_msg":
            is_item = payload.get("type") == "item_completed"
            self._take_event(json_object(payload.get("item")) if is_item else payload, row)

    def _take_event(self, event: Row, row: Row) -> None:
        kind = str(event.get("type"))
        if role := _CODEX_ROLES.get(kind):
            text = text_in(event.get("content") or event.get("message"))
            self.say(role, text, self._place_of(row))
        elif kind == "turn_aborted":
            self.answer = None
        elif kind in ("CommandExecution", "exec_command_end"):
            command, _, _ = tool_of({"tool_input": event})
            status, output = event.get("exit_code"), text_in(event.get("aggregated_output"))
            ran = CommandRun.read(command, output, failed=None if status is None else status != 0)
            self.add_command(ran, self._place_of(row))
        elif kind in ("FileChange", "patch_apply_end") and (
            event.get("success") or event.get("status") == "completed"
        ):
            files = list(json_object(event.get("changes"), "changes"))
            self.add_files(files, self._place_of(row), edited=True)

    def _place_of(self, row: Row) -> _Place:
        about = self._about
        branch = json_object(about.get("git"), "git").get("branch")
        return self.locate(about.get("id"), about.get("cwd"), row.get("timestamp"), branch)


def claude_code(run: ImportRun, path: Path) -> None:
    transcript = _ClaudeTranscript(run)
    run.each(json_lines(run, path), transcript.take)
    transcript.finish()


def codex(run: ImportRun, path: Path) -> None:
    transcript = _CodexTranscript(run)
    run.each(json_lines(run, path), transcript.take)
    transcript.finish()


def folder_of(run: ImportRun, path: Path) -> str | None:
    """Where a Claude Code conversation began."""
    folders = (row.get("cwd") for row in json_lines(run, path, '"cwd"'))
    return next((folder for folder in folders if isinstance(folder, str)), None)


def _content_of(row: Row) -> object:
    return json_object(row.get("message"), "message").get("content")


def _find_path(context: Context, folder: str, file: str) -> str | None:
    """From the root of the working tree, or from the conversation's folder if that is gone."""
    if context.caller.project is None:
        return in_tree(context, file)
    folder, file = (text.replace("\\", "/") for text in (folder, file))
    return file.removeprefix(f"{folder}/") if file.startswith(f"{folder}/") else None
