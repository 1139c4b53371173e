"""Commands that serve over HTTP, and manage its tokens."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from byheart.cli.calls import json_option, show
from byheart.cli.options import Callback, file_options, set_for_command
from byheart.cli.wording import reword
from byheart.errors import InvalidInput

if TYPE_CHECKING:
    from byheart.auth.credentials import Token, Tokens
    from byheart.daemon.http import HttpServer
    from byheart.memory.context import Context


def _setting(context: click.Context, option: click.Parameter, value: str | tuple[str, ...]) -> None:
    """Put a setting in the environment: a daemon inherits it, and `ps` hides it."""
    if value == "":
        raise click.BadParameter("It is empty. Give a value, or leave it out.")
    if value:
        text = value if isinstance(value, str) else ",".join(value)
        set_for_command(context, f"BYHEART_{option.name}".upper(), text)


def _server_options(port: int) -> Callable[[Callback], Callback]:
    options = [
        click.option(
            "--port",
            type=click.IntRange(0, 65535),
            default=port,
            show_default=True,
            help="0 takes a free one.",
        ),
        click.option(
            "--bind",
            default="127.0.0.1",
            show_default=True,
            metavar="ADDRESS",
            help="Where to listen.",
        ),
        click.option(
            "--host",
            "server_hosts",
            multiple=True,
            metavar="NAME",
            callback=_setting,
            expose_value=False,
            help="A name by which other machines reach it. Needed with a wider --bind.",
        ),
        click.option(
            "--token",
            "server_token",
            metavar="TOKEN",
            callback=_setting,
            expose_value=False,
            help="A token with every right. BYHEART_SERVER_TOKEN keeps it out of `ps`.",
        ),
        click.option("--quiet", is_flag=True, help="Do not log each request."),
    ]

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return file_options(command)

    return decorate


@click.command()
@_server_options(5000)
def serve(port: int, bind: str, quiet: bool) -> None:
    """Serve MCP, REST and the dashboard over HTTP, to callers with a token."""
    from byheart.app import App
    from byheart.daemon.http import HttpServer, listen

    with (
        closing(App(everyone=True, schedules=True)) as app,
        listen(bind, port, app.settings) as listener,
    ):
        server = HttpServer(app, listener, quiet=quiet)

        def greet() -> None:
            show(f"Serving on {server.url} (MCP at /mcp, REST at /api/v1). Stop it with Ctrl+C.")
            if not (app.settings.server_token or app.services.logins.tokens.all()):
                show("No token exists yet. Make one with `byheart token create NAME`.", err=True)

        _run(server, greet)


@click.command()
@_server_options(9080)
@click.option("--daemon", is_flag=True, help="Go on in the background, until `byheart stop`.")
@click.option("--no-open", is_flag=True, help="Only print the link.")
def web(port: int, bind: str, quiet: bool, daemon: bool, no_open: bool) -> None:
    """Open the dashboard, signed in by a link that works once."""
    from byheart.app import App
    from byheart.daemon import http
    from byheart.daemon.http import start

    with closing(App(schedules=not daemon)) as app:

        def greet(url: str, state: str) -> None:
            link = http.sign_in_link(app, url)
            show(f"{state} This link signs you in once, within five minutes:", err=True)
            show(link)
            if not no_open:
                _open_browser(link)

        try:
            listener = http.listen(bind, port, app.settings)
        except http.PortBusy:
            if not (url := http.running_at(app.settings, port)):
                raise
            greet(url, "The dashboard is already running, with the options it was started with.")
            return
        with listener:
            server = http.HttpServer(app, listener, quiet=quiet)
            if daemon:
                app.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
                start(listener, app.settings.home / "web.log", quiet=quiet)
                greet(server.url, "The dashboard runs until `byheart stop`.")
            else:
                _run(server, lambda: greet(server.url, "The dashboard runs until Ctrl+C."))


def _run(server: "HttpServer", greet: Callable[[], None]) -> None:
    from byheart.daemon.http import log_to_stderr

    log_to_stderr()
    # uvicorn raises the signal again once it has stopped, and the store must still be closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server.announce():
        greet()
        server.run()


def _open_browser(link: str) -> None:
    """Open the link, from a terminal with a screen only.

    Otherwise a text browser would take the link, and spend it.
    """
    import subprocess

    from byheart.runtime.system import has_screen

    if has_screen() and sys.stdout.isatty():
        # In a process of its own, since some browsers do not return until they are closed.
        script = "import sys, webbrowser; webbrowser.open(sys.stdin.read())"
        opener = subprocess.Popen(
            [sys.executable, "-I", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert opener.stdin
        with opener.stdin:
            opener.stdin.write(link.encode())


@click.command()
@click.option(
    "--add-launcher/--remove-launcher",
    "launcher",
    default=None,
    help="Only put it in the system's menu of applications, or take it out.",
)
@file_options
def desktop(launcher: bool | None) -> None:
    """Open the dashboard in a window of its own. Needs the extra `desktop`."""
    from byheart.desktop import entries, window

    if launcher is None:
        window.run()
    elif launcher:
        window.require_extra()
        unseen = entries.add()
        show(f"Added {entries.path()}")
        if unseen:
            show(f"The menu will not pass on {', '.join(unseen)}. Use config.toml.", err=True)
    else:
        show(f"Removed {entries.path()}" if entries.remove() else "There is no launcher entry.")


@click.group()
def token() -> None:
    """Create, list and revoke tokens for `byheart serve`."""


@token.command()
@click.argument("name")
@click.option("--owner", help="Whose user scope it reaches. Default: NAME.")
@click.option(
    "--project",
    "projects",
    multiple=True,
    metavar="FOLDER|NAME",
    help="Limit it to this project, which is made if it is new. Default: all.",
)
@click.option("--read-only", is_flag=True, help="It may not write.")
@json_option
def create(
    name: str, owner: str | None, projects: tuple[str, ...], read_only: bool, as_json: bool
) -> None:
    """Make a token, and print it this once."""
    with _open_tokens() as (context, tokens):
        known = {project.id for project in context.engine.projects.all()}
        try:
            secret, made = tokens.create(
                context, name, owner=owner, projects=projects, may_write=not read_only
            )
        except InvalidInput as error:
            raise InvalidInput(reword(str(error))) from None
        row = _row(context, made)
    show({"token": secret, **row} if as_json else secret)
    if not as_json:
        show(f"{_line(row)}\nCopy the token now: only its hash is kept.", err=True)
    for project in row["projects"] or ():
        if project["id"] not in known:
            show(f"Note: the project {project['name']} is new.", err=True)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens and their limits."""
    with _open_tokens() as (context, tokens):
        rows = [_row(context, token) for token in tokens.all()]
    show({"tokens": rows} if as_json else "\n".join(map(_line, rows)) or "No tokens.")


@token.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """End a token at once, with the dashboard sessions that rest on it."""
    with _open_tokens() as (_, tokens):
        tokens.revoke(name)
    show({"revoked": name} if as_json else f"revoked {name}")


@contextmanager
def _open_tokens() -> Iterator[tuple["Context", "Tokens"]]:
    from byheart.app import App

    with closing(App()) as app:
        if app.settings.store.casefold().startswith(("http://", "https://")):
            raise click.ClickException(
                "The store is a server, which keeps its own. Run this there."
            )
        with app.call(app.local_caller()) as context:
            yield context, context.services.logins.tokens


def _row(context: "Context", token: "Token") -> dict[str, Any]:
    names = {project.id: project.name for project in context.engine.projects.all()}
    projects = token.projects and [{"id": id, "name": names.get(id)} for id in token.projects]
    return token.model_dump(mode="json") | {"projects": projects}


def _line(row: dict[str, Any]) -> str:
    names = [project["name"] or f"{project['id']} (gone)" for project in row["projects"] or ()]
    right = "read and write" if row["may_write"] else "read only"
    parts = [row["name"], f"owner {row['owner']}", right, ", ".join(names) or "every project"]
    return "  ".join([*parts, row["created_at"][:10]])
