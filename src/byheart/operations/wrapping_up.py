"""What an agent does at the end of a piece of work: save preferences, and draft the README."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from byheart.errors import InvalidInput
from byheart.memory import writing
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unsplit

PREFERENCES_AT_ONCE = 100

Language = Literal["en", "zh-TW", "ja", "de", "fr", "es"]
Section = Literal["header", "tools", "deps"]


class AutoSaved(Result):
    success: bool = True
    count: int
    created: int
    """The others repeated a preference that was saved before."""
    ids: list[str]

    def text(self) -> str:
        return f"saved {self.count} ({self.created} new) {' '.join(self.ids)}".rstrip()


@operation("project", idempotent=True)
def auto_save(
    context: Context,
    preferences: Annotated[
        list[str] | None, Unsplit, Field(description="One sentence each")
    ] = None,
    extra_tags: list[str] | None = None,
) -> AutoSaved:
    """At the end of a conversation, save the lasting preferences that the user stated.

    They hold in every project.
    """
    texts = [text for text in map(str.strip, preferences or []) if text]
    if len(texts) > PREFERENCES_AT_ONCE:
        raise InvalidInput(f"preferences: is past the limit of {PREFERENCES_AT_ONCE}. Send fewer.")
    tags = ["preference", *(extra_tags or [])]
    drafts = [draft(context, text, scope="user", tags=tags) for text in texts]
    saved = writing.remember_silently(context, drafts) if drafts else []
    ids = list(dict.fromkeys(one.stored.id for one in saved))
    return AutoSaved(count=len(ids), created=sum(one.action == "created" for one in saved), ids=ids)


class Readme(Result):
    content: str
    lang: Language
    supported_langs: list[str] = list(get_args(Language))

    def text(self) -> str:
        return self.content.rstrip()


class ReadmeDiff(Result):
    status: Literal["exists", "missing"]
    path: str
    missing_tools: list[str]
    """Commands, entry points and endpoints of the project that the file does not mention."""
    extra_tools: list[str]
    """Those that the file lists under the generated headings, and the project no longer has."""
    version_match: bool | None
    """None if the project states no version."""
    generated: str

    def text(self) -> str:
        if self.status == "missing":
            return f"{self.path} is missing."
        lines = [f"not mentioned: {tool}" for tool in self.missing_tools]
        lines += [f"no longer in the project: {tool}" for tool in self.extra_tools]
        lines += ["the current version is not mentioned"] if self.version_match is False else []
        return "\n".join([f"{self.path}:", *lines]) if lines else f"{self.path} is up to date."


@operation("project", read_only=True, needs_tree=True, slow=True)
def readme(
    context: Context,
    action: Literal["generate", "diff"] = "generate",
    lang: Language = "en",
    sections: Annotated[list[Section] | None, Field(description="Default: all")] = None,
) -> Readme | ReadmeDiff:
    """Draft a README from the project's own files, or see what its README lacks. Writes nothing."""
    from byheart.work import readmes

    tree, facts = readmes.scanned(context)
    content = readmes.drafted(facts, lang, sections or get_args(Section))
    if action == "generate":
        return Readme(content=content, lang=lang)
    return ReadmeDiff(**vars(readmes.compared(tree, facts, lang)), generated=content)
