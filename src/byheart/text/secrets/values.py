"""Tells a literal credential from code, a placeholder or a word."""

import functools
import re

pattern = functools.cache(re.compile)
"""Compiles on first use: most processes never need most patterns."""

Finding = tuple[int, int, str]
"""Start, end and kind."""

_REFERENCE = (
    r"\$[A-Za-z_]+\d?$|\$[A-Z_][A-Z\d_]*$|\$\d$|\$env:|\\?\$[({]|%\(?\w+(?:%|\)s)?$|[#%]?\{.*\}"
    r"|\W?%s|\{\{|<.*>|<[%a-zA-Z_-]+$|\[.*\]$|\[secret:|:[a-z_]+$|@[a-z_]+$"
    r"|(?:~|\.\.?|/[a-z.]+)/|[A-Z]:\\|\\\\|(?:https?|op|vault|file)://|arn:|env[:(]|\?[a-z]+\}?$"
)
_PLACEHOLDER = (
    r"(?i)x{4}|\*{3}|\.{3}|…|•|redacted|placeholder|change[-_ ]?(?:me|this)|replace[-_ ]?me"
    r"|(?:^|[-_ ])(?:your|example|insert)(?:[-_ ]|$)|[-_ ]here$"
    r"|^(?:(?:my|your|the|a|some|new|old|db|user|api|access|auth|test|fake|dummy)[-_ ]?)*"
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)s?$"
    r"|^(?:true|false|none|null|nil|undefined|yes|no|on|off|required|optional|string|str|value"
    r"|int|bool|boolean|text|bytes|any|unknown|number|varchar|hashed|todo|tbd|"
    r"always|never|auto|default|enabled?|disabled?|prompt|ask|toggle|hidden|masked|missing|unset|"
    r"invalid|expired|incorrect|plain(?:text)?|encrypted|[bs]crypt|argon2(?:id)?|"
    r"empty|include|omit|same-origin|bearer|basic|x+)$"
)
_CUT_SHORT = r"(?i)x{4}|\*{3}|\.{3}"
_VARIABLE = r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+"
_WORD = r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*\d{0,3}|[A-Z]+\d{0,3}|\d{1,4}|v\d+)"
_IDENTIFIER = rf"_*(?>{_WORD})(?:(?:[-_./]+|::|->|\?\.)(?>{_WORD}))++[!?]?"
_TERM = (
    r"(?i)(?:sha|md|aes|rsa|hs|rs|es|ed|base|utf|argon|pbkdf|oauth|x|u?int|[uif]|v|varchar|bytes)"
    r"-?\d+(?:id|[id])?(?:-[a-z\d]+)*|\d+(?:[-.:]\d+)*-?(?:[a-z]{1,2}|bits?|bytes?|char\w*|digits?)"
)
_SYLLABLE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[!@#$%^&*+=~?]"
_CALL = r"[&*!]?[A-Za-z_$][\w.:?!>-]*[(\[<](?:[\w.,:*=()\[\]<>-]*[)\]>(\[])?[,;]?"


def is_scrambled(value: str) -> bool:
    """Whether a generator seems to have made it.

    Letter cases, digits and signs switch too often for a name.
    """
    if len(value) < 8 or " " in value or not value.isascii():
        return False
    if pattern(r"\\?\$[({][A-Za-z_{]|\{\{|~?/[a-z.]{3}|https?:|\$env:").match(value):
        return False
    sample = value[:200]
    parts = pattern(_SYLLABLE).findall(sample)
    is_choppy = len(parts) >= 5 and sum(map(len, parts)) < 2.5 * len(parts)
    odd = sum(map(_is_unspeakable, parts)) if len(sample) >= 12 and not is_choppy else 0
    is_unspeakable = odd * 2 > len(parts) >= 3 or (len(sample) >= 24 and odd * 3 >= len(parts) >= 8)
    if not is_choppy and not is_unspeakable:
        return False
    is_mixed = not sample.islower() and not sample.isupper()
    has_signs = len(set(sample) & set("!@#$%^&*+~?")) >= 2
    is_varied = (is_mixed or has_signs) and any(map(str.isalpha, sample))
    return is_varied and not pattern(_CALL).fullmatch(sample)


def _is_unspeakable(part: str) -> bool:
    return part.isalpha() and not pattern(r"(?i)(?!.*[^aeiouy]{4}).*[aeiouy].*").fullmatch(part)


def is_issued(token: str) -> bool:
    """Issued tokens are random, unlike `sk-learn-style-names` and `ghp_xxxx`."""
    if pattern(r"(?i)x{6}|[-_]your[-_]|example(?:key)?$").search(token):
        return False
    return not pattern(r"[a-z]++(?:[-_.]++[a-z]{1,15}+\d{0,2}+)++").fullmatch(token)


def is_literal(value: str) -> bool:
    """False for what only stands in for a secret: a variable, a path, a template or a blank."""
    if len(set(value)) < 2 or "[secret:" in value or "[private]" in value:
        return False
    stands_in = pattern(_REFERENCE).match(value[:300]) or pattern(_PLACEHOLDER).search(value)
    return not stands_in or (is_scrambled(value) and not pattern(_CUT_SHORT).search(value))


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
    if len(value) >= 10 and is_scrambled(value) and not pattern(r"[a-z]{2}://").search(value):
        return True
    if pattern(_IDENTIFIER).fullmatch(value) and len(pattern(r"[a-z]\d\d").findall(value)) < 2:
        return False
    if pattern(r"\]\(|://|^\w+@[\w-]+(?::[/~]|\.[a-z.]+$)").search(value):
        return False  # a link, an address or a shell's prompt
    mixed_case = len(pattern("[a-z][A-Z][a-z]?(?![a-z])").findall(value)) >= 3
    return mixed_case or pattern(r"\d|\w[!@#$%^&*+]+\w").search(value) is not None
