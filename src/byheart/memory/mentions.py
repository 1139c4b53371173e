"""The commands that a sentence mentions, in backticks or bare."""

# ruff: noqa: SIM905
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from byheart.memory import shell

DERIVED_FROM_CHARACTERS = 1200
"""A longer note quotes many things in passing, and is too long to arrive word for word."""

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

_CODE = re.compile(r"```[^\n`]*+\n([^`]*+)```|`([^`\n]++)`")
BARE_WORD = re.compile(r"(?<![.=:@+-])[\w./*=:@+-]*[\w/*]|[^\s\w]|[^\x00-\x7f]", re.ASCII)
_NAME = re.compile(r"[a-z][\w:.-]*", re.ASCII)
_PLACEHOLDER = re.compile(r"(?:[${\[…]|\.\.\.)[^/]*")
RUN_VERB = re.compile(r"(?i:run|running|ejecut\w*|lanc\w*|exécut\w*|führe?)|行|跑")


@dataclass(frozen=True, slots=True)
class Mention:
    command: shell.Words
    before: list[str]
    """The words since the last command."""


def mentions(text: str) -> Iterator[Mention]:
    before: list[str] = []
    pieces = _CODE.split(text)
    for place in range(0, len(pieces), 3):
        words, at = BARE_WORD.findall(pieces[place]), 0
        while at < len(words):
            is_run = bool(before and RUN_VERB.fullmatch(before[-1]))
            command = _bare_command(words[at : at + 8], is_run) if words[at] in PROGRAMS else []
            if command[1:] or (command and command[0] not in _ALSO_WORDS):
                yield Mention(command, before)
                before = []
            else:
                before.append(words[at])
            at += len(command) or 1
        for words in shell.commands_in("".join(filter(None, pieces[place + 1 : place + 3]))):
            words = shell.unwrapped(words[words[0] == "$" :])
            words = list(takewhile(lambda word: not _PLACEHOLDER.fullmatch(word), words))
            if words and _is_command(words):
                yield Mention(words, before)
                before = []


def _is_command(words: shell.Words) -> bool:
    if shell.program(words[0]) in PROGRAMS or words[0].startswith(("./", "bin/", "scripts/")):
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


def head(words: shell.Words) -> shell.Words:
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
