"""Secrets that are known by what they are called: in assignments, flags and sentences."""

import re
from collections.abc import Iterator

from byheart.memory.secrets.formats import Finding
from byheart.memory.secrets.values import is_literal, is_variable, looks_made_up, pattern

_SIGNS = (
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "contraseña",
    "密码",
    "пароль",
)
_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase|wort|code)?|pwd?|contraseña|密码|пароль)"
    r"|(?P<key>key(?:_base)?)|(?P<token>token|auth(?:orization)?)|secret|credentials?)"
    r"(?:_(?:prod|production|staging|dev|test|live|old|new|value|\d))?(?![a-z\d_])"
)
# Most keys are no secret (cache, primary, public), nor are most words that end in `pass`.
_SECRET_KEY = (
    r"(?:api|access|secret|private|auth|app|client|account|master|signing|encryption|license"
    r"|service|role|subscription|admin|deploy|shared)[-_ .]?$"
)
_NO_SECRET = r"(?:\[|by|com|sur|tres|first.|second.|proxy_|cgi_|(?:page|next|eos|bos|pad|unk).?)$"

_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?"(?:"")?|['`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,8000}+)"""
    r"""(?P=quote)|[“‘](?P<curly>[^\n”’]{1,200})[”’]"""
    r"""|["']?(?P<bare>(?:(?![&;,][\w ]{1,30}=|\\[nr"]|</)[^\s"'`，。])++))"""
)
_ASSIGNED = r"""(?:\\?["'`]|\*\*)?\]?(?::[ ]?&?[Ss]tr(?:ing)?(?=[ ]?=))?""" + (
    rf"(?P<sign>[ \t]{{0,40}}(?::=|=>|=(?!=)|:(?!:)(?:\*\*(?= ))?|：|>(?=[^<\s]{{1,200}}</))[ \t]{{0,40}})"
    + _VALUE
)
_FOLLOWS = rf"[ \t]{{1,40}}(?!-){_VALUE}"
_STATED = (
    r"(?:(?: (?:for|of|to|on|in|at|für)(?: [^\s,;]{1,40}(?<![.!?])){1,6}?)?"
    r"(?: (?:is|was|ist|lautet|es|to)(?: (?:now|still|set to|changed to|reset to))?:?|:) +| ?[是为] ?)"
    rf"(?:\*\*)?{_VALUE}"
)
_CODE = r"[\w.:!?&*]*+[(\[<]|[({\[]"
_SETTING = r"(?:[A-Z\d_]|--[\w-]*|[?&;][\w]*|-D[\w.]*)$"
_NAME_REACH = 40


def find(text: str, lowered: str) -> Iterator[Finding]:
    if not any(sign in lowered for sign in _SIGNS):
        return
    position = 0
    while name := pattern(_NAME).search(lowered, position):
        position = name.end()
        if (value := _value_of(name, text)) and _names_a_secret(name, text, value):
            start, end, is_secret = value
            if is_secret:
                yield start, end, name.lastgroup or "secret"
            # A long value is read once, however many names it holds.
            if is_secret or end - start > 200:
                position = end


Value = tuple[int, int, bool]
"""Start, end, and whether it reads as a secret."""


def _names_a_secret(name: re.Match[str], text: str, value: Value) -> bool:
    before = name.string[max(0, name.start() - _NAME_REACH) : name.start()]
    if name["key"]:
        return pattern(_SECRET_KEY).search(before) is not None
    return not pattern(_NO_SECRET).search(before)


def _value_of(name: re.Match[str], text: str) -> Value | None:
    before = text[max(0, name.start() - _NAME_REACH) : name.start()]
    if match := pattern(_ASSIGNED).match(text, name.end()):
        variable = text[name.start() : name.end()].isupper() and match["sign"] == "="
        option = match["sign"] == "=" and pattern(r"(?:--|-D|[?&;])[\w.-]*$").search(before)
        return _judged(match, name, before, certain=bool(variable or option), assigned=True)
    if pattern(r"(?<!\S)--[\w-]*$").search(before):
        match = pattern(_FOLLOWS).match(text, name.end())
    elif name[0] not in ("pass", "auth", "authorization"):
        match = pattern(_STATED).match(text, name.end())
        match = match or pattern(_FOLLOWS).match(text, name.end())
    return match and _judged(match, name, before, certain=False, assigned=False)


def _judged(
    match: re.Match[str], name: re.Match[str], before: str, *, certain: bool, assigned: bool
) -> Value:
    """`certain` is for settings and options, where a bare word is a value and not a variable."""
    group = match.lastgroup or "bare"
    start, value = match.start(group), match[group]
    quoted = group != "bare"
    if not quoted:
        if pattern(_CODE).match(value) and not pattern(r"\w*\d\w*[(\[<][^)\]>]+$").match(value):
            return start, match.end(), False
        value = value.rstrip(".,;:)]}\\*" if not certain else ".,;)\\")
        value = value.removesuffix("?")
    # A password may be any word. Tokens and keys are long, and parsers have tokens too.
    word = name[0].partition("_")[0]
    is_password = bool(name["password"]) and (
        word not in ("pass", "pw", "pwd") or before[-1:] == "_"
    )
    setting = certain or before[-1:] == "_"
    if assigned and is_password and (certain or (quoted and match["quote"] != "`")):
        is_secret = len(value) >= 3 and is_literal(value) and not _is_wording(value)
    elif " " in value:
        is_secret = False
    elif is_password:
        is_secret = looks_made_up(value, 6) or _is_numbered(value)
    else:
        is_secret = looks_made_up(value, 8 if assigned else 12) or (
            assigned
            and (quoted or certain)
            and len(value) >= 8
            and is_literal(value)
            and (_is_numbered(value) or (setting and word != "auth" and not is_variable(value)))
        )
    return start, start + len(value), is_secret


def _is_wording(value: str) -> bool:
    """A variable's name, a form's label or code between two strings."""
    label = " " in value and pattern(r"(?i)pass|\b(?:is|must|not)\b|^[ ,)]| $").search(value)
    return bool(label) or is_variable(value) or "[secret: " in value


def _is_numbered(value: str) -> bool:
    """As people make passwords up: `blue-otter-42`, `481516`."""
    return pattern(r"(?:[A-Za-z]+-)+\d{2,}|\d{6,}").fullmatch(value) is not None and is_literal(
        value
    )
