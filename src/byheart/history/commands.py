"""A shell command that an agent ran, with what it printed, read once and without secrets."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from byheart.history.summaries import shorten
from byheart.text import shell
from byheart.text.secrets import drop_private, mask_secrets

_READ_CHARACTERS = 8000
_LONGEST_SHOWN = 100

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_CERTAIN_ERROR = re.compile(
    r"^(?:E +)?(?:[\w.]{0,80}(?:Error|Exception)\b.{0,20}:|(?i:error|fatal|panic)(?:\[\w+\])?:)"
    r"|\berror TS\d|: (?:command not found|error:|No module named)|^npm (?:ERR!|error) "
)
_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] ", re.MULTILINE)
_READING_GIT = frozenset(["blame", "branch", "diff", "log", "show", "status"])


@dataclass(frozen=True)
class CommandRun:
    command: str
    output: str
    failed: bool | None
    """None where the client does not say."""

    @classmethod
    def read(cls, command: str, output: str, *, failed: bool | None) -> Self:
        """Keeps both ends of a long output. Secrets are still in it."""
        output = drop_private(output)
        if len(output) > 2 * _READ_CHARACTERS:
            # Whole lines, so that no part of a secret is left where masking would miss it.
            head = output[:_READ_CHARACTERS].rpartition("\n")[0]
            tail = output[-_READ_CHARACTERS:].partition("\n")[2]
            output = f"{head}\n{tail}" if head or tail else shorten(output, _READ_CHARACTERS)
        return cls(command[: shell.LONGEST_LINE], _COLOUR.sub("", output), failed)

    def mask(self) -> Self:
        """Do this before keeping any of it."""
        return type(self)(mask_secrets(self.command)[0], mask_secrets(self.output)[0], self.failed)

    @cached_property
    def parts(self) -> list[shell.Words]:
        """The simple commands of the line."""
        return shell.commands_in(self.command)

    @cached_property
    def work(self) -> list[shell.Words]:
        """The parts that do something, as opposed to those that look around."""
        return [_drop_redirection(words) for words in self.parts if _does_work(words)]

    @cached_property
    def shows_failure(self) -> bool:
        """A pipe hides the exit status, and some clients do, so the output counts too."""
        if self.failed or not (self.failed is None or "|" in self.command):
            return bool(self.failed)
        lines = (line.strip()[:500] for line in self.output.splitlines())
        return bool(self.work) and any(map(_CERTAIN_ERROR.search, lines))

    @property
    def commit(self) -> str:
        """The commit that it made, if git named one."""
        is_git = any("git" in words and "commit" in words for words in self.parts)
        return "".join(_COMMITTED.findall(self.output)[-1:]) if is_git else ""


def show_command(words: shell.Words) -> str:
    """On one line, up to the first substitution, which may hold a whole commit message."""
    quoted = (
        shlex.quote(word) if word.split() != [word] else word for word in _drop_redirection(words)
    )
    line, substitution, _ = " ".join(quoted).partition("$(")
    line = line.rstrip("'") + "…" if substitution else line
    return shorten(" ".join(line.split()), _LONGEST_SHOWN)


def _drop_redirection(words: shell.Words) -> shell.Words:
    """The reader of shell lines leaves the 1 of `2>&1` as a word."""
    return words[:-1] if words[1:] and words[-1] == "1" else words


def _does_work(words: shell.Words) -> bool:
    name, *arguments = shell.strip_wrappers(words) or [""]
    if name == "git":
        return _READING_GIT.isdisjoint(arguments[:1])
    return bool(name) and (name not in shell.LOOKING or (name == "sed" and "-i" in arguments))
