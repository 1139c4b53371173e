"""The routes that make this server a store for byheart on other machines."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from byheart import limits
from byheart.domain.records import Record
from byheart.errors import InvalidInput, NotAllowed
from byheart.memory.context import Context
from byheart.stores import http
from byheart.sync.scoped_store import ScopedStore
from byheart.text.validation import describe_problems
from byheart.web.errors import TooLarge
from byheart.web.requests import Lane, identity_of, in_context, parse_object, read_bytes

Answer = dict[str, Any]
M = TypeVar("M", bound=BaseModel)
Name = Annotated[str, Field(max_length=10_000)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Ids(_Strict):
    ids: list[Name] = Field(max_length=http.PAGE)


class _Page(_Strict):
    space: Name | None = None
    kinds: list[Name] | None = Field(None, max_length=100)
    cursor: Name | None = None
    limit: int = Field(http.PAGE, ge=1, le=http.PAGE)


class _Record(_Strict):
    id: Name
    kind: Name
    space: Name
    owner: Name
    origin: Name
    revision: Name
    parent: Name | None
    body: str
    blob: str | None
    erased: bool
    lineage: str


class _Records(_Strict):
    records: list[_Record]

    def read(self) -> list[Record]:
        try:
            return [http.from_wire(dict(record)) for record in self.records]
        except ValueError:
            raise InvalidInput("`blob` is not base64. Encode it, and send it again.") from None


def owner(context: Context, given: Answer) -> Answer:
    """Whose user scope the token reaches."""
    return {"owner": context.caller.owner}


def get(context: Context, given: Answer) -> Answer:
    """The records of these `ids`."""
    found = ScopedStore(context).get(_parse(_Ids, given).ids)
    return {"records": list(map(http.to_wire, found))}


def changes(context: Context, given: Answer) -> Answer:
    """What changed after `cursor`."""
    page = ScopedStore(context).changes(**dict(_parse(_Page, given)))
    records = list(map(http.to_wire, page.records))
    return {"records": records, "cursor": page.cursor, "more": page.more}


def write(context: Context, given: Answer) -> Answer:
    """Write `records`, each if its parent is the stored revision."""
    ScopedStore(context).write(_parse(_Records, given).read())
    return {}


def erase(context: Context, given: Answer) -> Answer:
    """Write `records` that are tombstones, and remove what they replace."""
    ScopedStore(context).erase(_parse(_Records, given).read())
    return {}


def health(context: Context, given: Answer) -> Answer:
    """Whether the store can be used."""
    found = context.engine.store.health()
    return {
        "size_bytes": found.size_bytes if context.caller.operator else 0,
        "problems": context.redact_errors(found.problems),
        "warnings": context.redact_errors(found.warnings),
    }


def _parse(model: type[M], given: Answer) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InvalidInput(describe_problems(error)) from None


def _route(answer: Callable[[Context, Answer], Answer], lane: Lane) -> Route:
    async def call(request: Request) -> Response:
        if lane == "write" and not identity_of(request).caller.may_write:
            raise NotAllowed("This token may only read. Ask for the right to write.")
        limit = http.WRITE_BYTES if answer is write else limits.REQUEST_BYTES
        body = await read_bytes(request, limit)

        def job(context: Context) -> str:
            given = parse_object(body)
            if len(body) > limits.REQUEST_BYTES and len(_parse(_Records, given).records) != 1:
                raise TooLarge("The request is past the limit of 4 MB. Send less at a time.")
            return json.dumps(answer(context, given), separators=(",", ":"))

        return Response(await in_context(request, job, lane), media_type="application/json")

    call.__doc__ = answer.__doc__
    return Route(f"{http.ROUTES}/{answer.__name__}", call, methods=["POST"])


ROUTES = [
    *(_route(answer, "read") for answer in (owner, get, changes)),
    *(_route(answer, "write") for answer in (write, erase)),
    _route(health, "slow"),
]
