"""Operations on team notes. None is an MCP tool: sharing and approving are the user's to do."""

from typing import Annotated

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import ResultPart

Names = Annotated[list[str], Field(min_length=1)]


class Files(Result):
    change: str
    paths: list[str]

    def text(self) -> str:
        return "\n".join(f"{self.change} {path}" for path in self.paths)


class Unapproved(ResultPart):
    id: str
    path: str
    digest: str
    content: str
    """The whole file, with its secrets masked."""


class Awaiting(Result):
    notes: list[Unapproved]

    def text(self) -> str:
        lines = [f"{note.id} {note.path}" for note in self.notes]
        return "\n".join(lines) or "No team note awaits approval."


class Trusted(Result):
    branch: str | None

    def text(self) -> str:
        if self.branch:
            return f"Team notes that are on {self.branch} are now given to agents automatically."
        return "No team note of this clone is approved or trusted now."


@operation(
    None,
    idempotent=True,
    needs_tree=True,
    aliases={"id": "ids"},
    commands=[Command("share", "ids")],
)
def share(
    context: Context,
    ids: Names,
    supersedes: Annotated[
        list[str] | None, Field(description="Team notes that it replaces")
    ] = None,
    force: Annotated[bool, Field(description="Write over a copy that was edited")] = False,
) -> Files:
    """Write notes of the project to .byheart/notes/, for git to carry to the team."""
    from byheart.team import sharing

    files = sharing.share(context, ids, supersedes or (), force)
    return Files(change="shared as", paths=[file.path for file in files])


@operation(None, idempotent=True)
def decline_proposal(context: Context, id: str) -> Files:
    """Keep a note that an agent proposed for the team to yourself."""
    from byheart.team import sharing

    sharing.close_proposal(context, context.require(id), "not shared")
    return Files(change="not shared:", paths=[id])


@operation(
    None,
    destructive=True,
    needs_tree=True,
    aliases={"id": "names"},
    commands=[Command("unshare", "names", spell={"names": "NOTE"})],
)
def unshare(context: Context, names: Names) -> Files:
    """Remove team notes from the working tree, by id or file name. Local notes stay."""
    from byheart.team import sharing

    return Files(change="removed", paths=[file.path for file in sharing.unshare(context, names)])


@operation(None, read_only=True, needs_tree=True)
def unapproved(context: Context, names: list[str] | None = None) -> Awaiting:
    """List the team notes that hooks withhold from agents until you approve them."""
    from byheart.team.checkout import checkout_of
    from byheart.team.sharing import find_team_note
    from byheart.text.secrets import mask_secrets

    (checkout := checkout_of(context)).refresh(context)
    notes = []
    for file in find_team_note(checkout, names) if names else checkout.files:
        if file.problem:
            context.notice(f"{file.path} cannot be approved: {file.problem}")
        elif file not in checkout.approved:
            content = mask_secrets(file.data.decode("utf-8-sig"))[0]
            notes.append(
                Unapproved(id=file.id, path=file.path, digest=file.digest, content=content)
            )
    return Awaiting(notes=notes)


@operation(None, idempotent=True, needs_tree=True)
def approve(context: Context, digests: Names) -> Files:
    """Let hooks give team notes to agents, for as long as their content has these digests."""
    from byheart.team.checkout import checkout_of

    (checkout := checkout_of(context)).refresh(context)
    paths = {file.digest: file.path for file in checkout.files if file.note}
    if not paths.keys() >= set(digests):
        raise InvalidInput("A note changed since `digests` were shown. Read it again.")
    checkout.consent.approve(set(digests))
    return Files(change="approved", paths=[paths[digest] for digest in digests])


@operation(None, idempotent=True, needs_tree=True, commands=[Command("trust")])
def trust(
    context: Context,
    branch: Annotated[str | None, Field(description="If not the default one")] = None,
    revoke: Annotated[bool, Field(description="Withdraw the trust and every approval")] = False,
) -> Trusted:
    """Let hooks give agents the team notes on this repository's default branch."""
    from byheart.team.checkout import checkout_of
    from byheart.team.consent import default_branch

    consent = checkout_of(context).consent
    if revoke:
        consent.revoke()
        return Trusted(branch=None)
    if not (repository := context.workspace and context.workspace.repository):
        raise InvalidInput("This folder is not in a git repository. Use `byheart approve`.")
    consent.trust(repository, trusted := default_branch(repository, branch))
    return Trusted(branch=trusted)
