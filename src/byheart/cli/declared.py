"""Builds commands from `commands.json`, which `scripts/reference.py` writes from the operations.

The table exists because importing the operations takes ten times as long as a whole command.
"""

from collections.abc import Callable
from typing import Any

import click

from byheart.cli.calls import json_option, run
from byheart.cli.options import Callback, complete_paths, load_table


def build_command(name: str) -> click.Command:
    """A command that only forwards its arguments to an operation."""
    entry = load_table()["commands"][name]

    def forward(as_json: bool, **arguments: Any) -> None:
        result = run(entry["operation"], as_json, **arguments, **entry.get("fixed", {}))
        if "fails_if" in entry and result[entry["fails_if"]]:
            raise SystemExit(1)

    return extend(name)(forward)


def build_group(name: str, help: str) -> click.Group:
    """A group that holds the declared commands whose first word is `name`."""
    members = [member for member in load_table()["commands"] if member.startswith(f"{name} ")]
    return click.Group(name, [build_command(member) for member in members], help=help)


def extend(name: str, group: click.Group | None = None) -> Callable[[Callback], click.Command]:
    """Give a declared command a function of its own, which may add parameters and help."""
    entry = load_table()["commands"][name]

    def decorate(function: Callback) -> click.Command:
        help = f"{entry['help']}\n\n{' '.join((function.__doc__ or '').split())}".strip()
        command = click.command(name.split()[-1], params=parameters_of(name), help=help)(function)
        json_option(command)
        if group:
            group.add_command(command)
        return command

    return decorate


def parameters_of(name: str, *, omit: tuple[str, ...] = ()) -> list[click.Parameter]:
    """The arguments and options of a declared command."""
    entries = load_table()["commands"][name]["parameters"]
    return [_build_parameter(entry) for entry in entries if entry["name"] not in omit]


def _build_parameter(entry: dict[str, Any]) -> click.Parameter:
    # No default is filled in and no choice is checked here: the operation does both.
    common: dict[str, Any] = {
        "required": entry.get("required", False),
        "metavar": entry.get("metavar"),
        "type": int if entry.get("integer") else None,
    }
    if choices := entry.get("choices"):
        common["shell_complete"] = lambda _, __, typed: [c for c in choices if c.startswith(typed)]
    elif entry.get("path"):
        common["shell_complete"] = complete_paths
    if "flags" not in entry:
        return click.Argument([entry["name"]], nargs=-1 if entry.get("many") else 1, **common)
    names = [*entry["flags"], entry["name"]]
    if entry.get("switch"):
        return click.Option(names, is_flag=True, default=None, help=entry["help"])
    if entry.get("many"):
        common |= {"multiple": True, "callback": _split_tags if entry["name"] == "tags" else None}
    return click.Option(names, help=entry["help"], **common)


def _split_tags(context: object, option: object, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(tag for tags in given for tag in tags.split(","))
