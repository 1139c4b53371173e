"""Where the daemon for this installation and configuration listens."""

import os
import stat
import sys
from binascii import crc32

import byheart
from byheart.limits import MEMORY_BYTES
from byheart.relay.home import PATH_SETTINGS, absolute, config_file, home_folder, is_relative_path
from byheart.relay.variables import ALIASES, FILE_OPTIONS

SUFFIX = ".sock"


def address() -> str:
    """Differs by release and raw configuration, so that nobody reaches the wrong daemon."""
    # The release is read from disk: this process may have started before an upgrade.
    parts = [sys.version, byheart.__file__, _stamp(byheart.__file__), _stamp(config_file())]
    for name, value in sorted(os.environ.items()):
        if value and name in FILE_OPTIONS.values():
            parts += [name, absolute(value), _stamp(absolute(value))]
        elif value and name in ALIASES:
            parts += [name, value]
        elif name.startswith("BYHEART_") and value and name != "BYHEART_HOME":
            setting = name.removeprefix("BYHEART_").lower()
            relative = setting in PATH_SETTINGS and is_relative_path(setting, value)
            parts += [name, os.path.abspath(value) if relative else value]
    return f"{_prefix()}{_digest(*parts)}{SUFFIX}"


def addresses() -> list[str]:
    """The address of every daemon of this home folder, whatever its release and configuration."""
    folder, prefix = os.path.split(_prefix())
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [os.path.join(folder, n) for n in names if n.startswith(prefix) and n.endswith(SUFFIX)]


def log_file() -> str:
    return os.path.join(home_folder(), "resident.log")


def check_private(folder: str) -> None:
    """Whoever can write in the folder could pose as the daemon."""
    if sys.platform != "win32":
        found = os.lstat(folder)
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise PermissionError(f"{folder} must be a folder that only you can open")


def _prefix() -> str:
    """Outside the home folder, whose path may be too long for a socket or on a network disk.

    `TMPDIR` is ignored because clients drop it.
    """
    if sys.platform == "win32":
        return os.path.join(home_folder(), "run", "port-")
    return f"/tmp/byheart-{os.getuid()}/{_digest(home_folder())}-"


def _stamp(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # the engine says what is wrong
        return ""
    with open(path, "rb") as file:
        return f"{os.fstat(file.fileno()).st_mtime_ns}:{crc32(file.read(MEMORY_BYTES))}"


def _digest(*parts: str) -> str:
    return format(crc32(os.fsencode("\0".join(parts))), "08x")
