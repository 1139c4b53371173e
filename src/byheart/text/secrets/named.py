"""Secrets that are known by their name or their place: in assignments, commands and sentences."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, zip_longest
from typing import Literal, NamedTuple

from byheart.text.secrets.values import (
    Finding,
    is_literal,
    is_reference_number,
    is_scrambled,
    is_variable,
    looks_made_up,
    pattern,
)


class PasswordCommand(NamedTuple):
    programs: str
    """The words that start it, in lower case. Commas part the alternatives."""
    option: str = ""
    """A pattern for the option whose value is the password."""
    argument: str = ""
    """A pattern for an argument that holds the password, in its one group."""
    position: int = 0
    """Which of the arguments that are no options is the password. -1 is the last."""


_JOINED = r"""-p["']?(.{4,}?)["']?"""
COMMANDS = (
    PasswordCommand("mysql,mysqldump,mysqladmin,mysqlsh,mysqlimport,mysqlcheck", argument=_JOINED),
    PasswordCommand("mariadb,mariadb-dump,mariadb-admin,7z,7za,unrar", argument=_JOINED),
    PasswordCommand("sshpass", "-p", _JOINED),
    PasswordCommand("docker login,podman login,buildah login,skopeo login,nerdctl login", "-p"),
    PasswordCommand("oras login,registry login,az login,oc login,cf login,twine upload", "-p"),
    PasswordCommand("mongo,mongosh,mongodump,mongorestore,mongoexport,mongoimport", "-p"),
    PasswordCommand("cqlsh,cypher-shell,couchbase-cli,rabbitmqadmin,xfreerdp", "-p", r"/p:(.+)"),
    PasswordCommand("sqlcmd,bcp,isql,mosquitto_pub,mosquitto_sub,ipmitool,zip,unzip", "-P"),
    PasswordCommand("redis-cli,valkey-cli,redis-benchmark", "-a"),
    PasswordCommand("ldapsearch,ldapadd,ldapmodify,ldapwhoami,add-generic-password", "-w"),
    PasswordCommand("openssl", "-k", r"pass:(.+)"),
    PasswordCommand("sqlplus,expdp,impdp", argument=r"""[\w=]+/"?([^@"]+)"?(?:@.*)?"""),
    PasswordCommand("smbclient,rpcclient", argument=r"[\w\\/.=@-]+%(.+)"),
    PasswordCommand("ssh-keygen", "-[NP]"),
    PasswordCommand("lftp", argument=r"[\w.@-]+,(.+)"),
    PasswordCommand("htpasswd,mc alias set,net use", position=-1),
    PasswordCommand(
        "rabbitmqctl add_user,rabbitmqctl change_password,net user,wpa_passphrase", position=2
    ),
    PasswordCommand("vault login,operator unseal,add-authtoken,convertto-securestring", position=1),
)

_BY_PROGRAM = {name: command for command in COMMANDS for name in command.programs.split(",")}
_PROGRAM = rf"(?<![\w-])({'|'.join(_BY_PROGRAM)})(?:\.exe)?(?=[ \t])"
_ARGUMENT = (
    r"""(?:[ \t]|\\\r?\n)++(?![|&;#<>]{1,2}\s)"""
    r"""((?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|\[secret: [\w ]++\]"""
    r"""|(?!(?<!\\)\\[nr\r\n])[^\s"'`])++)"""
)
_MOST_ARGUMENTS = 30
_MOST_OPERANDS_IN_A_ROW = 4


def find_in_commands(text: str, lowered: str) -> Iterator[Finding]:
    if not any(name in lowered for name in _BY_PROGRAM):
        return
    starts = list(pattern(_PROGRAM).finditer(lowered))
    for start, following in zip_longest(starts, starts[1:]):
        # Each stretch is read once, however many programs a line names.
        end = following.end() if following else len(text)
        arguments = list(islice(_read_arguments(text, start.end(), end), _MOST_ARGUMENTS))
        for begin, value in _find_passwords(_BY_PROGRAM[start[1]], arguments):
            if len(value) >= 3 and is_literal(value) and not pattern(r"\d+:\d").match(value):
                yield begin, begin + len(value), "password"


def _read_arguments(text: str, position: int, end: int) -> Iterator[re.Match[str]]:
    """Up to the end of the command, or to where it turns out to be a sentence."""
    operands = 0
    while argument := pattern(_ARGUMENT).match(text, position, end):
        operands = 0 if argument[1].startswith("-") else operands + 1
        if operands > _MOST_OPERANDS_IN_A_ROW or argument[1] in ("then", "and", "find"):
            return
        yield argument
        if argument[1].endswith((",", ";", ".")):
            return
        position = argument.end()


def _find_passwords(
    command: PasswordCommand, arguments: list[re.Match[str]]
) -> Iterator[tuple[int, str]]:
    if command.option:
        for option, argument in pairwise(arguments):
            if pattern(command.option).fullmatch(option[1]):
                start, value = _unquote(argument)
                if not pattern(r"--?[a-zA-Z][a-z-]*(?:=.*)?|\d{1,5}|[a-z]{1,4}").fullmatch(value):
                    yield start, value
                break  # a later one belongs to the program that this one runs
    if command.argument:
        for start, value in map(_unquote, arguments):
            if held := pattern(command.argument).fullmatch(value):
                if not pattern(r"-p(?:rint|assword|ort|rotocol)\b.*").fullmatch(value):
                    yield start + held.start(1), held[1]
                break
    if command.position:
        operands = [
            argument
            for argument in arguments
            if not pattern(r"-[a-zA-Z-]+(?:=.*)?$").match(argument[1])
        ]
        chosen = operands[-1:] if command.position < 0 else operands[command.position - 1 :][:1]
        for start, value in map(_unquote, chosen):
            if looks_made_up(value, 8):
                yield start, value


def _unquote(argument: re.Match[str]) -> tuple[int, str]:
    start, value = argument.start(1), argument[1].rstrip(",;.")
    return (start + 1, value[1:-1]) if value[:1] in ("'", '"') else (start, value)


_NEARBY_SIGNS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "crypt", "login")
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
_LOOKS_LIKE_CODE = (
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


def find_generated(text: str, lowered: str) -> Iterator[Finding]:
    if any(sign in lowered for sign in _NEARBY_SIGNS):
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
    return (
        (is_given or bool(has_sign))
        and is_literal(value)
        and not pattern(_LOOKS_LIKE_CODE).search(value)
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


def find_named(text: str, lowered: str) -> Iterator[Finding]:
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
    """Whether the value is long and random. For a name like MAILGUN_KEY, only the value tells."""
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
    """Whether it looks like a made-up password: `blue-otter-42`, `481516`."""
    return pattern(r"(?:[A-Za-z]+-)+\d{2,}|\d{6,}").fullmatch(value) is not None and is_literal(
        value
    )
