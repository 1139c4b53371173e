"""The agent clients, as data: what each reads and where, and how it calls hooks.

Set-up, hooks, the import of rules and the manual's tables all derive from `CLIENTS`. In a path, a
name in braces is one of `folders()`.
"""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from byheart.clients import dialects
from byheart.clients.dialects import COMMON_EVENTS, SUBAGENTS, WITH_FAILURES, Dialect
from byheart.errors import InvalidInput
from byheart.relay.hook import CLIENT_TIMEOUT_SECONDS


@dataclass(frozen=True)
class ConfigPaths:
    mcp: str
    hooks: str | None = None
    rules: str | None = None
    """A file of ours if it is named after byheart, else one that gets a marked block."""
    skills: str | None = None
    rules_first_of: tuple[str, ...] = ()
    """The client reads only the first of these that exists, so the rules go there."""
    workspace: str | None = None
    """The variable for the open folder, where the server may start somewhere else."""
    sandbox: str | None = None
    """The file that lists the folders to which hooks may write."""
    plugin: str | None = None
    """The manifest of a plugin that sends the hooks of tool calls to the MCP server. A version
    that knows no such hooks reads no such plugin, where it would reject a whole settings file."""


@dataclass(frozen=True)
class AgentClient:
    name: str
    title: str
    programs: tuple[str, ...]
    signs: tuple[str, ...]
    """Folders or files that exist once the client has run."""
    user: ConfigPaths
    project: ConfigPaths | None
    then: str
    """What is left for the user to do."""
    dialect: Dialect | None = None
    hook_name: str = ""
    """What follows `byheart hook`, where it shares its hooks with another client."""
    hook_shape: Literal["nested", "flat", "named", "bundle", "plugin"] = "nested"
    """A plugin is the script in `byheart.install` that is named after the client."""
    fails_closed: bool = False
    """Whether it refuses a tool call if a hook ends with any error."""
    handler: Mapping[str, Any] = field(
        default_factory=lambda: {"type": "command", "timeout": CLIENT_TIMEOUT_SECONDS}
    )
    hooks_header: Mapping[str, Any] = field(default_factory=dict)
    servers: str = "mcpServers"
    entry: Mapping[str, Any] = field(default_factory=dict)
    """What its MCP entry holds besides the command."""
    front_matter: str = ""
    rules_setting: tuple[str, ...] = ()
    """The setting, in the file of the MCP entry, that gives the rule file another name."""
    rules_list: str | None = None
    """The list, in the file of the MCP entry, that must name the rule file."""
    own_rules: tuple[str, ...] = ()
    """Files and folders of a project in which people keep rules for it."""
    user_folders: tuple[str, ...] = ()
    """Folders in which a user keeps rules for it. These may name environment variables."""
    run_with: str | None = None
    """The version that the tests run. Without one, all this follows its documentation."""
    limits: str = ""
    """What the manual must say besides."""

    @property
    def is_installed(self) -> bool:
        return any(map(shutil.which, self.programs)) or any(
            locate(sign).exists() for sign in self.signs
        )


_ALWAYS = "description: How to use byheart, the memory across conversations\nalwaysApply: true"

_CLAUDE_CODE = Dialect(
    {**WITH_FAILURES, **SUBAGENTS, "PostCompact": "summarised", "SessionEnd": "ended"},
    matcher="Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit",
    shows_messages=True,
    reports_failure=True,
)
_PLUGIN = Dialect({**WITH_FAILURES, **SUBAGENTS}, reports_failure=True)

# Copilot CLI and VS Code read the same hooks and rules, so a second set would run twice.
_COPILOT = AgentClient(
    "copilot",
    "Copilot CLI",
    programs=("copilot",),
    signs=("{copilot}/config.json", "{copilot}/session-state"),
    user=ConfigPaths(
        "{copilot}/mcp-config.json",
        "{copilot}/hooks/byheart.json",
        "{copilot}/instructions/byheart.instructions.md",
        "~/.agents/skills",
    ),
    project=ConfigPaths(
        ".github/mcp.json",
        ".github/hooks/byheart.json",
        ".github/instructions/byheart.instructions.md",
        ".agents/skills",
    ),
    then="start it in a trusted folder",
    dialect=Dialect(
        {**WITH_FAILURES, **SUBAGENTS, "PreCompact": "compacted", "SessionEnd": "ended"},
        no_output_events=frozenset({"PreCompact"}),
        context=lambda event, text: dialects.also_at_the_top(dialects.nested_context(event, text)),
        denial=lambda reason: dialects.also_at_the_top(dialects.nested_denial(reason)),
        shows_messages=True,
        translate=dialects.translate_copilot,
    ),
    hook_name="copilot",
    hook_shape="flat",
    fails_closed=True,
    hooks_header={"version": 1},
    entry={"type": "stdio"},
    front_matter='applyTo: "**"',
    own_rules=(".github/copilot-instructions.md", ".github/instructions"),
    user_folders=("~/.copilot", "$COPILOT_HOME"),
    run_with="1.0.102",
)
assert _COPILOT.project

