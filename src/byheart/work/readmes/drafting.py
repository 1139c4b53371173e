"""From the facts of a scan to Markdown. Whatever the project's files say stays text."""

import re
from collections.abc import Collection, Iterator, Mapping

from byheart.memory.secrets import mask_secrets
from byheart.projects.scan import Facts
from byheart.work.readmes.phrases import PHRASES

LISTED = 100
LANGUAGES_NAMED = 5
_MARKUP = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+~=-]")
_LIST_NUMBER = re.compile(r"^(\d+)(?=[.)]( |$))")

Words = Mapping[str, str]


def drafted(facts: Facts, lang: str, sections: Collection[str]) -> str:
    writers = {"header": _header, "tools": _tools, "deps": _dependencies}
    words = PHRASES[lang]
    blocks = [one for name in writers if name in sections for one in writers[name](facts, words)]
    return mask_secrets("".join(f"{block}\n\n" for block in blocks if block).removesuffix("\n"))[0]


def tools_of(facts: Facts) -> dict[str, list[str]]:
    """What can be run or called, under the key of its heading."""
    found = {
        "commands": [command.line for command in facts.commands],
        "entry_points": [
            entry.name.removeprefix("command ") or entry.file for entry in facts.entry_points
        ],
        "endpoints": [endpoint.name for endpoint in facts.endpoints],
    }
    return {key: list(dict.fromkeys(map(one_line, names))) for key, names in found.items()}


def one_line(text: str) -> str:
    return " ".join(text.split())


def _header(facts: Facts, words: Words) -> Iterator[str]:
    yield f"# {_text(facts.name)}"
    yield _text(facts.description or "")
    values = {
        "version": facts.version,
        "languages": ", ".join(list(facts.languages)[:LANGUAGES_NAMED]),
        "frameworks": ", ".join(facts.frameworks),
    }
    label = words["labelled"].format
    yield "\n".join(f"- {label(words[key], _text(one))}" for key, one in values.items() if one)
    folders = []
    for folder in facts.layout:
        about = filter(None, [folder.language, label(words["files"], folder.files)])
        folders.append(f"{_code(folder.path)} ({', '.join(about)})")
    yield _section(words, "layout", folders)


def _tools(facts: Facts, words: Words) -> Iterator[str]:
    purposes = {one_line(command.line): words[command.purpose] for command in facts.commands}
    for key, names in tools_of(facts).items():
        lines = [
            words["labelled"].format(purposes[name], _code(name))
            if key == "commands"
            else _code(name)
            for name in names
        ]
        yield _section(words, key, lines)


def _dependencies(facts: Facts, words: Words) -> Iterator[str]:
    yield _section(words, "dependencies", list(map(_code, facts.dependencies)))
    yield _section(words, "dev_dependencies", list(map(_code, facts.dev_dependencies)))


def _section(words: Words, key: str, lines: list[str]) -> str:
    if len(lines) > LISTED:
        lines = [*lines[:LISTED], words["more"].format(len(lines) - LISTED)]
    return "\n".join([f"## {words[key]}\n", *(f"- {line}" for line in lines)]) if lines else ""


def _text(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\", _MARKUP.sub(r"\\\g<0>", one_line(text)))


def _code(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{one_line(text)}{padding}{ticks}"
