"""A note's triggers: those that its writer names, and those derived from what it quotes."""

# ruff: noqa: SIM905
import re
from collections.abc import Iterable, Iterator

from byheart import limits
from byheart.errors import InvalidInput
from byheart.memory.guards import guards_in, reverses
from byheart.memory.mentions import BARE_WORD, DERIVED_FROM_CHARACTERS, PROGRAMS, head, mentions
from byheart.records import Trigger

MOST_DERIVED = 8

_ERROR_CODE = re.compile(
    r"(?<![A-Za-z0-9_])(?:E(?:ACCES|ADDR[A-Z]+|CONN[A-Z]+|NO(?:ENT|SPC|MEM|TFOUND|TEMPTY|TDIR)"
    r"|PERM|PIPE|MFILE|EXIST|BUSY|ISDIR|RESOLVE|TIMEDOUT|AI_AGAIN|RR_[A-Z_]+|\d{3,4})"
    r"|(?:TS|CS|MSB|LNK|ORA-)\d{4,5}|SIG(?:SEGV|KILL|ABRT|BUS)|OOMKilled|CrashLoopBackOff"
    r"|[A-Z][A-Za-z]{1,60}(?:Error|Exception))(?![A-Za-z0-9_])"
)
_MAY_HOLD_ERROR = re.compile(r"[A-Z](?:[A-Z\d]|rror|xception|rashLoop)")
"""Far quicker to look for, and part of every error code."""
_COMMON_ERRORS = frozenset(
    f"{name}Error"
    for name in ["Assertion", "Attribute", "Key", "Runtime", "Syntax", "Type", "Value"]
)
_FILE_ENDINGS = frozenset(
    """c cc cfg conf cpp cs css csv env ex go graphql h html ini java js json jsx kt lock md mjs php
    prisma proto py rb rs scss sh sql svelte swift tf toml ts tsx txt vue xml yaml yml""".split()
)
_FILE_NAMES = frozenset(
    ["Dockerfile", "Gemfile", "Justfile", "Makefile", "Procfile", "go.mod", "go.sum"]
)


def named_triggers(spellings: Iterable[str], text: str, *, guard: bool) -> tuple[Trigger, ...]:
    """From `command:make seed` and the like. A guard that names none takes the note's commands."""
    triggers = [_named(spelling.strip(), guard) for spelling in spellings if spelling.strip()]
    if guard and not triggers:
        quoted = (" ".join(head(one.command)) for one in mentions(text[:DERIVED_FROM_CHARACTERS]))
        triggers = list(guards_in(text)) or [
            _named(f"command:{one}", True) for one in quoted if one
        ]
    if guard and not any(trigger.guard for trigger in triggers):
        raise InvalidInput("guard: needs a command or file. Give one, as `command:make seed`.")
    return _within_limit(triggers)


def replaced(
    triggers: Iterable[Trigger], plain: Iterable[str] | None, guards: Iterable[str] | None
) -> tuple[Trigger, ...]:
    """The named ones, with each sort that is not None put in place of those of its sort."""
    named = [trigger for trigger in triggers if not trigger.derived]
    for guard, spellings in ((False, plain), (True, guards)):
        if spellings is not None:
            new = [_named(one.strip(), guard) for one in spellings if one.strip()]
            if guard and not all(one.guard for one in new):
                raise InvalidInput("guards: an error cannot be stopped. Make it a trigger.")
            named = [*(one for one in named if one.guard != guard), *new]
    return _within_limit(named)


def _within_limit(triggers: list[Trigger]) -> tuple[Trigger, ...]:
    if len(triggers) > limits.TRIGGERS:
        raise InvalidInput(f"triggers: is past the limit of {limits.TRIGGERS}. Use fewer.")
    return tuple(dict.fromkeys(triggers))


def current_triggers(
    text: str, triggers: Iterable[Trigger], earlier_text: str = ""
) -> tuple[Trigger, ...]:
    """The named ones among these, and those that the text gives now.

    A guard that was taken from `earlier_text` follows the text: it moves to the commands that
    the text forbids, or ends if the text reverses it.
    """
    named = [trigger for trigger in triggers if not trigger.derived]
    if worded := _worded_guards(named, earlier_text):
        guards = guards_in(text) or worded
        named = [one for one in named if one not in worded]
        named += [one for one in guards if not reverses(text, earlier_text, one)]
    taken = {(trigger.on, trigger.pattern) for trigger in named}
    quoted = _quoted(text) if len(text) <= DERIVED_FROM_CHARACTERS else ()
    fresh = [one for one in dict.fromkeys(quoted) if (one.on, one.pattern) not in taken]
    return (*dict.fromkeys(named), *fresh[:MOST_DERIVED])


def inherited_triggers(text: str, triggers: Iterable[Trigger], earlier_text: str) -> list[Trigger]:
    """The named triggers of a note that `text` replaces, but for the guards that it reverses."""
    named = [trigger for trigger in triggers if not trigger.derived]
    if _worded_guards(named, earlier_text):
        named += guards_in(text)
    return [one for one in named if not (one.guard and reverses(text, earlier_text, one))]


def _worded_guards(named: list[Trigger], text: str) -> tuple[Trigger, ...]:
    """Those of the guards that the text itself gives."""
    if not any(one.guard for one in named):
        return ()
    return tuple(one for one in guards_in(text) if one in named)


def is_path(word: str) -> bool:
    name = word.rpartition("/")[2]
    if "://" in word or " " in word or word[:1] in "-@$~":
        return False
    if "." in name and name.rpartition(".")[2] in _FILE_ENDINGS:
        return not re.fullmatch(r"[A-Z]\w+\.js|(?:node|next|vue)\.js|process\.env", word)
    return name in _FILE_NAMES or (word.endswith(("/", "/*", "/**")) and word[0].isalpha())


def _named(spelling: str, guard: bool) -> Trigger:
    on, _, pattern = spelling.partition(":")
    if (on := on.casefold()) not in ("command", "file", "error"):
        is_error = _ERROR_CODE.fullmatch(pattern := spelling)
        on = "error" if is_error else "file" if is_path(spelling) else "command"
    pattern = " ".join(pattern.split())
    if not pattern.strip("*/ ") or len(pattern) > limits.LABEL_CHARACTERS:
        raise InvalidInput(
            f"triggers: each needs a pattern of 1 to {limits.LABEL_CHARACTERS} characters, as in "
            "`command:make seed`, `file:*.sql` or `error:ECONNRESET`."
        )
    return Trigger.model_validate({"on": on, "pattern": pattern, "guard": guard and on != "error"})


def _quoted(text: str) -> Iterator[Trigger]:
    if "`" in text or not PROGRAMS.isdisjoint(text.split()) or not text.isascii():
        for mention in mentions(text):
            if words := head(mention.command):
                yield Trigger(on="command", pattern=" ".join(words), derived=True)
    for word in text.split():
        if "." in word[:-1] or "/" in word or "file" in word:
            for path in filter(is_path, BARE_WORD.findall(word)):
                yield Trigger(on="file", pattern=re.sub(r"^\./", "", path), derived=True)
    for code in _ERROR_CODE.findall(text) if _MAY_HOLD_ERROR.search(text) else ():
        if code not in _COMMON_ERRORS:
            yield Trigger(on="error", pattern=code, derived=True)
