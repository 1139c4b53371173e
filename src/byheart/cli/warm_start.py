"""The end of `byheart install`: offers to import what is here, and shows the briefing."""

from typing import Any

import click

from byheart.cli.calls import ask, show
from byheart.cli.sync import import_source
from byheart.errors import ByheartError

_TRANSCRIPTS = {
    "claude-code": "Claude Code's past conversations",
    "codex": "Codex's past conversations",
}
_TITLES = {**_TRANSCRIPTS, "auto-memory": "Claude Code's auto-memory"}
_NOT_OFFERED = ("rules", "decisions")
"""An agent can read these where they are, and `install` is seldom run in the right project."""
_PLACES_NAMED = 2


def warm_start(report: dict[str, Any], *, imports: bool | None, as_json: bool) -> None:
    """Adds to the report of `install`. With `imports` None, the user is asked about each source."""
    report.update(importable=[], imported={})
    try:
        report["importable"] = list(found := _find_sources())
        if found and not as_json:
            show(_describe_sources(found))
        for source in _choose_sources(list(found), imports):
            _import(source, report, as_json)
        report["briefing"] = ask("briefing")["data"]["briefing"]
    except ByheartError as error:
        if imports:
            report["problems"].append(str(error))
        else:  # as in a folder that is off, which is no fault of the installation
            show(f"No import is offered and no briefing shown here. {error}", err=True)
        return
    if as_json:
        return
    if left := [source for source in found if source not in report["imported"]]:
        show(f"To import later: {'; '.join(map(_spell_command, left))}")
    show(_describe_briefing(report["briefing"]))


def _find_sources() -> dict[str, list[str]]:
    """The places of each source, transcripts first."""
    places: dict[str, list[str]] = {}
    for find in ask("importable")["data"]["found"]:
        if find["source"] not in _NOT_OFFERED:
            places.setdefault(find["source"], []).append(find["path"])
    return dict(sorted(places.items(), key=lambda item: item[0] not in _TRANSCRIPTS))


def _describe_sources(found: dict[str, list[str]]) -> str:
    lines = ["\nbyheart can start with what is already on this machine:"]
    for source, paths in found.items():
        more = f" and {len(paths) - _PLACES_NAMED} more" if paths[_PLACES_NAMED:] else ""
        lines.append(f"  {_title(source)}: {', '.join(paths[:_PLACES_NAMED])}{more}")
    lines.append("The files are only read, and secrets are masked.")
    if found.keys() & _TRANSCRIPTS:
        lines.append("Old conversations become private earlier work, never rules or guards.")
    if found.keys() - _TITLES.keys():
        lines.append("Notes that name no project go to your user scope, which every project sees.")
    return "\n".join(lines)


def _choose_sources(sources: list[str], imports: bool | None) -> list[str]:
    """The sources to import.

    All are asked about first, so that no question waits for a long import.
    """
    from byheart.settings import load_settings
    from byheart.stores import sqlite_path

    if imports is not None:
        return sources if imports else []
    is_shared = sqlite_path(load_settings().store) is None
    chosen = []
    for source in sources:
        is_private = source in _TRANSCRIPTS or not is_shared
        where = "" if is_private else " into the database, where your team can read its notes"
        if click.confirm(f"Import {_title(source)}{where}?", default=is_private, err=True):
            chosen.append(source)
    return chosen


def _import(source: str, report: dict[str, Any], as_json: bool) -> None:
    """A source that fails does not stop the others."""
    if not as_json:
        show(f"\nImporting {_title(source)}.")
    try:
        report["imported"][source] = import_source(source, quiet=as_json, scope="user")
    except ByheartError as error:
        report["problems"].append(f"`{_spell_command(source)}` failed. {error}")


def _describe_briefing(briefing: str) -> str:
    if briefing:
        return f"\nThe next conversation in this folder starts with:\n\n{briefing}"
    from byheart.hooks.core import NOTHING_TO_TELL

    return (
        f"\nThe next conversation in this folder starts with:\n\n{NOTHING_TO_TELL}\n\n"
        "Run `byheart briefing` in a project to see what its conversations are told."
    )


def _title(source: str) -> str:
    return _TITLES.get(source, f"{source}'s memories")


def _spell_command(source: str) -> str:
    return f"byheart import {source}" + ("" if source in _TITLES else " --scope user")
