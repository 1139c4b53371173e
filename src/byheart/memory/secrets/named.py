"""Secrets that are known by what they are called: in assignments, flags and sentences."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from byheart.memory.secrets.values import (
    Finding,
    is_literal,
    is_reference_number,
    is_scrambled,
    is_variable,
    looks_made_up,
    pattern,
)

_IN_OTHER_LANGUAGES = (
    "contraseña",
    "senha",
    "wachtwoord",
    "密码",
    "пароль",
    "パスワード",
    "비밀번호",
)
_SIGNS = (
    *("pass", "pw", "psk", "secret", "token", "key", "auth", "credential", "salt", "pepper"),
    *_IN_OTHER_LANGUAGES,
)
_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase|wort|code)?|pwd?|psk|mot de passe|"
    rf"{'|'.join(_IN_OTHER_LANGUAGES)})"
    r"|(?P<key>key(?:_base|-data)?)|(?P<token>token|auth(?:orization)?|salt|pepper)"
    r"|secret|credentials?)"
    r"(?:_(?:prod|production|staging|dev|test|live|old|new|value|b64|base64|\d))?(?![a-z\d_])"
)
# Most keys are no secret (cache, primary, public), nor are most words that end in `pass`.
_SECRET_KEY = (
    r"(?:api|access|secret|private|auth|app|client|account|master|signing|encryption|license"
    r"|service|role|subscription|admin|deploy|shared|jwt|hmac|aes|fernet|crypto?|webhook)[-_ .]?$"
)
_HARMLESS_KEY = (
    r"(?:pub|public|publishable|cache|idempotency|primary|partition"
    r"|object|site|gpg|sort|row|foreign|host)[-_ ]$"
)
_IN_MASK = r"\[secret: [\w ]*$"
_OPTION = r"(?:--|-d|[?&;])[\w.-]*$"
_NO_SECRET = (
    r"(?:[$\[]|by|com|sur|tres|first.|second.|proxy_|cgi_|(?:page|next|eos|bos|pad|unk).?"
    r"|/etc/|\.\w+/[\w/-]*(?<=/)(?<!:/)|--- |\d{12}:)$"
)
_SWITCH = r"(?:^|[^a-z])(?:require|use|show|hide|allow|has|ask|forgot|reset|change|skip)[a-z_]*$"

_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?"(?:"")?|['`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,8000}+)"""
    r"""(?P=quote)|[“‘](?P<curly>[^\n”’]{1,200})[”’]"""
    r"""|["']?(?P<bare>(?:(?![&;,][\w ]{1,30}=|\\[nr"]|</)[^\s"'`，。\u3040-\u30ff])++))"""
)
_ASSIGNED = (
    r"""(?:\\?["'`]|\*\*)?\]?(?:: ?&?[Ss]tr(?:ing)?(?= ?=))?(?P<sign>[ \t]{0,40}"""
    r"(?::=|\|\|=|\?\?=|\?=|:-(?=[^\s}]{1,200}\})|=>|=(?!=(?![^\s]{0,40}[!@#%^*]))"
    r"|:(?!:)(?:\*\*(?= ))?|：|>(?=[^<\s]{1,200}</))[ \t]{0,40})" + _VALUE
)
# The name is itself a value: of a field beside `value`, or of a lookup that has a default.
_PAIRED = (
    r"""(?:\\?["']?(?:[\s,]{1,60}+|</\w+>\s{0,60}<| \{[^{}]{0,160}?\s)(?:\\?["'])?"""
    r"""(?:Parameter)?(?:[Vv]alue|default)(?:\\?["'])? {0,20}[:=>] {0,20}"""
    r"""|["']? (?:--type \w+ )?--(?:value|body|secret-string)[ =]"""
    r"""|["']?[\])]? ?(?:\|\||\?\?|\?:|or|\{) ?(?=["']))""" + _VALUE
)
_LOOKUP = r"""(?:env\w*|environ\.\w+|env\.\w+|define|property|put|config)\(\s*["'][\w.-]*$"""
_FIRST_ARGUMENT = r"""[(\[{]\s*["'][\w./#-]*$"""
_NEXT_ARGUMENT = r"""["'],\s{0,40}(?:default ?= ?)?(?=["'])""" + _VALUE
_SET_OR_TABULATED = r"""(?:\((?=["'])|`? {0,40}\| {1,40})""" + _VALUE
_FOLLOWS = rf"[\"']?[ \t]{{1,40}}(?!-[a-z-]*(?:[\s=]|$)){_VALUE}"
_UNBROKEN = r"""(?:(?![&;,](?:[A-Z]?[a-z_]{3}[\w ]{0,30}|[a-z])=|\\[nr"]|</)[^\s"'`]){8,200}+"""
_STATED = (
    r"(?:'s +|(?: (?:for|of|to|on|in|at|für)(?: [^\s,;]{1,40}(?<![.!?])){1,6}?)?"
    r"(?: (?:is|was|ist|lautet|es|est|é|to)(?: (?:now|still|set to|changed to|reset to))?:?|:) +"
    r"| ?[是为は] ?)(?:\*\*)?" + _VALUE
)
_CODE = r"(?!\w*\d\w*[(\[<][^)\]>]+$)[\w.:!?&*]*+[(\[<]|\{|[\w.]+\{\}?$"
_SHORTEST = {("assignment", "secret"): 6, ("assignment", "token"): 8, ("assignment", "key"): 8}
_NAME_REACH = 40
_LONG_VALUE = 200


