"""The file by which Claude Code's command hooks leave tool calls to its MCP relay.

At a session's start and at each prompt, `byheart hook` offers them, and so ends any earlier claim.
A relay that would reach the same daemon claims them when the client calls it as a hook. While that
process lives, the command hook of a tool call starts no Python. The first line of the file is the
relay's process id, and the second the daemon's address.
"""

import os
import time

from byheart.relay.address import address

CLIENT = "claude-code"
_FOLDER = ".byheart/handover"
# A client that another has started inherits its variables, so the shell's parent names the client.
IS_CLAIMED = (
    f'{{ read -r relay < "$HOME/{_FOLDER}/$PPID-$CLAUDE_CODE_SESSION_ID" && kill -0 "$relay"; }}'
    " 2>/dev/null"
)
"""A test for sh, which starts no program."""

_NOBODY = "nobody"
_OFFERING_EVENTS = (b'"hook_event_name":"SessionStart"', b'"hook_event_name":"UserPromptSubmit"')
_KEPT_SECONDS = 24 * 3600


def folder() -> str:
    """The same whatever `BYHEART_HOME` says, since committed commands name it."""
    return os.path.expanduser(f"~/{_FOLDER}")


def offer(payload: bytes) -> None:
    """Called by every command hook. It acts only at the events that precede a turn's calls."""
    pid, session = os.environ.get("CLAUDE_PID"), os.environ.get("CLAUDE_CODE_SESSION_ID")
    if not (pid and session and any(event in payload for event in _OFFERING_EVENTS)):
        return
    if not os.path.isdir(os.path.expanduser("~/.byheart/bin")):  # no launcher, so no plugin
        return
    try:
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        _write(_path(pid, session), _NOBODY, address())
        with os.scandir(folder()) as entries:
            for entry in entries:
                if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    os.unlink(entry.path)
    except OSError:
        pass  # as in a home that is read-only: the command hooks keep the calls


class Claim:
    """One relay's hold on the tool calls of the client that started it."""

    def __init__(self) -> None:
        self._pid = str(os.getpid())
        self._held: set[str] = set()

    def take(self, session: str) -> bool:
        """Whether the relay is to answer. It always is if a command hook may have given way."""
        path = _path(str(os.getppid()), session)
        holder, offered = _read(path)
        if holder == self._pid:
            return True
        if not offered:  # it is being written, or a subagent has a session of its own
            return bool(self._held)
        if offered != address():  # the hooks have other settings, perhaps another store
            return False
        self._held.add(path)
        self._set_holder(path, self._pid, offered)
        return True

    def release(self) -> None:
        """Let the command hooks answer too, until the next `take`."""
        for path in self._held.copy():
            holder, offered = _read(path)
            if holder == self._pid:
                self._set_holder(path, _NOBODY, offered)

    def _set_holder(self, path: str, holder: str, offered: str) -> None:
        try:  # noqa: SIM105 - contextlib would slow every hook
            _write(path, holder, offered)
        except OSError:
            pass  # a full disk leaves the file empty, which claims nothing


def _path(pid: str, session: str) -> str:
    return os.path.join(folder(), f"{pid}-{session}".replace(os.sep, "_"))


def _read(path: str) -> tuple[str, str]:
    try:
        with open(path, "rb") as file:
            holder, _, offered = os.fsdecode(file.read()).partition("\n")
    except (OSError, ValueError):
        return "", ""
    return holder, offered


def _write(path: str, holder: str, offered: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(f"{holder}\n{offered}"))
