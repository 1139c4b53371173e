"""Commands that start and stop processes."""

import click

from byheart.cli.calling import json_option, show
from byheart.cli.files import file_options
from byheart.relay import residents


@click.command()
@click.option("--project-dir", metavar="FOLDER", help="Default: the folder the client has open.")
@click.option(
    "--tools",
    default="",
    metavar="SETS",
    help="More tools: sessions, tapes, cognition, consolidation, project, manage, or all.",
)
@file_options
def mcp(project_dir: str | None, tools: str) -> None:
    """Serve MCP on standard input and output."""
    from byheart.relay.stdio import serve

    serve(project_dir, tools)


@click.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the resident process. It starts again when needed."""
    replies = residents.stop_all()
    if errors := [reply["error"] for reply in replies if "error" in reply]:
        raise click.ClickException(" ".join(errors))
    text = f"Stopped {len(replies)}." if replies else "No resident process is running."
    show({"stopped": len(replies)} if as_json else text)
