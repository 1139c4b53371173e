"""AIVectorMemory's tools for the end of a piece of work: saving preferences, and a README draft."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from markdown_it import MarkdownIt
from pydantic import Field

from byheart import limits
from byheart.errors import InvalidInput
from byheart.memory import write
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.operations.arguments import Unsplit
from byheart.operations.registry import Command, Result, operation
from byheart.scan.facts import Facts
from byheart.scan.survey import scan
from byheart.text.secrets import mask_secrets

_LANGUAGES = ("en", "zh-TW", "ja", "de", "fr", "es")

_ROWS = {
    "version": ("Version", "版本", "バージョン", "Version", "Version", "Versión"),
    "languages": ("Languages", "程式語言", "言語", "Sprachen", "Langages", "Lenguajes"),
    "frameworks": (
        "Frameworks",
        "框架",
        "フレームワーク",
        "Frameworks",
        "Frameworks",
        "Frameworks",
    ),
    "layout": ("Layout", "目錄結構", "ディレクトリ構成", "Aufbau", "Arborescence", "Estructura"),
    "files": ("files", "檔案數", "ファイル数", "Dateien", "fichiers", "archivos"),
    "commands": ("Commands", "指令", "コマンド", "Befehle", "Commandes", "Comandos"),
    "install": ("Install", "安裝", "インストール", "Installieren", "Installer", "Instalar"),
    "build": ("Build", "建置", "ビルド", "Bauen", "Compiler", "Compilar"),
    "test": ("Test", "測試", "テスト", "Testen", "Tester", "Probar"),
    "lint": (
        "Lint",
        "程式碼檢查",
        "静的解析",
        "Code prüfen",
        "Vérifier le code",
        "Revisar el código",
    ),
    "run": ("Run", "執行", "実行", "Starten", "Lancer", "Ejecutar"),
    "entry_points": (
        "Entry points",
        "進入點",
        "エントリーポイント",
        "Einstiegspunkte",
        "Points d'entrée",
        "Puntos de entrada",
    ),
    "endpoints": ("Endpoints", "端點", "エンドポイント", "Endpunkte", "Routes", "Rutas"),
    "dependencies": (
        "Dependencies",
        "相依套件",
        "依存パッケージ",
        "Abhängigkeiten",
        "Dépendances",
        "Dependencias",
    ),
    "dev_dependencies": (
        "Development dependencies",
        "開發用相依套件",
        "開発用の依存パッケージ",
        "Abhängigkeiten für die Entwicklung",
        "Dépendances de développement",
        "Dependencias de desarrollo",
    ),
    "more": ("{} more", "另有 {} 項", "ほか {} 件", "{} weitere", "{} de plus", "{} más"),
    "labelled": ("{}: {}", "{}：{}", "{}：{}", "{}: {}", "{}\u00a0: {}", "{}: {}"),
}

PHRASES = {
    language: {key: row[column] for key, row in _ROWS.items()}
    for column, language in enumerate(_LANGUAGES)
}

LISTED = 100
LANGUAGES_NAMED = 5
_MARKUP = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+~=-]")
_LIST_NUMBER = re.compile(r"^(\d+)(?=[.)]( |$))")

Words = Mapping[str, str]


def draft_readme(facts: Facts, lang: str, sections: Collection[str]) -> str:
    writers = {"header": _header, "tools": _tools, "deps": _dependencies}
    words = PHRASES[lang]
    blocks = [
        block for name in writers if name in sections for block in writers[name](facts, words)
    ]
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
    yield "\n".join(
        f"- {label(words[key], _text(value))}" for key, value in values.items() if value
    )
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


@dataclass(frozen=True)
class ReadmeComparison:
    status: str
    path: str
    missing_tools: list[str]
    extra_tools: list[str]
    version_match: bool | None


def compare_readme(tree: Path, facts: Facts, lang: str) -> ReadmeComparison:
    name = "README.md" if lang == "en" else f"README.{lang}.md"
    file = _find_file(tree, name)
    text = _read(file) if file else ""
    tools, plain = tools_of(facts), one_line(text)
    missing = [tool for names in tools.values() for tool in names[:LISTED] if not _has(plain, tool)]
    known = {tool for names in tools.values() for tool in names}
    listed = _listed_under({PHRASES[lang][key].casefold() for key in tools}, text)
    version = facts.version and facts.version.removeprefix("v")
    return ReadmeComparison(
        "exists" if file else "missing",
        file.relative_to(tree).as_posix() if file else name,
        missing,
        [tool for tool in dict.fromkeys(listed) if tool not in known],
        _has(plain, version) or _has(plain, f"v{version}") if version else None,
    )


def _find_file(tree: Path, name: str) -> Path | None:
    files = (file for folder in (tree, tree / "docs") for file in sorted(folder.glob("[Rr]*")))
    named = (file for file in files if file.name.casefold() == name.casefold() and file.is_file())
    return next((file for file in named if file.resolve().is_relative_to(tree)), None)


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > limits.MEMORY_BYTES:
            raise InvalidInput(f"{file} is past the limit of 1 MB, so it was not compared.")
        return file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"Cannot read {file} as UTF-8: {error}. Correct it.") from None


def _has(text: str, phrase: str) -> bool:
    """Whole: `npm test` is not in `npm test:unit`, nor 1.2 in 1.2.1."""
    return bool(re.search(rf"(?<![\w./-]){re.escape(phrase)}(?![\w/]|[.:-]\w)", text))


def _listed_under(headings: set[str], text: str) -> Iterator[str]:
    """The first piece of code in each list item under these headings."""
    tokens, is_ours = MarkdownIt().parse(text), False
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            is_ours = tokens[index + 1].content.casefold() in headings
        elif is_ours and token.type == "inline" and tokens[index - 2].type == "list_item_open":
            code = [part.content for part in token.children or () if part.type == "code_inline"]
            yield from map(one_line, code[:1])


def scan_checkout(context: Context) -> tuple[Path, Facts]:
    if (tree := context.working_tree) is None:
        raise InvalidInput("The project has no folder here to describe. Give it as `project`.")
    facts = scan(tree, ignore=context.engine.settings.ignore_patterns)
    for gap in facts.gaps:
        context.notice(gap)
    return tree, facts


PREFERENCES_AT_ONCE = 100

Language = Literal["en", "zh-TW", "ja", "de", "fr", "es"]
Section = Literal["header", "tools", "deps"]


class AutoSaved(Result):
    success: bool = True
    count: int
    created: int
    """The others repeated a preference that was saved before."""
    ids: list[str]

    def text(self) -> str:
        return f"saved {self.count} ({self.created} new) {' '.join(self.ids)}".rstrip()


@operation(
    "project",
    idempotent=True,
    commands=[
        Command(
            "auto-save",
            "preferences",
            "Save preferences that hold in every project, one to an argument.",
            spell={"extra_tags": "-t --tags"},
            help={"extra_tags": "Besides `preference`: a,b"},
            comma_separated="extra_tags",
            require="preferences",
        )
    ],
)
def auto_save(
    context: Context,
    preferences: Annotated[
        list[str] | None, Unsplit, Field(description="One sentence each")
    ] = None,
    extra_tags: list[str] | None = None,
) -> AutoSaved:
    """At the end of a conversation, save the lasting preferences that the user stated.

    They hold in every project.
    """
    texts = [text for text in map(str.strip, preferences or []) if text]
    if len(texts) > PREFERENCES_AT_ONCE:
        raise InvalidInput(f"`preferences` is past the limit of {PREFERENCES_AT_ONCE}. Send fewer.")
    tags = ["preference", *(extra_tags or [])]
    drafts = [draft(context, text, scope="user", tags=tags) for text in texts]
    saved = write.remember_silently(context, drafts) if drafts else []
    ids = list(dict.fromkeys(note.stored.id for note in saved))
    return AutoSaved(
        count=len(ids), created=sum(note.action == "created" for note in saved), ids=ids
    )


class Readme(Result):
    content: str
    lang: Language
    supported_langs: list[str] = list(get_args(Language))

    def text(self) -> str:
        return self.content.rstrip()


class ReadmeDiff(Result):
    status: Literal["exists", "missing"]
    path: str
    missing_tools: list[str]
    """Commands, entry points and endpoints of the project that the file does not mention."""
    extra_tools: list[str]
    """Those that the file lists under the generated headings, and the project no longer has."""
    version_match: bool | None
    """None if the project states no version."""
    generated: str

    def text(self) -> str:
        if self.status == "missing":
            return f"{self.path} is missing."
        lines = [f"not mentioned: {tool}" for tool in self.missing_tools]
        lines += [f"no longer in the project: {tool}" for tool in self.extra_tools]
        lines += ["the current version is not mentioned"] if self.version_match is False else []
        return "\n".join([f"{self.path}:", *lines]) if lines else f"{self.path} is up to date."


@operation(
    "project",
    read_only=True,
    needs_tree=True,
    slow=True,
    commands=[Command("readme", "action", comma_separated="sections")],
)
def readme(
    context: Context,
    action: Literal["generate", "diff"] = "generate",
    lang: Language = "en",
    sections: Annotated[list[Section] | None, Field(description="Default: all")] = None,
) -> Readme | ReadmeDiff:
    """Draft a README from the project's own files, or see what its README lacks. Writes nothing."""

    tree, facts = scan_checkout(context)
    content = draft_readme(facts, lang, sections or get_args(Section))
    if action == "generate":
        return Readme(content=content, lang=lang)
    return ReadmeDiff(**vars(compare_readme(tree, facts, lang)), generated=content)
