"""Shell completion. It runs at each press of Tab, so it loads nothing that takes time."""

import re
from pathlib import Path

import click
from click.shell_completion import CompletionItem, shell_complete


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    commands = context.find_root().command
    shell_complete(commands, {}, "byheart", "_BYHEART_COMPLETE", f"{shell}_source")


def paths(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def clients(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from byheart.agents.setup.clients import CLIENTS

    return [name for name in CLIENTS if name.startswith(typed)]


def operations(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Read from their source, since importing them all takes most of a second."""
    files = (Path(__file__).parents[1] / "operations").glob("*.py")
    declaration = re.compile(r"^@operation\(.*?^def (\w+)", re.MULTILINE | re.DOTALL)
    names = (name for file in files for name in declaration.findall(file.read_text("utf-8")))
    return sorted(name for name in names if name.startswith(typed))
