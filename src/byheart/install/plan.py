"""Works out every change in memory, so that it can be shown before anything is written."""

import copy
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from tomlkit.exceptions import TOMLKitError

from byheart.clients import CLIENTS, AgentClient, ConfigPaths, locate
from byheart.errors import InvalidInput
from byheart.install import launcher
from byheart.install.files import ConfigFile, InstallState, setup_folder
from byheart.install.jsonc import Jsonc, Keys
from byheart.install.parts import (
    SIGNATURE,
    ConfigPart,
    HookEntries,
    ListEntry,
    MarkdownBlock,
    OwnFile,
    ServerEntry,
    TomlServer,
)
from byheart.locales import LANGUAGES, Language
from byheart.operations import guidance
from byheart.relay import handover, hook_tool
from byheart.relay.variables import TOOLS_VARIABLE

_TRANSLATED = "<!-- byheart: model-translated into {} -->"
_PLUGIN_ROLE = "plugin for faster hooks"
_RULE_FILE_NAME = re.compile(r"[\w. -]+\.(?:mdc?|txt)|\.\w*rules", re.IGNORECASE)


def parts_of(
    client: AgentClient, project: Path | None, tools: str = "", language: Language = "en"
) -> Iterator[ConfigPart]:
    """All that is written for a client: its MCP entry, hooks, rules and skill."""
    places = client.project if project else client.user
    if places is None:
        return
    config = locate(places.mcp, project)
    if client.name == "opencode" and config.with_suffix(".jsonc").exists():
        # OpenCode reads both; an entry that is already in the plain one stays there.
        plain = config.read_bytes() if config.is_file() else b""
        config = config if b'"byheart"' in plain else config.with_suffix(".jsonc")
    yield _server(client, config, places, tools)
    if places.hooks:
        yield _hooks(client, locate(places.hooks, project), portable=bool(project))
    if places.plugin and not launcher.WINDOWS:
        yield OwnFile(locate(places.plugin, project), _PLUGIN_ROLE, _plugin(client))
    if places.sandbox:
        keys, folder = ("filesystem", "readWrite"), _portable(setup_folder(), None)
        yield ListEntry(locate(places.sandbox, project), "sandbox rule", keys, folder)
    if places.rules:
        path = _choose_rule_file(client, places, project)
        rules = _translate(guidance.RULES, language)
        if path.name.startswith("byheart"):
            yield OwnFile(path, "rules", _sign(client.front_matter, rules))
        else:
            yield MarkdownBlock(path, "rules", rules)
        if client.rules_list:
            yield ListEntry(config, "rules", (client.rules_list,), _portable(path, project))
    if places.skills:
        path = locate(places.skills, project) / "byheart" / "SKILL.md"
        summary = guidance.translate(guidance.SKILL_SUMMARY, language)
        front_matter = f"name: byheart\ndescription: {summary}"
        yield OwnFile(path, "skill", _sign(front_matter, _translate(guidance.SKILL, language)))


def _choose_rule_file(client: AgentClient, places: ConfigPaths, project: Path | None) -> Path:
    """The file that the client really reads."""
    assert places.rules
    usual = locate(places.rules, project)
    if names := _read_rule_names(client, places, project):
        return usual if usual.name in names else usual.with_name(names[0])
    candidates = (locate(name, project) for name in places.rules_first_of)
    return next(filter(Path.is_file, candidates), usual)


def _read_rule_names(client: AgentClient, places: ConfigPaths, project: Path | None) -> list[str]:
    """The names that the project's settings give to the rule file, or else the user's."""
    for path in (locate(places.mcp, project), locate(client.user.mcp)):
        if not client.rules_setting:
            break
        with suppress(OSError, ValueError, RecursionError):  # the MCP entry reports such a file
            value = Jsonc(ConfigFile(path).text or "{}", "\n").get(client.rules_setting)
            listed = value if isinstance(value, list) else [value]
            if names := [name for name in listed if _RULE_FILE_NAME.fullmatch(str(name))]:
                return names
    return []


def _other_rule_blocks(client: AgentClient, project: Path | None) -> Iterator[ConfigPart]:
    """Where the rules are if the client has come to read another file since they were written."""
    places = client.project if project else client.user
    if places and places.rules and (client.rules_setting or places.rules_first_of):
        paths = (locate(name, project) for name in (places.rules, *places.rules_first_of))
        yield from (MarkdownBlock(path, "rules", "") for path in paths if path.is_file())


