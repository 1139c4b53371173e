"""Which team notes the user has approved. This is kept outside the repository, on the machine."""

import hashlib
import subprocess
import time
from collections.abc import Callable
from math import inf
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from byheart.domain.records import Body
from byheart.errors import InvalidInput, StoreError
from byheart.memory.stored import FOLDER
from byheart.projects.git import Repository, run_git
from byheart.runtime.files import replacing, stamp_of
from byheart.team.folder import NoteFile


def default_branch(repository: Repository, named: str | None) -> str:
    """The branch's full name. With a remote it is the remote's, which no local commit moves."""
    remotes = _git(repository, "remote").split()
    remote = "origin" if "origin" in remotes else next(iter(remotes), None)
    prefix = f"refs/remotes/{remote}/" if remote else "refs/heads/"
    if named:
        candidates = [prefix + named]
    else:
        head = _git(repository, "for-each-ref", "--format=%(symref)", f"{prefix}HEAD").split()
        candidates = [*head, f"{prefix}main", f"{prefix}master"]
    for branch in candidates:
        if _commit(repository, branch):
            return branch
    raise InvalidInput(f"There is no {' or '.join(candidates)}. Fetch it, or give `branch`.")


def branch_stamp(repository: Repository, branch: str) -> list[object]:
    places = (branch, "packed-refs", "reftable/tables.list")
    return [stamp_of(repository.folder / place) for place in places]


def notes_on(repository: Repository, branch: str) -> dict[str, str]:
    """The hash of each file, by its name."""
    if not (commit := _commit(repository, branch)):
        raise InvalidInput(f"The trusted branch {branch} is gone. Run `byheart trust` again.")
    listing = _git(repository, "ls-tree", "-z", "--full-tree", commit, "--", f"{FOLDER}/")
    entries = (entry.partition("\t") for entry in listing.split("\0") if entry.startswith("100"))
    return {path.rpartition("/")[2]: facts.split()[2] for facts, _, path in entries}


def has_hash(file: NoteFile, wanted: str) -> bool:
    """Git may have changed the line ends on the way to the working tree."""
    algorithm = "sha1" if len(wanted) == 40 else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == wanted
        for data in (file.data, file.data.replace(b"\r\n", b"\n"))
    )


def _commit(repository: Repository, branch: str) -> str | None:
    """A branch's commit, by its exact name, so that no stranger's tag or branch stands in."""
    listed = _git(repository, "for-each-ref", "--format=%(refname) %(objectname)", branch).split()
    return dict(zip(listed[::2], listed[1::2], strict=True)).get(branch)


def _git(repository: Repository, *words: str) -> str:
    try:
        done = run_git(repository, "--no-replace-objects", *words)
        done.check_returncode()
    except (OSError, subprocess.SubprocessError) as error:
        raise InvalidInput(
            f"Cannot read the default branch ({type(error).__name__}). Check that git runs here."
        ) from None
    return done.stdout.decode(errors="replace")


_RETRY_SECONDS = 10


class Grants(Body):
    """What the user has approved in one clone, as it is saved."""

    approved: frozenset[str] = frozenset()
    """Digests of files."""
    branch: str | None = None
    """Whatever is on this branch is trusted, while the clone has this remote."""
    remote: str | None = None


class Consent:
    """Says which files are approved, for a clone and its worktrees. Callers hold a lock."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "consent.json"
        self._grants = Grants()
        self._on_branch: dict[str, str] = {}
        self._stamp: object = None
        self._branch_stamp: object = None
        self._retry_at = inf
        self.version = 0
        self.branch: str | None = None
        self.failure = ""
        """Why the trusted branch approves nothing just now."""

    def refresh(self, repository: Repository | None) -> None:
        if (stamp := stamp_of(self._file)) != self._stamp:
            self._grants, self._stamp = self._load(), stamp
            self.version += 1
        grants = self._grants
        self.branch = grants.branch if repository and grants.remote == _remote(repository) else None
        branch = self.branch
        stamp = repository and branch and (branch, branch_stamp(repository, branch))
        if stamp != self._branch_stamp or time.monotonic() > self._retry_at:
            self._on_branch, self.failure, self._retry_at = {}, "", inf
            try:
                if repository and branch:
                    self._on_branch = notes_on(repository, branch)
            except InvalidInput as error:
                self.failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            self._branch_stamp = stamp
            self.version += 1

    def approves(self, file: NoteFile) -> bool:
        if file.refusal:
            return False
        on_branch = self._on_branch.get(file.name)
        return file.digest in self._grants.approved or bool(on_branch and has_hash(file, on_branch))

    def approve(self, digests: set[str]) -> None:
        self._change(lambda old: {"approved": old.approved | digests})

    def trust(self, repository: Repository, branch: str) -> None:
        self._change(lambda _: {"branch": branch, "remote": _remote(repository)})

    def revoke(self) -> None:
        self._file.unlink(missing_ok=True)

    def _load(self) -> Grants:
        try:
            return Grants.model_validate_json(self._file.read_bytes())
        except FileNotFoundError:
            return Grants()
        except (OSError, ValidationError):
            raise InvalidInput(
                f"Cannot read {self._file}. Run `byheart trust --revoke`, then approve again."
            ) from None

    def _change(self, changes: Callable[[Grants], dict[str, object]]) -> None:
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._file.with_suffix(".lock"), timeout=10, mode=0o600):
                old = self._load()
                with replacing(self._file) as draft:
                    draft.write_text(old.model_copy(update=changes(old)).to_json(), "utf-8")
        except OSError as error:
            raise StoreError(f"Cannot write {self._file}: {error}. Check its folder.") from None


def _remote(repository: Repository) -> str | None:
    return repository.remote.key if repository.remote else None