_TRAE = AgentClient(
    "trae",
    "Trae",
    programs=("trae",),
    signs=("~/.trae", "{apps}/Trae"),
    user=ConfigPaths(
        "{apps}/Trae/User/mcp.json",
        "~/.trae/hooks.json",
        skills="~/.trae/skills",
        sandbox="~/.trae/sandbox.json",
    ),
    project=ConfigPaths(
        ".trae/mcp.json",
        ".trae/hooks.json",
        ".trae/rules/byheart.md",
        ".trae/skills",
        workspace="${workspaceFolder}",
    ),
    then="switch on hooks, and project MCP for a project, in its settings",
    dialect=Dialect(COMMON_EVENTS, no_output_events=frozenset({"PreToolUse"})),
    hooks_header={"version": 1},
    front_matter=_ALWAYS,
    own_rules=(".trae/rules",),
    user_folders=("~/.trae",),
    limits="Its hooks run in a sandbox. An install for the user lets them write to `~/.byheart`.",
)

_ALL = (
    AgentClient(
        "claude-code",
        "Claude Code",
        programs=("claude",),
        signs=("{claude}", "{claude_json}"),
        user=ConfigPaths(
            "{claude_json}",
            "{claude}/settings.json",
            "{claude}/rules/byheart.md",
            "{claude}/skills",
            plugin="{claude}/skills/byheart-hooks/.claude-plugin/plugin.json",
        ),
        project=ConfigPaths(
            ".mcp.json", ".claude/settings.json", ".claude/rules/byheart.md", ".claude/skills"
        ),
        then="start a new session, and approve the server if it asks",
        dialect=_CLAUDE_CODE,
        entry={"type": "stdio"},
        own_rules=(".claude/CLAUDE.md", ".claude/rules"),
        user_folders=("~/.claude", "$CLAUDE_CONFIG_DIR"),
        run_with="2.1.358",
    ),
    AgentClient(
        "codex",
        "Codex",
        programs=("codex",),
        signs=("{codex}",),
        user=ConfigPaths(
            "{codex}/config.toml", "{codex}/hooks.json", "{codex}/AGENTS.md", "~/.agents/skills"
        ),
        project=ConfigPaths(
            ".codex/config.toml", ".codex/hooks.json", "AGENTS.md", ".agents/skills"
        ),
        then="trust the folder, and then the hooks under /hooks",
        dialect=Dialect(
            {**COMMON_EVENTS, **SUBAGENTS, "SessionEnd": "ended"},
            shows_messages=True,
            timeouts={"SessionEnd": 3},
        ),
        servers="mcp_servers",
        # Its hooks get the whole environment, and its servers only what is named.
        entry={
            "env_vars": [
                f"BYHEART_{name}"
                for name in ("HOME", "STORE", "STORE_TOKEN", "INDEX", "OWNER", "MODEL", "MODELS")
            ],
            "startup_timeout_sec": 30,
        },
        user_folders=("~/.codex", "$CODEX_HOME"),
        run_with="0.177.4",
        limits="After an install, upgrade or change of settings, its first request can lack the "
        "tools. For `codex exec`, put `mcp_optional_startup_grace_ms = 10000` at the top of its "
        "`config.toml`. It often gives no exit status, so a failure is known only by its output. "
        "An `AGENTS.override.md` reportedly hides the installed rules.",
    ),
    _COPILOT,
    AgentClient(
        "gemini",
        "Gemini CLI",
        programs=("gemini",),
        signs=("{gemini}",),
        user=ConfigPaths(
            "{gemini}/settings.json",
            "{gemini}/settings.json",
            "{gemini}/GEMINI.md",
            "~/.agents/skills",
        ),
        project=ConfigPaths(
            ".gemini/settings.json", ".gemini/settings.json", "GEMINI.md", ".agents/skills"
        ),
        then="start it in a trusted folder",
        handler={"type": "command", "timeout": CLIENT_TIMEOUT_SECONDS * 1000},
        dialect=Dialect(
            {
                "SessionStart": "start",
                "BeforeAgent": "prompt",
                "BeforeTool": "before_tool",
                "AfterTool": "after_tool",
                "AfterAgent": "answered",
                "PreCompress": "compacted",
                "SessionEnd": "ended",
            },
            no_output_events=frozenset({"BeforeTool", "PreCompress"}),
            matcher="run_shell_command|read_file|write_file|replace",
            denial=dialects.plain_denial,
            shows_messages=True,
            # It announces an automatic compression on every turn, before it checks for the need.
            translate=lambda payload: None if payload.get("trigger") == "auto" else payload,
        ),
        rules_setting=("context", "fileName"),
        own_rules=(".gemini/GEMINI.md",),
        user_folders=("~/.gemini",),
        run_with="0.72.0",
        limits="Reads a project's files only when started at its root. Only `/compress` counts as "
        "compaction. The rules go to the file that `context.fileName` names, if that is set.",
    ),
    AgentClient(
        "antigravity",
        "Antigravity",
        programs=("agy", "antigravity"),
        signs=("~/.gemini/antigravity", "~/.gemini/antigravity-cli", "~/.gemini/config"),
        user=ConfigPaths(
            "~/.gemini/config/mcp_config.json",
            "~/.gemini/config/hooks.json",
            "~/.gemini/GEMINI.md",
            "~/.gemini/config/skills",
        ),
        project=ConfigPaths(
            ".agents/mcp_config.json",
            ".agents/hooks.json",
            ".agents/rules/byheart.md",
            ".agents/skills",
        ),
        then="restart it",
        dialect=Dialect(
            {"PreInvocation": "prompt", "PreToolUse": "before_tool", "Stop": "answered"},
            no_output_events=frozenset({"PreToolUse"}),
            matcher="*",
            # An `ephemeralMessage` would be gone after one call of the model.
            context=lambda event, text: {"injectSteps": [{"userMessage": text}]},
            denial=dialects.plain_denial,
            translate=dialects.translate_antigravity,
            derived_events={"PostToolUse": "after_tool"},
        ),
        hook_shape="bundle",
        fails_closed=True,
        front_matter="trigger: always_on",
        own_rules=(".agents/rules", ".agent/rules"),
        limits="Of several calls made at once, only the last gets notes; guards cover all. "
        "Compaction is not reported.",
    ),
    AgentClient(
        "qwen",
        "Qwen Code",
        programs=("qwen",),
        signs=("{qwen}",),
        user=ConfigPaths(
            "{qwen}/settings.json",
            "{qwen}/settings.json",
            "{qwen}/rules/byheart.md",
            "{qwen}/skills",
        ),
        project=ConfigPaths(
            ".qwen/settings.json", ".qwen/settings.json", ".qwen/rules/byheart.md", ".qwen/skills"
        ),
        then="start it in a trusted folder, and approve the server if it asks",
        dialect=replace(
            _CLAUDE_CODE,
            no_output_events=frozenset({"PreToolUse", "SubagentStart"}),
            matcher="run_shell_command|read_file|write_file|edit|notebook_edit",
            translate=dialects.translate_qwen,
        ),
        own_rules=("QWEN.md", ".qwen/QWEN.md", ".qwen/rules"),
        user_folders=("~/.qwen", "$QWEN_HOME"),
        run_with="0.24.4",
    ),
    AgentClient(
        "opencode",
        "OpenCode",
        programs=("opencode",),
        signs=("{config}/opencode",),
        user=ConfigPaths(
            "{config}/opencode/opencode.json",
            "{config}/opencode/plugins/byheart.js",
            "{config}/opencode/byheart.md",
            "~/.agents/skills",
        ),
        project=ConfigPaths(
            "opencode.json",
            ".opencode/plugins/byheart.js",
            ".opencode/byheart.md",
            ".agents/skills",
        ),
        then="restart it",
        hook_shape="plugin",
        dialect=_PLUGIN,
        servers="mcp",
        entry={"type": "local"},
        rules_list="instructions",  # a new AGENTS.md would hide the user's CLAUDE.md
        user_folders=("~/.config/opencode", "$XDG_CONFIG_HOME/opencode"),
        run_with="1.19.5",
    ),
    AgentClient(
        "cline",
        "Cline",
        programs=("cline",),
        signs=("{cline}",),
        user=ConfigPaths(
            "{cline}/data/settings/cline_mcp_settings.json",
            "{cline}/plugins/byheart.js",
            "{cline}/rules/byheart.md",
            "~/.agents/skills",
        ),
        project=None,
        then="restart it",
        # Its script hooks cannot answer a prompt, and stop a call only by ending the task.
        dialect=_PLUGIN,
        hook_shape="plugin",
        own_rules=(".clinerules", ".cline/rules"),
        user_folders=("~/.cline", "~/Documents/Cline"),
        run_with="3.0.76",
        limits="The command line was run, and the editor extensions were not. The hooks are a "
        "plugin, so a version without plugins has none. Compaction is not reported.",
    ),
    AgentClient(
        "cursor",
        "Cursor",
        programs=("cursor", "cursor-agent"),
        signs=("~/.cursor",),
        user=ConfigPaths(
            "~/.cursor/mcp.json",
            "~/.cursor/hooks.json",
            skills="~/.agents/skills",
            workspace="${workspaceFolder}",
        ),
        project=ConfigPaths(
            ".cursor/mcp.json",
            ".cursor/hooks.json",
            ".cursor/rules/byheart.mdc",
            ".agents/skills",
            workspace="${workspaceFolder}",
        ),
        then="restart it, and enable the server in its MCP settings",
        hook_shape="flat",
        handler={"timeout": CLIENT_TIMEOUT_SECONDS},
        hooks_header={"version": 1},
        dialect=Dialect(
            {
                "sessionStart": "start",
                "beforeSubmitPrompt": "prompt",
                "preToolUse": "before_tool",
                "postToolUse": "after_tool",
                "postToolUseFailure": "after_tool",
                "afterAgentResponse": "answered",
                "preCompact": "compacted",
                "sessionEnd": "ended",
            },
            no_output_events=frozenset({"preToolUse", "postToolUseFailure", "preCompact"}),
            context=dialects.cursor_context,
            denial=lambda reason: {
                "permission": "deny",
                "agent_message": reason,
                "user_message": reason,
            },
        ),
        front_matter=_ALWAYS,
        own_rules=(".cursorrules", ".cursor/rules"),
        user_folders=("~/.cursor",),
        limits="No notes arrive for a call that failed.",
    ),
    replace(
        _COPILOT,
        name="vscode",
        title="VS Code",
        programs=("code",),
        signs=("{apps}/Code/User",),
        user=replace(_COPILOT.user, mcp="{apps}/Code/User/mcp.json"),
        project=replace(_COPILOT.project, mcp=".vscode/mcp.json"),
        then="reload the window, and trust the server",
        servers="servers",
        run_with=None,
        limits="Shares its hooks and rules with Copilot CLI. The work of both is listed as "
        "`copilot`.",
    ),
    AgentClient(
        "windsurf",
        "Windsurf",
        programs=("windsurf", "devin"),
        signs=("{devin}", "~/.codeium/windsurf"),
        user=ConfigPaths(
            "{devin}/mcp_config.json", "{devin}/config.json", "{devin}/AGENTS.md", "{devin}/skills"
        ),
        project=ConfigPaths(
            ".devin/mcp_config.json",
            ".devin/hooks.v1.json",
            ".devin/rules/byheart.md",
            ".devin/skills",
        ),
        then="restart it",
        dialect=Dialect(
            {**COMMON_EVENTS, "PostCompaction": "compacted"},
            no_output_events=frozenset({"SessionStart", "PreToolUse", "PostCompaction"}),
            denial=lambda reason: {"decision": "block", "reason": reason},
        ),
        front_matter="trigger: always_on",
        own_rules=(".windsurfrules", ".windsurf/rules", ".devin/rules"),
        user_folders=(
            "~/.config/devin",
            "$XDG_CONFIG_HOME/devin",
            "$APPDATA/devin",
            "~/.codeium/windsurf",
        ),
        limits="Means Devin Local. The older Cascade agent is not set up.",
    ),
    AgentClient(
        "kiro",
        "Kiro",
        programs=("kiro", "kiro-cli"),
        signs=("~/.kiro",),
        user=ConfigPaths(
            "~/.kiro/settings/mcp.json",
            "~/.kiro/hooks/byheart.json",
            "~/.kiro/steering/byheart.md",
            "~/.kiro/skills",
        ),
        project=ConfigPaths(
            ".kiro/settings/mcp.json",
            ".kiro/hooks/byheart.json",
            ".kiro/steering/byheart.md",
            ".kiro/skills",
        ),
        then="restart it",
        hook_shape="named",
        fails_closed=True,  # the editor, by its documentation
        hooks_header={"version": "v1"},
        dialect=Dialect(
            COMMON_EVENTS,
            no_output_events=frozenset({"PreToolUse", "PostToolUse"}),
            context=lambda event, text: text,
            denial=None,  # it stops a call only on exit status 2, which a hook never gives
            reports_answers=False,
        ),
        front_matter="inclusion: always",
        own_rules=(".kiro/steering",),
        user_folders=("~/.kiro",),
        limits="Guards are listed in the briefing. It reportedly starts a user's servers outside "
        "the workspace, so prefer `--project`. Kiro CLI 2 does not read these hooks.",
    ),
    _TRAE,
    replace(
        _TRAE,
        name="trae-cn",
        title="Trae CN",
        programs=("trae-cn",),
        signs=("~/.trae-cn", "{apps}/Trae CN"),
        user=ConfigPaths(
            "{apps}/Trae CN/User/mcp.json",
            "~/.trae-cn/hooks.json",
            skills="~/.trae-cn/skills",
            sandbox="~/.trae-cn/sandbox.json",
        ),
        project=None,
        hook_name="trae",
        user_folders=("~/.trae-cn",),
        limits="As Trae. For a project, install `trae`.",
    ),
    AgentClient(
        "zed",
        "Zed",
        programs=("zed", "zeditor"),
        signs=("{zed}",),
        user=ConfigPaths("{zed}/settings.json", None, "{zed}/AGENTS.md", "~/.agents/skills"),
        project=ConfigPaths(
            ".zed/settings.json",
            None,
            "AGENTS.md",
            ".agents/skills",
            rules_first_of=(
                ".rules",
                ".cursorrules",
                ".windsurfrules",
                ".clinerules",
                ".github/copilot-instructions.md",
                "AGENT.md",
                "AGENTS.md",
                "CLAUDE.md",
                "GEMINI.md",
            ),
        ),
        then="trust the project; its agent has no hooks, so nothing is captured there",
        servers="context_servers",
        own_rules=(".rules",),
        user_folders=("~/.config/zed", "$XDG_CONFIG_HOME/zed", "$APPDATA/Zed"),
        limits="Reads only one rule file of a project, so the rules go to the one that it picks.",
    ),
    AgentClient(
        "claude-desktop",
        "Claude Desktop",
        programs=(),
        signs=("{desktop}",),
        user=ConfigPaths("{desktop}/claude_desktop_config.json"),
        project=None,
        then="quit it and open it again; it has no hooks, so nothing is captured there",
        limits="Has no folder, so the agent must name the project. Its Code tab reportedly prefers "
        "this entry to Claude Code's: if `recall` says there that no project is open, run "
        "`byheart uninstall claude-desktop`.",
    ),
)

