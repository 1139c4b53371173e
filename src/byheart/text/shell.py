"""Reads a shell line as the programs that it runs. It never fails, and takes linear time."""

# ruff: noqa: SIM905
import re

Words = list[str]

LONGEST_LINE = 100_000

LOOKING = frozenset(
    """awk cat cd diff echo file find grep head less ls man printf pwd rg sed sleep sort stat tail
    tree type uniq wc which""".split()
)
"""Programs whose arguments are text or files, never another command."""

WITH_SUBCOMMANDS = frozenset(
    """alembic apt apt-get aws az brew bun bundle cargo cdk composer conda deno docker
    docker-compose dotnet flutter gcloud gem gh git go helm heroku kubectl mix npm pip pip3 pnpm
    podman poetry prisma pulumi rails systemctl terraform uv yarn""".split()
)
WITH_TARGETS = frozenset(
    ["gradle", "gradlew", "just", "make", "mvn", "nx", "rake", "task", "turbo"]
)

_WRAPPERS = frozenset(
    """! { bunx command do doas elif else env exec if nice nohup npx pnpx sudo then time timeout
    until uvx while xargs""".split()
)
_RUNNERS = frozenset(
    [("bundle", "exec"), ("npm", "exec"), ("pnpm", "exec"), ("pnpm", "dlx")]
    + [(tool, "run") for tool in ("uv", "poetry", "pipenv", "pdm", "hatch", "pipx")]
    + [(python, "-m") for python in ("python", "python3")]
)
_SHELLS = frozenset(["bash", "dash", "sh", "zsh"])
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*+)
    | <<-?[ ]?["']?(?P<heredoc>[A-Za-z_]\w*+)["']?
    | (?P<redirect>\d?[<>]{1,3}&?|&>)
    | (?P<end>[;|&()`\n]|\$\()
    | \\\n
    | (?P<word>(?:'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\\[^\n]|\$(?!\()|[^\s;|&()`<>'"\\$])++)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def commands_in(line: str, depth: int = 0) -> list[Words]:
    """The words of each simple command, without quotes, comments and here-documents."""
    line = line[:LONGEST_LINE]
    commands: list[Words] = [[]]
    place, heredoc = 0, None
    while token := _TOKEN.search(line, place):
        place = token.end()
        heredoc = token["heredoc"] or heredoc
        if word := token["word"]:
            commands[-1].append(word.replace('"', "").replace("'", ""))
        elif token["end"]:
            commands.append([])
            if heredoc and token["end"] == "\n":
                closing = re.compile(rf"^\t*+{heredoc}\r?$", re.MULTILINE).search(line, place)
                place, heredoc = closing.end() if closing else len(line), None
    for words in list(commands) if depth < 2 else ():
        commands += commands_in(_inner_line(strip_wrappers(words)), depth + 1) if words[1:] else []
    return [words for words in commands if words]


def _inner_line(run: Words) -> str:
    """What a command hands on to be run, as `bash -c`, `ssh` and `find -exec` do."""
    name = program(run[0]) if run else ""
    if name == "eval":
        return " ".join(run[1:])
    if name == "ssh" and " " in run[-1]:
        return run[-1]
    if name == "find" and "-exec" in run:
        return " ".join(run[run.index("-exec") + 1 :])
    for word, flag, line in () if name in LOOKING else zip(run, run[1:], run[2:], strict=False):
        if flag[:1] == "-" and flag[-1:] == "c" and program(word) in _SHELLS:
            return line
    return ""


def program(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")


def is_assignment(word: str) -> bool:
    return bool(_ASSIGNMENT.match(word))


def starts(words: Words) -> list[int]:
    """Where programs stand: in `sudo uv run pytest -x`, three do."""
    places: list[int] = []
    place = 0
    while place < len(words):
        word = words[place]
        if is_assignment(word) or word[:1] == "-" or (places and word[:1].isdigit()):
            place += 1
            continue
        places.append(place)
        if (program(word), *words[place + 1 : place + 2]) in _RUNNERS:
            place += 2
        elif program(word) in _WRAPPERS:
            place += 1
        else:
            break
    return places


def strip_wrappers(words: Words) -> Words:
    """The command from the program that does the work."""
    return words[places[-1] :] if (places := starts(words)) else []
