"""The `byheart` command. A module is loaded only when one of its commands is run or listed."""

import io
import sys
from importlib import import_module

import click

import byheart
from byheart.cli.options import OWN_PROCESS, file_options, load_table
from byheart.errors import ByheartError

_MODULES = {
    "setup": "install uninstall regenerate",
    "notes": "remember recall forget edit restore",
    "review": "review",
    "work": "status track task",
    "projects": "scan project session unwind",
    "sync": "import backup restore-backup salvage migrate adopt",
    "team": "approve check",
    "calls": "call",
    "server": "web desktop serve token",
    "agents": "mcp hook policy stop",
    "maintenance": "consolidate schedule settings doctor embed index model",
    "options": "completion",
    "demo": "demo",
}
"""The commands that have code of their own. The others come from `commands.json`."""

_DECLARED_GROUPS = {"tags": "List, rename, merge and remove tags."}
"""The help of groups whose commands all come from `commands.json`."""

_SECTIONS = {
    "Setting up": "install uninstall regenerate demo completion",
    "Notes": "remember recall list show forget pin unpin tags",
    "Keeping notes true": "edit supersede merge confirm history undo archive restore review",
    "Work": "status track task auto-save readme",
    "Projects and sessions": "scan project session unwind",
    "Importing, exporting and syncing": "import export sync conflicts resolve migrate adopt",
    "Backups": "backup restore-backup salvage",
    "Team notes": "share unshare approve trust check",
    "Dashboard, server and agents": "web desktop serve token mcp hook briefing deliveries call",
    "Maintenance": "doctor settings policy stop consolidate schedule embed index model",
}

_DAILY_SECTIONS = {
    "Setting up": "install doctor import",
    "Notes": "remember recall list show edit pin forget undo review",
    "Work": "status track task",
    "Seeing what agents get": "briefing deliveries web",
    "Sharing and keeping": "share sync backup",
}

_OTHER_WORDS = {
    "remember": ("add", "save", "store", "new"),
    "recall": ("search", "find", "query", "ask"),
    "forget": ("delete", "remove", "rm"),
    "list": ("ls",),
    "show": ("get",),
    "edit": ("update",),
    "install": ("init", "setup"),
    "track": ("issue", "issues"),
    "web": ("dashboard", "ui"),
    "settings": ("config",),
    "--help": ("help",),
    "--version": ("version",),
}
"""What people try first. They get a hint, not an alias, so that each command has one name."""


def all_sections() -> dict[str, list[str]]:
    """Every command, by heading. A declared command that has no heading comes last."""
    sections = {heading: names.split() for heading, names in _SECTIONS.items()}
    listed = {name for names in sections.values() for name in names}
    others = sorted({name.split()[0] for name in load_table()["commands"]} - listed)
    return sections | ({"Other": others} if others else {})


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in all_sections().values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _MODULES.items():
            if cmd_name in names.split():
                members = vars(import_module(f"byheart.cli.{module}")).values()
                found = (member for member in members if isinstance(member, click.Command))
                return next(command for command in found if command.name == cmd_name)
        if cmd_name not in self.list_commands(ctx):
            return None
        from byheart.cli.declared import build_command, build_group

        if cmd_name in load_table()["commands"]:
            return build_command(cmd_name)
        return build_group(cmd_name, _DECLARED_GROUPS.get(cmd_name, ""))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            name = error.command_name
            if meant := next((key for key, words in _OTHER_WORDS.items() if name in words), None):
                ctx.fail(f"{error.message} Did you mean {meant!r}?")
            raise click.NoSuchCommand(
                name, possibilities=self.list_commands(ctx), ctx=ctx
            ) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        daily = {heading: names.split() for heading, names in _DAILY_SECTIONS.items()}
        sections = all_sections() if ctx.meta.get("help_all") else daily
        width = max(len(name) for names in sections.values() for name in names)
        for heading, names in sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (name.ljust(width), command.get_short_help_str(limit=200))
                        for name in names
                        if (command := self.get_command(ctx, name))
                    ]
                )
        if sections is daily:
            formatter.write_paragraph()
            formatter.write_text(
                "These are for daily use. `byheart --help-all` lists every command."
            )

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if ctx.invoked_subcommand not in ("remember", "recall", "edit"):
                raise
            hint = "If it is part of the text, put -- before the text."
            raise click.UsageError(f"{error.format_message()} {hint}", error.ctx) from None
        except ByheartError as error:
            raise click.ClickException(str(error)) from error


def _show_all_help(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        context.meta["help_all"] = True
        click.echo(context.get_help())
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(byheart.__version__, prog_name="byheart")
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_all_help,
    help="List every command and exit.",
)
@file_options
def commands() -> None:
    """Long-term memory for AI coding agents, kept on your own machine.

    Start with `byheart install`. If something seems wrong, run `byheart doctor`.
    """


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # On Windows, click would fill in each `$NAME`, `%NAME%` and `*` of a note or a trigger.
    commands(prog_name="byheart", windows_expand_args=False, obj=OWN_PROCESS)
