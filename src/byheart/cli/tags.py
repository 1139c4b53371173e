"""Commands for tags."""

import click

from byheart.cli.calling import json_option, project_option, run

scope_option = click.option("--scope", metavar="project|user|all", help="Default: all.")


@click.group()
def tags() -> None:
    """List, rename, merge and remove tags."""


@tags.command("list")
@click.argument("search", required=False)
@click.option("--order", metavar="count|name")
@click.option("-n", "--limit", type=int, help="How many to list.")
@click.option("--offset", type=int, help="How many to skip.")
@scope_option
@project_option
@json_option
def list_tags(as_json: bool, **options: object) -> None:
    """List the tags, or those whose names hold SEARCH, with how many memories have each."""
    run("list_tags", as_json, **options)


@tags.command()
@click.argument("tag")
@click.argument("to")
@scope_option
@project_option
@json_option
def rename(as_json: bool, **options: object) -> None:
    """Rename TAG on every memory that has it."""
    run("rename_tag", as_json, **options)


@tags.command()
@click.argument("tags", nargs=-1, required=True)
@click.option("--into", required=True, metavar="TAG")
@scope_option
@project_option
@json_option
def merge(as_json: bool, **options: object) -> None:
    """Put one tag in place of TAGS."""
    run("merge_tags", as_json, **options)


@tags.command()
@click.argument("tags", nargs=-1, required=True)
@scope_option
@project_option
@json_option
def remove(as_json: bool, **options: object) -> None:
    """Take TAGS off every memory that has them. The memories stay."""
    run("remove_tags", as_json, **options)
