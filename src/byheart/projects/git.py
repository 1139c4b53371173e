"""Reading a git repository's remote, root commit and ignore files. Only `run_git` runs git."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from byheart.projects.stamps import stamp
from byheart.runtime.files import expand_home

if TYPE_CHECKING:
    from subprocess import CompletedProcess


# The user part is greedy, because passwords are pasted with `@` and `/` in them.
_URL = re.compile(
    r"(?P<scheme>[\w+.:-]+://)(?:[^/:]*:(?!\d+/).*@|[^/]*@)?"
    r"(?P<host>\[[^]]*]|[^/:]*)(?P<port>:\d*)?(?P<path>[^?#]*)"
)
_LONGEST_URL = 2000
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/\\:]{2,}):(?P<path>.*)")
_SAME_REPOSITORY = (
    (r"^(?:ssh|altssh|www)\.", ""),
    (r"^(github\.com|gitlab\.com|bitbucket\.org)[-_][^/]*", r"\1"),  # a second SSH account
    (r"^(?:dev\.azure|vs-ssh\.visualstudio)\.com/v3/", "dev.azure.com/"),
    (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
    (r"/_git/", "/"),
    (r"^([^/]+)/scm/(?=[^/]+/)", r"\1/"),  # Bitbucket Server over HTTPS
    (r"/?\.git$", ""),
)


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    """Without credentials."""
    key: str
    """Equal for all spellings of one repository."""


def network_remote(url: str) -> Remote | None:
    """Parse a remote's URL. None if it names a folder on this machine."""
    if url.startswith("file://") or len(url) > _LONGEST_URL:
        return None
    if parts := _URL.match(url):
        shown = "".join(parts.groups(""))
    elif parts := _SCP.match(url):
        shown = ("git@" if url.startswith("git@") else "") + ":".join(parts.groups())
    else:
        return None
    key = f"{parts['host']}/{unquote(parts['path']).strip('/')}".lower()
    for spelling, usual in _SAME_REPOSITORY:
        key = re.sub(spelling, usual, key)
    return Remote(shown, key)


_DEADLINE_SECONDS = 2
_REMOTE_SECTION = re.compile(r'^[ \t]*\[remote(?:[ \t]+"(.*?)"|\.(\S+?))]', re.I | re.M)
_NEXT_SECTION = re.compile(r"^[ \t]*\[", re.M)
_VALUE = r"""[ \t]*=((?:"(?:\\.|[^"\\\n])*"|[^"#;\n])+)"""


@dataclass(frozen=True, slots=True)
class Repository:
    folder: Path
    """The git folder that all worktrees share."""
    stamp: str | None
    """None if the folder is out of reach, as for a worktree whose repository has moved."""
    remote: Remote | None

    @property
    def main_root(self) -> Path:
        return self.folder.parent if self.folder.name in (".git", ".bare") else self.folder


def repository_at(root: Path) -> Repository | None:
    """The repository of which `root` is the top of a working tree."""
    folder = _shared_folder(root)
    if folder is None:
        return None
    if not folder.is_dir():
        return Repository(folder, None, None)
    return Repository(folder, stamp(folder), _remote(folder))


def local_key(repository_stamp: str) -> str:
    """The key by which clones on this machine know a repository that has no remote."""
    return f"local:{repository_stamp}"


