"""Secrets that are known by their own shape, or by the syntax around them.

Only the rules for tokens that identify themselves are used. Those that go by a nearby word would
mask hashes and ids in prose, and `named` does their work.

A provider's token is listed here only if the rules in `providers` lack it, or miss some of its
forms.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from byheart.text.secrets.values import (
    Finding,
    is_issued,
    is_literal,
    is_reference_number,
    is_scrambled,
    looks_made_up,
    pattern,
)

if TYPE_CHECKING:
    import regex


# A token holds a long run with a digit or mixed case. Most notes have none, and load no rules.
_RUN = r"[A-Za-z\d]{8,}"
_WORD = r"\S{20,}"
_BY_NEARBY_WORD = r"[\w.-]{0,50}?"
_ENDING = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
_NOT_SECRET = ("flutterwave-public-key",)
# The rules are written for an engine that never backtracks. Short stretches keep ours linear.
_LONGEST_TOKEN = 1000


class Rule(NamedTuple):
    kind: str
    shape: str
    entropy: float


def find_provider_tokens(text: str) -> Iterator[Finding]:
    for word in pattern(_WORD).finditer(text):
        if not any(map(_could_be_random, pattern(_RUN).findall(word[0]))):
            continue
        for start in range(word.start(), word.end(), _LONGEST_TOKEN):
            stretch = text[start : min(start + 2 * _LONGEST_TOKEN, word.end())]
            for begin, end, kind in _find_in(stretch):
                if begin < _LONGEST_TOKEN:
                    yield start + begin, start + end, kind


def _could_be_random(run: str) -> bool:
    return not pattern(r"[A-Z]?[a-z]++(?:[A-Z][a-z]{2,}+)*+\d?|\d+").fullmatch(run)


def _find_in(word: str) -> Iterator[Finding]:
    # Escapes count as a boundary, for tokens inside JSON strings and URLs.
    word = pattern(r"\\[nrt]|%3D|%20").sub(lambda escape: " " * len(escape[0]), word)
    lowered = word.lower()
    for keyword in [keyword for keyword in _load_rules() if keyword in lowered]:
        rules = _load_rules()[keyword]
        for rule in rules:
            for match in _compile(rule.shape).finditer(word):
                group = 1 if match.re.groups and len(match[1] or "") >= 16 else 0
                token = match[group].rstrip(".")
                is_random = _measure_entropy(token) >= rule.entropy and is_issued(token)
                if is_random and not is_reference_number(token):
                    yield match.start(group), match.start(group) + len(token), rule.kind
        if len(keyword) >= 4 and keyword[-1] in "_-":
            yield from _find_by_prefix(word, keyword, rules[0].kind)


def _find_by_prefix(word: str, prefix: str, kind: str) -> Iterator[Finding]:
    """A token that was cut short, or is of a newer length than its rule knows."""
    for match in pattern(rf"(?ai)(?<![a-z\d]){prefix}([\w-]{{20,}})").finditer(word):
        body = match[1]
        is_hex = len(prefix) > 4 and pattern(r"[a-f\d]{28,}").fullmatch(body)
        if is_issued(body) and (is_hex or is_scrambled(body)):
            yield *match.span(), kind


@functools.cache
def _load_rules() -> dict[str, list[Rule]]:
    """The providers' rules, by keyword.

    The package is not imported, since that would compile every rule.
    """
    import importlib.util
    import tomllib

    package = importlib.util.find_spec("secretscreen")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The package secretscreen is missing. Install byheart again.")
    source = Path(package.origin).with_name("gitleaks.toml").read_text(encoding="utf-8")
    rules: dict[str, list[Rule]] = {}
    for entry in tomllib.loads(source)["rules"]:
        shape, name = entry.get("regex", ""), entry["id"]
        if "path" in entry or _BY_NEARBY_WORD in shape or name.startswith(("curl-", *_NOT_SECRET)):
            continue
        # In prose, a token also ends at a full stop, a comma or a bracket.
        shape = shape.replace(_ENDING, r"(?![A-Za-z\d])").replace(r"\z", r"\Z")
        rule = Rule(_name_kind(name, entry["description"]), shape, entry.get("entropy", 0))
        for keyword in entry["keywords"]:
            rules.setdefault(keyword, []).append(rule)
    return rules


def _name_kind(name: str, description: str) -> str:
    """A kind's name, such as `PlanetScale token`.

    The description has the provider's own spelling.
    """
    provider = name.partition("-")[0]
    at = description.lower().find(provider)
    spelt = description[at : at + len(provider)] if at >= 0 else provider.capitalize()
    return f"{spelt} {'key' if name.endswith('-key') else 'token'}"


@functools.cache
def _compile(shape: str) -> "regex.Pattern[str]":
    import regex  # unlike `re`, it knows POSIX classes and flags in mid-pattern

    return regex.compile(shape, regex.ASCII)


def _measure_entropy(token: str) -> float:
    shares = (count / len(token) for count in Counter(token).values())
    return -sum(share * math.log2(share) for share in shares)


def _holds_a_key(block: str) -> bool:
    inside = pattern(rf"(?:BEGIN|END) {_KEY_LABEL}").sub("", block)
    return pattern(r"[A-Za-z\d+/]{4}").search(inside) is not None


def _is_random(token: str) -> bool:
    """Two of its parts switch between letter cases and digits more often than names do."""
    switches = pattern(r"[a-z][A-Z](?![a-z]{2})|\d[A-Za-z]")
    mixed = [part for part in token.split(".") if not part.islower() and not part.isupper()]
    return sum(len(switches.findall(part)) >= 3 for part in mixed) >= 2


def _is_made_up(value: str) -> bool:
    return looks_made_up(value, 6)


class Format(NamedTuple):
    kind: str
    signs: str
    """Lower-case text, one of which every match holds: far cheaper to look for than `shape`."""
    shape: str
    """Its one group is the secret."""
    confirm: Callable[[str], bool] = is_issued


def _token(kind: str, signs: str, shape: str) -> Format:
    # Escapes count as a boundary, for tokens inside JSON strings and URLs.
    return Format(kind, signs, rf"(?a)(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))({shape})")


_KEY_LABEL = r"[A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_BODY = r"(?:[\s>#\"',]|\\+[nr])++(?:[A-Za-z\d+/=]{16,}+|[A-Za-z\d+/]*+=++|[\w-]++: [^\n\\]*+)"
_QUOTE = r"""\\?["']?"""
_QUOTED = r"""["']([^\s"']{6,200})["']"""
_USER = r"(?<![\w./:-])[\w.-]{1,60}+"
_COOKIE = r"((?=[\w%+/.=|-]{0,40}?[\dA-Z])[\w%+/.=|-]{16,}+)"

FORMATS = (
    Format(
        "private key",
        "private",
        # A block that was cut short ends where its encoded lines do.
        rf"(-{{4,5}} ?BEGIN {_KEY_LABEL}"
        rf"(?:(?:(?!-{{4}} ?(?:BEGIN|END) )[\s\S])*+-{{4,5}} ?END {_KEY_LABEL}|(?:{_KEY_BODY})++))",
        _holds_a_key,
    ),
    Format("private key", "private-lines", rf"Private-Lines: \d+\s+(\S{{16,}}+(?:{_KEY_BODY})*+)"),
    _token("AWS key", "akia asia", r"A[KS]IA[A-Z\d]{16}\b"),
    _token("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_\w{20,}(?:\.[\w-]{10,})*"),
    _token("GitLab token", "glpat- glrt-", r"gl(?:pat|rt)-[\w-]{20,}(?:\.[a-z\d]{2}\.[a-z\d]{9})?"),
    _token("Slack token", "xox xapp-", r"(?:xoxe\.)?(?:xox[a-z]|xapp)-[A-Za-z\d-]{10,}"),
    Format("webhook", "hooks.slack", r"hooks\.slack\.com/[a-z]+/([A-Za-z\d/]{20,})"),
    Format("webhook", "/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})"),
    _token("Anthropic key", "sk-ant-", r"sk-ant-[\w-]{20,}"),
    _token("OpenRouter key", "sk-or-", r"sk-or-v\d-\w{20,}"),
    _token("OpenAI key", "sk-", r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z\d]{20}[\w-]*)"),
    _token("Google key", "aiza gocspx-", r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}"),
    _token("Google token", "ya29. 1//0", r"(?:ya29\.|1//0)[\w-](?:\.?[\w-]){20,}"),
    _token(
        "Stripe key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z\d]{16,}"
    ),
    _token("PyPI token", "pypi-ag", r"pypi-Ag[\w-]{30,}"),
    _token("Hugging Face token", "hf_", r"hf_[A-Za-z\d]{30,}"),
    _token("SendGrid key", "sg.", r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    _token("Vault token", "hvs. hvb.", r"hv[sb]\.[\w-]{20,}"),
    _token("Docker token", "dckr_", r"dckr_[po]at_[\w-]{20,}"),
    _token("Telegram token", ":aa", r"(?:bot)?\d{8,12}:AA[\w-]{30,}"),
    _token("Atlassian token", "atatt3", r"ATATT3[\w=-]{30,}"),
    _token(
        "API key",
        "gsk_ xai- r8_ sbp_ sb_secret_ nvapi- tskey- sntrys_ tvly- lsv2_ nrak- tfp_ dp.st.",
        r"(?:gsk_|xai-|r8_|sbp_|sb_secret_|nvapi-|sntrys_|tvly-(?:[a-z]{3,4}-)?|lsv2_[a-z]{2}_|NRAK-"
        r"|tfp_|dp\.st\.(?:[\w-]{2,35}\.)?|tskey-[a-z]{3,8}-\w{8,20}-)[A-Za-z\d]{27}[\w-]*",
    ),
    _token("API key", "re_", r"re_[A-Za-z\d]{8}_[A-Za-z\d]{24}\b"),
    _token("JWT", "eyj", r"(?<![-_])eyJ[\w-]{6,}+={0,2}\.[\w=-]*+(?:\.[\w=-]++|\.(?=\.)){0,3}"),
    _token("token", ".local. .public.", r"v[1-4]\.(?:local|public)\.[\w-]{30,}(?:\.[\w-]+)?"),
    Format(
        "token",
        ".",
        r"(?a)(?:(?<![\w./\\-])|(?<=\\n))([\w-]{12,}+(?:\.[\w-]{6,}+){2,}+)(?!\.\w)",
        _is_random,
    ),
    Format(
        "key",
        ".",
        r"(?<![\w./-])([a-f\d]{32}\.[A-Za-z\d]{16})(?![\w-])",  # an id and its secret
        lambda key: not key.islower(),
    ),
    Format(
        "password",
        "://",
        r"://[^\s:/?#\"'<>\[]{0,200}+:(?!\d{1,5}[/?#])((?:(?!://)[^\s\"<>/]){1,500}"
        r"|(?:(?!://)[^\s\"<>@]){1,500})@(?=[\w\[${<])",
        is_literal,
    ),
    Format("token", "://", r"://([\w.-]{20,}+):?@", lambda user: looks_made_up(user, 20)),
    Format("signature", "sig= signature=", r"(?i)[?&](?:sig|x-\w+-signature)=([\w%+/=-]{20,})"),
    Format(
        "authorization",
        "authorization",
        rf"(?i)authorization{_QUOTE}\]?[ \t]*[:=,][ \t]*{_QUOTE}(?:bearer|basic|token|bot|api-?key)"
        r"[ \t]+([\w+/~=|:-](?:\.?[\w+/~=|:-]){5,})",
        lambda value: is_literal(value) and not pattern(r"[A-Z]?[a-z_.]+|[A-Z_]+").fullmatch(value),
    ),
    Format(
        "authorization",
        "bearer",
        r"(?i)bearer[ \t]+((?:\.?[\w+/~=|-])+)",
        lambda value: looks_made_up(value, 12),
    ),
    Format(
        "password",
        "curl",
        r"""curl (?:(?!curl )(?:\\\r?\n|[^\n|])){0,500}?(?<= )(?:-u ?|--user[ =])["']?"""
        r"""[^\s:"']{1,200}:([^\s"'`]+)""",
        is_literal,
    ),
    # Connection strings without a scheme: Go's, Oracle's, a bare address and a line of .pgpass.
    Format("password", "@tcp( @unix(", rf"{_USER}:(\S{{1,200}}?)@(?:tcp|unix)\(", is_literal),
    Format("password", "jdbc:oracle", r"jdbc:oracle:\w+:\w{1,60}/([^\s@]{1,200})@", is_literal),
    Format(
        "password",
        "@",
        rf"(?!mailto:|npm:|sip:){_USER}:([^\s/:@]{{6,100}}+)@(?!sha\d|v?\d+(?:\.\d+){{0,2}}(?![.\d]))"
        r"[\w-]++[.:/]\w",
        _is_made_up,
    ),
    Format(
        "password",
        ":543 :643 :*:",
        r"(?<!\S)[\w.*-]++:(?:[56]43\d|\*):[\w*-]++:[\w*-]++:(\S{4,})",
        is_literal,
    ),
    Format(
        "password",
        "identified password",
        r"(?i)(?:identified(?: with \w{1,40})? by|(?:with|encrypted|login|superuser) password)"
        r" +N?'([^'\s]{3,200})'(?![ ][a-z]++\.)",
        is_literal,
    ),
    Format("password", "identified by", r'IDENTIFIED BY "?([^\s"\';]{6,200})', _is_made_up),
    Format(
        "password",
        "auth login credential getconnection",
        r"(?i)(?:auth|login|authenticate|credentials?|getconnection)(?: ?= ?)?\("
        rf"(?:[^,()\n]{{1,200}}+, ?){{1,2}}{_QUOTED}\)",
        _is_made_up,
    ),
    Format(
        "password",
        "login cred account anmeld",
        r"(?i)\b(?:logins?|creds|credentials|account)(?: (?:is|are|with|as))?:? `?[\w.@-]{2,60}+`?"
        r"(?: / |[:/])`?([^\s`/]{8,100}+)(?![^\s`])",
        lambda value: _is_made_up(value) and not pattern(r"[a-z]+\d|[a-f\d-]+").fullmatch(value),
    ),
    Format(
        "password",
        "chpasswd -stdin --with-token",
        r"""(?:echo|printf)(?: -n)? ["']?(?:\w{1,32}:)?([^\s"']{4,500}+)["']? ?\| ?"""
        r"[^|\n]{0,200}?(?:chpasswd|-stdin|--with-token)",
        is_literal,
    ),
    Format(
        "cookie",
        "sess sid remember",
        r"(?i)(?:sess(?:ion)?id|(?<![a-z])sid|_session|remember_?me)"
        rf"""(?:=|["']: ?["']){_COOKIE}""",
        lambda value: _is_made_up(value) and not is_reference_number(value),
    ),
    Format(
        "password",
        "-p",  # of any program, since it follows the user's name
        r"""(?<= )(?:-[uU]|--user(?:name)?) [^\s|;&]{1,80}+ -[pP] ["']?([^\s"'`]{6,200})""",
        lambda value: _is_made_up(value) and not pattern(r"[\d.:]+(?:/\w+)?").fullmatch(value),
    ),
    Format(
        "password",
        "-a --auth -u cred",
        r"""(?<= )(?:-[au]|--[\w-]{0,20}(?:auth|user|creds))[ =]["']?[\w.@-]{1,60}+:"""
        r"""([^\s"'`/]{6,200})""",
        _is_made_up,
    ),
    Format(
        "password",
        "connect( pdo( auth(",
        r"""(?i)(?:connect|pdo|auth)\((?:[^,()\n]{1,200}+, ?){1,2}(?:Some\()?""" + _QUOTED,
        lambda value: is_scrambled(value) and _is_made_up(value),
    ),
    Format("key", "code=", r"[?&]code=([\w%+/=-]{30,})", is_scrambled),
)

_LISTS = (
    # A sign, the kind, a pattern for a list whose values are all secret, and one for a value.
    ("cookie", "cookie", r"(?i)cookie[\"']?(?:: ?| [\"'])[^\n]++", rf"={_COOKIE}"),
    ("curl", "cookie", r" -b [\"'][^\n\"']++", rf"={_COOKIE}"),
    (
        "kind: secret",
        "secret",
        r"(?m)^ *+(?:stringD|d)ata:\r?(?:\n ++[\w.-]++: \S++\r?)++",
        r""": ["']?([^\s"']{8,})""",
    ),
)

_SIGNS = [(sign, format) for format in FORMATS for sign in format.signs.split()]


def find_formats(text: str, lowered: str) -> Iterator[Finding]:
    for format in dict.fromkeys([format for sign, format in _SIGNS if sign in lowered]):
        for match in pattern(format.shape).finditer(text):
            if format.confirm(match[1]):
                yield *match.span(1), format.kind
    for sign, kind, whole, value in _LISTS:
        for listed in pattern(whole).finditer(text) if sign in lowered else ():
            for match in pattern(value).finditer(text, *listed.span()):
                if _is_made_up(pattern(r"%[\dA-F]{2}").sub("-", match[1])):
                    yield *match.span(1), kind
