"""Generated values in any syntax: long, in quotes, or shortly after a word for a secret."""

from collections.abc import Iterator

from byheart.memory.secrets.values import Finding, is_literal, is_scrambled, pattern

_SIGNS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "crypt", "login")
_WORD = (
    r"(?P<mask>\[secret: [\w ]{1,40}\])|(?P<password>password|passwd|passphrase"
    r"|(?<![a-z])(?:pwd?|login|creds)(?![a-z]))"
    r"|(?P<token>token(?!iz)|auth(?![a-z]))|(?P<key>keys?(?![a-z])|encrypt)|secret|credential"
)
_CANDIDATE = r"""(?<![^\s"'`=(>,])[^\s"'`]{10,}+"""
_KEY = r"[A-Za-z\d+/]{20,}+={0,2}|[A-Za-z\d]{8}[\w-]{24,}+=?"
_HEX = r"[a-f\d]{32}|[a-f\d]{48,}"
_IS_ASSIGNED = r"(?:secret|token|api_?key|password)\w*[\"']? ?[:=] ?[\"']?$|(?:_|--)key [\"']?$"
_STANDING_ALONE = (
    r"""(?<![^\s(,=:b])(["'])([^\s"'`]{10,500}+)\1"""
    r"|(?:(?<=[ `])|\A)([A-Za-z\d+/]{32,}+={0,2})(?![^\s`,;)]|\.\w)"
)
_CODE = (
    r"__|^%\w+$|\(\?|\\|a-z|A-Z|0-9|\.[*+]|&&|\|\||[=!]=|://|\]\(|\*\*|\$\{|\$2[aby]\$|\$argon|[a-z]{3}="
    r"|@\w+\.|%[\d.-]*[A-Za-z].*%[\d.-]*[A-Za-z]|%[\dA-F]{2}.*%[\dA-F]{2}|[/:].*[/:]|^[<{\[].*[>}\]]$"
)
_HARMLESS = (
    r"(?<![a-z])(?:ids?|sha\d*+(?![\"'],)|md5|site|host|row|sort|rsa|ed25519)(?![a-z])|hash|digest|checksum"
    r"|fingerprint|pub|cache|commit|etag|page|cursor|nonce|idempot|primary|partition|object|cert"
    r"|integrity|addr|wallet|expect|assert|version|revision|[a-z]id\W*$"
)
_REST_OF_LINE = r"[^\n]*+(?:(?:(?<=[:>])|(?<=[:>]\r))\s++(?:```\w*\s++)?(?:<\w+>)?)?"
"""And the start of the next one, if this one announces it."""
_REACH = 60


def find(text: str, lowered: str) -> Iterator[Finding]:
    if any(sign in lowered for sign in _SIGNS):
        yield from _find_after_words(text, lowered)
    for match in pattern(_STANDING_ALONE).finditer(text):
        start, end = match.span(3 if match[3] else 2)
        value = text[start:end]
        is_mixed = all(pattern(letters).search(value) for letters in (r"\d", "[a-z]", "[A-Z]"))
        if is_mixed and is_scrambled(value) and "ABCDEFGHIJ" not in value:
            before = lowered[max(0, start - _REACH) : start].rpartition("\n")[2]
            is_key = len(value) >= 24 and pattern(_KEY).fullmatch(value)
            if (is_key or _is_password(value)) and not pattern(_HARMLESS).search(before):
                yield start, end, "secret"


def _find_after_words(text: str, lowered: str) -> Iterator[Finding]:
    done = 0
    for word in pattern(_WORD).finditer(lowered):
        if word["mask"]:  # else each mask would bring on the next, and a pass for each
            continue
        kind, position = word.lastgroup or "secret", max(done, word.end())
        line = pattern(_REST_OF_LINE).match(lowered, position, max(position, word.end() + _REACH))
        done = line.end() if line else position
        for opening in pattern(r"""[\s"'`=(>,]++""").finditer(lowered, position, done):
            candidate = pattern(_CANDIDATE).match(text, opening.end(), opening.end() + 4000)
            if not candidate:
                continue
            value = candidate[0].partition("</")[0].rstrip(".,;)")
            lead = lowered[max(0, word.start() - 20) : word.start()].rpartition("\n")[2]
            before = lead + lowered[word.start() : opening.end()]
            if _is_generated(value, kind, before) and not pattern(_HARMLESS).search(before):
                yield candidate.start(), candidate.start() + len(value), kind


def _is_generated(value: str, kind: str, before: str) -> bool:
    if pattern(_HEX).fullmatch(value):  # as often a hash, so it must be assigned
        return bool(pattern(_IS_ASSIGNED).search(before)) and is_literal(value)
    if pattern(_KEY).fullmatch(value):
        return is_scrambled(value) and is_literal(value)
    is_given = before.endswith(("=", '"', "'", ">")) and pattern(r"[A-Z]").search(value)
    return kind == "password" and is_scrambled(value) and _is_password(value, bool(is_given))


def _is_password(value: str, is_given: bool = False) -> bool:
    """Whether a scrambled value is no code. Unless it is given to a name, it needs a sign too."""
    has_sign = pattern(r"[!@#%^&*+]").search(value)
    return (is_given or bool(has_sign)) and is_literal(value) and not pattern(_CODE).search(value)