def root_commit(repository: Repository) -> str | None:
    """None without commits, without the git program, or if the history is too long to walk."""
    import subprocess

    try:
        answer = run_git(repository, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    except (OSError, subprocess.TimeoutExpired):
        return None
    return answer.stdout.decode().strip() or None


def exclude_files(root: Path, home: Path) -> list[Path]:
    """The files besides `.gitignore` that may hold rules for this working tree."""
    own = [
        Path(base, "git") for base in (home / ".config", os.environ.get("XDG_CONFIG_HOME")) if base
    ]
    shared = [repository.folder] if (repository := repository_at(root)) else []
    files = [folder / "ignore" for folder in own]
    for config in (home / ".gitconfig", *(folder / "config" for folder in own + shared)):
        with suppress(OSError):
            files += [root / expand_home(name) for name in _values("excludesfile", _read(config))]
    return files + [folder / "info/exclude" for folder in shared]


def run_git(
    repository: Repository, *words: str, input: bytes = b"", seconds: float = _DEADLINE_SECONDS
) -> "CompletedProcess[bytes]":
    import subprocess

    # A caller inside a git hook has variables that point at another repository.
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
    return subprocess.run(
        ["git", f"--git-dir={repository.folder}", *words],
        input=input,
        capture_output=True,
        env=environment | {"GIT_NO_LAZY_FETCH": "1"},
        timeout=seconds,
    )


def current_branch(root: Path) -> str:
    """Empty outside a repository, and with a detached HEAD."""
    head = (_own_folder(root) or root / ".git") / "HEAD"
    name = _read(head).strip().partition("ref: refs/heads/")[2] if head.is_file() else ""
    return "" if name == ".invalid" else readable(name)  # a reftable keeps it elsewhere


def superprojects(root: Path) -> list[Path]:
    """The working trees that hold this one as a submodule, the nearest first."""
    for parent in root.parents:
        if os.path.isfile(listing := parent / ".gitmodules"):  # noqa: PTH113 (never raises)
            is_listed = root.relative_to(parent).as_posix() in _values("path", _read(listing))
            return [parent, *superprojects(parent)] if is_listed else []
    return []


def _own_folder(root: Path) -> Path | None:
    """The git folder of a working tree whose `.git` is a file that points to it."""
    entry = root / ".git"
    if not entry.is_file() or not (pointer := _read(entry)).startswith("gitdir:"):
        return None
    return (root / pointer.removeprefix("gitdir:").strip()).resolve()


def _shared_folder(root: Path) -> Path | None:
    entry = root / ".git"
    if entry.is_dir():
        return entry.resolve() if (entry / "HEAD").exists() else None
    if (own := _own_folder(root)) is None:
        return None
    if (own / "commondir").is_file():
        return (own / _read(own / "commondir").strip()).resolve()
    return own.parent.parent if own.parent.name == "worktrees" else own


def _remote(folder: Path) -> Remote | None:
    """The repository's remote. A clone of a local repository has that repository's."""
    url = first_url = _remote_url(folder)
    if first_url is None:
        return None
    chain = [folder]
    while url is not None:
        if remote := network_remote(url):
            return remote
        path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
        source = (chain[-1].parent / expand_home(path)).resolve()
        with suppress(OSError):  # then it is known by its path
            source = _shared_folder(source) or source
        if not os.path.isdir(source):  # noqa: PTH112 (never raises)
            return Remote(first_url, f"path:{readable(source).removesuffix('.git')}")
        if source in chain:  # repositories that name each other agree on one of them
            return Remote(first_url, local_key(min(map(stamp, chain[chain.index(source) :]))))
        chain.append(source)
        url = _remote_url(source)
    return Remote(first_url, local_key(stamp(chain[-1])))


def _remote_url(folder: Path) -> str | None:
    """The URL of `origin`, or else of the first remote."""
    config = _read(folder / "config") if (folder / "config").is_file() else ""
    urls: dict[str, str] = {}
    for header in _REMOTE_SECTION.finditer(config):
        section = _NEXT_SECTION.split(config[header.end() :], maxsplit=1)[0]
        for url in _values("url", section):
            urls.setdefault(header[1] or header[2], readable(url))
    return urls.get("origin") or next(iter(urls.values()), None)


def _values(key: str, config: str) -> list[str]:
    spelled = map(str.strip, re.findall(rf"(?im)^[ \t]*{key}{_VALUE}", config))
    return [re.sub(r'\\(.)|"', r"\1", value) for value in spelled if value]


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="surrogateescape")


def readable(path: Path | str) -> str:
    """A path as text that can be stored, even if its bytes are not UTF-8."""
    return str(path).encode(errors="backslashreplace").decode()