CLIENTS = {client.name: client for client in _ALL}
DIALECTS = {client.name: client.dialect for client in _ALL if client.dialect}


def clients_named(names: tuple[str, ...]) -> list[AgentClient]:
    """Takes `claude-code cursor`, `claude-code,cursor` and `"Claude Code"` alike."""
    spellings = {_plain(word): client for client in _ALL for word in (client.name, client.title)}
    words = [word for name in names for word in name.split(",") if word.strip()]
    if unknown := [word for word in words if _plain(word) not in spellings]:
        raise InvalidInput(f"There is no client {unknown[0]!r:.80}. Use {', '.join(CLIENTS)}.")
    return [CLIENTS[name] for name in dict.fromkeys(spellings[_plain(w)].name for w in words)]


def locate(template: str, project: Path | None = None) -> Path:
    return project / template if project else Path(template.format_map(folders())).expanduser()


def folders() -> dict[str, Path]:
    home = Path.home()

    def chosen(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default).expanduser().absolute()

    config = chosen("XDG_CONFIG_HOME", home / ".config")
    apps, devin, zed = config, config / "devin", config / "zed"
    packaged: list[Path] = []
    if sys.platform == "darwin":
        apps = home / "Library/Application Support"
    elif sys.platform == "win32":
        apps = chosen("APPDATA", home / "AppData/Roaming")
        devin, zed = apps / "devin", apps / "Zed"
        local = chosen("LOCALAPPDATA", home / "AppData/Local")
        packaged = sorted(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude"))
    return {
        "config": config,
        "apps": apps,
        "devin": devin,
        "zed": zed,
        "desktop": next(iter(packaged), apps / "Claude"),
        "claude": chosen("CLAUDE_CONFIG_DIR", home / ".claude"),
        "claude_json": chosen("CLAUDE_CONFIG_DIR", home) / ".claude.json",
        "codex": chosen("CODEX_HOME", home / ".codex"),
        "copilot": chosen("COPILOT_HOME", home / ".copilot"),
        "gemini": chosen("GEMINI_CLI_HOME", home) / ".gemini",
        "qwen": chosen("QWEN_HOME", home / ".qwen"),
        "cline": chosen("CLINE_DIR", home / ".cline"),
    }


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