def language_of(text: str) -> Language:
    """The language in which rules or a skill were written into this text."""
    return next((language for language in LANGUAGES if _TRANSLATED.format(language) in text), "en")


def _translate(text: str, language: Language) -> str:
    if language == "en":
        return text
    return f"{guidance.translate(text, language)}\n{_TRANSLATED.format(language)}\n"


def _server(client: AgentClient, path: Path, places: ConfigPaths, tools: str) -> ServerEntry:
    words = launcher.command("mcp", portable=places is not client.user)
    if places.workspace:
        words += ["--project-dir", places.workspace]
    variables = {}
    if client.name == "claude-code":  # it leaves out the plugin's server if the commands are equal
        variables[TOOLS_VARIABLE] = tools
    elif tools:
        words += ["--tools", tools]
    command: dict[str, Any] = {"command": words[0], "args": words[1:]}
    if client.name == "opencode":
        command = {"command": words}
    kind = TomlServer if path.suffix == ".toml" else ServerEntry
    return kind(path, "MCP server", client.servers, {**command, **client.entry}, variables)


def _hooks(client: AgentClient, path: Path, *, portable: bool) -> ConfigPart:
    name, dialect = client.hook_name or client.name, client.dialect
    assert dialect
    if client.hook_shape == "plugin":
        words = launcher.command("hook", name, portable=portable)
        head = f"// {SIGNATURE}.\nconst COMMAND = {json.dumps(words)};\n"
        scripts = (files("byheart.install") / f"{script}.js" for script in ("ask", name))
        return OwnFile(path, "hooks", "\n".join([head, *(s.read_text("utf-8") for s in scripts)]))
    command, by_shell = launcher.hook_command(name, portable=portable), {}
    if portable and client.fails_closed:
        command = launcher.hook_command_for_any_shell(name)
        if client.hook_shape == "flat":
            by_shell["powershell"] = f"byheart hook {name}; exit 0"
    within: Keys = () if path.name == "hooks.v1.json" else ("hooks",)
    if client.hook_shape == "bundle":
        within = ("byheart",)
    wanted: dict[Keys, list[dict[str, Any]]] = {}
    for event in dialect.events:
        handler = {**client.handler, "command": command, **by_shell}
        # The same in a project's file as in the user's, or the client would run both.
        if client.user.plugin and event in hook_tool.EVENTS and not launcher.WINDOWS:
            handler["command"] = f"{handover.IS_CLAIMED} || {command}"
        if event in dialect.timeouts:
            handler["timeout"] = dialect.timeouts[event]
        matcher = (
            {"matcher": dialect.matcher} if dialect.matcher and event in dialect.tool_events else {}
        )
        if client.hook_shape == "named":
            action = {"type": "command", "command": command}
            entry = {"name": f"byheart {event}", "trigger": event, **matcher, "action": action}
            wanted.setdefault(within, []).append({**entry, "timeout": handler["timeout"]})
        else:
            is_flat = client.hook_shape == "flat" or (client.hook_shape == "bundle" and not matcher)
            body = handler if is_flat else {"hooks": [handler]}
            wanted[*within, event] = [{**matcher, **body}]
    return HookEntries(path, "hooks", within, wanted, dict(client.hooks_header))


def _plugin(client: AgentClient) -> str:
    assert client.dialect
    call = {"type": "mcp_tool", "server": "byheart", "tool": hook_tool.NAME}
    handler = {**client.handler, **call, "input": hook_tool.INPUT}
    group = {"matcher": client.dialect.matcher, "hooks": [handler]}
    manifest = {
        "name": "byheart-hooks",
        "description": f"Lets byheart's server answer the hooks of tool calls. {SIGNATURE}.",
        "hooks": {event: [group] for event in hook_tool.EVENTS},
    }
    return json.dumps(manifest, indent=2) + "\n"


def _sign(front_matter: str, text: str) -> str:
    head = f"---\n{front_matter}\n---\n\n" if front_matter else ""
    return f"{head}{text}\n<!-- {SIGNATURE}. -->\n"


def _portable(path: Path, project: Path | None) -> str:
    if project:
        return path.relative_to(project).as_posix()
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)


T = TypeVar("T")


class UnusableConfig(InvalidInput):
    """A file that set-up must leave alone."""


