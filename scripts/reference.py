"""Rewrites the generated parts of the pages in docs/reference from the code."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from byheart.operations.arguments import plain_schema
from byheart.operations.registry import TOOLSETS, Operation, all_operations, tools_in
from byheart.relay.variables import ALIASES, FILE_ONLY_ALIASES
from byheart.settings import Settings, aimem
from byheart.settings.fields import format_value

DOCS = Path(__file__).resolve().parents[1] / "docs/reference"
MARK = "<!-- Below this line, `python scripts/reference.py` writes the page. -->"

_MARKS = {
    "read_only": "read-only",
    "destructive": "destructive",
    "idempotent": "idempotent",
    "needs_tree": "local",
    "slow": "slow",
}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}

Schema = dict[str, Any]


def pages() -> dict[Path, str]:
    """Each page as it should be: its own opening, then what the code says."""
    written = {DOCS / "tools.md": _tools(), DOCS / "settings.md": _settings()}
    return {
        path: "\n\n".join([path.read_text("utf-8").partition(MARK)[0] + MARK, *blocks]) + "\n"
        for path, blocks in written.items()
    }


def _tools() -> Iterator[str]:
    core = tools_in("core")
    members = {name: [one for one in tools_in(name) if one not in core] for name in TOOLSETS}
    members["core"] = core
    operations = list(all_operations().values())
    groups = {f"`{name}`": tools for name, tools in members.items()}
    groups["Not MCP tools"] = [one for one in operations if one.toolset is None]
    links = {name: [f"[{one.name}](#{one.name})" for one in own] for name, own in groups.items()}
    yield "## Toolsets"
    yield _table(
        ["Toolset", "Operations"], ([n, ", ".join(own)] for n, own in links.items() if own)
    )
    shapes: dict[str, type[BaseModel]] = {}
    yield "## Operations"
    for operation in sorted(operations, key=lambda one: one.name):
        toolsets = [f"`{name}`" for name, tools in members.items() if operation in tools]
        yield from _operation(operation, toolsets, shapes)
    yield "## Objects in results"
    rows: dict[str, str] = {}
    while waiting := sorted(shapes.keys() - rows.keys()):
        rows |= {name: _fields(shapes[name], shapes) for name in waiting}
    yield _table(["Object", "Fields"], sorted(rows.items()))


def _operation(
    operation: Operation, toolsets: list[str], shapes: dict[str, type[BaseModel]]
) -> Iterator[str]:
    marks = [word for mark, word in _MARKS.items() if getattr(operation, mark)]
    yield f"### {operation.name}"
    yield operation.description
    yield f"Toolset: {', '.join(toolsets) or 'none'}. Marks: {', '.join(marks) or 'none'}."
    if rows := list(_arguments(plain_schema(operation.arguments), operation.arguments.aliases)):
        yield _table(["Argument", "Type", "Default", "Notes"], rows)
    returned = get_type_hints(operation.function)["return"]
    results = [_fields(model, shapes) for model in _models(returned)]
    if len(results) == 1:
        yield f"Result: {results[0]}."
    else:
        yield "Result, one of:\n\n" + "\n".join(f"- {result}" for result in results)


def _arguments(schema: Schema, aliases: Any, prefix: str = "") -> Iterator[list[str]]:
    fields, needed = schema.get("properties", {}), schema.get("required", ())
    for name in sorted(fields, key=lambda name: (name not in needed, "x-unlisted" in fields[name])):
        field, required = fields[name], name in needed
        others = [f"`{alias}`" for alias, target in aliases.items() if target == name]
        if prefix + name == "project" and not (required or others):
            continue
        notes = [
            field.get("description", "").rstrip("."),
            f"Also {', '.join(others)}" if others else "",
            "Unlisted" if field.get("x-unlisted") else "",
        ]
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        yield [
            f"`{prefix}{name}`",
            _type(field),
            "required" if required else default,
            " ".join(f"{note}." for note in notes if note),
        ]
        inner, path = (field["items"], f"{name}[]") if "items" in field else (field, name)
        yield from _arguments(inner, {}, f"{prefix}{path}.")


def _type(field: Schema) -> str:
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if choices := field.get("enum"):
        return ", ".join(f"`{choice}`" for choice in choices)
    bounds = [f"{word} {field[bound]:,}" for bound, word in _BOUNDS.items() if bound in field]
    return " ".join([field.get("type", "any"), *bounds])


def _models(hint: Any) -> list[type[BaseModel]]:
    if inner := get_args(hint):
        return [model for one in inner for model in _models(one)]
    return [hint] if isinstance(hint, type) and issubclass(hint, BaseModel) else []


def _fields(model: type[BaseModel], shapes: dict[str, type[BaseModel]]) -> str:
    """Adds the objects that the fields hold to `shapes`."""
    model.model_rebuild()
    hints = {name: one.annotation for name, one in model.model_fields.items() if not one.exclude}
    hints |= {name: one.return_type for name, one in model.model_computed_fields.items()}
    hints.pop("notices", None)
    named = []
    for name, hint in hints.items():
        inner = [_named(one, shapes) for one in _models(hint)]
        named.append(f"`{name}`" + (f" ({' or '.join(inner)})" if inner else ""))
    return ", ".join(named)


def _named(model: type[BaseModel], shapes: dict[str, type[BaseModel]]) -> str:
    """The second of two namesakes also gets its module's name."""
    name = model.__name__
    if shapes.setdefault(name, model) is not model:
        shapes[name := f"{model.__module__.rpartition('.')[2]}.{name}"] = model
    return name


def _settings() -> Iterator[str]:
    others: dict[str, list[str]] = {}
    for name, setting in ALIASES.items():
        others.setdefault(setting, []).append(f"`{name}`")
    for name, setting in FILE_ONLY_ALIASES.items():
        others.setdefault(setting, []).append(f"`{name}`†")
    for key, setting in (dict.fromkeys(aimem.STORE_KEYS, "store") | aimem.KEYS).items():
        others.setdefault(setting, []).append(f"`{key}`‡")
    rows = []
    for name, field in Settings.model_fields.items():
        default = (
            "" if field.is_required() or field.default_factory else format_value(field.default)
        )
        choices = [f"`{one}`" for one in get_args(field.annotation) if isinstance(one, str)]
        meaning = (
            f"{field.description} One of {', '.join(choices)}." if choices else field.description
        )
        shown = default and f"`{default}`"
        rows.append([f"`{name}`", shown, meaning or "", ", ".join(others.get(name, []))])
    yield "## Every setting"
    yield "† Only in an env file. ‡ A key of AIMem's YAML, given with `--config`."
    yield _table(["Setting", "Default", "Meaning", "Also read from"], rows)
    yield "## AIMem keys without effect"
    reasons = aimem.WITHOUT_EFFECT.items()
    yield _table(
        ["Key", "Why"], ([", ".join(f"`{k}`" for k in keys), why] for keys, why in reasons)
    )


def _table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8", newline="\n")
