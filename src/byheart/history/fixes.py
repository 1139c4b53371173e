"""Tells why a command failed, and keeps a fix only where the steps themselves are the fix.

An edit to code is not such a step: the hooks see its path, and the path says nothing of the cure.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from byheart.history.commands import CommandRun, show_command
from byheart.history.summaries import shorten
from byheart.text import shell

_MOST_STEPS = 3
_CALLS_TO_WATCH = 8
_WATCHED_FAILURES = 5
_LONGEST_CAUSE = 200

_TASK_PREFIX = re.compile(
    r"^(?:\[[\w:.-]{1,40}\] |[@\w/-]{1,60}:[\w:-]{1,40}: |E {2,}|npm (?:ERR!|error) )"
)
_BOILERPLATE = re.compile(
    r"""(?ix) exit\ (?:code|status) | exited\ (?:with|\() | ELIFECYCLE | complete\ log
    | ^make(?:\[\d+\])?:\ \*\*\*\ \[
    | ^(?:\$|>|=+|-+|\#|at|hint:|usage:|warning:?|warn|ok|\(pass\)|✓)\s
    | \b(?:task|command|run|build|tests?|script|step|job|hook|compilation|checks?)
      \ failed\W*(?:$|with|in\ |code)
    | ^\W*(?:found\ )?\d+\ (?:errors?|fail\w*|problems?|issues?|tests?)
    | ^(?:fail|failed|tasks|tests)\b
    | could\ not\ compile | aborting\ due | failed\ to\ push\ some | errors?\ (?:were|was)\ emitted
    | ^traceback | ^(?:code|path|errno|syscall)\ \S+$ | assertionerror\W*$ | ^error:\ expect\(
    | ^[\d\s>]+[|│] | for\ more\ information | \bwarning: | unhandled\ error\ between"""
)
_LOCATED = re.compile(r"^\S+\.\w+(?::\d+(?::\d+)?:?|\(\d+,\d+\):) +\S")
_CERTAIN = re.compile(
    r"^(?:[\w.]{0,80}(?:Error|Exception)\b.{0,20}:|(?i:(?:\w+ )?error|fatal|panic)(?:\[\w+\])?:)"
)
_LIKELY = re.compile(
    r"(?i)\b(?:errors?|failed|fatal|denied|refused|not found|no such|cannot|can't|could not|unable"
    r"|missing|invalid|unknown|not set|timed out|no rule|rejected|already|deprecated|ignored by"
    r"|not allowed|not properly formatted|out of date|must)\b"
)
_VARYING = re.compile(r"(?<!\S)['\"(]?(?:/|[A-Z]:\\)\S+[/\\]|\b(?:0x)?[0-9a-f]{7,}\b|(?<![\w-])\d+")
_BRANCHES = re.compile(r"\S+ -> \S+")
_IMPORTER = re.compile(r" (?:imported )?from ['\"]?/\S+")
_CONFIGURATION = re.compile(r"(?:^|/)(?:\.env[\w.]*|\.[\w-]+rc|go\.mod|requirements[\w-]*\.txt)$")
_REPAIRS = frozenset(
    """install i ci add sync tidy download update upgrade generate codegen build rebuild migrate
    up start restart login clean prune init""".split()  # noqa: SIM905
)
_REFORMATS = frozenset(["fmt", "format", "fix", "--fix", "--write", "-w", "lint:fix"])
_ABOUT_STYLE = re.compile(r"(?i)lint|format|fmt|check|style|commit|prettier|ruff|biome|clippy")
_EDITING_GIT = frozenset(["apply", "checkout", "merge", "reset", "restore", "revert", "stash"])
# These get past a check and cure nothing, and whether to use one is for the user to say.
_OVERRIDES = frozenset(["--no-verify", "--force", "-f", "--force-with-lease", "--admin", "sudo"])
_REPAIR_PROGRAMS = frozenset(["chmod", "mkdir", "rm", "ln", "cp", "export", "unset", "source"])
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|target|\.(?:next|turbo|venv|tox)|[\w.-]*cache_*)(?:/|$)"
)


@dataclass(frozen=True, slots=True)
class Cause:
    line: str
    key: str
    """The same for the same error in another checkout, line or process."""


@dataclass(frozen=True, slots=True)
class Fix:
    cause: Cause
    command: str
    steps: tuple[str, ...]
    worked: str


def find_cause(output: str) -> Cause | None:
    """The line that says what went wrong, or None if every line would fit any failure."""
    raw = (line.strip() for line in output.splitlines())
    lines = [_TASK_PREFIX.sub("", line).strip() for line in raw if len(line) <= 500]
    lines = [line for line in lines if len(line.split()) >= 3 and not _BOILERPLATE.search(line)]
    if "Traceback (most recent" in output:
        lines.reverse()
    certain = (line for line in lines if _CERTAIN.match(line) or _LOCATED.match(line))
    line = next(certain, None) or next(filter(_LIKELY.search, lines), None)
    if line is None:
        return None
    key = " ".join(_VARYING.sub("#", _BRANCHES.sub("", _IMPORTER.sub("", line))).split())
    return Cause(shorten(line, _LONGEST_CAUSE), key)


@dataclass(slots=True)
class _Failure:
    cause: Cause
    run: shell.Words
    steps: list[str] = field(default_factory=list)
    calls: int = 0


@dataclass(slots=True)
class FixWatcher:
    """Follows one conversation's edits, and its commands other than slips."""

    _open: list[_Failure] = field(default_factory=list)

    def observe_edit(self, path: str) -> None:
        """After an edit of code, nothing shows that a command was what helped."""
        if not _CONFIGURATION.search(path):
            self._open.clear()
        for failure in self._open:
            failure.steps.append(f"edited {path}")

    def observe(self, ran: CommandRun) -> list[Fix]:
        command, output, runs, failed = ran.command, ran.output, ran.work, ran.shows_failure
        if not runs or not (failed or self._open):
            return []
        if any(map(_edits_code, runs)):
            self._open.clear()
        cause = find_cause(output)
        fixes: list[Fix] = []
        waiting = []
        for failure in self._open:
            failure.calls += 1
            retry = next((run for run in runs if _find_job(run) == _find_job(failure.run)), None)
            if any(_is_unsafe_to_repeat(run, failure.cause) for run in runs):
                continue
            if not failed:
                before = runs[: runs.index(retry)] if retry else runs
                failure.steps += [
                    f"ran `{show_command(run)}`" for run in before if _repairs(run, failure)
                ]
            # A pipe hides the status, so the output must not show a failure either.
            is_still_wrong = cause and (cause.key == failure.cause.key or "|" in command)
            if retry and not failed and not is_still_wrong:
                fixes += filter(None, [_explain_success(failure, retry)])
            elif failure.calls < _CALLS_TO_WATCH and not (retry and failed):
                waiting.append(failure)
        if failed and cause:
            waiting.append(_Failure(cause, guess_culprit(runs, output)))
        self._open = waiting[-_WATCHED_FAILURES:]
        return fixes


def _explain_success(failure: _Failure, retry: shell.Words) -> Fix | None:
    """None if the retry only got past a check, or was lucky, or too much happened in between."""
    steps = tuple(dict.fromkeys(failure.steps))
    added = _find_options(retry) - _find_options(failure.run)
    # An option does not cure an error at a line of code. It only hides it.
    is_cured = steps or (added and not _LOCATED.match(failure.cause.line))
    if not is_cured or added & _OVERRIDES or len(steps) > _MOST_STEPS:
        return None
    return Fix(failure.cause, show_command(failure.run), steps, show_command(retry))


def format_fix(fix: Fix) -> str:
    steps = f"Then: {'; '.join(fix.steps)}. " if fix.steps else ""
    return f"`{fix.command}` failed: {fix.cause.line}\n{steps}Then `{fix.worked}` worked."


def guess_culprit(runs: Sequence[shell.Words], output: str) -> shell.Words:
    """Of a chain, the last whose subcommand the output names, or else the last."""
    return next((run for run in reversed(runs) if _find_job(run)[-1] in output), runs[-1])


def _find_job(run: shell.Words) -> tuple[str, ...]:
    """The program and its targets, whatever the options and variables."""
    name, *arguments = shell.strip_wrappers(run)
    return (shell.program(name), *[word for word in arguments if not _is_option(word)][:3])


def _is_option(word: str) -> bool:
    return word.startswith("-") or shell.is_assignment(word)


def _find_options(run: shell.Words) -> set[str]:
    """Options, variables and runners, other than those that only change what is printed."""
    runner = run[: len(run) - len(shell.strip_wrappers(run))]
    return {*runner, *filter(_is_option, run)} - {"-v", "--verbose", "-q", "--help"}


def _edits_code(run: shell.Words) -> bool:
    name, *arguments = shell.strip_wrappers(run)
    return name in ("sed", "patch") or (name == "git" and bool(_EDITING_GIT & {*arguments[:1]}))


def _is_unsafe_to_repeat(run: shell.Words, cause: Cause) -> bool:
    """Another day, that process id is another program's, and that path may hold work."""
    name, *arguments = shell.strip_wrappers(run)
    if name != "rm":
        return name == "kill"
    paths = [word.rstrip("/") for word in arguments if not _is_option(word) and word != "/dev/null"]
    named = re.findall(r"[\w.-]+", cause.line)
    return not all(_GENERATED.search(path) or path.rpartition("/")[2] in named for path in paths)


def _repairs(run: shell.Words, failure: _Failure) -> bool:
    name, *arguments = shell.strip_wrappers(run)
    if _REFORMATS & {*arguments[:3]}:  # which mends no test
        return bool(_ABOUT_STYLE.search(" ".join([*failure.run, failure.cause.line])))
    if name == "git":
        return bool({"pull", "fetch", "submodule"} & {*arguments[:1]})
    return name in _REPAIR_PROGRAMS or bool(_REPAIRS & {*arguments[:3]})
