"""Operations that erase."""

from dataclasses import replace
from itertools import islice
from typing import Annotated, Self

from pydantic import Field

from byheart.errors import InvalidInput, NotFound
from byheart.memory import erase
from byheart.memory.context import Context
from byheart.memory.erase import with_copies
from byheart.memory.read import annotate
from byheart.memory.stored import refuse_team_notes
from byheart.operations.registry import Result, operation
from byheart.operations.selection import Selection
from byheart.operations.views import Hit
from byheart.team.access import shared_copies
from byheart.text.strings import clip

PREVIEWED = 20
EXCERPT_CHARACTERS = 100


class Forgotten(Result):
    deleted: int
    not_found: list[str] = []
    copies: list[str] = []
    """Places beyond reach that may still hold the text."""
    quoting: list[str] = []
    """Episodes, summaries and merged notes that were erased too, since they held the text."""
    retired: list[str] = []
    """Notes that the erased ones had replaced. They stay as history until forgotten too."""
    retired_excerpts: dict[str, str] = {}
    """How the first of those begin, by id."""

    @classmethod
    def of(cls, context: Context, erasure: erase.Erasure) -> Self:
        if shared := shared_copies(context, [*erasure.erased, *erasure.quoting]):
            context.notice(
                f"A shared copy is still recalled: `byheart unshare {' '.join(shared)}`."
            )
        return cls(
            deleted=len(erasure.erased),
            not_found=erasure.not_found,
            copies=[*shared, *erasure.copies],
            quoting=erasure.quoting,
            retired=list(erasure.retired),
            retired_excerpts={
                id: _excerpt(text) for id, text in islice(erasure.retired.items(), PREVIEWED)
            },
        )

    def text(self) -> str:
        lines = [f"deleted {self.deleted}"]
        if self.not_found:
            lines.append(f"Not found: {', '.join(self.not_found)}")
        if self.quoting:
            lines.append(f"Also erased, since they held its text: {_some(self.quoting)}")
        if self.retired:
            lines.append("It had replaced these notes, whose text is still stored as history:")
            lines += [f"  {id} {self.retired_excerpts.get(id, '')}".rstrip() for id in self.retired]
            lines.append("To erase them too, forget these ids.")
        if self.deleted:
            lines.append(_beyond_reach(self.copies))
        return "\n".join(lines)


class ProjectDeletion(Result):
    project_id: str
    name: str
    contents: dict[str, int]
    """How many of each kind it holds, or held."""
    deleted: bool
    copies: list[str] = []

    def text(self) -> str:
        held = ", ".join(f"{kind} {count:,}" for kind, count in self.contents.items()) or "nothing"
        project = f"the project {self.name} ({self.project_id}), with: {held}."
        if self.deleted:
            return f"Erased {project}\n{_beyond_reach(self.copies)}"
        return f"This would erase {project}"


class Matching(Result):
    ids: list[str]
    preview: list[Hit]
    quoting: list[str] = []
    """Other memories that would be erased too, since they hold the text."""

    def text(self) -> str:
        lines = [f"{len(self.ids):,} would be erased.", *(hit.text() for hit in self.preview)]
        hidden = len(self.ids) - len(self.preview)
        if hidden:
            lines.append(f"And {hidden:,} more.")
        if self.quoting:
            lines.append(f"So would these, which hold their text: {_some(self.quoting)}")
        return "\n".join(lines)


@operation("core", destructive=True, idempotent=True, aliases={"memory_id": "id"})
def forget(context: Context, id: str = "", memory_ids: list[str] | None = None) -> Forgotten:
    """Erase notes for good."""
    ids = [*filter(None, [id.strip()]), *(memory_ids or [])]
    if not ids:
        raise InvalidInput("No note is named. Give `id`, or several as `memory_ids`.")
    refuse_team_notes(ids)
    from byheart.history import lookup

    commits = lookup.forget_commits(context, ids)
    erasure = erase.forget(context, [id for id in ids if id not in commits])
    return Forgotten.of(context, replace(erasure, erased=[*commits, *erasure.erased]))


@operation("manage", read_only=True)
def preview_forget(
    context: Context,
    selection: Selection,
    any_tag: Annotated[bool, Field(description="One of the tags is enough")] = False,
) -> Matching:
    """Show which memories a filter would erase. Pass the ids to forget to erase them."""
    if not selection.narrows:
        raise InvalidInput("The filter is empty. Give tags, a type, a session or a date.")
    # Archived and superseded notes hold the text as much as current ones do.
    filter = replace(selection.filter(context, any_tag=any_tag), none_of=(), superseded=None)
    sources = selection.sources(context, "none")  # team notes are files, which it cannot erase
    doomed = sources.newest(filter, None)
    named = {stored.id: stored for stored in doomed}
    return Matching(
        ids=list(named),
        preview=[Hit.found(context, hit) for hit in annotate(sources, doomed[:PREVIEWED])],
        quoting=[id for id in with_copies(context, named) if id not in named],
    )


@operation("manage", destructive=True, slow=True)
def delete_project(
    context: Context,
    confirm: Annotated[str, Field(description="The project's id, from the preview")] = "",
) -> ProjectDeletion:
    """Erase a project with all its notes, episodes and work. Without `confirm`, only preview."""
    if (project := context.project) is None:
        raise NotFound("Nothing is saved for this project, so there is nothing to erase.")
    if confirm not in ("", project.id):
        raise InvalidInput(f"`confirm` is not the id of the project {project.name}. Preview first.")
    contents = dict(erase.project_contents(context, project).most_common())
    copies = erase.forget_project(context, project) if confirm else []
    if confirm:
        from byheart.history.lookup import erase_cached_commits

        erase_cached_commits(context)
    return ProjectDeletion(
        project_id=project.id,
        name=project.name,
        contents=contents,
        deleted=bool(confirm),
        copies=copies,
    )


def _excerpt(text: str) -> str:
    return clip(" ".join(text.split()), EXCERPT_CHARACTERS)


def _some(ids: list[str]) -> str:
    hidden = len(ids) - PREVIEWED
    return ", ".join(ids[:PREVIEWED]) + (f" and {hidden:,} more" if hidden > 0 else "")


def _beyond_reach(copies: list[str]) -> str:
    places = [*copies, "agents' transcripts, and your own backups, exports and git history"]
    return f"Copies may remain in: {'; '.join(places)}."
