"""A note's triggers: those that its writer names, and those derived from what it quotes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from byheart import limits
from byheart.domain.records import Trigger
from byheart.errors import InvalidInput
from byheart.text import shell

# ruff: noqa: SIM905


_TOOLS = shell.WITH_SUBCOMMANDS | shell.WITH_TARGETS
_SPECIFIC = frozenset(
    """ansible-playbook biome black cmake cypress eslint ffmpeg flake8 gofmt golangci-lint isort
    jest mocha mypy nox pg_dump pg_restore phpunit playwright pre-commit prettier psql pylint
    pyright pytest redis-cli rspec rsync rubocop ruff tox tsc vite vitest webpack""".split()
)
"""Worth a note by their name alone."""
_GENERAL = frozenset(
    """bash chmod chown cp curl dd java kill killall ln mv node npx php pkill python python3 rm ruby
    scp sh ssh sudo tar wget""".split()
)
"""Run too often to be worth a note without their arguments."""
PROGRAMS = _TOOLS | _SPECIFIC | _GENERAL
_ALSO_WORDS = frozenset(
    """black brew bundle gem go java just kill make mix node task turbo""".split()
)
_GROUPS = frozenset(["run", "compose", "exec", "pr", "db", "migrate", "s3", "mod"])
"""Subcommands that say nothing without the word after them."""
_VERBS = frozenset(
    """add apply build checkout ci clean commit compose delete deploy destroy down downgrade exec
    fetch import init install merge migrate plan prune publish pull push rebase release remove reset
    restart restore rm rollout run seed stash switch sync system tag test uninstall up update
    upgrade""".split()
)
"""Subcommands that are taken for such even without backticks."""
_SMALL_WORDS = frozenset(
    """a an and as at for here if in is it on only or sure that the this to when with""".split()
)

_NOT_PROGRAMS = shell.LOOKING | frozenset(
    """and any assert async await break case catch class const continue date def default defer done
    else enum eval except exit export extends false final finally for from func function import
    id if in interface is it lambda let local main master new nil not null open
    package pass print private pub public raise read require return select self set source static
    struct super switch test this throw true try unsafe use var void with yield""".split()
)
"""Keywords of languages, and words that a shell line holds all the time."""

_CODE = re.compile(r"```[^\n`]*+\n([^`]*+)```|`([^`\n]++)`")
BARE_WORD = re.compile(r"(?<![.=:@+-])[\w./*=:@+-]*[\w/*]|[^\s\w]|[^\x00-\x7f]", re.ASCII)
_NAME = re.compile(r"[a-z][\w:.-]*", re.ASCII)
_PROGRAM_NAME = re.compile(r"[a-z][a-z-]+(?:\d[a-z]*)?")
_PLAIN_WORDS = re.compile(r"[\w ./:@-]+")
_QUOTED_NAME = re.compile(rf"`({_PROGRAM_NAME.pattern})`")
_PLACEHOLDER = re.compile(r"(?:[${\[…]|\.\.\.)[^/]*")
RUN_VERB = re.compile(r"(?i:run|running|ejecut\w*|lanc\w*|exécut\w*|führe?)|行|跑")


@dataclass(frozen=True, slots=True)
class CommandMention:
    """A command that a note's text mentions, with the words around it."""

    command: shell.Words
    before: list[str]
    """The words since the last command."""


def mentions(text: str) -> Iterator[CommandMention]:
    """The commands that a text mentions."""
    before: list[str] = []
    pieces = _CODE.split(text)
    for place in range(0, len(pieces), 3):
        words, at = BARE_WORD.findall(pieces[place]), 0
        while at < len(words):
            is_run = bool(before and RUN_VERB.fullmatch(before[-1]))
            if words[at] in ("./gradlew", "./mvnw"):
                words[at] = shell.program(words[at])
            command = _bare_command(words[at : at + 8], is_run) if words[at] in PROGRAMS else []
            if command[1:] or (command and command[0] not in _ALSO_WORDS):
                yield CommandMention(command, before)
                before = []
            else:
                before.append(words[at])
            at += len(command) or 1
        code = "".join(filter(None, pieces[place + 1 : place + 3]))
        for words in shell.commands_in(code):
            words = shell.strip_wrappers(words[words[0] == "$" :])
            words = list(takewhile(lambda word: not _PLACEHOLDER.fullmatch(word), words))
            if words and (_is_command(words) or _is_unknown_command(words, code, before)):
                yield CommandMention(words, before)
                before = []


