"""Tells a literal credential from code, a placeholder or a word."""

import functools
import re

pattern = functools.cache(re.compile)
"""Compiles on first use: most processes never need most patterns."""

_REFERENCE = (
    r"\$[A-Za-z_]+\d?$|\$[A-Z_][A-Z\d_]*$|\$\d$|\$env:|\\?\$[({]|%\(?\w+(?:%|\)s)?$|[#%]?\{.*\}"
    r"|\W?%s|\{\{|<.*>|<[%a-zA-Z_-]+$|\[.*\]$|\[secret:|:[a-z_]+$|@[a-z_]+$"
    r"|(?:~|\.\.?|/[a-z.]+)/|[A-Z]:\\|(?:https?|op|vault|file)://|arn:|env[:(]"
)
_PLACEHOLDER = (
    r"(?i)x{4}|\*{3}|\.{3}|…|•|redacted|placeholder|change[-_ ]?(?:me|this)|replace[-_ ]?me"
    r"|(?:^|[-_ ])(?:your|example|insert)(?:[-_ ]|$)|[-_ ]here$"
    r"|^(?:(?:my|your|the|a|some|new|old|db|user|api|access|auth|test|fake|dummy)[-_ ]?)*"
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)s?$"
    r"|^(?:true|false|none|null|nil|undefined|yes|no|on|off|required|optional|string|str|value"
    r"|int|bool|boolean|text|bytes|any|unknown|number|varchar|hashed|todo|tbd|"
    r"empty|include|omit|same-origin|bearer|basic|x+)$"
)
_VARIABLE = r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+"
_WORD = r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*\d{0,3}|[A-Z]+\d{0,3}|\d{1,4}|v\d+)"
_IDENTIFIER = rf"_*(?>{_WORD})(?:(?:[-_./]+|::|->|\?\.)(?>{_WORD}))++[!?]?"
_TERM = (
    r"(?i)(?:sha|md|aes|rsa|hs|rs|es|ed|base|utf|argon|pbkdf|oauth|x|u?int|[uif]|v|varchar|bytes)"
    r"-?\d+(?:id|[id])?(?:-[a-z\d]+)*|\d+(?:[-.:]\d+)*-?(?:[a-z]{1,2}|bits?|bytes?|char\w*|digits?)"
)


def is_literal(value: str) -> bool:
    """False for what only stands in for a secret: a variable, a path, a template or a blank."""
    return not (
        len(set(value)) < 2
        or value.endswith("[secret:")
        or pattern(_REFERENCE).match(value)
        or pattern(_PLACEHOLDER).search(value)
    )


def is_reference_number(value: str) -> bool:
    """A commit hash or a UUID."""
    return (
        pattern(r"[a-f\d]{7,12}|[a-f\d]{40}|[a-f\d]{8}-[a-f\d-]{27}").fullmatch(value) is not None
    )


def is_variable(value: str) -> bool:
    return pattern(_VARIABLE).fullmatch(value) is not None


def looks_made_up(value: str, shortest: int) -> bool:
    """Whether a value reads as a credential, and not as a word, a number or a name in code."""
    if len(value) < shortest or not value.isascii() or not is_literal(value):
        return False
    if pattern(_TERM).fullmatch(value) or not pattern("[A-Za-z]").search(value):
        return False
    if pattern(_IDENTIFIER).fullmatch(value) and len(pattern(r"[a-z]\d\d").findall(value)) < 2:
        return False
    if pattern(r"\]\(|://|^\w+@[\w-]+(?::[/~]|\.[a-z.]+$)").search(value):
        return False  # a link, an address or a shell's prompt
    mixed_case = len(pattern("[a-z][A-Z][a-z]?(?![a-z])").findall(value)) >= 3
    return mixed_case or pattern(r"\d|\w[!@#$%^&*+]+\w").search(value) is not None
