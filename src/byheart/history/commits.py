"""Reads commits from git: those of the default branch, and those that were made in this clone.

A commit's message is a stranger's text. It is masked here, before anything else sees it.
"""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from byheart.errors import StoreError
from byheart.history.summaries import shorten
from byheart.projects.git import Repository, run_git
from byheart.runtime.files import stamp_of
from byheart.text.secrets import mask_secrets

MOST_COMMITS = 5000
_ID_DIGITS = 12
_ID = re.compile(rf"c_[0-9a-f]{{{_ID_DIGITS}}}")
_GIT_SECONDS = 60
_REFLOG_ENTRIES = 5000
_LATEST_TIME = 2.0**32
_MOST_PATHS = 1000
_SUBJECT_CHARACTERS = 200
_MESSAGE_CHARACTERS = 4000
_MASKED_CHARACTERS = 20_000
_USUAL_BRANCHES = ("HEAD", "main", "master", "trunk", "develop")
_MADE_HERE = re.compile(
    r"(?:commit|cherry-pick|revert|am)\b"
    r"|(?:rebase|pull)[^:(]*\((?:pick|reword|edit|squash|fixup|continue)\)"
)
_BOT = re.compile(r"(?i)\[bot]|\b(?:dependabot|renovate|github-actions)\b|[ _-]bot <")
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-by|change-id): .*\n?")
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8")


class GitFailed(StoreError):
    """The git program is missing, or cannot read the repository."""


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    time: float
    """When it was committed, in Unix seconds."""
    subject: str
    body: str
    changed: Sequence[str]
    deleted: Sequence[str]
    is_by_bot: bool
    fingerprint: str
    """Of its author, author date and subject, which a rebase or a cherry-pick leaves alone."""


def commit_id(hash: str) -> str:
    return f"c_{hash[:_ID_DIGITS]}"


def is_commit_id(id: str) -> bool:
    return bool(_ID.fullmatch(id))


def stamp_log(repository: Repository) -> list[object]:
    """Changes when the log may have. It runs no program, so a hook can afford it."""
    folder = repository.folder
    # Git replaces a ref by renaming a file, which changes the folder that holds it.
    places = ["refs/heads", "packed-refs", "reftable/tables.list", "logs/HEAD", "shallow"]
    places += [f"refs/remotes/{name}" for name in _list_names(f"{folder}/refs/remotes")]
    places += [f"worktrees/{name}/logs/HEAD" for name in _list_names(f"{folder}/worktrees")]
    return [stamp_of(f"{folder}/{place}") for place in places]


def _list_names(folder: str) -> list[str]:
    """Every recall comes here, and `Path.glob` takes several times as long."""
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def list_commits(repository: Repository) -> list[str]:
    """The hashes of the newest commits, newest first, without merges."""
    listed = _git(repository, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
    listed += _git(repository, "for-each-ref", "--format=%(refname) %(objectname)", "refs/remotes")
    branches = dict(line.split(" ") for line in listed.splitlines())
    if not branches:
        return []
    walk = ("rev-list", "--no-merges", f"--max-count={MOST_COMMITS}")
    default = _find_default_branch(branches)
    shared = _git(repository, *walk, default, "--").split() if default else []
    others = _git(repository, *walk, "--branches", *([f"^{default}"] if default else []), "--")
    # A branch that was only checked out, such as a stranger's pull request, is left out.
    made_here = _list_made_here(repository) if others else set()
    return [*(hash for hash in others.split() if hash in made_here), *shared][:MOST_COMMITS]


def read_commits(repository: Repository, hashes: Sequence[str]) -> Iterator[Commit]:
    output = _git(
        repository,
        *("-c", "log.showRoot=true", *_LOG, "--no-walk=unsorted", "--stdin", "-z"),
        *("--name-status", "--no-renames", "--format=%x00%H%x00%at %an <%ae>%x00%ct%x00%B"),
        input="".join(f"{hash}\n" for hash in hashes),
    )
    shallow = repository.folder / "shallow"
    cut_off = set(shallow.read_text("ascii").split()) if shallow.exists() else set()
    fields, at = output.split("\0"), 1
    while at + 3 < len(fields):
        hash, author, time, message = fields[at : at + 4]
        at += 4
        changed, deleted = list[str](), list[str]()
        while at + 1 < len(fields) and (status := fields[at].strip()):
            (deleted if status == "D" else changed).append(fields[at + 1])
            at += 2
        at += 1
        subject, _, body = _mask(message).strip().partition("\n")
        yield Commit(
            id=commit_id(hash),
            time=min(float(time or 0), _LATEST_TIME),
            subject=shorten(" ".join(subject.split()), _SUBJECT_CHARACTERS),
            body=shorten(_TRAILER.sub("", body).strip(), _MESSAGE_CHARACTERS),
            # The oldest commit of a shallow clone seems to add every file.
            changed=[] if hash in cut_off else list(map(_mask_path, changed[:_MOST_PATHS])),
            deleted=list(map(_mask_path, deleted[:_MOST_PATHS])),
            is_by_bot=bool(_BOT.search(author[:300])),
            fingerprint=hashlib.sha256(f"{author}\0{subject}".encode()).hexdigest()[:24],
        )


def _mask(message: str) -> str:
    return mask_secrets(shorten(message.replace("\r\n", "\n"), _MASKED_CHARACTERS))[0]


@lru_cache(maxsize=4096)
def _mask_path(path: str) -> str:
    return mask_secrets(path)[0]


def _find_default_branch(branches: dict[str, str]) -> str | None:
    """The hash at its tip. With a remote it is the remote's, which no local checkout moves."""
    remotes = [name.split("/")[2] for name in branches if name.startswith("refs/remotes/")]
    remote = "origin" if "origin" in remotes else next(iter(remotes), None)
    prefix = f"refs/remotes/{remote}/" if remote else "refs/heads/"
    usual = [branches[prefix + name] for name in _USUAL_BRANCHES if prefix + name in branches]
    tips = [tip for name, tip in branches.items() if name.startswith(prefix)]
    return usual[0] if usual else tips[0] if len(tips) == 1 else None


def _list_made_here(repository: Repository) -> set[str]:
    reflogs = ("--walk-reflogs", "--all", f"--max-count={_REFLOG_ENTRIES}", "--format=%H %gs")
    entries = (line.partition(" ") for line in _git(repository, *_LOG, *reflogs).split("\n"))
    return {hash for hash, _, action in entries if _MADE_HERE.match(action)}


def _git(repository: Repository, *words: str, input: str = "") -> str:
    try:
        done = run_git(
            repository, "--no-replace-objects", *words, input=input.encode(), seconds=_GIT_SECONDS
        )
        done.check_returncode()
    except (OSError, subprocess.SubprocessError) as error:
        raise GitFailed(
            f"The git log could not be read ({type(error).__name__}), so commits may be missing. "
            "Check that `git log` runs in this project."
        ) from None
    return done.stdout.decode(errors="replace")
