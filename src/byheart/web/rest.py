"""A route for each operation that needs no working tree, and Tapedeck's five."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from byheart.operations import registry
from byheart.operations.registry import Operation
from byheart.web.bodies import read_json
from byheart.web.calls import caller_of, site_of

TAPEDECK = {
    "/memory/store": "store_context",
    "/memory/search": "search_context",
    "/memory/session-summary": "get_session_summary",
    "/memory/delete": "delete_tape",
    "/memory/unwind": "unwind",
}


def operations_by_path() -> dict[str, Operation]:
    remote = (one for one in registry.all_operations().values() if not one.needs_tree)
    paths = {f"/api/v1/{one.name}": one for one in remote}
    return paths | {path: registry.find(name) for path, name in TAPEDECK.items()}


def _route(path: str, operation: Operation) -> Route:
    async def call(request: Request) -> Response:
        result = await site_of(request).run(operation, caller_of(request), await read_json(request))
        return Response(result.model_dump_json(), media_type="application/json")

    return Route(path, call, methods=["POST"], name=path.strip("/").removeprefix("api/v1/"))


ROUTES = [_route(path, operation) for path, operation in operations_by_path().items()]
