"""What each client reads, and where. A name in braces is one of `folders()`."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from byheart.errors import InvalidInput
from byheart.relay.hook import CLIENT_TIMEOUT_SECONDS as PATIENCE


@dataclass(frozen=True)
class ConfigPaths:
    mcp: str
    hooks: str | None = None
    rules: str | None = None
    """A file of ours if it is named after byheart, else one that gets a marked block."""
    skills: str | None = None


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
    hook_shape: Literal["nested", "flat", "named", "plugin"] = "nested"
    handler: Mapping[str, Any] = field(
        default_factory=lambda: {"type": "command", "timeout": PATIENCE}
    )
    hooks_header: Mapping[str, Any] = field(default_factory=dict)
    servers: str = "mcpServers"
    entry: Mapping[str, Any] = field(default_factory=dict)
    """What its MCP entry holds besides the command."""
    workspace: str | None = None
    """The variable for the open folder, where a project's server may start somewhere else."""
    front_matter: str = ""

    @property
    def is_installed(self) -> bool:
        return any(map(shutil.which, self.programs)) or any(
            locate(sign).exists() for sign in self.signs
        )


_ALWAYS = "description: How to use byheart, the memory across conversations\nalwaysApply: true"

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
        ),
        project=ConfigPaths(
            ".mcp.json", ".claude/settings.json", ".claude/rules/byheart.md", ".claude/skills"
        ),
        then="start a new session, and approve the server if it asks",
        entry={"type": "stdio"},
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
        servers="mcp_servers",
        # Its hooks get the whole environment, and its servers only what is named.
        entry={
            "env_vars": [
                f"BYHEART_{name}"
                for name in ("HOME", "STORE", "STORE_TOKEN", "INDEX", "OWNER", "MODEL", "MODELS")
            ],
            "startup_timeout_sec": 30,
        },
    ),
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
        handler={"type": "command", "timeout": PATIENCE * 1000},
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
        servers="mcp",
        entry={"type": "local"},
    ),
    AgentClient(
        "cursor",
        "Cursor",
        programs=("cursor", "cursor-agent"),
        signs=("~/.cursor",),
        user=ConfigPaths("~/.cursor/mcp.json", "~/.cursor/hooks.json", None, "~/.agents/skills"),
        project=ConfigPaths(
            ".cursor/mcp.json", ".cursor/hooks.json", ".cursor/rules/byheart.mdc", ".agents/skills"
        ),
        then="restart it, and enable the server in its MCP settings",
        hook_shape="flat",
        handler={"timeout": PATIENCE},
        hooks_header={"version": 1},
        workspace="${workspaceFolder}",
        front_matter=_ALWAYS,
    ),
    AgentClient(
        "vscode",
        "VS Code",
        programs=("code",),
        signs=("{apps}/Code/User",),
        user=ConfigPaths(
            "{apps}/Code/User/mcp.json",
            "{copilot}/hooks/byheart.json",
            "{copilot}/instructions/byheart.instructions.md",
            "~/.agents/skills",
        ),
        project=ConfigPaths(
            ".vscode/mcp.json",
            ".github/hooks/byheart.json",
            ".github/instructions/byheart.instructions.md",
            ".agents/skills",
        ),
        then="reload the window, and trust the server",
        hook_shape="flat",
        hooks_header={"version": 1},
        servers="servers",
        entry={"type": "stdio"},
        front_matter='applyTo: "**"',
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
        front_matter="trigger: always_on",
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
        hooks_header={"version": "v1"},
        front_matter="inclusion: always",
    ),
    AgentClient(
        "trae",
        "Trae",
        programs=("trae",),
        signs=("~/.trae", "{apps}/Trae"),
        user=ConfigPaths("{apps}/Trae/User/mcp.json", "~/.trae/hooks.json", None, "~/.trae/skills"),
        project=ConfigPaths(
            ".trae/mcp.json", ".trae/hooks.json", ".trae/rules/byheart.md", ".trae/skills"
        ),
        then="switch on hooks, and project MCP for a project, in its settings",
        hooks_header={"version": 1},
        workspace="${workspaceFolder}",
        front_matter=_ALWAYS,
    ),
    AgentClient(
        "claude-desktop",
        "Claude Desktop",
        programs=(),
        signs=("{desktop}",),
        user=ConfigPaths("{desktop}/claude_desktop_config.json"),
        project=None,
        then="quit it and open it again; it has no hooks, so nothing is captured there",
    ),
)

CLIENTS = {client.name: client for client in _ALL}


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
    apps, devin = config, config / "devin"
    packaged: list[Path] = []
    if sys.platform == "darwin":
        apps = home / "Library/Application Support"
    elif sys.platform == "win32":
        apps = chosen("APPDATA", home / "AppData/Roaming")
        devin = apps / "devin"
        local = chosen("LOCALAPPDATA", home / "AppData/Local")
        packaged = sorted(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude"))
    return {
        "config": config,
        "apps": apps,
        "devin": devin,
        "desktop": next(iter(packaged), apps / "Claude"),
        "claude": chosen("CLAUDE_CONFIG_DIR", home / ".claude"),
        "claude_json": chosen("CLAUDE_CONFIG_DIR", home) / ".claude.json",
        "codex": chosen("CODEX_HOME", home / ".codex"),
        "copilot": chosen("COPILOT_HOME", home / ".copilot"),
        "gemini": chosen("GEMINI_CLI_HOME", home) / ".gemini",
    }


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
