"""Text cut to fit an answer."""


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