class Mention(NamedTuple):
    """A secret's name, and the value that follows it."""

    kind: str
    word: str
    before: str
    syntax: Literal["setting", "assignment", "statement", "neighbour"]
    """In a setting, a bare word is a value. In an assignment, it may be a variable."""
    value: re.Match[str]


def find(text: str, lowered: str) -> Iterator[Finding]:
    if not any(sign in lowered for sign in _SIGNS):
        return
    position = 0
    while name := pattern(_NAME).search(lowered, position):
        position = name.end()
        if mention := _mention(name, text):
            group = mention.value.lastgroup or "bare"
            start, value = mention.value.start(group), mention.value[group]
            if len(value) > _LONG_VALUE:  # read once, however many names it holds
                position = start + len(value)
            if group == "bare":
                value = _read_bare(mention)
            if _is_secret(value, mention):
                position = start + len(value)
                yield start, position, mention.kind


def _read_bare(mention: Mention) -> str:
    """The unquoted value, without the punctuation after it. Empty if it is code."""
    value: str = mention.value["bare"]
    closing = ".,;)\\" if mention.syntax == "setting" else ".,;:?)]}\\*"
    run = pattern(_UNBROKEN).match(mention.value.string, mention.value.start("bare"))
    if run and len(run[0]) >= len(value) and is_scrambled(run[0]):
        return str(run[0]).rstrip(closing)  # a generated password may hold any punctuation
    return "" if pattern(_CODE).match(value[:80]) else value.rstrip(closing)


def _mention(name: re.Match[str], text: str) -> Mention | None:
    before = name.string[max(0, name.start() - _NAME_REACH) : name.start()]
    if name["key"] and before[-1:].isalpha() and not pattern(_SECRET_KEY).search(before):
        return None
    if pattern(_NO_SECRET).search(before) or pattern(_IN_MASK).search(before):
        return None
    kind, word, end = name.lastgroup or "secret", name[0].partition("_")[0], name.end()
    if value := pattern(_ASSIGNED).match(text, end):
        setting = _is_setting(name, before, value)
        return Mention(kind, word, before, "setting" if setting else "assignment", value)
    if value := pattern(_PAIRED).match(text, end):
        return Mention(kind, word, before, "setting", value)
    if pattern(_FIRST_ARGUMENT).search(before) and (
        value := pattern(_NEXT_ARGUMENT).match(text, end)
    ):
        is_lookup = pattern(_LOOKUP).search(before)
        return Mention(kind, word, before, "assignment" if is_lookup else "statement", value)
    if value := pattern(_SET_OR_TABULATED).match(text, end):
        return Mention(kind, word, before, "neighbour", value)
    if pattern(r"(?<!\S)--[\w-]*$|(?:store|key|require|master)$").search(before):
        value = pattern(_FOLLOWS).match(text, end)
        return value and Mention(kind, word, before, "statement", value)
    if word in ("pass", "pwd", "auth", "authorization"):
        return None
    if value := pattern(_STATED).match(text, end):
        return Mention(kind, word, before, "statement", value)
    value = pattern(_FOLLOWS).match(text, end)
    return value and Mention(kind, word, before, "neighbour", value)


