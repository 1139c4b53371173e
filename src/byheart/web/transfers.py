"""Downloads and uploads. The client's bytes are all that is read: no route takes a path."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeVar

import anyio.to_thread
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from byheart import limits
from byheart.errors import InvalidInput, NotAllowed
from byheart.memory.context import Context
from byheart.operations.arguments import Arguments, parse
from byheart.operations.sync import Imported, import_file
from byheart.web.errors import TooLarge
from byheart.web.requests import in_context

CHUNK_BYTES = 256_000
UPLOAD = "upload"
"""What a report calls the file."""


class Options(Arguments):
    project: str | None = None
    time_zone: str | None = None


class ExportOptions(Options):
    everything: bool = False


class ImportOptions(Options):
    source: Literal["byheart", "jsonl", "csv"] = "byheart"
    scope: Literal["project", "user"] = "project"
    dry_run: bool = False


Given = TypeVar("Given", bound=Options)


async def download_export(request: Request) -> Response:
    """Stream this project and the caller's own scope as JSON lines. `everything=true`: all."""
    from byheart.runtime.files import slug
    from byheart.sync.export import chosen_records
    from byheart.sync.format import export_lines

    options = _options(request, ExportOptions)

    def begin(context: Context) -> Response:
        if context.caller.project and not context.project:
            raise InvalidInput("There is no project of that name. Choose `project` from the list.")
        records = chosen_records(context, everything=options.everything)
        name = slug(context.project.name) if context.project and not options.everything else ""
        stem = "-".join(filter(None, ["byheart", name * name.isascii(), f"{context.now:%Y-%m-%d}"]))
        return StreamingResponse(
            _in_chunks(export_lines(context.caller.owner, records)),
            headers={"Content-Disposition": f'attachment; filename="{stem}.jsonl"'},
            media_type="application/x-ndjson",
        )

    return await in_context(request, begin, writes=False)


async def upload_import(request: Request) -> Response:
    """Import the body: an export, or notes with `source=jsonl` or `csv`. `dry_run` previews."""
    from byheart.web.uploads import EncryptedFile

    options = _options(request, ImportOptions)
    # A caller who may not write, or not see the project, is refused before the upload.
    await in_context(request, lambda context: context.project, writes=True)
    with TemporaryDirectory(prefix="byheart-") as folder:
        path = EncryptedFile.create(Path(folder, UPLOAD))
        await _receive(request, path.append)
        report = await in_context(
            request, lambda context: _import_upload(context, path, options), writes=True
        )
    return Response(report.model_dump_json(), media_type="application/json")


async def download_backup(request: Request) -> Response:
    """Download a copy of the whole SQLite store. Only for the server's operator."""
    _options(request, Options)
    return _Backup(request)


class _Backup(Response):
    """The copy lasts only as long as the response, however that ends."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request = request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from byheart.sync.backup import back_up

        def copy(context: Context) -> Path:
            context.require_operator("A backup")
            if context.caller.closed_projects:
                raise NotAllowed(
                    "A backup would hold confined projects. Run `byheart backup` on the server."
                )
            return back_up(context.engine.settings, folder)

        with TemporaryDirectory(prefix="byheart-") as folder:
            name = f"byheart-{datetime.now(UTC):%Y%m%d-%H%M%S}.bak"
            path = await in_context(self._request, copy)
            await FileResponse(path, filename=name, media_type="application/vnd.sqlite3")(
                scope, receive, send
            )


def _options(request: Request, model: type[Given]) -> Given:
    options = parse(model, dict(request.query_params))
    assert isinstance(options, model)
    return options


def _in_chunks(lines: Iterator[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


async def _receive(request: Request, write: Callable[[bytes], None]) -> None:
    too_large = TooLarge(
        f"The file is past the limit of {limits.UPLOAD_BYTES / 1e9:g} GB. Use `byheart import`."
    )
    if int(request.headers.get("content-length", 0)) > limits.UPLOAD_BYTES:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limits.UPLOAD_BYTES:
            raise too_large
        await anyio.to_thread.run_sync(write, chunk)


def _import_upload(context: Context, path: Path, options: ImportOptions) -> Imported:
    """Import it, and keep the temporary file's path out of the report."""

    def redact(text: str) -> str:
        return text.replace(str(path), "The file")

    try:
        report = import_file(context, options.source, path, options.scope, options.dry_run)
    except InvalidInput as error:
        raise InvalidInput(redact(str(error))) from None
    report.skipped = [
        line.model_copy(update={"file": UPLOAD, "reason": redact(line.reason)})
        for line in report.skipped
    ]
    report.notices = list(map(redact, context.notices))
    return report


ROUTES = [
    Route("/files/export", download_export, methods=["GET"]),
    Route("/files/import", upload_import, methods=["POST"]),
    Route("/files/backup", download_backup, methods=["GET"]),
]
