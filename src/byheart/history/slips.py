"""Commands that are wrong for this project or machine whatever the code does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from byheart.history.commands import CommandRun, show_command
from byheart.history.summaries import shorten
from byheart.text import shell

Kind = Literal["option", "subcommand", "program", "script", "folder", "usage"]

_CALLS_TO_WATCH = 4
_WATCHED_SLIPS = 5
_READ_CHARACTERS = 3000
_LONGEST_ERROR = 140
_LONGEST_COMMAND = 80

_WORD = r"""[`'"‘“]?(?P<word>[^\s`'"‘’“”,;]{1,200})"""
_WRONG = "(?:unknown|unrecogni[sz]ed|unexpected|invalid|illegal|unsupported|bad|no such)"
_PATTERNS: list[tuple[Kind, str]] = [
    ("option", r"(?:illegal|invalid|unknown) option -- '?(?P<word>\w)\b"),
    (
        "option",
        rf"{_WRONG} (?:shorthand |global )?(?:flag|option|switch|arg)\w*(?:\(s\))?:? {_WORD}",
    ),
    ("option", rf"(?:flag provided but not defined:|unknown (?:predicate|primary)) {_WORD}"),
    ("option", rf"found argument {_WORD}' which wasn't expected"),
    ("option", rf"the {_WORD}\" option does not exist"),
    ("subcommand", rf"(?:{_WRONG} (?:sub)?command|invalid choice):? {_WORD}"),
    ("subcommand", rf"{_WORD}' is not a \w+ command"),
    ("script", rf"(?:missing script:?|script not found:?|no rule to make target) {_WORD}"),
    ("script", rf"(?:command|task|script) {_WORD}[`'\"] (?:not found|does not exist)"),
    ("script", rf"(?:no task|does not contain recipe|could not find task) {_WORD}"),
    ("program", rf"(?:command not found:|could not (?:locate|find) executable) {_WORD}"),
    ("program", r"(?P<word>[\w.+/-]{1,200}): (?:command )?not found$"),
    ("program", rf"{_WORD}' is not recognized as"),
    ("program", rf"(?:failed to spawn:|python[\d.]*(?:\.exe)?: no module named) {_WORD}"),
    ("program", r"^(?:\(eval\)|zsh):(?:\d+:)? no such file or directory: (?P<word>\S+)"),
    ("folder", r"\bcd:(?:\d+:)? no such file or directory: (?P<word>\S+)"),
    ("folder", r"\bcd: (?:can't cd to |(?=\S+: no such file))(?P<word>[^\s:]+)"),
    ("folder", rf"could not open directory {_WORD}"),
    ("usage", rf"^[\w.-]+: (?:invalid|illegal) [a-z ]{{3,30}}:? {_WORD}"),
    ("usage", r"error: externally-managed-environment|configured to use (?:npm|pnpm|yarn|bun)"),
    (
        "usage",
        r"no (?:configuration file provided|makefile found)|could not find .?cargo\.toml",
    ),
]
_ERRORS = [(kind, re.compile(pattern, re.IGNORECASE)) for kind, pattern in _PATTERNS]
# In a test's report, such an error is about the program under test.
_TEST_REPORT = re.compile(r"^\s*(?:--- FAIL|=== RUN|FAILED |\(fail\)|E {3}|Traceback|●)", re.M)
_SET_UP = frozenset(["install", "i", "ci", "add", "sync", "activate", "use", "download"])
_NO_WORK = frozenset(["cd", "echo", "ls", "pwd", "which", "head", "tail", "true", "type"])
_SUBCOMMAND = re.compile(r"[a-z][a-z:_-]*")


@dataclass(frozen=True, slots=True)
class Slip:
    kind: Kind
    form: tuple[str, ...]
    """The program, and the words that make a use of it wrong: ("gh", "pr", "diff", "--stat")."""
    command: str
    error: str
    """The line that said so."""
    worked: str = ""
    """The form that worked afterwards, if one did."""
    after: str = ""
    """What was installed in between, if the very same form then worked."""

    @property
    def has_remedy(self) -> bool:
        return bool(self.worked or self.after)

    @property
    def can_be_disproved(self) -> bool:
        """What needed an installation needs it again in the next checkout, and a usage error
        has no form that is wrong by itself."""
        return not self.after and self.kind != "usage"

    @property
    def key(self) -> str:
        return " ".join((self.kind, *self.form))


def find_slip(ran: CommandRun) -> Slip | None:
    command, failed = ran.command, ran.failed
    if failed is False and not re.search(r"[|;\n]", command):
        return None
    text = ran.output[:_READ_CHARACTERS]
    if report := _TEST_REPORT.search(text):
        text = text[: report.start()]
    # With no status to go by, an error further down is probably text that was being shown.
    lines = [line.strip() for line in text.splitlines() if line.strip()][: 12 if failed else 3]
    for line in (line for line in lines if len(line) < 400):
        for kind, pattern in _ERRORS:
            if error := pattern.search(line):
                word = error.groupdict().get("word", "").rstrip(".:")
                if blamed := _blame(kind, word, line, ran.parts, is_certain=bool(failed)):
                    words, form = blamed
                    return Slip(kind, form, show_command(words), shorten(line, _LONGEST_ERROR))
    return None


def is_disproved(slip: Slip, ran: CommandRun) -> bool:
    """Whether the failing form ran and its error could have been seen, but was not there."""
    command, commands, failed, text = ran.command, ran.parts, ran.failed, ran.output
    if not slip.can_be_disproved or not any(_has_form(words, slip.form) for words in commands):
        return False
    is_hidden = "/dev/null" in command or "||" in command
    is_filtered = len(commands) > 1 and any(
        part[0] in ("grep", "rg", "tail", "wc") for part in commands
    )
    may_not_have_run = failed is not False and not _has_form(commands[0], slip.form)
    # A filter may have removed the error, and a client may have withheld the output.
    is_cut = (is_filtered and "2>&1" in command and len(text) < 1000) or (commands[1:] and not text)
    if is_hidden or may_not_have_run or is_cut:
        return False
    return slip.error.rstrip("…") not in text and not find_slip(replace(ran, failed=True))


@dataclass(slots=True)
class _Watched:
    slip: Slip
    first: shell.Words
    calls: int = 0
    set_up: str = ""


@dataclass(slots=True)
class SlipWatcher:
    """Follows one session's commands, to learn what works in place of each slip."""

    _watched: list[_Watched] = field(default_factory=list)

    def observe(self, ran: CommandRun) -> list[Slip]:
        """The slips to save: a new one, and earlier ones for which this command is the answer."""
        slip, failed = find_slip(ran), ran.failed
        learnt = [slip] if slip else []
        commands = [] if slip else ran.parts
        for watched in self._watched:
            watched.calls += 1
            if not failed:
                set_ups = (show_command(run) for run in commands if _is_set_up(run))
                watched.set_up = next(set_ups, watched.set_up)
            if answered := _find_answer(watched, commands, failed=bool(failed)):
                learnt.append(answered)
                watched.calls = _CALLS_TO_WATCH
        waiting = [watched for watched in self._watched if watched.calls < _CALLS_TO_WATCH]
        self._watched = [
            *waiting,
            *([_Watched(slip, ran.parts[0])] if slip else []),
        ][-_WATCHED_SLIPS:]
        return learnt


def format_slip(slip: Slip) -> str:
    line = f"`{slip.command}` failed: {slip.error}"
    if slip.after:
        return f"{line} → worked after `{slip.after}`"
    return f"{line} → `{slip.worked}` worked" if slip.worked else line


def _blame(
    kind: Kind, word: str, line: str, commands: Sequence[shell.Words], *, is_certain: bool
) -> tuple[shell.Words, tuple[str, ...]] | None:
    """The simple command at fault, and its form. The error must be about what was typed."""
    if kind == "folder":
        # Git names the folder twice over when a path is given from the root inside it.
        typed = (
            part
            for part in commands
            if any(len(w) > 1 and word.rstrip("/").endswith(w.rstrip("/")) for w in part[1:])
        )
        words = next(typed, None)
        return (words, (words[0], words[1] if words[0] == "cd" else word)) if words else None
    bare = word.partition("=")[0]
    spellings = {bare, f"-{bare}", f"--{bare}"} if kind == "option" else {word}
    for words in commands:
        run = _drop_assignments(words)
        places = [at for at, part in enumerate(run) if part.partition("=")[0] in spellings]
        if kind == "program" and places and places[0] in shell.starts(run):
            return run, tuple(run[: places[0] + 1])
        if kind in ("option", "subcommand", "script") and places and places[-1]:
            at = places[-1]
            if kind == "option" and not run[at].startswith("-"):
                continue
            return run, (*_find_head(run[:at]), run[at].partition("=")[0])
    working = [
        run for words in commands if (run := _drop_assignments(words)) and run[0] not in _NO_WORK
    ]
    if is_certain and kind == "usage" and working:
        run = next((part for part in working if line.startswith(f"{part[0]}:")), working[0])
        return run, _find_head(run)
    # A script of the project's needed the program.
    if is_certain and kind == "program" and working and re.fullmatch(r"[a-zA-Z][\w.+-]*", word):
        return working[0], (word,)
    return None


def _find_answer(
    watched: _Watched, commands: Sequence[shell.Words], *, failed: bool
) -> Slip | None:
    slip = watched.slip
    wrong = slip.command.split()
    runs = [run for words in commands if (run := _drop_assignments(words))]
    if any(show_command(run) == slip.command or _has_form(run, slip.form) for run in runs):
        if slip.kind == "usage" and not failed:
            return replace(
                slip, worked=shorten(" && ".join(map(show_command, runs[:2])), _LONGEST_COMMAND)
            )
        is_cured = watched.set_up and slip.kind in ("program", "script")
        return replace(slip, after=watched.set_up) if is_cured else None
    for run in runs:
        if run[0] in _NO_WORK or _is_set_up(run) or {"--help", "-h", "--version"} & {*run}:
            continue
        if slip.kind == "folder":
            is_kin = (
                not failed
                and run[0] not in shell.LOOKING
                and any(slip.form[-1].strip("./") in part for part in run[1:])
            )
        elif slip.kind == "program":
            is_kin = slip.form[-1] in " ".join(run) or (len(wrong) > 1 and run[1:2] == wrong[1:2])
        else:
            # Red tests after the word that was wrong is gone still show that the form is right.
            head = slip.form[:-1] or slip.form
            is_same_job = _find_head(run)[: len(head)] == head and (len(head) > 1 or not failed)
            is_kin = is_same_job or run[:2] == wrong[1:3]
        if is_kin:
            return replace(slip, worked=show_command(run))
    # Another tool at the end of the same pipeline, as `od -c` for `cat -A`.
    if slip.kind == "option" and not failed and runs[1:] and runs[0] == watched.first:
        return replace(slip, worked=show_command(runs[1]))
    return None


def _is_set_up(run: shell.Words) -> bool:
    return "git" not in run[:2] and run[1:3] != ["run", "ci"] and bool(_SET_UP & {*run[1:3]})


def _has_form(words: shell.Words, form: Sequence[str]) -> bool:
    run = _drop_assignments(words)
    if tuple(run[: len(form)]) == tuple(form):
        return True
    places = (at for at, part in enumerate(run) if at and part.partition("=")[0] == form[-1])
    return any(_find_head(run[:at]) == tuple(form[:-1]) for at in places)


def _find_head(words: shell.Words) -> tuple[str, ...]:
    """The program and its subcommands."""
    return (*words[:1], *[word for word in words[1:5] if _SUBCOMMAND.fullmatch(word)][:2])


def _drop_assignments(words: shell.Words) -> shell.Words:
    start = next((at for at, part in enumerate(words) if not shell.is_assignment(part)), len(words))
    return words[start:]
