"""The dashboard's messages in each language. They are public, as the sign-in page needs them."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from byheart.errors import NotFound
from byheart.locales import LANGUAGES, language_named, translations


def messages(request: Request) -> Response:
    if not (language := language_named(request.path_params["code"])):
        raise NotFound(f"No such language. Use one of {', '.join(LANGUAGES)}.")
    return JSONResponse(translations(language, "dashboard"))


ROUTES = [Route("/locales/{code}.json", messages, include_in_schema=False)]
