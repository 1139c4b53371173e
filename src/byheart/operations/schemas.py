"""JSON Schemas that strict clients accept and that cost an agent few tokens."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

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


def listed(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as a tool list shows it."""
    shown = {key: value for key, value in schema.items() if not key.startswith("x-")}
    if "properties" in shown:
        shown["properties"] = {
            name: listed(field)
            for name, field in shown["properties"].items()
            if not field.get("x-unlisted")
        }
    if "items" in shown:
        shown["items"] = listed(shown["items"])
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
