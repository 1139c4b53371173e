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
    ["gradle", "gradlew", "just", "make", "mvn", "mvnw", "nx", "rake", "task", "turbo"]
)

_WRAPPERS = frozenset(
    """! { bunx call command corepack do doas elif else env exec if nice nohup npx pnpx sudo then
    time timeout until uvx while wsl xargs xcrun""".split()
)
_RUNNERS = frozenset(
    [("bundle", "exec"), ("npm", "exec"), ("pnpm", "exec"), ("pnpm", "dlx")]
    + [(tool, "run") for tool in ("uv", "poetry", "pipenv", "pdm", "hatch", "pipx")]
    + [(python, "-m") for python in ("py", "python", "python3")]
)
_SHELLS = frozenset(["bash", "dash", "sh", "zsh"])
_POWERSHELL_FLAG = re.compile(r"[-/]c(?:om(?:mand)?)?", re.IGNORECASE)
_WINDOWS_SHELLS = {
    "cmd": re.compile(r"//?[ck]", re.IGNORECASE),  # Git Bash doubles the slash
    "powershell": _POWERSHELL_FLAG,
    "pwsh": _POWERSHELL_FLAG,
}
"""Each with the option after which the rest of its line is a command."""
_WINDOWS_ENDING = re.compile(r"\.(?:exe|cmd|bat)$")
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*+)
    | <<-?[ ]?["']?(?P<heredoc>[A-Za-z_]\w*+)["']?
    | (?P<redirect>\d?[<>]{1,3}&?|&>)
    | (?P<end>[;|&()`\n]|\$\()
    | \\\n
    | (?P<windows_path>(?:[A-Za-z]:|\.\.?)\\[^\s;|&()`<>'"]*+)  # its last backslash escapes nothing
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
        if word := token["word"] or token["windows_path"]:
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
    if name in ("eval", "iex", "invoke-expression"):
        return " ".join(run[1:])
    if option := _WINDOWS_SHELLS.get(name):
        start = next((at for at, word in enumerate(run) if option.fullmatch(word)), 0)
        return " ".join(run[start + 1 :])
    if name == "ssh" and " " in run[-1]:
        return run[-1]
    if name == "find" and "-exec" in run:
        return " ".join(run[run.index("-exec") + 1 :])
    for word, flag, line in () if name in LOOKING else zip(run, run[1:], run[2:], strict=False):
        if flag[:1] == "-" and flag[-1:] == "c" and program(word) in _SHELLS:
            return line
    return ""


def program(word: str) -> str:
    """A program's name without a folder, in lower case, since Windows and macOS take any."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return _WINDOWS_ENDING.sub("", name) if "." in name else name


def is_wrapper(word: str) -> bool:
    return program(word) in _WRAPPERS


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
        elif is_wrapper(word):
            place += 1
        else:
            break
    return places


def strip_wrappers(words: Words) -> Words:
    """The command from the program that does the work."""
    return words[places[-1] :] if (places := starts(words)) else []