def _is_command(words: shell.Words) -> bool:
    if shell.program(words[0]) in PROGRAMS or words[0].startswith(("./", "bin/", "scripts/")):
        return True
    has_flag = any(re.match(r"--?[a-z]", word) for word in words)
    edits_in_place = words[:2] == ["sed", "-i"]
    is_name = bool(_NAME.fullmatch(words[0])) and words[0] not in shell.LOOKING
    return edits_in_place or (has_flag and is_name)


def _is_unknown_command(words: shell.Words, code: str, before: list[str]) -> bool:
    """Whether quoted words read as a command: `fastlane beta`, or "run `xcodebuild`"."""
    if words[0] in _NOT_PROGRAMS or not _PLAIN_WORDS.fullmatch(code):
        return False
    verb = _verb(CommandMention(words, before))
    if RUN_VERB.fullmatch(verb):
        return bool(_NAME.fullmatch(words[0]))
    is_plain = len(words) <= 3 and _SMALL_WORDS.isdisjoint(words) and not _ERROR_WORD.search(code)
    is_used = len(words) > 1 or verb.lower() in ("use", "using")
    return is_plain and is_used and bool(_PROGRAM_NAME.fullmatch(words[0]))


def _bare_command(words: shell.Words, is_run: bool) -> shell.Words:
    command = words[:1]
    for word in words[1:]:
        may_follow = command[-1] in _TOOLS or command[-1] in _GROUPS
        is_target = is_run and may_follow and _NAME.fullmatch(word) and word not in _SMALL_WORDS
        is_verb = may_follow and word in _VERBS
        if not (is_verb or is_target or re.match(r"--?[A-Za-z]", word)):
            break
        command.append(word)
    return command


