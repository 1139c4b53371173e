"""Parses arguments as clients really send them, and describes them as compact JSON Schemas."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from byheart import limits
from byheart.errors import InvalidInput
from byheart.text.validation import describe_problems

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
    plain = _simplify(schema, schema.get("$defs", {}))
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


def _simplify(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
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
        node["properties"] = {name: _simplify(field, definitions) for name, field in fields}
    if "items" in node:
        node["items"] = _simplify(node["items"], definitions)
    return node


class Arguments(BaseModel):
    """An operation's arguments. It takes lists as text, choices in any case, and null as absent."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    aliases: ClassVar[Mapping[str, str]] = {}
    """Other spellings of fields: alias to field."""

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        shapes = _field_schemas(cls)
        normal: dict[str, Any] = {}
        for spelling, value in given.items():
            if value is None:
                continue
            name = cls.aliases.get(spelling, spelling)
            if name not in shapes:
                known = ", ".join(shapes)
                raise InvalidInput(f"There is no argument {spelling!r:.80}. Use one of {known}.")
            value = _reshape(name, value, shapes[name])
            # Some models fill in every optional argument, with "" or [""].
            if value == "" and "enum" in shapes[name]:
                continue
            if value == [""]:
                value = []
            if normal.setdefault(name, value) != value:
                others = (f"`{alias}`" for alias, field in cls.aliases.items() if field == name)
                raise InvalidInput(f"`{name}` and {', '.join(others)} disagree. Give one of them.")
        return normal


def parse(model: type[Arguments], given: Mapping[str, Any]) -> Arguments:
    for name, value in given.items():
        _check_value("The name of an argument", name, depth=1)
        _check_value(f"`{name:.80}`", value, depth=1)
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(describe_problems(error)) from None


@cache
def _field_schemas(model: type[Arguments]) -> dict[str, dict[str, Any]]:
    shapes: dict[str, dict[str, Any]] = plain_schema(model)["properties"]
    return shapes


def _reshape(name: str, value: Any, shape: Mapping[str, Any]) -> Any:
    kind = shape.get("type")
    if isinstance(value, bool) and kind in ("integer", "number"):
        raise InvalidInput(f"`{name}` must be a number.")
    if not isinstance(value, str):
        return value
    if (kind, value.lstrip()[:1]) in (("array", "["), ("object", "{")):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise InvalidInput(f"`{name}` is not valid JSON. Give it as an {kind}.") from None
        _check_value(f"`{name}`", value, depth=1)
        return value
    if kind == "array":
        parts = [value] if shape.get("x-unsplit") else value.split(",")
        return [_reshape(name, part.strip(), shape["items"]) for part in parts if part.strip()]
    spelled = {str(choice).casefold(): choice for choice in shape.get("enum", ())}
    return spelled.get(value.strip().casefold(), value) if spelled else value


def _check_value(subject: str, value: Any, depth: int) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidInput(f"{subject} holds a lone surrogate. Give valid Unicode.") from None
    elif isinstance(value, list | tuple | dict):
        if depth >= limits.JSON_DEPTH:
            raise InvalidInput(f"{subject} is nested past the limit of {limits.JSON_DEPTH} levels.")
        for item in value.values() if isinstance(value, dict) else value:
            _check_value(subject, item, depth + 1)
