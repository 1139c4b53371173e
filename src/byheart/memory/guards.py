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
_LIFTS = re.compile(
    r"\b(?:(?:no longer|not) (?:forbidden|banned|dangerous|blocked)|(?:is|was|been) lifted"
    r"|(?:ban|rule) (?:\S+ ){0,6}no longer (?:applies|holds))\b",
    re.IGNORECASE,
)
_ALLOWS = re.compile(
    r"\b(?:(?:is|are|it['’]s) (?:now |again )?(?:fine|ok|okay|safe|allowed|permitted)"
    r"|(?:you|we|agents) (?:can|may)|(?:can|may) (?:now )?be (?:run|used|edited)|feel free"
    r"|erlaubt|permitid[oa]|autorisée?)\b|可以|允许|てもよい|てもいい",
    re.IGNORECASE,
)
_LIMITS = re.compile(
    r"\b(?:if|when|once|after|except|until|nobody|none)\b|n['’]t\b|cannot|不", re.I
)
_INSTEAD = re.compile(r"\b(?:instead of|rather than)\b", re.IGNORECASE)
_PLACE = re.compile(
    r"\b(?:in|from|on|via|through|against) (?:an? |the |your )?+(?!this|now|every|all|any)(\w+)",
    re.I,
)
"""`Run it in CI` leaves a ban on running it from a laptop as it is."""
_OPENS_AN_ORDER = re.compile(r"always|please|now|we|you|should|must|from|on|instead", re.I)


def reverses(text: str, earlier_text: str, guard: Trigger) -> bool:
    """Whether the text allows what the guard stops, where the earlier one did not."""
    return _permits(text, guard, earlier_text) and not _permits(earlier_text, guard, earlier_text)


def _permits(text: str, guard: Trigger, ban: str) -> bool:
    """Whether the text allows or asks for it, in the cases of the ban. In doubt it does not."""
    name = re.compile(rf"(?<![\w-]){re.escape(guard.pattern)}(?![\w-])", re.IGNORECASE)
    action = re.compile(rf"\b{re.escape(guard.pattern.split()[-1].strip('-').rstrip('e'))}", re.I)
    # `Use X instead of Y` limits only Y.
    clauses = [_INSTEAD.split(clause)[0] for clause in _clauses(text)]
    prose = [clause for clause in clauses if not any(mentions(clause))]
    about = [*filter(name.search, clauses), *filter(action.search, prose)]  # `Seeding is safe`
    if any(_LIFTS.search(clause) and not _is_limited(_LIFTS.sub("", clause)) for clause in about):
        return True
    # In `Run it in CI, never from a laptop`, the ban that names no command is about this one.
    if any(_is_limited(_LIFTS.sub("", clause)) for clause in about + prose):
        return False
    places = (place.lower() for clause in about for place in _PLACE.findall(clause))
    if guard in guards_in(text) or any(place not in ban.lower() for place in places):
        return False
    return any(_ALLOWS.search(clause) or _orders(clause, name) for clause in about)


def _is_limited(clause: str) -> bool:
    wordings = (_FORBIDS, _FORBIDS_WHAT_WENT_BEFORE, _RESTRICTS, _EXCEPTS, _LIMITS)
    return any(wording.search(clause) for wording in wordings)


def _orders(clause: str, name: re.Pattern[str]) -> bool:
    """`Always use X` does, and `Running X wipes the data` does not."""
    first = next(mentions(clause), None)
    if not first or not name.search(command := " ".join(first.command)):
        return False
    if len(first.command) > 2 and not name.fullmatch(command):  # only with these options
        return False
    verb = _verb(first)
    rest = [word for word in first.before if word != verb and not _FILLER.fullmatch(word)]
    is_order = bool(verb) and _is_used(first) and not verb.lower().endswith("ing")
    return is_order and all(map(_OPENS_AN_ORDER.fullmatch, rest))


def _clauses(text: str) -> list[str]:
    text = text[:DERIVED_FROM_CHARACTERS]
    for wording, plainer in _REWORDINGS.items():
        text = wording.sub(plainer, text)
    return _CLAUSE_END.split(text)


def guards_in(text: str) -> tuple[Trigger, ...]:
    commands = []
    for whole in _clauses(text):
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
