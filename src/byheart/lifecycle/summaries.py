"""The text of a summary: its cluster's subject, and the opening words of its typical notes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.records import Memory
from byheart.search import Filter

_LONGEST_QUOTE = 160
_SENTENCE_END = re.compile(r"(?<=[^\s.]{3}[.!?])\s+(?=[A-Z`])|(?<=[。！？])")
_QUOTATION = re.compile(r"- (.*) \((m_\w+)\)")


def compose(members: Sequence[Stored], size: int, subject: Sequence[str], length: int) -> str:
    """`members` are the most typical of a cluster of `size`. Each line names its note."""
    text = f"{size} notes on {', '.join(subject)}:" if subject else f"{size} related notes:"
    quoted = set()
    for member in members:
        quote = _quote(member.memory)
        line = f"\n- {quote} ({member.id})"
        if quote and quote not in quoted and len(text) + len(line) <= length:
            quoted.add(quote)
            text += line
    return text[:length]


def still_true(context: Context, stored: Stored) -> Stored:
    """A summary without the lines whose notes have since been edited, superseded or erased."""
    if stored.memory.form != "summary":
        return stored
    lines = stored.memory.content.split("\n")
    quotations = {line: found for line in lines if (found := _QUOTATION.fullmatch(line))}
    cited = [found[2] for found in quotations.values()]
    current = context.engine.indexes[stored.space].passing(cited, Filter(superseded=False))
    quotes = {id: _quote(source.memory) for id, source in context.load(current).items()}
    outdated = {line for line, found in quotations.items() if quotes.get(found[2]) != found[1]}
    if not outdated:
        return stored
    kept = [line for line in lines[1:] if line not in outdated]
    content = "\n".join(["Related notes, less those that have changed since:", *kept])
    return replace(stored, memory=stored.memory.model_copy(update={"content": content}))


def _quote(memory: Memory) -> str:
    """The heading or first sentence. Where that is too long, the cut is shown."""
    opening = memory.text[: 4 * _LONGEST_QUOTE].strip()
    if opening.startswith("#") or memory.title:
        opening = opening.lstrip("# ").partition("\n")[0]
    sentence = _SENTENCE_END.split(" ".join(opening.partition("\n\n")[0].split()), 1)[0]
    if len(sentence) <= _LONGEST_QUOTE:
        return sentence
    return sentence[:_LONGEST_QUOTE].rsplit(" ", 1)[0] + " …"
