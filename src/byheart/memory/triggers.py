"""A note's triggers: those that its writer names, and those derived from what it quotes."""

# ruff: noqa: SIM905
import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from byheart import limits
from byheart.errors import InvalidInput
from byheart.memory import shell
from byheart.records import Trigger

DERIVED_FROM_CHARACTERS = 1200
"""A longer note quotes many things in passing, and is too long to arrive word for word."""
MOST_DERIVED = 8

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
_PROGRAMS = _TOOLS | _SPECIFIC | _GENERAL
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

_CODE = re.compile(r"```[^\n`]*+\n([^`]*+)```|`([^`\n]++)`")
_ERROR_CODE = re.compile(
    r"(?<![A-Za-z0-9_])(?:E(?:ACCES|ADDR[A-Z]+|CONN[A-Z]+|NO(?:ENT|SPC|MEM|TFOUND|TEMPTY|TDIR)"
    r"|PERM|PIPE|MFILE|EXIST|BUSY|ISDIR|RESOLVE|TIMEDOUT|AI_AGAIN|RR_[A-Z_]+|\d{3,4})"
    r"|(?:TS|CS|MSB|LNK|ORA-)\d{4,5}|SIG(?:SEGV|KILL|ABRT|BUS)|OOMKilled|CrashLoopBackOff"
    r"|[A-Z][A-Za-z]{1,60}(?:Error|Exception))(?![A-Za-z0-9_])"
)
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
_BARE_WORD = re.compile(r"[\w./*=:@+-]*[\w/*]|[^\s\w]|[^\x00-\x7f]", re.ASCII)
_NAME = re.compile(r"[a-z][\w:.-]*", re.ASCII)
_RUN_VERB = re.compile(r"(?i:run|running|ejecut\w*|lanc\w*|exécut\w*|führe?)|行|跑")
_FORBIDS = re.compile(
    r"\b(?:never|don'?t|do not|must not|stop|avoid|not|no|instead of|rather than|nunca|jamás"
    r"|en vez de|en lugar de|nie|niemals|nicht|kein\w*|statt|ne|n'\w+|jamais|pas|au lieu de)\b"
    r"|不要|别|禁止|不准|不能|不许|不用|而不是|禁じ|ないで|ないこと|禁止|ではなく|じゃなく",
    re.IGNORECASE,
)
_RESTRICTS = re.compile(
    r"\b(?:only|solo|sólo|solamente|nur|uniquement|seulement)\b|只|のみ|だけ", re.IGNORECASE
)
_FORCE_PUSH = re.compile(r"force[- ]push(?:es|ing)?", re.IGNORECASE)
_EXCEPTS = re.compile(
    r"\b(?:without|unless|before|forget|skip|sin|olvides|ohne|vergiss|sans|oublie)\b|忘", re.I
)
"""What follows is asked for, as in `never commit without running pytest`."""
_CLAUSE_END = re.compile(r"(?:^no\b|[,;!?]|\.(?=\s)| - | but )\s|[，。；、\n]|(?<=なく)", re.I)


def named_triggers(spellings: Iterable[str], text: str, *, guard: bool) -> tuple[Trigger, ...]:
    """From `command:make seed` and the like. A guard that names none takes the note's commands."""
    triggers = [_named(spelling.strip(), guard) for spelling in spellings if spelling.strip()]
    if guard and not triggers:
        quoted = (" ".join(_head(words)) for words in _commands(text[:DERIVED_FROM_CHARACTERS]))
        triggers = list(guards_in(text)) or [
            _named(f"command:{one}", True) for one in quoted if one
        ]
    if guard and not any(trigger.guard for trigger in triggers):
        raise InvalidInput("guard: needs a command or file. Give one, as `command:make seed`.")
    if len(triggers) > limits.TRIGGERS:
        raise InvalidInput(f"triggers: is past the limit of {limits.TRIGGERS}. Use fewer.")
    return tuple(dict.fromkeys(triggers))


