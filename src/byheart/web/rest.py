"""A REST route for each operation that needs no working tree, and their OpenAPI document."""

import inspect
from collections.abc import Sequence
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, TypeAdapter
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

import byheart
from byheart import catalog
from byheart.operations.registry import Operation
from byheart.web.guard import PUBLIC
from byheart.web.requests import caller_of, read_json, site_of

TAPEDECK = {
    "/memory/store": "store_context",
    "/memory/search": "search_context",
    "/memory/session-summary": "get_session_summary",
    "/memory/delete": "delete_tape",
    "/memory/unwind": "unwind",
}


def operations_by_path() -> dict[str, Operation]:
    paths = {
        f"/api/v1/{name}": operation
        for name, operation in catalog.all_operations().items()
        if not operation.needs_tree
    }
    return paths | {path: catalog.find(name) for path, name in TAPEDECK.items()}


def _route(path: str, operation: Operation) -> Route:
    async def call(request: Request) -> Response:
        result = await site_of(request).run(operation, caller_of(request), await read_json(request))
        return Response(result.model_dump_json(), media_type="application/json")

    return Route(path, call, methods=["POST"], name=path.strip("/").removeprefix("api/v1/"))


ROUTES = [_route(path, operation) for path, operation in operations_by_path().items()]

Json = dict[str, Any]
Mode = Literal["validation", "serialization"]


class ErrorDetail(BaseModel):
    code: str
    message: str
    conflicts: list[dict[str, Any]] = []


class ErrorBody(BaseModel):
    error: ErrorDetail


async def openapi(request: Request) -> Response:
    """This document."""
    routes = request.scope["router"].routes
    return JSONResponse(await site_of(request).work("slow", lambda _: document(routes)))


def document(routes: Sequence[BaseRoute]) -> Json:
    operations = operations_by_path()
    models = [model for operation in operations.values() for model in _models(operation)]
    models.append((ErrorBody, "serialization"))
    references, schemas = TypeAdapter.json_schemas(
        [(model, mode, TypeAdapter(model)) for model, mode in dict.fromkeys(models)],
        ref_template="#/components/schemas/{model}",
    )
    failure = {"description": "A failure", **_content(references[ErrorBody, "serialization"])}
    paths: Json = {}
    for route in routes:
        if not (isinstance(route, Route) and route.include_in_schema):
            continue
        entry: Json = {"responses": {"200": {"description": "The result"}, "default": failure}}
        if operation := operations.get(route.path):
            arguments, result = (_content(references[model]) for model in _models(operation))
            entry["responses"]["200"] |= result
            entry |= {
                "operationId": route.name.replace("/", "_").replace("-", "_"),
                "description": operation.description,
                "tags": [operation.toolset or "manage"],
                "parameters": [{"$ref": f"#/components/parameters/{name}"} for name in _HEADERS],
                "requestBody": arguments,
            }
        else:
            entry |= {"description": inspect.getdoc(route.endpoint) or "", "tags": ["server"]}
        if route.path in PUBLIC:
            entry["security"] = []
        for method in sorted((route.methods or set()) - {"HEAD"}):
            paths.setdefault(route.path, {})[method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "byheart", "version": byheart.__version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "parameters": {
                name: {"name": name, "in": "header", "description": text, "schema": _STRING}
                for name, text in _HEADERS.items()
            },
        },
    }


_STRING = {"type": "string"}
_HEADERS = {
    "X-Project": "The project's name or id, unless the body has `project`.",
    "X-Time-Zone": "A name like Europe/Paris. Default: UTC.",
}


def _models(operation: Operation) -> list[tuple[Any, Mode]]:
    result = get_type_hints(operation.function)["return"]
    return [(operation.arguments, "validation"), (result, "serialization")]


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


OPENAPI_ROUTES = [Route("/openapi.json", openapi)]
