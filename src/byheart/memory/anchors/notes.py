"""Anchors for one call: giving notes their anchors, and checking them in the caller's tree."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

from byheart.domain.records import Anchor, Memory, project_of
from byheart.errors import InvalidInput
from byheart.memory.anchors.checks import Verdict
from byheart.memory.anchors.citations import (
    MOST_ANCHORS,
    Citation,
    anchor_in,
    citations,
    given_anchor,
)
from byheart.memory.anchors.tree import WorkingTree
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, mask_value
from byheart.memory.stored import StoredMemory, is_team_space

SEARCH_SECONDS = 0.3
"""How long one answer waits for searches for code that has left its file."""


@dataclass(frozen=True, slots=True)
class Anchoring:
    """Drafts with their anchors, and what is left to search for once they are saved."""

    drafts: list[Draft]
    unfinished: dict[int, list[Citation]] = field(default_factory=dict)
    """By the draft's place, the citations that need a longer search."""

    def finish_in_background(self, context: Context, saved: Sequence[StoredMemory]) -> None:
        if self.unfinished and (tree := _tree(context)):
            notes = [(saved[place], cited) for place, cited in self.unfinished.items()]
            context.services.anchors.find_in_background(tree, notes, _near(context, tree))


def add_anchors(context: Context, drafts: Sequence[Draft], *, again: bool = False) -> Anchoring:
    """The drafts, with anchors for what their text cites.

    One that was anchored before, such as an import, is left as it is unless `again` is set.
    """
    result = list(drafts)
    cited = {
        place: found
        for place, draft in enumerate(drafts)
        if _takes_anchors(context, draft, again) and (found := citations(draft.memory.text))
    }
    if not cited or not (tree := _tree(context)):
        return Anchoring(result)
    cache = context.services.anchors
    found_anchors, finished = cache.find(tree, list(cited.values()), _near(context, tree))
    for place, anchors in zip(cited, found_anchors, strict=True):
        memory = drafts[place].memory
        given = {(anchor.path, anchor.symbol, anchor.snippet) for anchor in memory.anchors}
        if new := tuple(
            anchor
            for anchor in anchors
            if (anchor.path, anchor.symbol, anchor.snippet) not in given
        ):
            result[place] = drafts[place].with_fields(anchors=(memory.anchors + new)[:MOST_ANCHORS])
    return Anchoring(result, {} if finished else cited)


def given_anchors(context: Context, texts: Sequence[str], space: str) -> tuple[Anchor, ...]:
    """The anchors that a caller names. Refuses any that is not in the working tree."""
    if not texts:
        return ()
    if len(texts) > MOST_ANCHORS:
        raise InvalidInput(f"`anchors` is past the limit of {MOST_ANCHORS}. Use fewer.")
    if not (context.workspace and _is_here(context, space) and (tree := _tree(context))):
        raise InvalidInput("`anchors` need a project's note. Save it from within its working tree.")
    return tuple(
        given_anchor(tree, text, _near(context, tree)) for text in mask_value(context, texts)
    )


def renew_anchors(context: Context, note: StoredMemory, memory: Memory) -> Anchoring:
    """The note restated as `memory`, anchored to the code as it is now.

    Away from the note's working tree, its anchors stay as they are.
    """
    if not _is_here(context, note.space) or not (tree := _tree(context)):
        return Anchoring([Draft(note.space, memory)])
    cache, kept = context.services.anchors, []
    for anchor in memory.anchors:
        is_cited = (anchor.snippet or anchor.symbol or anchor.path) in memory.text
        if anchor.given or is_cited or memory.text == note.memory.text:
            if (verdict := cache.verdict(tree, anchor, inf)).stale:
                context.notice(
                    f"It was stale, and now counts as confirmed: {verdict.remark}. "
                    "If that makes it wrong, remember the correction with `supersedes`."
                )
            kept += _refresh(tree, anchor, verdict)
    fresh = memory.model_copy(update={"anchors": tuple(dict.fromkeys(kept))})
    return add_anchors(context, [Draft(note.space, fresh)], again=True)


def verdicts(
    context: Context, notes: Sequence[StoredMemory], *, patient: bool = False
) -> dict[str, list[Verdict]]:
    """For each note with anchors in the caller's tree, the verdict on each."""
    checked = [note for note in notes if note.memory.anchors and _is_here(context, note.space)]
    if not checked or not (tree := _tree(context)):
        return {}
    cache = context.services.anchors
    deadline = inf if patient else time.monotonic() + SEARCH_SECONDS

    def verdict(note: StoredMemory, anchor: Anchor) -> Verdict:
        if is_team_space(note.space):
            return cache.verdict_by(tree, anchor, context.team_deadline)
        return cache.verdict(tree, anchor, deadline)

    return {note.id: [verdict(note, anchor) for anchor in note.memory.anchors] for note in checked}


def _refresh(tree: WorkingTree, anchor: Anchor, verdict: Verdict) -> list[Anchor]:
    """The anchor where its code is now. Nothing, if that is gone."""
    if not verdict.stale and not (verdict.remark and verdict.path):
        return [anchor]
    source = tree.read(verdict.path) if verdict.path else None
    if source is None:
        return []
    if anchor.snippet:
        found = anchor_in(source, Citation("snippet", anchor.snippet, anywhere=False))
    elif anchor.symbol:
        found = anchor_in(source, Citation("symbol", verdict.symbol or anchor.symbol))
    else:
        digest = anchor.digest and source.digest
        found = Anchor(path=source.path, sketch=source.sketch, digest=digest)
    return [found.model_copy(update={"given": anchor.given})] if found else []


def _takes_anchors(context: Context, draft: Draft, again: bool) -> bool:
    memory = draft.memory
    has_derived = not again and any(not anchor.given for anchor in memory.anchors)
    return memory.form == "note" and not has_derived and _is_here(context, draft.space)


def _is_here(context: Context, space: str) -> bool:
    if is_team_space(space):
        return True
    return context.project is not None and project_of(space) == context.project.id


def _tree(context: Context) -> WorkingTree | None:
    checkout = context.checkout
    return context.services.anchors.tree(checkout.root) if checkout else None


def _near(context: Context, tree: WorkingTree) -> str:
    """The caller's folder within the tree, ready to have a path appended."""
    folder = context.caller.folder
    if folder is None or str(folder) == tree.root or not folder.is_relative_to(tree.root):
        return ""
    return f"{folder.relative_to(tree.root).as_posix()}/"
