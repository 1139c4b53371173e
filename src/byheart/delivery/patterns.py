"""Whether a trigger's pattern matches. `*` is the only special sign, so matching cannot stall."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from byheart.memory import shell

_SAME_FLAGS = {"--force": "-f", "--recursive": "-r", "--all": "-a", "--volumes": "-v"}
_SAME_PROGRAMS = {"pip3": ["pip"], "python3": ["python"], "docker-compose": ["docker", "compose"]}
_RUN_NO_OTHER = shell.LOOKING | {"gh", "git", "uv"}
"""`git rm` is not `rm`, nor is `uv pip` `pip`."""
_WORD_CHARACTER = re.compile(r"[a-z0-9_]")


def commands_run(line: str) -> list[shell.Words]:
    """The line's commands, and the usual spelling of each that is spelled otherwise."""
    commands = shell.commands_in(line)
    usual = [_usual_spelling(words) for words in commands]
    return commands + [one for one, words in zip(usual, commands, strict=True) if one != words]


def matches_command(pattern: str, commands: Sequence[shell.Words]) -> bool:
    """The pattern's program is run with its words in their order, and its options in any."""
    parts = shell.commands_in(pattern)
    return bool(parts) and all(any(_runs(part, words) for words in commands) for part in parts)


def matches_file(pattern: str, path: str) -> bool:
    """The pattern names the file or a folder above it, at any depth unless it starts with `/`."""
    pattern = pattern.replace("\\", "/").casefold().removeprefix("./")
    parts, place = path.casefold().split("/"), 0
    is_rooted = pattern.startswith("/") and not path.startswith("/")
    for is_gap, group in groupby(filter(None, pattern.split("/")), lambda part: part == "**"):
        if not is_gap:
            run = list(group)
            places = range(place, len(parts) - len(run) + 1)[: 1 if is_rooted else None]
            found = next((at for at in places if all(map(_fits, run, parts[at:]))), None)
            if found is None:
                return False
            place = found + len(run)
        is_rooted = False
    return True


def matches_error(pattern: str, output: str) -> bool:
    """The pattern occurs as whole words. `output` comes from `folded`."""
    pieces, place = folded(pattern).split("*"), 0
    for number, piece in enumerate(pieces):
        before = r"(?<![a-z0-9_])" * (number == 0 and bool(_WORD_CHARACTER.match(piece)))
        is_last = number == len(pieces) - 1
        after = r"(?![a-z0-9_])" * (is_last and bool(_WORD_CHARACTER.match(piece[-1:])))
        if not (found := re.compile(before + re.escape(piece) + after).search(output, place)):
            return False
        place = found.end()
    return True


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _usual_spelling(words: shell.Words) -> shell.Words:
    usual = [one for word in words for one in _SAME_PROGRAMS.get(word, [word])]
    if "rm" in usual:
        return [word.replace("R", "r") if word[:1] == "-" else word for word in usual]
    if "push" in usual and any(word[:1] == "+" for word in usual):
        return [*(word.removeprefix("+") for word in usual), "--force"]
    if usual[:2] in (["npm", "i"], ["pnpm", "i"]):
        return [usual[0], "install", *usual[2:]]
    return usual


def _fits(pattern: str, word: str) -> bool:
    if "*" not in pattern:
        return pattern == word
    first, *middle, last = pattern.split("*")
    place = len(first)
    for piece in middle:
        if (place := word.find(piece, place)) < 0:
            return False
        place += len(piece)
    return word.startswith(first) and word[place:].endswith(last)


def _runs(wanted: shell.Words, words: shell.Words) -> bool:
    start = next(iter(shell.starts(wanted)), 0)
    name = shell.program(wanted[start])
    if "*" not in name and not any(name in word for word in words):
        return False
    arguments = wanted[:start] + wanted[start + 1 :]
    places = shell.starts(words)
    if arguments and places and shell.program(words[places[-1]]) not in _RUN_NO_OTHER:
        places = list(range(len(words)))  # as after `docker compose exec api` or `ssh host`
    places = [place for place in places if _fits(name, shell.program(words[place]))]
    return any(_has_arguments(name, arguments, words, place) for place in places[:20])


def _has_arguments(name: str, wanted: shell.Words, words: shell.Words, place: int) -> bool:
    given = words[place + 1 :]
    if "--help" in given and "--help" not in wanted:
        return False
    flags = _flags(given)
    for flag in _flags(wanted, spelled_out=False):
        if not any(_fits(flag, one) for one in flags):
            return False
    for assignment in filter(shell.is_assignment, wanted):
        if not any(_fits(assignment, word) for word in words):
            return False
    names = [word for word in wanted if word[:1] != "-" and not shell.is_assignment(word)]
    if names and name in shell.WITH_SUBCOMMANDS and not _is_subcommand(names[0], given):
        return False
    remaining = iter(given)
    return all(any(map(_same_argument(one), remaining)) for one in names)


def _same_argument(pattern: str) -> Callable[[str], bool]:
    def plain(word: str) -> str:
        return word.removeprefix("./").rstrip("/") or word

    return lambda word: _fits(plain(pattern), plain(word))


def _is_subcommand(pattern: str, words: shell.Words) -> bool:
    """`git -C api push` pushes, and `git stash push` does not."""
    for before, word in zip(["", *words], words, strict=False):
        if _fits(pattern, word):
            return True
        if word[:1] not in "-+" and before[:1] != "-":
            return False
    return False


def _flags(words: shell.Words, *, spelled_out: bool = True) -> set[str]:
    flags = set()
    for word in words:
        if word.startswith("--"):
            flags.add(_SAME_FLAGS.get(word, word))
            if spelled_out:
                flags.update((word, word.partition("=")[0]))
        elif word.startswith("-"):
            is_cluster = word[1:].isalpha() and len(word) <= 5
            flags.update([f"-{letter}" for letter in word[1:]] if is_cluster else [word])
    return flags
