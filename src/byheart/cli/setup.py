"""Commands that connect agent clients to byheart, and disconnect them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from byheart.cli.calls import json_option, show
from byheart.cli.options import Callback, complete_clients
from byheart.clients import CLIENTS, AgentClient, clients_named
from byheart.errors import ByheartError, InvalidInput, ModelUnavailable
from byheart.locales import LANGUAGES, Language, language_named

if TYPE_CHECKING:
    from byheart.install.plan import InstallPlan

CAPTURED = """\
The hooks keep on this machine, with secrets masked:
  your prompts and the agent's final answers
  commands that failed, and what made them work
  your lasting corrections and preferences, as notes, each announced with its undo
To stop that in a folder, run `byheart policy no-capture` there."""

_NAMES = f"CLIENTS are {', '.join(CLIENTS)}."


def _shared_options(command: Callback) -> Callback:
    options = (
        click.argument("names", nargs=-1, metavar="[CLIENTS]...", shell_complete=complete_clients),
        click.option(
            "--project/--user",
            default=None,
            help="This project's files, which can be committed, or your own (the default).",
        ),
        click.option("--dry-run", is_flag=True, help="List the changes, and make none."),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
_tools_option = click.option(
    "--tools", metavar="SETS", help="More tools, as for `byheart mcp`; `core` for no more."
)


def _parse_language(
    context: click.Context, option: click.Parameter, name: str | None
) -> Language | None:
    if name is not None and not language_named(name):
        raise click.BadParameter(f"Use one of {', '.join(LANGUAGES)}.")
    return language_named(name or "")


_lang_option = click.option(
    "--lang",
    metavar="CODE",
    callback=_parse_language,
    help=f"The language of the rules and the skill: {', '.join(LANGUAGES)}.",
)


@click.command(epilog=_NAMES)
@_shared_options
@_yes_option
@_tools_option
@_lang_option
@click.option("--check/--no-check", default=True, help="Fetch the model and try the server.")
@click.option(
    "--import/--no-import",
    "imports",
    default=None,
    help="Import the past conversations and other memories that are found. Default: ask.",
)
def install(
    names: tuple[str, ...],
    project: bool | None,
    dry_run: bool,
    as_json: bool,
    yes: bool,
    tools: str | None,
    lang: Language | None,
    check: bool,
    imports: bool | None,
) -> None:
    """Connect agent clients: those named, or those found on this machine."""
    from byheart.cli.warm_start import warm_start
    from byheart.install import launcher
    from byheart.install.plan import InstallPlan
    from byheart.settings import load_settings

    settings = load_settings()  # a broken setting is not carried into every client
    root, toolsets = _project_root() if project else None, _parse_toolsets(tools)
    clients = _choose_clients(names, bool(project), ask=not (yes or dry_run) and _in_a_terminal())

    def make_plans() -> list[InstallPlan]:
        plan = InstallPlan(root)
        plan.install(clients, toolsets, lang or settings.language)
        plan.notes += launcher.list_warnings() if plan.done else []
        if any(client.user.hooks for client in plan.done):
            plan.notes.append(CAPTURED)
        return [plan]

    report = _apply_plans(make_plans, as_json, dry_run=dry_run, yes=yes)
    if report["clients"] and not dry_run:
        if check:
            report.update(_check_server(as_json, report["problems"]))
        for client in clients:
            if client.name in report["clients"] and not as_json:
                show(f"{client.title} is set up. Next: {client.then}.")
        if imports is None and (yes or not _in_a_terminal()):
            imports = False
        warm_start(report, imports=imports, as_json=as_json)
    _finish(report, as_json)


@click.command(epilog=_NAMES)
@_shared_options
@_yes_option
def uninstall(
    names: tuple[str, ...], project: bool | None, dry_run: bool, as_json: bool, yes: bool
) -> None:
    """Take out what `install` wrote, for those named or for all. Memories are kept."""
    from byheart.install.plan import InstallPlan

    def make_plans() -> list[InstallPlan]:
        plan = InstallPlan(_project_root() if project else None)
        plan.uninstall(clients_named(names) or list(CLIENTS.values()))
        plan.notes += [
            f"{other} is still set up. Run `byheart uninstall --project` there."
            for other in plan.projects()
            if other != plan.project
        ]
        plan.notes.append("Your memories and settings are kept.")
        return [plan]

    _finish(_apply_plans(make_plans, as_json, dry_run=dry_run, yes=yes), as_json)


@click.command(epilog=_NAMES)
@_shared_options
@_tools_option
@_lang_option
def regenerate(
    names: tuple[str, ...],
    project: bool | None,
    dry_run: bool,
    as_json: bool,
    tools: str | None,
    lang: Language | None,
) -> None:
    """Bring the rules, skill and hooks up to date, for you and for this project."""
    from byheart.install.plan import InstallPlan
    from byheart.projects import detect
    from byheart.settings import load_settings

    language = lang or load_settings().language
    plans = [] if project else [InstallPlan(None)]
    if project or (project is None and detect(Path.cwd())):
        plans.append(InstallPlan(_project_root()))
    for plan in plans:
        clients = [
            each for each in plan.configured_clients() if not names or each in clients_named(names)
        ]
        plan.install(clients, _parse_toolsets(tools), language, keep_launcher=True)
    if not any(plan.done or plan.problems for plan in plans):
        raise ByheartError("No such client is set up here. Run `byheart install`.")
    _finish(_apply_plans(lambda: plans, as_json, dry_run=dry_run, yes=True), as_json)


def _in_a_terminal() -> bool:
    return sys.stdin.isatty()


def _project_root() -> Path:
    from byheart.projects import detect

    if workspace := detect(Path.cwd()):
        return workspace.root
    raise InvalidInput("This folder is not a project. Run it inside one, or leave out `--project`.")


def _parse_toolsets(tools: str | None) -> str | None:
    from byheart.catalog import tools_in

    if tools is None:
        return None
    tools_in(tools)
    return ",".join(sorted(set(tools.casefold().replace(",", " ").split()) - {"core"}))


def _choose_clients(names: tuple[str, ...], project: bool, *, ask: bool) -> list[AgentClient]:
    found = [
        each for each in CLIENTS.values() if each.is_installed and (each.project or not project)
    ]
    if ask and not names:
        default = " ".join(client.name for client in found) or None
        show(f"{_NAMES.replace('CLIENTS', 'The clients')} Found: {default or 'none'}.", err=True)
        names = tuple(click.prompt("Which to set up?", default, err=True).split())
    clients = clients_named(names) or found
    if not clients:
        raise InvalidInput(f"No agent client was found. Name one of {', '.join(CLIENTS)}.")
    for client in clients:
        if project and not client.project:
            raise InvalidInput(f"{client.title} has no project settings. Leave out --project.")
    return clients


def _apply_plans(
    make_plans: Callable[[], list[InstallPlan]], as_json: bool, *, dry_run: bool, yes: bool
) -> dict[str, Any]:
    plans = make_plans()
    changes = list({each["path"]: each for plan in plans for each in plan.changes()}.values())
    notes = [note for plan in plans for note in plan.notes]
    lines = [f"{each['change']:7}{each['path']} ({each['holds']})" for each in changes]
    if not as_json or not (yes or dry_run):
        show(
            "\n\n".join(["\n".join(lines) or "No file needs to change.", *notes]) + "\n",
            err=as_json,
        )
    if changes and not (yes or dry_run):
        if not _in_a_terminal():
            raise InvalidInput("Nothing was changed. Add --yes to go ahead.")
        click.confirm("Go ahead?", default=True, abort=True, err=True)
        plans = make_plans()  # a running client may have rewritten its file meanwhile
    for plan in plans if not dry_run else ():
        plan.apply()
    return {
        "dry_run": dry_run,
        "clients": list(dict.fromkeys(client.name for plan in plans for client in plan.done)),
        "changes": changes,
        "notes": notes,
        "problems": [problem for plan in plans for problem in plan.problems],
    }


def _check_server(as_json: bool, problems: list[str]) -> dict[str, bool]:
    from byheart.install.health import fetch_model, round_trip

    fetched = True
    try:
        fetch_model()
    except ModelUnavailable as error:
        fetched = False
        show(f"{error} Until then, search is by keyword only.", err=True)
    try:
        round_trip()
    except ByheartError as error:
        raise ByheartError("\n".join([*problems, str(error)])) from None
    if not as_json:
        show("Started the server as an app would, saved a note, found it and erased it.")
    return {"model": fetched, "round_trip": True}


def _finish(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show(report)
    elif report["dry_run"]:
        show("This was a dry run: nothing was changed.")
    if report["problems"]:
        raise ByheartError("\n".join(report["problems"]))
