"""The YAML between two `---` lines at the top of a Markdown file."""

import re
from dataclasses import dataclass

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_ITEM = re.compile(r"(?:\{[^{}]*+\}|[^,])++")
_KEY = re.compile(r"([A-Za-z_][\w-]*)[ \t]*:(.*)")


@dataclass(frozen=True, slots=True)
class MarkdownFile:
    fields: dict[str, object]
    """Keys are lower case. Values are text, or lists and mappings of text: `no` stays `no`."""
    body: str
    body_line: int
    """The line of the file on which the body starts, from 1."""
    problem: str | None = None
    """Why the front matter is not YAML. `fields` then has its `key: value` lines, as text."""

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        return (value.strip() or None) if isinstance(value, str) else None

    def names(self, key: str) -> list[str]:
        """A list, or text with commas between its items. Commas within braces do not count."""
        value = self.fields.get(key, [])
        if isinstance(value, str):
            value = [part.strip(" \"'") for part in _ITEM.findall(_strip_list_brackets(value))]
        listed = value if isinstance(value, list) else []
        return [item.strip() for item in listed if isinstance(item, str) and item.strip()]


def read_page(text: str) -> MarkdownFile:
    """Split a file's text. A byte order mark and Windows line ends make no difference."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    block = _BLOCK.match(text)
    lines = block[1].splitlines() if block else []
    keyed = _read_key_lines(lines)
    if block is None or (block[1].strip() and not keyed):  # two rules with prose between them
        return MarkdownFile({}, text, 1)
    fields, problem = _parse_yaml(block[1])
    body_line = block[0].count("\n") + 1
    return MarkdownFile(dict(keyed) if problem else fields, text[block.end() :], body_line, problem)


def _strip_list_brackets(text: str) -> str:
    """The brackets of a list go, and those of a glob such as `*.[ch]` stay."""
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text


def _read_key_lines(lines: list[str]) -> dict[str, str]:
    """Each `key: value` line, with the `- item` lines below it as text with commas."""
    keyed: dict[str, list[str]] = {}
    values: list[str] = []
    for line in lines:
        if found := _KEY.match(line):
            values = keyed[found[1].lower()] = [found[2].strip()]
        elif line.lstrip().startswith("- "):
            values.append(line.strip()[2:])
    return {key: ", ".join(filter(None, values)) for key, values in keyed.items()}


def _parse_yaml(source: str) -> tuple[dict[str, object], str | None]:
    import yaml

    try:
        depth = 0
        # Aliases can expand without limit, and deep nesting overflows the parser's stack.
        for event in yaml.parse(source, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > 16:
                return {}, "it has an alias or is nested too deeply; quote a value that has a *"
        loaded = yaml.load(source, yaml.CBaseLoader) or {}
    except yaml.YAMLError as error:
        return {}, " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
    if not isinstance(loaded, dict):
        return {}, "it is not a set of `key: value` lines"
    return {str(key).lower(): value for key, value in loaded.items()}, None
