"""Parses arguments as clients really send them, and describes them as compact JSON Schemas."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from byheart import limits
from byheart.errors import InvalidInput

Unlisted = Field(json_schema_extra={"x-unlisted": True})
"""Annotates an argument that is accepted and documented, but left out of the tool list."""

Unsplit = Field(json_schema_extra={"x-unsplit": True})
"""Annotates a list of sentences, which a single string must not be split into at its commas."""

Seen = Annotated[
    dict[str, Any] | None,
    Unlisted,
    Field(description="Fields as you read them, so that a later change is not overwritten"),
]


def plain_schema(model: type[BaseModel]) -> dict[str, Any]:
    """One self-contained object: no references, no titles, and no unions with null."""
    schema = model.model_json_schema()
    plain = _plain(schema, schema.get("$defs", {}))
    plain.pop("description", None)
    return plain


def listing_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as a tool list shows it."""
    shown = {key: value for key, value in schema.items() if not key.startswith("x-")}
    if "properties" in shown:
        shown["properties"] = {
            name: listing_schema(field)
            for name, field in shown["properties"].items()
            if not field.get("x-unlisted")
        }
    if "items" in shown:
        shown["items"] = listing_schema(shown["items"])
    return shown


def _plain(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    node = dict(node)
    if choices := node.pop("anyOf", None):  # the first is listed; the others are still accepted
        node = {**choices[0], **node}
    if reference := node.pop("$ref", None):
        definition = definitions[reference.rpartition("/")[2]]
        node = {**{key: definition[key] for key in definition if key != "description"}, **node}
    for noise in ("title", "$defs", "additionalProperties", "format"):
        node.pop(noise, None)
    if node.get("default") in (None, False, [], ""):
        node.pop("default", None)
    if "properties" in node:
        fields = node["properties"].items()
        node["properties"] = {name: _plain(field, definitions) for name, field in fields}
    if "items" in node:
        node["items"] = _plain(node["items"], definitions)
    return node


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    aliases: ClassVar[Mapping[str, str]] = {}
    """Other spellings of fields: alias to field."""

    @model_validator(mode="before")
    @classmethod
    def _straighten(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        shapes = _shapes(cls)
        straight: dict[str, Any] = {}
        for spelling, value in given.items():
            if value is None:
                continue
            name = cls.aliases.get(spelling, spelling)
            if name not in shapes:
                raise InvalidInput(f"{spelling:.80}: no such argument. Use {', '.join(shapes)}.")
            value = _reshaped(name, value, shapes[name])
            # Some models fill in every optional argument, with "" or [""].
            if value == "" and "enum" in shapes[name]:
                continue
            if value == [""]:
                value = []
            if straight.setdefault(name, value) != value:
                others = (alias for alias, field in cls.aliases.items() if field == name)
                raise InvalidInput(f"{name} and {', '.join(others)} disagree. Give one of them.")
        return straight


def parse(model: type[Arguments], given: Mapping[str, Any]) -> Arguments:
    for name, value in given.items():
        _check_value("The name of an argument", name, depth=1)
        _check_value(name, value, depth=1)
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first_for_each = {_field(problem): problem for problem in reversed(error.errors()[:5])}
        raise InvalidInput(" ".join(map(_sentence, reversed(first_for_each.values())))) from None


@cache
def _shapes(model: type[Arguments]) -> dict[str, dict[str, Any]]:
    shapes: dict[str, dict[str, Any]] = plain_schema(model)["properties"]
    return shapes


def _reshaped(name: str, value: Any, shape: Mapping[str, Any]) -> Any:
    kind = shape.get("type")
    if isinstance(value, bool) and kind in ("integer", "number"):
        raise InvalidInput(f"{name}: should be a number.")
    if not isinstance(value, str):
        return value
    if (kind, value.lstrip()[:1]) in (("array", "["), ("object", "{")):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise InvalidInput(f"{name}: is not valid JSON. Send it as an {kind}.") from None
        _check_value(name, value, depth=1)
        return value
    if kind == "array":
        parts = [value] if shape.get("x-unsplit") else value.split(",")
        return [_reshaped(name, part.strip(), shape["items"]) for part in parts if part.strip()]
    spelled = {str(choice).casefold(): choice for choice in shape.get("enum", ())}
    return spelled.get(value.strip().casefold(), value) if spelled else value


def _check_value(name: str, value: Any, depth: int) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidInput(f"{name}: holds a lone surrogate. Send valid Unicode.") from None
    elif isinstance(value, list | tuple | dict):
        if depth >= limits.JSON_DEPTH:
            raise InvalidInput(f"{name}: is nested past the limit of {limits.JSON_DEPTH} levels.")
        for item in value.values() if isinstance(value, dict) else value:
            _check_value(name, item, depth + 1)


def _field(problem: Mapping[str, Any]) -> str:
    """Pydantic's location, without the member of a union that it tried."""
    parts = map(str, problem["loc"])
    return ".".join(part for part in parts if part not in ("str", "datetime") and "[" not in part)


def _sentence(problem: Mapping[str, Any]) -> str:
    field = _field(problem)
    if problem["type"] == "missing":
        return f"{field}: is required."
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    else:
        message = problem["msg"].replace("Input should", "should") + "."
    return f"{field}: {message}" if field else message