def current_triggers(
    text: str, triggers: Iterable[Trigger], earlier_text: str = ""
) -> tuple[Trigger, ...]:
    """The named ones among these, and those that the text gives now."""
    named = [trigger for trigger in triggers if not trigger.derived]
    if any(one.guard for one in named) and set(worded := guards_in(earlier_text)) & set(named):
        named = [*(one for one in named if one not in worded), *guards_in(text)]
    taken = {(trigger.on, trigger.pattern) for trigger in named}
    quoted = _quoted(text) if len(text) <= DERIVED_FROM_CHARACTERS else ()
    fresh = [one for one in dict.fromkeys(quoted) if (one.on, one.pattern) not in taken]
    return (*dict.fromkeys(named), *fresh[:MOST_DERIVED])


def guards_in(text: str) -> tuple[Trigger, ...]:
    """The commands that a rule forbids or restricts. One that it recommends is not among them."""
    patterns = []
    for clause in _CLAUSE_END.split(text[:DERIVED_FROM_CHARACTERS]):
        clause = _FORCE_PUSH.sub("`git push --force`", _EXCEPTS.split(clause)[0])
        if _RESTRICTS.search(clause):
            patterns += [_head(words) for words in _commands(clause)]
        elif forbids := _FORBIDS.search(clause):
            # Japanese and German put the command before the word that forbids it.
            after, before = clause[forbids.end() :], clause[: forbids.start()]
            patterns += islice(_commands(after), 1) if any(_commands(after)) else _last(before)
    spelled = dict.fromkeys(" ".join(words) for words in patterns if words not in ([], ["git"]))
    return tuple(Trigger(on="command", pattern=pattern, guard=True) for pattern in spelled)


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
    if "`" in text or not _PROGRAMS.isdisjoint(text.split()) or not text.isascii():
        for words in _commands(text):
            if head := _head(words):
                yield Trigger(on="command", pattern=" ".join(head), derived=True)
    for word in text.split():
        if "." in word[:-1] or "/" in word or "file" in word:
            for path in filter(is_path, _BARE_WORD.findall(word)):
                yield Trigger(on="file", pattern=re.sub(r"^\./", "", path), derived=True)
    for code in _ERROR_CODE.findall(text):
        if code not in _COMMON_ERRORS:
            yield Trigger(on="error", pattern=code, derived=True)


def _last(text: str) -> list[shell.Words]:
    return list(_commands(text))[-1:]


def _commands(text: str) -> Iterator[shell.Words]:
    """Those in backticks, and those that stand bare in the prose."""
    for block, span in _CODE.findall(text):
        for words in shell.commands_in(block or span):
            words = shell.unwrapped(words[words[0] == "$" :])
            words = list(takewhile(lambda word: word[:1] not in "${[.…" or "/" in word, words))
            if words and _is_command(words):
                yield words
    words = _BARE_WORD.findall(_CODE.sub(" ; ", text))
    end = 0
    for place, word in enumerate(words):
        if place >= end and word in _PROGRAMS:
            is_run = place > 0 and bool(_RUN_VERB.fullmatch(words[place - 1]))
            command = _bare_command(words[place : place + 8], is_run)
            end = place + len(command)
            if len(command) > 1 or word not in _ALSO_WORDS:
                yield command


def _is_command(words: shell.Words) -> bool:
    if shell.program(words[0]) in _PROGRAMS or words[0].startswith(("./", "bin/", "scripts/")):
        return True
    has_flag = any(re.match(r"--?[a-z]", word) for word in words)
    return has_flag and bool(_NAME.fullmatch(words[0])) and words[0] not in shell.LOOKING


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


def _head(words: shell.Words) -> shell.Words:
    """What makes a call the same command, whatever its options. Empty if that is too common."""
    name = shell.program(words[0])
    if name in _GENERAL:
        return words[:3] if len(words) > 1 else []
    if name not in _TOOLS:
        return words[:1]
    names = list(takewhile(_NAME.fullmatch, words[1:3]))
    if not names:
        return words[:2] if len(words) > 1 else []
    return [words[0], *(names if names[0] in _GROUPS else names[:1])]
