"""Runs an operation, through the daemon where there can be one, and prints its answer."""

import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from byheart import limits
from byheart.cli.options import OWN_PROCESS, complete_operations, load_table
from byheart.cli.wording import reword, spell_arguments
from byheart.errors import ByheartError, InvalidInput
from byheart.relay import daemons, link
from byheart.relay.home import home_folder

if TYPE_CHECKING:
    from byheart.relay.messages import CallRequest

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
project_option = click.option(
    "--project", metavar="FOLDER|NAME", help="Another project than that of this folder."
)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def ask(operation: str, /, **arguments: Any) -> dict[str, Any]:
    """The operation's `text` and `data`. Options that were left out take its defaults."""
    given = {name: value for name, value in arguments.items() if value not in (None, ())}
    return check_reply(_send(call_request(operation, given)))


def call_request(operation: str, arguments: dict[str, Any]) -> "CallRequest":
    return {**link.origin(), "kind": "call", "name": operation, "arguments": arguments}


def check_reply(reply: dict[str, Any]) -> dict[str, Any]:
    if "error" in reply:
        raise ByheartError(reword(reply["error"]))
    return reply


def run(operation: str, as_json: bool, /, **arguments: Any) -> dict[str, Any]:
    """Ask, and print the answer. Returns its data."""
    return tell(ask(operation, **arguments), as_json)


def tell(reply: dict[str, Any], as_json: bool) -> dict[str, Any]:
    """Print an answer. Returns its data."""
    data: dict[str, Any] = reply["data"]
    show(data if as_json else reply["text"])
    if not as_json:
        show_notices(data["notices"])
    return data


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        show(f"Note: {reword(notice)}", err=True)


def show(output: object, *, err: bool = False) -> None:
    """Print text, or anything else as JSON. Stored text never acts on the terminal."""
    if not isinstance(output, str):
        output = json.dumps(output, ensure_ascii=False, indent=2)
    elif (sys.stderr if err else sys.stdout).isatty():
        output = _CONTROL.sub("\ufffd", output.replace("\r\n", "\n"))
    click.echo(output, err=err, color=True)


def text_or_stdin(words: tuple[str, ...]) -> str:
    """The words, or standard input when they are `-`, or absent and something is piped in."""
    if words != ("-",) and (words or sys.stdin.isatty()):
        return " ".join(words)
    data = sys.stdin.buffer.read(limits.REQUEST_BYTES + 1)
    if len(data) > limits.REQUEST_BYTES:
        raise InvalidInput("Standard input is past the limit of 4 MB. Send less.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip("\n")
    except UnicodeDecodeError:
        raise InvalidInput("Standard input is not UTF-8. Save it as UTF-8.") from None


def _send(request: "CallRequest") -> dict[str, Any]:
    state = click.get_current_context().find_root()
    if "host" not in state.meta:
        if (reply := daemons.ask(request, start=_may_start_daemon(state))) is not None:
            return reply
        host = state.meta["host"] = link.host_in_process()
        state.call_on_close(host.close)
        state.call_on_close(host.app.finish_embedding)
    return dict(state.meta["host"].answer(request))


def _may_start_daemon(state: click.Context) -> bool:
    """Whether to leave one running, so that the next command answers at once."""
    if state.obj != OWN_PROCESS:
        return False
    if state.invoked_subcommand == "install":  # it reads other programs' variables
        return False
    if os.environ.get("CI") or os.getpid() == 1:  # it would be killed, with work unfinished
        return False
    if not (home := Path(home_folder())).exists():
        return True
    # Under sudo, it would go on making files that the folder's owner cannot open.
    is_ours = sys.platform == "win32" or home.stat().st_uid == os.getuid()
    return is_ours and os.access(home, os.W_OK)


@click.command()
@click.argument("name", required=False, shell_complete=complete_operations)
@click.argument("arguments", nargs=-1)
@json_option
def call(name: str | None, arguments: tuple[str, ...], as_json: bool) -> None:
    """Run any operation. With no NAME, list them.

    ARGUMENTS are key=value pairs, one JSON object, or - for such an object on standard input.
    """
    if name:
        given = _parse_arguments(arguments)
        spell_arguments(**{argument: argument for argument in given})
        run(name, as_json, **given)
        return
    described = load_table()["operations"]
    lines = (f"{name}: {description}" for name, description in described.items())
    show(described if as_json else "\n".join(lines))


def _parse_arguments(words: tuple[str, ...]) -> dict[str, Any]:
    if words == ("-",) or (words and words[0].lstrip().startswith("{")):
        text = text_or_stdin(words)
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(
                f"The arguments are not valid JSON ({error}). Check the quotes."
            ) from None
        if not isinstance(parsed, dict):
            raise InvalidInput("The arguments are not a JSON object. Give one, in braces.")
        return parsed
    if odd := [word for word in words if "=" not in word]:
        raise InvalidInput(f"{odd[0]!r:.80} has no value. Write each argument as key=value.")
    return dict(word.split("=", 1) for word in words)
