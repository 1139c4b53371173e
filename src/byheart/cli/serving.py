"""`byheart serve` and `byheart web`."""

import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from byheart.cli.calling import show
from byheart.cli.files import Command, file_options, set_for_command

if TYPE_CHECKING:
    from byheart.host.serving import Server


def _setting(context: click.Context, option: click.Parameter, value: str | tuple[str, ...]) -> None:
    """By the environment, which a daemon inherits and other users cannot read."""
    if value == "":
        raise click.BadParameter("is empty. Give a value, or leave it out.")
    if value:
        text = value if isinstance(value, str) else ",".join(value)
        set_for_command(context, f"BYHEART_{option.name}".upper(), text)


def _server_options(port: int) -> Callable[[Command], Command]:
    options = [
        click.option(
            "--port",
            type=click.IntRange(0, 65535),
            default=port,
            show_default=True,
            help="0 takes a free one.",
        ),
        click.option("--bind", default="127.0.0.1", show_default=True, metavar="ADDRESS"),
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

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return file_options(command)

    return decorate


@click.command()
@_server_options(5000)
def serve(port: int, bind: str, quiet: bool) -> None:
    """Serve MCP, REST and the dashboard over HTTP, to callers with a token."""
    from byheart.host.serving import Server, WebHost, listen
    from byheart.web.tokens import Tokens

    with closing(WebHost(everyone=True)) as host, listen(bind, port, host.settings) as listener:
        server = Server(host, listener, quiet=quiet)

        def greet() -> None:
            show(f"Serving on {server.url} (MCP at /mcp, REST at /api/v1). Stop it with Ctrl+C.")
            if not (host.settings.server_token or host.engine().part(Tokens).all()):
                show("No token exists yet. Make one with `byheart token create NAME`.", err=True)

        _run(server, greet)


@click.command()
@_server_options(9080)
@click.option("--daemon", is_flag=True, help="Go on in the background, until `byheart stop`.")
@click.option("--no-open", is_flag=True, help="Only print the link.")
def web(port: int, bind: str, quiet: bool, daemon: bool, no_open: bool) -> None:
    """Open the dashboard, signed in by a link that works once."""
    from byheart.host import serving
    from byheart.host.daemon import start
    from byheart.host.host import Host

    with closing(Host() if daemon else serving.WebHost()) as host:

        def greet(url: str, state: str) -> None:
            link = serving.sign_in_link(host, url)
            show(f"{state} This link signs you in once, within five minutes:", err=True)
            show(link)
            if not no_open:
                _open_browser(link)

        try:
            listener = serving.listen(bind, port, host.settings)
        except serving.PortBusy:
            if not (url := serving.running_at(host.settings, port)):
                raise
            greet(url, "The dashboard is already running, with the options it was started with.")
            return
        with listener:
            server = serving.Server(host, listener, quiet=quiet)
            if daemon:
                host.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
                start(listener, host.settings.home / "web.log", quiet=quiet)
                greet(server.url, "The dashboard runs until `byheart stop`.")
            else:
                _run(server, lambda: greet(server.url, "The dashboard runs until Ctrl+C."))


def _run(server: "Server", greet: Callable[[], None]) -> None:
    from byheart.host.serving import log_to_stderr

    log_to_stderr()
    # uvicorn raises the signal again once it has stopped, and the store must still be closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server.announced():
        greet()
        server.run()


def _open_browser(link: str) -> None:
    """Only from a terminal with a screen: else a text browser would take the link, and spend it."""
    import subprocess

    from byheart.host.screen import has_screen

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
