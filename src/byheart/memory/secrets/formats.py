"""Secrets that are known by their own shape, or by the syntax around them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from byheart.memory.secrets.values import is_literal, looks_made_up, pattern

Finding = tuple[int, int, str]
"""Start, end and kind."""


def _is_issued(token: str) -> bool:
    """Issued tokens are random, unlike `sk-learn-style-names` and `ghp_xxxx`."""
    if pattern(r"(?i)x{6}|[-_]your[-_]|example(?:key)?$").search(token):
        return False
    return not pattern(r"[a-z]++(?:[-_.]++[a-z]{1,15}+\d{0,2}+)++").fullmatch(token)


def _holds_a_key(block: str) -> bool:
    inside = pattern(rf"(?:BEGIN|END) {_KEY_LABEL}").sub("", block)
    return pattern(r"[A-Za-z\d+/]{4}").search(inside) is not None


def _is_random(token: str) -> bool:
    """Two of its parts switch between letter cases and digits more often than names do."""
    switches = pattern(r"[a-z][A-Z](?![a-z]{2})|\d[A-Za-z]")
    mixed = [part for part in token.split(".") if not part.islower() and not part.isupper()]
    return sum(len(switches.findall(part)) >= 3 for part in mixed) >= 2


class Format(NamedTuple):
    kind: str
    signs: str
    """Lower-case text, one of which every match holds: far cheaper to look for than `shape`."""
    shape: str
    """Its one group is the secret."""
    confirm: Callable[[str], bool] = _is_issued


def _token(kind: str, signs: str, shape: str) -> Format:
    # Escapes count as a boundary, for tokens inside JSON strings and URLs.
    return Format(kind, signs, rf"(?a)(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))({shape})")


_KEY_LABEL = r"[A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_BODY = r"(?:[\s>#\"',]|\\+[nr])++(?:[A-Za-z\d+/=]{16,}+|[A-Za-z\d+/]*+=++|[\w-]++: [^\n\\]*+)"
_QUOTE = r"""\\?["']?"""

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
    _token("private key", "age-secret", r"AGE-SECRET-KEY-1[A-Z\d]{50,}"),
    _token("AWS key", "akia asia", r"A[KS]IA[A-Z\d]{16}\b"),
    _token("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_\w{20,}(?:\.[\w-]{10,})*"),
    _token("GitHub token", "github_pat_", r"github_pat_\w{20,}"),
    _token(
        "GitLab token",
        "glpat- gldt- glrt- glptt- glcbt- gloas-",
        r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.[a-z\d]{2}\.[a-z\d]{9})?",
    ),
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
    _token("npm token", "npm_", r"npm_[A-Za-z\d]{30,}"),
    _token("PyPI token", "pypi-ag", r"pypi-Ag[\w-]{30,}"),
    _token("Hugging Face token", "hf_", r"hf_[A-Za-z\d]{30,}"),
    _token("SendGrid key", "sg.", r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    _token("Vault token", "hvs. hvb.", r"hv[sb]\.[\w-]{20,}"),
    _token("Docker token", "dckr_", r"dckr_[po]at_[\w-]{20,}"),
    _token("DigitalOcean token", "_v1_", r"do[opr]_v1_[a-f\d]{40,}"),
    _token("Shopify token", "shpat_ shpss_ shpca_", r"shp(?:at|ss|ca)_[a-fA-F\d]{32,}"),
    _token("Telegram token", ":aa", r"(?:bot)?\d{8,12}:AA[\w-]{30,}"),
    _token("Atlassian token", "atatt3", r"ATATT3[\w=-]{30,}"),
    _token(
        "API key",
        "gsk_ xai- pplx- r8_ lin_api_ ntn_ sbp_ sb_secret_ glsa_ dapi pul- nvapi- tskey- sntry",
        r"(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|sbp_|sb_secret_|glsa_|dapi|pul-|nvapi-|sntry[su]_"
        r"|tskey-[a-z]{3,8}-\w{8,20}-)[A-Za-z\d]{28}[\w-]*",
    ),
    _token("JWT", "eyj", r"(?<![-_])eyJ[\w-]{6,}+={0,2}\.[\w=-]*+(?:\.[\w=-]++|\.(?=\.)){0,3}"),
    _token("token", ".local. .public.", r"v[1-4]\.(?:local|public)\.[\w-]{30,}(?:\.[\w-]+)?"),
    Format(
        "token",
        ".",
        r"(?a)(?:(?<![\w./\\-])|(?<=\\n))([\w-]{12,}+(?:\.[\w-]{6,}+){2,}+)(?!\.\w)",
        _is_random,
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
    Format(
        "password",
        "mysql mariadb sshpass",
        r"""(?:(?:mysql|mariadb)(?:(?!mysql|mariadb)[^\n|;&]){0,200}? -p|sshpass -p ?)"""
        r"""["']?(?!\d+:\d)([^\s"'`]{4,})""",
        is_literal,
    ),
)

_SIGNS = [(sign, format) for format in FORMATS for sign in format.signs.split()]


def find(text: str, lowered: str) -> Iterator[Finding]:
    for format in dict.fromkeys([format for sign, format in _SIGNS if sign in lowered]):
        for match in pattern(format.shape).finditer(text):
            if format.confirm(match[1]):
                yield *match.span(1), format.kind
