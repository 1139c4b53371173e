"""`byheart call`: any operation, by name."""

import json
from typing import Any

import click

from byheart.cli import completing
from byheart.cli.calling import json_option, run, show, text_or_stdin
from byheart.errors import InvalidInput


@click.command()
@click.argument("name", required=False, shell_complete=completing.operations)
@click.argument("arguments", nargs=-1)
@json_option
def call(name: str | None, arguments: tuple[str, ...], as_json: bool) -> None:
    """Run any operation. With no NAME, list them.

    ARGUMENTS are key=value pairs, one JSON object, or - for such an object on standard input.
    """
    if name:
        run(name, as_json, **_parsed(arguments))
        return
    from byheart.operations.registry import all_operations

    described = {one.name: one.description for one in all_operations().values()}
    lines = (f"{name}: {description}" for name, description in described.items())
    show(described if as_json else "\n".join(lines))


def _parsed(words: tuple[str, ...]) -> dict[str, Any]:
    if words == ("-",) or (words and words[0].lstrip().startswith("{")):
        text = text_or_stdin(words, "arguments")
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"arguments: not valid JSON ({error}).") from None
        if not isinstance(parsed, dict):
            raise InvalidInput("arguments: give one JSON object.")
        return parsed
    if odd := [word for word in words if "=" not in word]:
        raise InvalidInput(f"arguments: write {odd[0]!r:.80} as key=value.")
    return dict(word.split("=", 1) for word in words)
