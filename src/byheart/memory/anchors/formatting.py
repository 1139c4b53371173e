"""Takes out of code what formatters change without changing its meaning."""

_BEFORE_AN_EXPRESSION = frozenset(
    ("=", ":", ",", "(", "[", "return", "yield", "assert", "if", "elif", "while")
)
_AFTER_AN_EXPRESSION = frozenset((":", ",", ")", "]", "}", "\2"))
_WORD_OPERATORS = frozenset(("and", "or", "in", "is", "not", "instanceof", "as"))


def plain(token: str) -> str:
    """One spelling for a string's quotes and a number's letters."""
    if token[-1] in "'\"":
        return token.removeprefix("u").replace("'", '"').replace('\\"', '"')
    return token.lower() if token[0].isdigit() else token


def unformatted(tokens: list[str]) -> list[str]:
    """Without brackets around a whole expression, and with strings that adjoin as one."""
    needless = _needless_brackets(tokens)
    kept: list[str] = []
    for place, token in enumerate(tokens):
        if kept and len(token) > 1 and token[0] == '"' == kept[-1][-1]:
            kept[-1] = kept[-1][:-1] + token[1:]
        elif place not in needless:
            kept.append(token)
    return kept


def _needless_brackets(tokens: list[str]) -> set[int]:
    needless: set[int] = set()
    opened: list[int | None] = []
    for place, token in enumerate(tokens):
        if token in ("(", "[", "{"):
            before = tokens[max(place - 2, 0) : place]
            is_group = token == "(" and before and before[-1] in _BEFORE_AN_EXPRESSION
            is_comparison = before[-1:] == ["="] and before[0] in ("=", "!", "<", ">")
            opened.append(place if is_group and not is_comparison else None)
        elif token == "," and opened:
            opened[-1] = None
        elif token in (")", "]", "}") and opened:
            start, after = opened.pop(), tokens[place + 1 : place + 2]
            if start is not None and start + 1 < place and (not after or _ends_one(after[0])):
                needless |= {start, place}
    return needless


def _ends_one(token: str) -> bool:
    return token in _AFTER_AN_EXPRESSION or (token.isidentifier() and token not in _WORD_OPERATORS)
