"""The dashboard's files, under a policy that lets no stored text run or load anything."""

import base64
import hashlib
import mimetypes
import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from byheart.errors import NotFound
from byheart.locales import LANGUAGES, language_named, translations
from byheart.web.bundle import FOLDER, PREFIX, bundle_folder


def messages(request: Request) -> Response:
    if not (language := language_named(request.path_params["code"])):
        raise NotFound(f"No such language. Use one of {', '.join(LANGUAGES)}.")
    return JSONResponse(translations(language, "dashboard"))


LOCALE_ROUTES = [Route("/locales/{code}.json", messages, include_in_schema=False)]

_IMPORT_MAP = re.compile(r"<script[^>]*\btype=\"importmap\"[^>]*>(.*?)</script>", re.S)
_FOR_GOOD = "max-age=31536000, immutable"
_POLICY = (
    "default-src 'none'; script-src 'self'{hashes}; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; manifest-src 'self'; worker-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

# Windows takes these from its registry, where other programs change them.
for _type, _ending in (("text/javascript", ".js"), ("text/javascript", ".mjs")):
    mimetypes.add_type(_type, _ending)


def content_policy(page: str) -> str:
    digests = (hashlib.sha256(text.encode()).digest() for text in _IMPORT_MAP.findall(page)[:1])
    hashes = "".join(f" 'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return _POLICY.format(hashes=hashes)


def index(request: Request) -> Response:
    bundle = bundle_folder()
    page = ((bundle if bundle.exists() else FOLDER) / "index.html").read_text(encoding="utf-8")
    return HTMLResponse(page, headers={"Content-Security-Policy": content_policy(page)})


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        is_bundled = Path(path).as_posix().startswith(PREFIX)
        # The rest is kept but checked, so that edits show.
        response.headers["Cache-Control"] = _FOR_GOOD if is_bundled else "no-cache"
        response.headers["Content-Security-Policy"] = content_policy("")  # a worker gets its own
        return response


ROUTES = [
    Route("/", index, include_in_schema=False),
    Mount("/static", _Files(directory=FOLDER, check_dir=False)),
]
