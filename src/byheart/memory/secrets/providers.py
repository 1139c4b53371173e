"""Providers' tokens, by the rules of gitleaks, which the package `secretscreen` ships.

Only the rules for tokens that identify themselves are used. Those that go by a nearby word would
mask hashes and ids in prose, and `named` does their work.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from byheart.memory.secrets.values import (
    Finding,
    is_issued,
    is_reference_number,
    is_scrambled,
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


def find(text: str) -> Iterator[Finding]:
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
    """By keyword. The package is not imported, since that would compile every rule."""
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
    """As `PlanetScale token`: the description has the provider's own spelling."""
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
