"""Masks credentials and private parts of a text before anything stores it."""

from byheart.memory.secrets import commands, formats, named, nearby, providers
from byheart.memory.secrets.private import PRIVATE_PART, drop_private
from byheart.memory.secrets.values import Finding

__all__ = ["PRIVATE", "PRIVATE_PART", "drop_private", "mask_secrets"]

PRIVATE = "private text"
_EXACT_PASSES = 8


def mask_secrets(text: str) -> tuple[str, list[str]]:
    """The text with each secret replaced by `[secret: KIND]`, and each kind that was masked.

    A private part becomes `[private]`, and its kind is PRIVATE.
    """
    public = drop_private(text)
    kinds: dict[str, None] = {} if public == text else {PRIVATE: None}
    text = public
    # A mask can bring a name and a value together, so the result is searched until it is clean.
    passes = 0
    while found := _find(text):
        pieces, done, passes = [], 0, passes + 1
        for start, end, kind in found:
            if start >= done:
                pieces += [text[done:start], f"[secret: {kind}]"]
                kinds[kind] = None
                if passes > _EXACT_PASSES:  # a chain, which would take a pass for each link
                    end = len(text) if (line_end := text.find("\n", end)) < 0 else line_end
            done = max(done, end)
        text = "".join([*pieces, text[done:]])
    if kinds and (public := drop_private(text)) != text:  # a mask took a backtick with it
        return public, list(kinds | {PRIVATE: None})
    return text, list(kinds)


def _find(text: str) -> list[Finding]:
    """In order of position. At one position, a known format names the kind."""
    lowered = text.replace("İ", "i").lower()  # the one letter that lowering would lengthen
    found = [*formats.find(text, lowered), *providers.find(text)]
    found += [*commands.find(text, lowered), *named.find(text, lowered)]
    found += nearby.find(text, lowered)
    return sorted(found, key=lambda finding: finding[0])
