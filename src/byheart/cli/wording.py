"""Rewords an operation's errors and notices for a person at a terminal.

Messages name arguments and operations in backticks, as an agent or a program gives them. Here
`top_k` becomes `--top-k`, `scope=user` becomes `--scope user`, and `track(action=list)` becomes
`byheart track list`. Anything else in backticks stays as it is.
"""

import re

import click

from byheart.cli.options import load_table

_ARGUMENT = r"(?:\w+\.)*?(?P<name>[a-z_]+)(?:\.\d+|\[\d+\])*(?:=(?P<value>[^`]+))?"
_OPERATION = r"(?P<name>\w+)(?:\((?P<arguments>.*)\))?"


def spell_arguments(**spellings: str) -> None:
    """Say what the user typed for arguments that this command's parameters do not name."""
    click.get_current_context().meta.setdefault("spellings", {}).update(spellings)


def reword(message: str) -> str:
    context = click.get_current_context()

    def replace(quoted: re.Match[str]) -> str:
        text = quoted[1]
        return f"`{_as_parameter(text, context) or _as_command(text, context) or text}`"

    return re.sub(r"`([^`\n]{1,200})`", replace, message)


def _as_parameter(text: str, context: click.Context) -> str | None:
    if not (match := re.fullmatch(_ARGUMENT, text)):
        return None
    if context.command.name == "call":  # which takes arguments by their own names
        return text if match["name"] in context.meta.get("spellings", ()) else None
    spellings = {str(each.name): _spell(each) for each in context.command.params}
    spelling: str | None = (spellings | context.meta.get("spellings", {})).get(match["name"])
    if spelling is None or match["value"] is None:
        return spelling
    words = _with_value(spelling, match["value"])
    return words if spelling.startswith("-") else f"{_path(context)} {words}"


def _as_command(text: str, context: click.Context) -> str | None:
    match, table = re.fullmatch(_OPERATION, text), load_table()
    if not match or match["name"] not in table["operations"]:
        return None
    operation = match["name"]
    given = dict(re.findall(r"(\w+)=([^,]+)", match["arguments"] or ""))
    root = context.find_root().command
    assert isinstance(root, click.Group)
    declared = (name for name, each in table["commands"].items() if each["operation"] == operation)
    name = next(declared, operation)
    command = root.get_command(context, name.split()[0])
    if isinstance(command, click.Group):
        command = command.get_command(context, name.split()[-1])
    if command is None:
        return " ".join(["byheart call", operation, *(f"{k}={v}" for k, v in given.items())])
    spellings = {each.name: _spell(each) for each in command.params}
    words = (_with_value(spellings.get(key, key), value) for key, value in given.items())
    return " ".join(["byheart", name, *words])


def _spell(parameter: click.Parameter) -> str:
    if isinstance(parameter, click.Option):
        return next(flag for flag in parameter.opts if flag.startswith("--"))
    return parameter.human_readable_name.strip("[].")


def _with_value(spelling: str, value: str) -> str:
    if not spelling.startswith("-"):
        return value
    return spelling if value.casefold() == "true" else f"{spelling} {value}"


def _path(context: click.Context) -> str:
    return f"{_path(context.parent)} {context.info_name}" if context.parent else "byheart"