def head(words: shell.Words) -> shell.Words:
    """The words that identify a command, whatever its options. Empty if that is too common."""
    name = shell.program(words[0])
    if name in _GENERAL:
        return words[:3] if len(words) > 1 else []
    if name in shell.LOOKING:
        return words[:2]
    if name not in _TOOLS:
        has_subcommand = name not in _SPECIFIC and words[1:] and _PROGRAM_NAME.fullmatch(words[1])
        return words[: 2 if has_subcommand and "/" not in words[0] else 1]
    names = list(takewhile(_NAME.fullmatch, words[1:3]))
    if not names:
        return words[:2] if len(words) > 1 else []
    return [words[0], *(names if names[0] in _GROUPS else names[:1])]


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
_PUSH_TO = r"(?<!git )\bpush(?:ing)? (?:directly |straight )?(?:on)?to (?:the )?"
_BRANCH = r"`?(main|master|develop|trunk|(?<=`)[\w./*-]+(?=`)|(?<=the )[\w./-]+(?= branch))\b`?"
_REWORDINGS = {
    re.compile(r"(?:git )?force[- ]push(?:es|ing)?", re.I): "`git push --force`",
    re.compile(rf"{_PUSH_TO}{_BRANCH} n?or {_BRANCH}", re.I): r"`git push \1` or `git push \2`",
    re.compile(rf"{_PUSH_TO}{_BRANCH}", re.I): r"`git push \1`",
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
_CHANGE = re.compile(r"\b(?:now|again|no longer|any ?more|instead of|after all)\b", re.IGNORECASE)
_PLACE = re.compile(
    r"\b(?:in|from|on|via|through|against) (?:an? |the |your )?+(?!this|now|every|all|any)(\w+)",
    re.I,
)
"""`Run it in CI` leaves a ban on running it from a laptop as it is."""
_OPENS_AN_ORDER = re.compile(r"always|please|now|we|you|should|must|from|on|instead", re.I)


def reverses(text: str, earlier_text: str, guard: Trigger) -> bool:
    """Whether the text allows what the guard stops, where the earlier one did not."""
    return _permits(text, guard, earlier_text) and not _permits(earlier_text, guard, earlier_text)


def states_a_change(text: str) -> bool:
    """Whether the text says that things differ from before, as `pip is fine again` does."""
    return bool(_CHANGE.search(text) or _LIFTS.search(text))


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
    text = text[: limits.SHORT_NOTE_CHARACTERS]
    for wording, plainer in _REWORDINGS.items():
        text = wording.sub(plainer, text)
    return _CLAUSE_END.split(text)


def guards_in(text: str) -> tuple[Trigger, ...]:
    """The commands that a text forbids or restricts."""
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
    return [head(mention.command) for mention in found]


def _forbidden(clause: str) -> list[shell.Words]:
    """`Never run pytest` forbids it, and `never mock the clock in pytest` does not."""
    if (no := _FORBIDS.search(clause)) and (later := list(mentions(clause[no.end() :]))):
        # German keeps its verb for the end.
        return [mention.command for mention in _listed(later) if no["german"] or _is_used(later[0])]
    if no := _FORBIDS_WHAT_WENT_BEFORE.search(clause):
        return [mention.command for mention in mentions(clause[: no.start()])][-1:]
    return []


def _listed(found: list[CommandMention]) -> list[CommandMention]:
    return [found[0], *takewhile(lambda mention: _JOINS.issuperset(mention.before), found[1:])]


def _is_used(mention: CommandMention) -> bool:
    verb = _verb(mention)
    return not verb or bool(RUN_VERB.fullmatch(verb) or _USE_VERB.fullmatch(verb))


def _verb(mention: CommandMention) -> str:
    return next((word for word in reversed(mention.before) if not _FILLER.fullmatch(word)), "")


# ruff: noqa: SIM905


MOST_DERIVED = 8

_ERROR_CODE = re.compile(
    r"(?<![A-Za-z0-9_])(?:E(?:ACCES|ADDR[A-Z]+|CONN[A-Z]+|NO(?:ENT|SPC|MEM|TFOUND|TEMPTY|TDIR)"
    r"|PERM|PIPE|MFILE|EXIST|BUSY|ISDIR|RESOLVE|TIMEDOUT|AI_AGAIN|RR_[A-Z_]+|\d{3,4})"
    r"|(?:TS|CS|MSB|LNK|ORA-)\d{4,5}|SIG(?:SEGV|KILL|ABRT|BUS)|OOMKilled|CrashLoopBackOff"
    r"|[A-Z]{2,20}_ERR(?:OR)?_[A-Z0-9_]+|[A-Z][A-Za-z]{1,60}(?:Error|Exception)"
    r"|(?!Set|Get|With|Is|On)[A-Z][A-Za-z]{1,60}(?:Timeout|Refused|Denied|NotFound|NotExist|Exists"
    r"|Exceeded|Failed|Failure|Violation|Warning|Invalid|Disconnected|Unavailable|Configured)"
    r"|Err[A-Z][A-Za-z]{3,60})(?![A-Za-z0-9_])"
)
_MAY_HOLD_ERROR = re.compile(r"[A-Z](?:[A-Z\d]|[a-z]+[A-Z])")
"""Far quicker to look for, and part of every error code."""
_COMMON_ERRORS = frozenset(
    f"{name}Error"
    for name in ["Assertion", "Attribute", "Key", "Runtime", "Syntax", "Type", "Value"]
)
_BROAD_ERRORS = re.compile(
    r"(?:Connection|FileNotFound|Import|Index|Integrity|IO|ModuleNotFound|Name|NoMethod|Operational"
    r"|OS|Permission|Programming|Range|Reference|Timeout|Validation)Error"
    r"|(?:ClassNotFound|Illegal\w+|InvalidOperation|IO|NullPointer|Runtime)Exception"
)
"""They have many causes, which the message after them tells apart."""
_RAISED = re.compile(
    r"\b(?:raise[sd]?|throws?|threw|(?:fail|crash|die)\w* with) (?:an? )?`?(?:\w+\.)*"
    r"([A-Z][a-z]+[A-Z]\w+)\b(?!`?:)"
)
_ERROR_WORD = re.compile(
    r"error|exception|\b(?:fail|panic|fatal|crash|cannot|can't|could not|unable|invalid|denied"
    r"|refused|not (?:found|defined|allowed)|no such|already|unexpected|undefined|unknown|missing"
    r"|timed out|too many|exceeded|only allowed|does not|did not)",
    re.IGNORECASE,
)
_QUOTATION = re.compile(r'`([^`\n]+)`|(?<!\w)["“]([^"”\n]+)["”]')
_UNQUOTED_MESSAGE = re.compile(
    r"\b(?P<kind>[A-Z]\w+(?:Error|Exception)|panic|fatal(?: error)?): "
    r"(?P<message>(?:[^\s,;]*[^\s,;.] ){0,3}[^\s,;]*[^\s,;.])"
    r"""(?P<value>(?: [\w(]+){0,3}? ['"][^'"\s]+['"])?"""
)
"""Prose does not show where a message ends, so its first words and first value stand for it."""
_PLACEHOLDER_VALUE = re.compile(
    r"""(?<=['"])(?:\w{1,2}|foo|bar|xxx)(?=['"])|<\w+>|\.\.\.|…|\b0x[0-9a-f]+\b"""
)
_MESSAGE_WORDS = 12
_TELLING_WORDS = 6
"""A message of this many words is known without its numbers."""
_FILE_ENDINGS = frozenset(
    """c cc cfg conf cpp cs css csv env ex go graphql h html ini java js json jsx kt lock md mjs php
    prisma proto py rb rs scss sh sql svelte swift tf toml ts tsx txt vue xml yaml yml""".split()
)
_FILE_NAMES = frozenset(
    ["Dockerfile", "Gemfile", "Justfile", "Makefile", "Procfile", "go.mod", "go.sum"]
)


def named_triggers(spellings: Iterable[str], text: str, *, guard: bool) -> tuple[Trigger, ...]:
    """Parse `command:make seed` and the like. A guard that names none takes the note's commands."""
    triggers = [_named(spelling.strip(), guard) for spelling in spellings if spelling.strip()]
    if guard and not triggers:
        quoted = (
            " ".join(head(mention.command))
            for mention in mentions(text[: limits.SHORT_NOTE_CHARACTERS])
        )
        triggers = list(guards_in(text)) or [
            _named(f"command:{trigger}", True) for trigger in quoted if trigger
        ]
    if guard and not any(trigger.guard for trigger in triggers):
        raise InvalidInput("`guard` needs a command or file. Give one, as `command:make seed`.")
    return _within_limit(triggers)


def replace_triggers(
    triggers: Iterable[Trigger], plain: Iterable[str] | None, guards: Iterable[str] | None
) -> tuple[Trigger, ...]:
    """Replace the named triggers, the guards or both. None leaves that sort as it is."""
    named = [trigger for trigger in triggers if not trigger.derived]
    for guard, spellings in ((False, plain), (True, guards)):
        if spellings is not None:
            new = [_named(spelling.strip(), guard) for spelling in spellings if spelling.strip()]
            if guard and not all(trigger.guard for trigger in new):
                raise InvalidInput(
                    "An error cannot be stopped. Move it from `guards` to `triggers`."
                )
            named = [*(trigger for trigger in named if trigger.guard != guard), *new]
    return _within_limit(named)


def _within_limit(triggers: list[Trigger]) -> tuple[Trigger, ...]:
    if len(triggers) > limits.TRIGGERS:
        raise InvalidInput(f"`triggers` is past the limit of {limits.TRIGGERS}. Use fewer.")
    return tuple(dict.fromkeys(triggers))


def current_triggers(
    text: str, triggers: Iterable[Trigger], earlier_text: str = ""
) -> tuple[Trigger, ...]:
    """The named triggers among these, and those derived from the text as it is now.

    A guard that was taken from `earlier_text` follows the text: it moves to the commands that
    the text forbids, or ends if the text reverses it.
    """
    named = [trigger for trigger in triggers if not trigger.derived]
    if worded := _worded_guards(named, earlier_text):
        guards = guards_in(text) or worded
        named = [trigger for trigger in named if trigger not in worded]
        named += [trigger for trigger in guards if not reverses(text, earlier_text, trigger)]
    taken = {(trigger.on, trigger.pattern) for trigger in named}
    quoted = _quoted(text) if len(text) <= limits.SHORT_NOTE_CHARACTERS else ()
    fresh = [
        trigger for trigger in dict.fromkeys(quoted) if (trigger.on, trigger.pattern) not in taken
    ]
    return (*dict.fromkeys(named), *fresh[:MOST_DERIVED])


def inherited_triggers(text: str, triggers: Iterable[Trigger], earlier_text: str) -> list[Trigger]:
    """The named triggers of a note that `text` replaces, but for the guards that it reverses."""
    named = [trigger for trigger in triggers if not trigger.derived]
    if _worded_guards(named, earlier_text):
        named += guards_in(text)
    return [
        trigger
        for trigger in named
        if not (trigger.guard and reverses(text, earlier_text, trigger))
    ]


def _worded_guards(named: list[Trigger], text: str) -> tuple[Trigger, ...]:
    """The named guards that the text itself also gives."""
    if not any(trigger.guard for trigger in named):
        return ()
    return tuple(trigger for trigger in guards_in(text) if trigger in named)


def is_path(word: str) -> bool:
    name = word.replace("\\", "/").rpartition("/")[2]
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
    if not pattern.strip("!*/ ") or len(pattern) > limits.LABEL_CHARACTERS:
        raise InvalidInput(
            f"`triggers` need patterns of 1 to {limits.LABEL_CHARACTERS} characters, as in "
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
    for error in _quoted_errors(text):
        yield Trigger(on="error", pattern=error, derived=True)
    # Any quoted name may be a program. If it is none, its trigger never fires.
    for name in _QUOTED_NAME.findall(text):
        if name not in _NOT_PROGRAMS and name not in PROGRAMS and not shell.is_wrapper(name):
            yield Trigger(on="command", pattern=name, derived=True)


def _quoted_errors(text: str) -> Iterator[str]:
    """The messages that a note quotes, and the codes and classes that it names without one."""
    rest = text
    if _ERROR_WORD.search(text):
        for quotation in _QUOTATION.finditer(text):
            if _is_message(said := quotation[1] or quotation[2], is_code=bool(quotation[1])):
                yield _message_pattern(said)
                # A class has other messages. A code such as EADDRINUSE means one thing.
                rest = rest.replace(quotation[0], " ".join(filter(str.isupper, said.split())))
        for found in _UNQUOTED_MESSAGE.finditer(rest):
            yield _message_pattern(found[0])
            if _BROAD_ERRORS.fullmatch(found["kind"]):
                rest = rest.replace(found[0], "")
    if _MAY_HOLD_ERROR.search(rest):
        names = _ERROR_CODE.findall(rest) + _RAISED.findall(rest)
        yield from (name for name in names if name not in _COMMON_ERRORS)


def _is_message(said: str, *, is_code: bool) -> bool:
    if re.match(r"[\w.]*(?:Error|Exception): \S", said):
        return True
    if len(said.split()) < 3 or not re.search(r"[A-Za-z]{3}", said):
        return False
    is_source = re.search(r"\w\(|^\W| --", said)
    return not is_code or (not is_source and bool(_ERROR_WORD.search(said)))


def _message_pattern(said: str) -> str:
    """The message, with `*` for what differs from one failure to the next."""
    said = re.sub(r"^(?:[a-z_]\w*\.)+(?=[A-Z]\w+:)", "", said)  # the class's module
    words = _PLACEHOLDER_VALUE.sub("*", said).split()[:_MESSAGE_WORDS]
    pattern = " ".join(words)[: limits.LABEL_CHARACTERS]
    if sum(word.isalpha() for word in words) >= _TELLING_WORDS:
        pattern = re.sub(r"\b\d+\b", "*", pattern)
    return pattern.strip("*. ")
