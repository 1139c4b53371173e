"""A person reads options and commands where an agent reads arguments and operations."""

import click
import pytest
from support.front_doors import cli

from byheart.cli import commands


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("recall x -k 500", "`--top-k` is too large: the limit is 100."),
        ("call recall top_k=500", "`top_k` is too large: the limit is 100."),
        ("review --kind x", "`--kind` must be 'proposed'"),
        ("readme x", "`ACTION` must be 'generate' or 'diff'."),
        ("track update x", "`NUMBER` must be a whole number."),
        ("track update 9 --title x", "`byheart track list`"),
        ("session show none", "`byheart session list`"),
        ("export .", "`--markdown`"),
        ("token create ?", "`NAME` must be"),
    ],
)
def test_an_error_names_what_was_typed(words, expected):
    cli("remember", "Invoices round half-even")
    assert expected in cli(*words.split(), status=1).stderr


def test_stored_text_is_never_reworded():
    cli("remember", "Set `scope=user` before `restore` runs")
    assert "Set `scope=user` before `restore` runs" in cli("list").stdout


def leaves(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from leaves(command) if isinstance(command, click.Group) else [command]


def test_every_command_and_option_has_help():
    for command in leaves(commands):
        options = [each for each in command.params if isinstance(each, click.Option)]
        assert command.help and all(option.help for option in options), command.name
