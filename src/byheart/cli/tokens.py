"""`byheart token`: the named tokens of this store's servers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from byheart.cli.calling import json_option, show

if TYPE_CHECKING:
    from byheart.memory.engine import Engine
    from byheart.web.tokens import Token, Tokens


@click.group()
def token() -> None:
    """Create, list and revoke tokens for `byheart serve`."""


@token.command()
@click.argument("name")
@click.option("--owner", help="Whose user scope it reaches. Default: NAME.")
@click.option(
    "--project",
    "projects",
    multiple=True,
    metavar="FOLDER|NAME",
    help="Limit it to this project, which is made if it is new. Default: all.",
)
@click.option("--read-only", is_flag=True, help="It may not write.")
@json_option
def create(
    name: str, owner: str | None, projects: tuple[str, ...], read_only: bool, as_json: bool
) -> None:
    """Make a token, and print it this once."""
    with _opened() as (engine, tokens):
        known = {project.id for project in engine.projects.all()}
        secret, made = tokens.create(name, owner=owner, projects=projects, may_write=not read_only)
        row = _row(engine, made)
    show({"token": secret, **row} if as_json else secret)
    if not as_json:
        show(f"{_line(row)}\nCopy the token now: only its hash is kept.", err=True)
    for project in row["projects"] or ():
        if project["id"] not in known:
            show(f"Note: the project {project['name']} is new.", err=True)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens and their limits."""
    with _opened() as (engine, tokens):
        rows = [_row(engine, one) for one in tokens.all()]
    show({"tokens": rows} if as_json else "\n".join(map(_line, rows)) or "No tokens.")


@token.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """End a token at once, with the dashboard sessions that rest on it."""
    with _opened() as (_, tokens):
        tokens.revoke(name)
    show({"revoked": name} if as_json else f"revoked {name}")


@contextmanager
def _opened() -> Iterator[tuple["Engine", "Tokens"]]:
    from byheart.host.host import Host
    from byheart.web.tokens import Tokens

    with closing(Host()) as host:
        if host.settings.store.casefold().startswith(("http://", "https://")):
            raise click.ClickException(
                "The store is a server, which keeps its own. Run this there."
            )
        engine = host.engine()
        engine.catch_up()
        yield engine, engine.part(Tokens)


def _row(engine: "Engine", token: "Token") -> dict[str, Any]:
    names = {project.id: project.name for project in engine.projects.all()}
    projects = token.projects and [{"id": id, "name": names.get(id)} for id in token.projects]
    return token.model_dump(mode="json") | {"projects": projects}


def _line(row: dict[str, Any]) -> str:
    names = [one["name"] or f"{one['id']} (gone)" for one in row["projects"] or ()]
    right = "read and write" if row["may_write"] else "read only"
    parts = [row["name"], f"owner {row['owner']}", right, ", ".join(names) or "every project"]
    return "  ".join([*parts, row["created_at"][:10]])
