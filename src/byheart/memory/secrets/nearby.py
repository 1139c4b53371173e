"""Generated values that stand shortly after a word for a secret, in any syntax."""

from collections.abc import Iterator

from byheart.memory.secrets.values import Finding, is_literal, is_scrambled, pattern

_SIGNS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "crypt", "login")
_WORD = (
    r"(?P<password>password|passwd|passphrase|(?<![a-z])(?:pwd?|login|creds)(?![a-z]))"
    r"|(?P<token>token(?!iz)|auth(?![a-z]))|(?P<key>keys?(?![a-z])|encrypt)|secret|credential"
)
_CANDIDATE = r"""(?<![^\s"'`=(>,])[^\s"'`]{10,}+"""
_KEY = r"[A-Za-z\d+/]{20,}+={0,2}|[A-Za-z\d]{8}[\w-]{24,}+=?"
_HEX = r"[a-f\d]{32}|[a-f\d]{48,}"
_IS_ASSIGNED = r"(?:secret|token|api_?key|password)\w*[\"']? ?[:=] ?[\"']?$"
_CODE = r"\(\?|\\|a-z|A-Z|&&|\|\||[=!]=|://|\]\(|\*\*|\$\{|\$2[aby]\$|\$argon|[a-z]{3}=|@\w+\."
_HARMLESS = (
    r"(?<![a-z])(?:ids?|sha\d*|md5|site|host|row|sort|rsa|ed25519)(?![a-z])|hash|digest|checksum"
    r"|fingerprint|pub|cache|commit|etag|page|cursor|nonce|idempot|primary|partition|object|cert"
)
_REACH = 60


def find(text: str, lowered: str) -> Iterator[Finding]:
    if not any(sign in lowered for sign in _SIGNS):
        return
    done = 0
    for word in pattern(_WORD).finditer(lowered):
        kind, position = word.lastgroup or "secret", max(done, word.end())
        line = lowered[position : word.end() + _REACH].partition("\n")[0]
        done = position + len(line)
        for opening in pattern(r"""[\s"'`=(>,]++""").finditer(lowered, position, done):
            candidate = pattern(_CANDIDATE).match(text, opening.end(), opening.end() + 4000)
            if not candidate:
                continue
            value = candidate[0].partition("</")[0].rstrip(".,;)")
            before = lowered[max(0, word.start() - 20) : opening.end()].rpartition("\n")[2]
            if _is_generated(value, kind, before) and not pattern(_HARMLESS).search(before):
                yield candidate.start(), candidate.start() + len(value), kind


def _is_generated(value: str, kind: str, before: str) -> bool:
    if pattern(_HEX).fullmatch(value):  # as often a hash, so it must be assigned
        return bool(pattern(_IS_ASSIGNED).search(before)) and is_literal(value)
    if pattern(_KEY).fullmatch(value):
        return is_scrambled(value) and is_literal(value)
    is_password = kind == "password" and pattern(r"[A-Za-z\d][!@#$%^&*]+[A-Za-z\d]").search(value)
    return bool(is_password) and is_scrambled(value) and not pattern(_CODE).search(value)
