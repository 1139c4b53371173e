"""The command that clients run.

Their files name no path of this machine. They run `byheart` with `~/.byheart/bin` first on the
search path, and the launcher there knows the installation and the installing shell's settings.
So one entry can be committed, synced or mounted in a container, needs nothing of an app's `PATH`,
and never changes, which Codex would ask the user to approve again.
"""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from byheart.install.files import ConfigFile, setup_folder
from byheart.relay.home import PATH_SETTINGS, absolute, is_relative_path
from byheart.relay.variables import FILE_OPTIONS
from byheart.settings import Settings, settings_under
from byheart.stores.addresses import describe_location

WINDOWS = os.name == "nt"
BARE_PATH = "/usr/bin:/bin"

_SEARCH = 'PATH="$HOME/.byheart/bin:$PATH"'
_SCRIPT = f'{_SEARCH} exec byheart "$@"'
_SHELL = ["/bin/sh", "-c", _SCRIPT, "byheart"]
_HOOK = re.compile(r"""(^|[\s/\\"'])byheart(\.exe)?["']? hook [a-z-]+""")
_USUAL_PLACES = ("~/.local/bin/byheart", "/opt/homebrew/bin/byheart", "/usr/local/bin/byheart")

_LAUNCHER = """\
#!/bin/sh
# Written by `byheart install`. Agent clients start byheart through this file.
{settings}for program in {programs}; do
  if [ -x "$program" ] && ! [ "$program" -ef "$0" ]; then exec "$program" "$@"; fi
done
echo 'byheart has moved or was removed. Run `byheart install` again.' >&2
exit 127
"""


def command(*words: str, portable: bool) -> list[str]:
    if WINDOWS:
        return ["byheart" if portable else _installed().as_posix(), *words]
    return [*_SHELL, *words]


def is_ours(words: list[str]) -> bool:
    """False for a command that someone wrote by hand."""
    if WINDOWS:
        return bool(words) and Path(words[0]).stem == "byheart"
    return words[: len(_SHELL)] == _SHELL


def hook_command(client: str, *, portable: bool) -> str:
    """Silent and successful without byheart: some clients take a failure for a refusal."""
    if WINDOWS:  # no quoting suits cmd, PowerShell and bash alike
        program = command(portable=portable or " " in str(_installed()))[0]
        return f"{program} hook {client} ; exit 0 # & exit 0"  # see `hook_command_for_any_shell`
    return f"{_SEARCH} byheart hook {client} 2>/dev/null || true"


def hook_command_for_any_shell(client: str) -> str:
    """The hook command for a committed file, where the client takes any failure for a refusal.

    It succeeds in sh, cmd and PowerShell, with or without byheart. To cmd, `;` and `#` are plain
    words and `&` parts commands; to the others, `#` starts a comment.
    """
    call = f"byheart hook {client}"
    return f"true; PATH=$HOME/.byheart/bin:$PATH; {call}; exit 0 # & {call} & exit 0"


def is_hook(line: object) -> bool:
    return isinstance(line, str) and bool(_HOOK.search(line))


def path() -> Path:
    return setup_folder() / "bin" / "byheart"


def draft_launcher() -> ConfigFile:
    """The new launcher. It keeps the old one's settings, or memories would seem to vanish."""
    file = ConfigFile(path())
    settings = {**launcher_variables(), **shell_settings()}
    file.text = _LAUNCHER.format(
        settings="".join(
            f'[ -n "${name}" ] || export {name}={shlex.quote(value)}\n'
            for name, value in sorted(settings.items())
        ),
        programs=shlex.join(dict.fromkeys(map(str, _programs()))),
    )
    return file


def launcher_variables() -> dict[str, str]:
    """The variables that the launcher sets where the client does not."""
    return assignments(_words())


def program() -> str | None:
    """What the launcher would start now."""
    words = _words()
    listed = words[words.index("in") + 1 :] if "in" in words else []
    paths = (word.removesuffix(";") for word in listed if word.startswith("/"))
    return next(filter(shutil.which, paths), None)


def assignments(words: list[str]) -> dict[str, str]:
    pairs = (word.partition("=") for word in words if word.startswith("BYHEART_"))
    return {name: value for name, _, value in pairs if value}


def shell_settings() -> dict[str, str]:
    """The settings in this shell's variables, which apps that start from a menu never see."""
    files = FILE_OPTIONS.values()
    settings = {name: absolute(value) for name in files if (value := os.environ.get(name))}
    for setting in Settings.model_fields:
        if value := os.environ.get(name := f"BYHEART_{setting.upper()}"):
            relative = setting in ("home", *PATH_SETTINGS) and is_relative_path(setting, value)
            settings[name] = str(Path.cwd() / value) if relative else value
    return settings


def list_warnings() -> list[str]:
    """What the user should know before the launcher is written."""
    warnings = []
    settings, before = shell_settings(), launcher_variables()
    if names := ", ".join(sorted({*settings, *before})):
        warnings.append(
            f"Apps may not see {names}. Move them to config.toml, or set them for your account."
            if WINDOWS
            else f"Clients get {names} from {path()}, even when they start outside this shell."
        )
    was, now = (settings_under(variables).store for variables in (before, {**before, **settings}))
    if path().exists() and was != now:
        warnings.append(
            f"Every client changes its store, from {describe_location(was)} "
            f"to {describe_location(now)}."
        )
    if _in_a_cache():
        warnings.append(
            "This byheart runs from a cache that may be emptied. Install it for good with "
            "`uv tool install` or `pipx install`: clients then use that one by themselves."
        )
    return warnings


def _in_a_cache() -> bool:
    """Whether byheart runs from a cache, as under `uvx` and `pipx run`."""
    return any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents)


def _words() -> list[str]:
    return shlex.split(ConfigFile(path()).text or "", comments=True)


def _installed() -> Path:
    """The path of the `byheart` program.

    It is not resolved: a package manager's link outlives the versioned folder that it points to.
    """
    started = Path(sys.argv[0]).absolute()
    if started.name == "byheart" and started.is_file():
        return started
    name = "byheart.exe" if WINDOWS else "byheart"
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    scripts = [Path(sysconfig.get_path("scripts", scheme), name) for scheme in schemes]
    return next(filter(Path.exists, scripts), scripts[0])


def _programs() -> list[Path]:
    usual = [Path(place).expanduser() for place in _USUAL_PLACES]
    return [*usual, _installed()] if _in_a_cache() else [_installed(), *usual]
