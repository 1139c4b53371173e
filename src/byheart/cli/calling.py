"""Runs an operation, through the resident if one is up, and prints what it answers."""

import json
import re
import sys
from typing import Any

import click

from byheart import limits
from byheart.errors import ByheartError, InvalidInput
from byheart.relay import link, residents

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
project_option = click.option(
    "--project", metavar="FOLDER|NAME", help="Another project than that of this folder."
)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def ask(operation: str, /, **arguments: Any) -> dict[str, Any]:
    """The operation's `text` and `data`. Options that were left out take its defaults."""
    given = {name: value for name, value in arguments.items() if value not in (None, ())}
    reply = _answer(link.request("call", name=operation, arguments=given))
    if "error" in reply:
        raise ByheartError(reply["error"])
    return reply


def run(operation: str, as_json: bool, /, **arguments: Any) -> dict[str, Any]:
    """Ask, and print the answer. Returns its data."""
    return tell(ask(operation, **arguments), as_json)


def tell(reply: dict[str, Any], as_json: bool) -> dict[str, Any]:
    """Print an answer. Returns its data."""
    data: dict[str, Any] = reply["data"]
    show(data if as_json else reply["text"])
    if not as_json:
        for notice in data["notices"]:
            show(f"Note: {notice}", err=True)
    return data


def show(output: object, *, err: bool = False) -> None:
    """Print text, or anything else as JSON. Stored text never acts on the terminal."""
    if not isinstance(output, str):
        output = json.dumps(output, ensure_ascii=False, indent=2)
    elif (sys.stderr if err else sys.stdout).isatty():
        output = _CONTROL.sub("\ufffd", output.replace("\r\n", "\n"))
    click.echo(output, err=err, color=True)


def text_or_stdin(words: tuple[str, ...], field: str) -> str:
    """The words, or standard input when they are `-`, or absent and something is piped in."""
    if words != ("-",) and (words or sys.stdin.isatty()):
        return " ".join(words)
    data = sys.stdin.buffer.read(limits.REQUEST_BYTES + 1)
    if len(data) > limits.REQUEST_BYTES:
        raise InvalidInput(f"{field}: standard input is past the limit of 4 MB. Send less.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip("\n")
    except UnicodeDecodeError:
        raise InvalidInput(f"{field}: standard input is not UTF-8. Save it as UTF-8.") from None


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    state = click.get_current_context().find_root()
    if "host" not in state.meta and (connection := link.connect()):
        try:
            link.send(connection, request)
            return residents.reply_on(connection)
        except ConnectionError:
            raise ByheartError(
                "The resident process ended during this command, which may or may not have "
                "taken effect. Check, then run it again."
            ) from None
        finally:
            connection.close()
    if "host" not in state.meta:
        host = state.meta["host"] = link.host_in_process()
        state.call_on_close(host.close)
        state.call_on_close(host.finish)
    reply: dict[str, Any] = state.meta["host"].answer(request)
    return reply