def _is_setting(name: re.Match[str], before: str, value: re.Match[str]) -> bool:
    """An environment variable, an option, a URL's parameter, or a line of YAML or INI."""
    text = value.string
    if value["sign"] == ":-":  # a shell's default
        return True
    if value["sign"] == "=" and (
        text[name.start() : name.end()].isupper() or pattern(_OPTION).search(before)
    ):
        return True
    return bool(
        name["password"]
        and value["sign"] in (": ", "=")
        and pattern(r"(?:^|\n)[ \t-]*[\w.]*\Z").search(before)
        and pattern(r"[a-z\d]+").fullmatch(value["bare"] or "")
        and text[value.end() : value.end() + 1] in ("", "\r", "\n")
    )


def _is_secret(value: str, mention: Mention) -> bool:
    quoted = mention.value.lastgroup != "bare"
    compound = mention.before.endswith("_")
    written_out = mention.syntax == "setting" or (
        mention.syntax == "assignment" and quoted and mention.value["quote"] != "`"
    )
    # A password may be any word. Tokens and keys are long, and parsers have tokens too.
    is_password = mention.kind == "password" and (compound or mention.word != "pass")
    if is_password and written_out and not pattern(_SWITCH).search(mention.before):
        return len(value) >= 3 and is_literal(value) and not _is_wording(value)
    if " " in value or (mention.kind == "password" and not is_password and "_" in value):
        return False
    is_alone = not mention.before[-1:].isalpha() and not compound
    loosely_tied = (mention.syntax == "neighbour" and is_alone) or mention.word.startswith("auth")
    if loosely_tied and not written_out and is_reference_number(value):
        return False
    if mention.kind == "password":
        return looks_made_up(value, 6) or _is_numbered(value)
    if mention.kind == "key" and not pattern(_SECRET_KEY).search(mention.before):
        could_be_a_hash = (value.islower() or value.isupper()) and not (written_out and compound)
        return not could_be_a_hash and _is_long_random(value, mention.before)
    if not written_out:
        return looks_made_up(value, _SHORTEST.get((mention.syntax, mention.kind), 12))
    plainly_named = mention.syntax == "setting" or compound or mention.kind == "key"
    return looks_made_up(value, 6) or (
        len(value) >= 8
        and (_is_numbered(value) or (plainly_named and mention.word != "auth"))
        and is_literal(value)
        and not _is_wording(value)
        and not pattern("[A-Z]+").fullmatch(value)
    )


def _is_long_random(value: str, before: str) -> bool:
    """For a name like MAILGUN_KEY, only the value tells."""
    harmless = pattern(_HARMLESS_KEY).search(before) or is_reference_number(value)
    is_encoded = value.isalnum() or (
        pattern(r"(?:base64:)?(?:[\w+/-]{22,}=+|[A-Za-z\d+/]{32,})").fullmatch(value)
        and is_scrambled(value)
    )
    return not harmless and bool(is_encoded) and looks_made_up(value, 20)


def _is_wording(value: str) -> bool:
    """A variable's name, a form's label or code between two strings."""
    label = " " in value and pattern(r"(?i)pass|\b(?:is|must|not)\b|^[ ,)]| $").search(value)
    name = pattern(r"[A-Za-z]+[-_./][A-Za-z_./-]*").fullmatch(value) and "password" in value.lower()
    return bool(label or name) or is_variable(value) or "[secret: " in value


def _is_numbered(value: str) -> bool:
    """As people make passwords up: `blue-otter-42`, `481516`."""
    return pattern(r"(?:[A-Za-z]+-)+\d{2,}|\d{6,}").fullmatch(value) is not None and is_literal(
        value
    )