@contextmanager
def explain_config_errors(path: Path) -> Iterator[None]:
    """Turn a failure to read or edit a file into an error that names the file."""
    try:
        yield
    except (OSError, ValueError, RecursionError, TOMLKitError) as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, UnicodeError):
            cause = "it is not UTF-8"
        raise UnusableConfig(
            f"{path} was left alone: {cause}. Correct it, and try again."
        ) from None


def _mentions_byheart(path: Path) -> bool:
    with suppress(OSError):
        return b"byheart" in path.read_bytes()
    return False


class InstallPlan:
    """Changes for one project, or for the user if `project` is None."""

    def __init__(self, project: Path | None) -> None:
        self.project = project
        self.done: list[AgentClient] = []
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._files: dict[Path, ConfigFile] = {}
        self._roles: dict[Path, dict[str, None]] = {}
        self._state = InstallState.load()
        self._found_empty = set(self._state.found_empty)
        self._launcher: ConfigFile | None = None

    def read(self, part: ConfigPart, look: Callable[[ConfigFile], T]) -> T:
        with explain_config_errors(part.path):
            return look(self._open(part.path))

    def is_set_up(self, client: AgentClient) -> bool:
        """A file that cannot be read counts if it mentions byheart."""
        for part in parts_of(client, self.project):
            if isinstance(part, HookEntries) and self.has_borrowed_hooks(client):
                continue
            try:
                if isinstance(part, ServerEntry) and launcher.is_ours(
                    self.read(part, part.command_line)
                ):
                    return True
                if isinstance(part, HookEntries) and self.read(part, part.commands):
                    return True
            except UnusableConfig:
                if _mentions_byheart(part.path):
                    return True
        return False

    def has_borrowed_hooks(self, client: AgentClient) -> bool:
        """Whether its hooks' file is shared with a client that has an MCP entry of ours."""
        for other in CLIENTS.values():
            if other is not client and other.user.hooks == client.user.hooks:
                server = next(parts_of(other, self.project), None)
                with suppress(UnusableConfig):  # it is reported under that client
                    if isinstance(server, ServerEntry) and self.read(server, server.command_line):
                        return True
        return False

    def configured_clients(self) -> list[AgentClient]:
        return [client for client in CLIENTS.values() if self.is_set_up(client)]

    def install(
        self,
        clients: Iterable[AgentClient],
        tools: str | None,
        language: Language | None,
        *,
        keep_launcher: bool = False,
    ) -> None:
        """With `tools` or `language` None, each client keeps what it has."""
        for client in clients:
            before = copy.deepcopy((self._files, self._state))
            try:
                chosen = self._tools_of(client) if tools is None else tools
                written_in = language or self._language_of(client)
                for part in parts_of(client, self.project, chosen, written_in):
                    # A server that was entered by hand may be on another machine.
                    is_unfit = part.role == _PLUGIN_ROLE and self._has_own_server(client)
                    (self._remove if is_unfit else self._put)(part)
                self.done.append(client)
            except UnusableConfig as error:
                self._files, self._state = before  # half a set-up would only mislead
                self.problems.append(f"{client.title} was not set up. {error}")
        if self.done and self.project:
            self._state.projects.add(self.project)
        if self.done and not (launcher.WINDOWS or (keep_launcher and launcher.program())):
            with explain_config_errors(launcher.path()):
                self._launcher = launcher.draft_launcher()

    def uninstall(self, clients: list[AgentClient]) -> None:
        self.done = [client for client in clients if self.is_set_up(client)]
        staying = [client for client in self.configured_clients() if client not in clients]
        shared = {part.slot for client in staying for part in parts_of(client, self.project)}
        for client in clients:
            earlier = _other_rule_blocks(client, self.project)
            for part in (*parts_of(client, self.project), *earlier):
                try:
                    if part.slot not in shared:
                        self._remove(part)
                except UnusableConfig as error:
                    if _mentions_byheart(part.path):
                        self.problems.append(str(error))
        self.problems = list(dict.fromkeys(self.problems))
        if self.project and not self.configured_clients():
            self._state.projects.discard(self.project)
        others = [InstallPlan(place) for place in (None, *self.projects()) if place != self.project]
        if not any(plan.configured_clients() for plan in (self, *others)):
            self._state = InstallState()
            with explain_config_errors(launcher.path()):
                self._launcher = ConfigFile(launcher.path())
            self._launcher.text = None

    def projects(self) -> list[Path]:
        """The projects that were set up on this machine, and are still there."""
        return sorted(filter(Path.is_dir, self._state.projects))

    def changes(self) -> list[dict[str, str]]:
        holding = [(file, ", ".join(self._roles[real])) for real, file in self._changed()]
        if self._launcher:
            holding.append((self._launcher, "launcher"))
        return [
            {"change": file.change, "path": str(file.path), "holds": holds}
            for file, holds in holding
            if file.change
        ]

    def apply(self) -> None:
        if self._launcher and self._launcher.text:
            with explain_config_errors(launcher.path()):
                setup_folder().mkdir(mode=0o700, exist_ok=True)
                self._launcher.save(0o700)  # a store's URL may hold a password
        for _, file in self._changed():
            try:
                self._save(file)
            except UnusableConfig as error:
                self.problems.append(str(error))
                self.done = [
                    client for client in self.done if file.path not in self._paths_of(client)
                ]
        with explain_config_errors(setup_folder()):
            self._state.save()
        if self._launcher and self._launcher.change == "delete":
            with explain_config_errors(Path(handover.folder())), suppress(FileNotFoundError):
                shutil.rmtree(handover.folder())
            self._save(self._launcher)

    def _paths_of(self, client: AgentClient) -> list[Path]:
        return [part.path for part in parts_of(client, self.project)]

    def _changed(self) -> list[tuple[Path, ConfigFile]]:
        return [(real, file) for real, file in self._files.items() if file.change]

    def _open(self, path: Path) -> ConfigFile:
        real = path.resolve()  # AGENTS.md and GEMINI.md are often one file
        if self.project and real.suffix != path.suffix and not real.is_relative_to(self.project):
            raise ValueError(f"it is a link to {real}, outside the project")
        if real not in self._files:
            self._files[real] = ConfigFile(path)
        return self._files[real]

    def _tools_of(self, client: AgentClient) -> str:
        server = self._server_of(client)
        return self.read(server, server.tools)

    def _has_own_server(self, client: AgentClient) -> bool:
        server = self._server_of(client)
        return self.read(server, server.is_hand_written)

    def _server_of(self, client: AgentClient) -> ServerEntry:
        parts = parts_of(client, self.project)
        return next(part for part in parts if isinstance(part, ServerEntry))

    def _language_of(self, client: AgentClient) -> Language:
        texts = (part for part in parts_of(client, self.project) if part.role in ("rules", "skill"))
        return language_of(
            "".join(self.read(record, lambda file: file.text or "") for record in texts)
        )

    def _put(self, part: ConfigPart) -> None:
        with explain_config_errors(part.path):
            file = self._open(part.path)
            if isinstance(part, ServerEntry) and part.is_hand_written(file):
                self.notes.append(
                    f"Your own `byheart` entry in {part.path} stays. To replace it, delete it and "
                    "install again."
                )
            nearest = next(filter(Path.exists, (part.path, *part.path.parents)))
            if nearest.is_dir() and not any(nearest.iterdir()):
                self._state.found_empty[str(nearest)] = ""
            elif file.original is not None and not file.original.strip():
                self._state.found_empty[str(file.path)] = file.original
            self._edit(part, file, part.put)

    def _remove(self, part: ConfigPart) -> None:
        with explain_config_errors(part.path):
            file = self._open(part.path)
            before = file.text
            self._edit(part, file, part.remove)
            if file.text != before and not (file.text or "").strip():
                blank = "{}\n" if file.path.suffix == ".json" else ""
                rest = blank if file.path.is_symlink() else None
                file.text = self._state.found_empty.pop(str(file.path), rest)

    def _edit(
        self, part: ConfigPart, file: ConfigFile, step: Callable[[ConfigFile, dict[str, str]], None]
    ) -> None:
        before = file.text
        try:
            step(file, self._state.found_empty)
            file.check_writable()
        except BaseException:
            file.text = before
            raise
        if file.text != before:
            self._roles.setdefault(part.path.resolve(), {})[part.role] = None

    def _save(self, file: ConfigFile) -> None:
        with explain_config_errors(file.path):
            if ConfigFile(file.path).original != file.original:
                raise ValueError("another program has just changed it")
            # Clients go on to keep credentials in some of the user's files.
            file.save(0o600 if file.original is None and not self.project else None)
            for folder in file.path.parents if file.text is None else ():
                kept = folder in (self.project, Path.home()) or str(folder) in self._found_empty
                if kept or folder.is_symlink() or any(folder.iterdir()):
                    break
                folder.rmdir()
