"""The commands that a rule forbids or restricts, as opposed to those it recommends or names."""

import re
from itertools import takewhile

from byheart.memory import shell
from byheart.memory.mentions import (
    DERIVED_FROM_CHARACTERS,
    PROGRAMS,
    RUN_VERB,
    Mention,
    head,
    mentions,
)
from byheart.records import Trigger

_FORBIDS = re.compile(
    r"\b(?:never|don['’]?t|do not|stop|avoid|not|no|instead of|rather than|nunca|jamás|en vez de"
    r"|en lugar de|(?P<german>nie|niemals|nicht|kein\w*)|statt|ne|n['’]\w+|jamais|pas|au lieu de)\b"
    r"|不要|别|禁止|不准|不能|不许|不用|而不是",
    re.IGNORECASE,
)
_FORBIDS_WHAT_WENT_BEFORE = re.compile(
    r"\b(?:(?:must|should|may) (?:not|never) (?:be )?(?:run|used)|is (?:forbidden|banned)"
    r"|nie|niemals|nicht)\b|不要用|别用|禁止|禁じ|ないで|ないこと|ではなく|じゃなく",
    re.IGNORECASE,
)
_RESTRICTS = re.compile(
    r"\b(?:only|solo|sólo|solamente|nur|uniquement|seulement)\b|只|のみ|だけ", re.IGNORECASE
)
_CONDITION = re.compile(r"\b(?:with|against|con|contra|mit|gegen|avec)\b", re.IGNORECASE)
_USE_VERB = re.compile(
    r"us(?:e|es|ar|ing)|call(?:ing)?|execut\w+|invok\w+|do|doing|try|type|with|via"
    r"|re-?run|start|launch|utili[sz]\w+|hagas|corras|con|fais|avec|用",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"an?|the|any|ever|just|plain|bare|command|again|directly|to|el|un|de|jamais|pas|plus|[再直接:]",
    re.IGNORECASE,
)
_JOINS = frozenset(["or", "nor", "and", "o", "ni", "oder", "noch", "ou", "或", "者", "和", "/"])
_EXCEPTS = re.compile(
    r"\b(?:without|unless|before|forget|skip|hesitate|afraid|ask|sin|olvides|ohne|vergiss|sans"
    r"|oublie)\b|忘",
    re.IGNORECASE,
)
"""What follows is asked for, as in `never commit without running pytest`."""
_CLAUSE_END = re.compile(r"(?:^no\b|[,;!?]|\.(?=\s)| - | but )\s|[，。；、\n]|(?<=なく)", re.I)
_REWORDINGS = {
    re.compile(r"(?:git )?force[- ]push(?:es|ing)?", re.I): "`git push --force`",
    re.compile(r"(?<!git )\bpush(?:ing)? (?:directly )?to `?(main|master)\b`?", re.I): (
        r"`git push \1`"
    ),
    # A comma in a list of commands ends no clause.
    re.compile(rf",(?= (?=`|n?or |(?:{'|'.join(sorted(PROGRAMS))}) )[^;]{{0,99}}\bn?or\b)"): " or",
}


def guards_in(text: str) -> tuple[Trigger, ...]:
    text = text[:DERIVED_FROM_CHARACTERS]
    for wording, plainer in _REWORDINGS.items():
        text = wording.sub(plainer, text)
    commands = []
    for whole in _CLAUSE_END.split(text):
        clause = _EXCEPTS.split(whole)[0]
        commands += _restricted(clause) or _forbidden(clause)
    spelled = dict.fromkeys(" ".join(words) for words in commands if words not in ([], ["git"]))
    return tuple(Trigger(on="command", pattern=pattern, guard=True) for pattern in spelled)


def _restricted(clause: str) -> list[shell.Words]:
    """`Only run X in CI` restricts X, and `only use X` recommends it."""
    if not (only := _RESTRICTS.search(clause)):
        return []
    before, after = clause[: only.start()], clause[only.end() :]
    found = list(mentions(before))
    if not found and (later := list(mentions(after))):
        verb = _verb(later[0])
        if RUN_VERB.fullmatch(verb) or (_is_used(later[0]) and _CONDITION.search(after)):
            found = _listed(later) if not _CONDITION.fullmatch(verb) else []
    return [head(one.command) for one in found]


def _forbidden(clause: str) -> list[shell.Words]:
    """`Never run pytest` forbids it, and `never mock the clock in pytest` does not."""
    if (no := _FORBIDS.search(clause)) and (later := list(mentions(clause[no.end() :]))):
        # German keeps its verb for the end.
        return [one.command for one in _listed(later) if no["german"] or _is_used(later[0])]
    if no := _FORBIDS_WHAT_WENT_BEFORE.search(clause):
        return [one.command for one in mentions(clause[: no.start()])][-1:]
    return []


def _listed(found: list[Mention]) -> list[Mention]:
    return [found[0], *takewhile(lambda one: _JOINS.issuperset(one.before), found[1:])]


def _is_used(mention: Mention) -> bool:
    verb = _verb(mention)
    return not verb or bool(RUN_VERB.fullmatch(verb) or _USE_VERB.fullmatch(verb))


def _verb(mention: Mention) -> str:
    return next((word for word in reversed(mention.before) if not _FILLER.fullmatch(word)), "")
