"""A repository's default branch, and the notes that are on it."""

import hashlib
import subprocess

from byheart.errors import InvalidInput
from byheart.files import stamp_of
from byheart.memory.shared import FOLDER
from byheart.projects.git import Repository, run_git
from byheart.team.folder import File


def default_branch(repository: Repository, named: str | None) -> str:
    """Its full name. With a remote it is the remote's, which no local commit or checkout moves."""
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
    raise InvalidInput(f"branch: there is no {' or '.join(candidates)}. Fetch, or name the branch.")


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


def has_hash(file: File, wanted: str) -> bool:
    """Git may have changed the line ends on the way to the working tree."""
    algorithm = "sha1" if len(wanted) == 40 else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == wanted
        for data in (file.data, file.data.replace(b"\r\n", b"\n"))
    )


def _commit(repository: Repository, branch: str) -> str | None:
    """By the exact name, for which a stranger's tag or branch cannot stand in."""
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
