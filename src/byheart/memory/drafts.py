"""Turns what a caller sent into a memory fit to store: within the limits, with no secrets."""

from dataclasses import dataclass
from datetime import UTC
from typing import Any

from byheart import limits
from byheart.domain.records import Memory
from byheart.errors import InvalidInput
from byheart.memory.context import Context, Scope
from byheart.memory.triggers import current_triggers
from byheart.projects.identity import clone_tag
from byheart.text.secrets import PRIVATE, PRIVATE_PART, mask_secrets


@dataclass(frozen=True, slots=True)
class Draft:
    """A memory that is checked and masked, but not yet saved, and the space that it is for."""

    space: str
    memory: Memory

    def with_fields(self, **fields: Any) -> "Draft":
        return Draft(self.space, self.memory.model_copy(update=fields))


def draft(context: Context, content: str, *, scope: Scope = "project", **fields: Any) -> Draft:
    """Make a draft. `fields` are those of Memory, and one that is None takes its default."""
    now = context.now.astimezone(UTC)
    given = {name: value for name, value in fields.items() if value is not None}
    safe = sanitize(context, {"content": content, **given})
    if safe.get("form", "note") == "note":
        text = f"{safe.get('title', '')}\n\n{safe['content']}"
        if triggers := current_triggers(text, safe.get("triggers", ())):
            safe["triggers"] = triggers
    memory = Memory(**{"created_at": now, "updated_at": given.get("created_at", now), **safe})
    is_episode, is_captured = memory.form == "episode", memory.is_captured_rule
    made = Draft(context.space_for_writing(scope, episode=is_episode, captured=is_captured), memory)
    # A replacement takes the tags of what it replaces, and so is shown wherever that was.
    return _keep_to_clone(context, made) if scope == "project" and not memory.supersedes else made


def _keep_to_clone(context: Context, made: Draft) -> Draft:
    repository = context.diverged_clones and context.workspace and context.workspace.repository
    if not repository:
        return made
    context.notice(
        f"The clone {context.diverged_clones[0].path} has another remote, so it is not shown "
        "new notes from here. If both are one repository, give them the same remote."
    )
    return made.with_fields(tags=join_tags(made.memory.tags, [clone_tag(repository.stamp)]))


def sanitize(context: Context, fields: dict[str, Any]) -> dict[str, Any]:
    """Check these fields of a memory against the limits, then mask their secrets."""
    check_limits(fields)
    safe = {name: mask_value(context, value) for name, value in fields.items()}
    if (safe.get("content") or "").strip() == PRIVATE_PART:
        raise InvalidInput("`content` is all private. Put the text to remember outside the tags.")
    if "tags" in safe:
        safe["tags"] = join_tags(safe["tags"])
    return safe


def mask_value(context: Context, value: Any) -> Any:
    """The value with secrets masked in every string inside it. The answer says so."""
    if isinstance(value, str):
        text, kinds = mask_secrets(value)
        for kind in kinds:
            what = "Left out the private text" if kind == PRIVATE else f"Masked a secret ({kind})"
            context.notice(f"{what}: it was not stored.")
        return text
    if isinstance(value, list | tuple):
        return type(value)(mask_value(context, item) for item in value)
    if isinstance(value, dict):
        return {key: mask_value(context, item) for key, item in value.items()}
    if hasattr(value, "model_copy"):
        return value.model_copy(update=mask_value(context, dict(value)))
    return value


def join_tags(*groups: tuple[str, ...] | list[str]) -> tuple[str, ...]:
    tags = tuple(dict.fromkeys(tag for group in groups for tag in map(str.strip, group) if tag))
    if len(tags) > limits.TAGS:
        raise InvalidInput(f"`tags` is past the limit of {limits.TAGS}. Use fewer.")
    return tags


def check_limits(fields: dict[str, Any]) -> None:
    if (content := fields.get("content")) is not None:
        if not content.strip():
            raise InvalidInput("`content` is empty. Give the text to remember.")
        if len(content) > limits.MEMORY_BYTES or len(content.encode()) > limits.MEMORY_BYTES:
            raise InvalidInput("`content` is past the limit of 1 MB. Split it into several notes.")
    labels = {name: [fields.get(name) or ""] for name in ("title", "session", "subtree")}
    for name, texts in {**labels, "tags": join_tags(fields.get("tags", ()))}.items():
        if any(len(text) > limits.LABEL_CHARACTERS for text in texts):
            raise InvalidInput(
                f"`{name}` is past the limit of {limits.LABEL_CHARACTERS} characters. Shorten it."
            )
