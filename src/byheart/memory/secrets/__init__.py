"""Masks credentials in text before anything stores it."""

from byheart.memory.secrets import formats, named

__all__ = ["mask_secrets"]


def mask_secrets(text: str) -> tuple[str, list[str]]:
    """The text with each secret replaced by `[secret: KIND]`, and each kind that was masked."""
    kinds: dict[str, None] = {}
    # A mask can bring a name and a value together, so the result is searched until it is clean.
    while found := _find(text):
        pieces, done = [], 0
        for start, end, kind in found:
            if start >= done:
                pieces += [text[done:start], f"[secret: {kind}]"]
                kinds[kind] = None
            done = max(done, end)
        text = "".join([*pieces, text[done:]])
    return text, list(kinds)


def _find(text: str) -> list[formats.Finding]:
    """In order of position. At one position, a known format names the kind."""
    lowered = text.replace("İ", "i").lower()  # the one letter that lowering would lengthen
    found = [*formats.find(text, lowered), *named.find(text, lowered)]
    return sorted(found, key=lambda finding: finding[0])
