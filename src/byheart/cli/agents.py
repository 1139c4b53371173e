"""Commands that agents start, and that control the daemon and a folder's policy."""

from pathlib import Path

import click

from byheart.cli.calls import json_option, show
from byheart.cli.options import file_options
from byheart.relay import daemons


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
    """Stop the daemon. It starts again when needed."""
    replies = daemons.stop_all()
    if errors := [reply["error"] for reply in replies if "error" in reply]:
        raise click.ClickException(" ".join(errors))
    text = f"Stopped {len(replies)}." if replies else "No daemon is running."
    show({"stopped": len(replies)} if as_json else text)


@click.command()
@click.argument("client")
def hook(client: str) -> None:
    """Answer one hook of an agent client, whose payload is on standard input.

    CLIENT is one that `byheart install` sets up with hooks, such as claude-code.
    """
    from byheart.relay import hook

    hook.run(client)


@click.command()
@click.argument(
    "policy", required=False, type=click.Choice(["on", "no-capture", "confined", "off"])
)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="Default: this one.",
)
@json_option
def policy(policy: str | None, folder: Path, as_json: bool) -> None:
    """Show or set the policy of a folder and all below it.

    no-capture keeps nothing of conversations, confined writes nothing outside the project, and
    off neither reads nor writes. They add up, and only on lifts them.
    """
    from byheart.install.policies import policy_of, set_policy

    if policy:
        set_policy(folder, policy)
    strictest, restrictions = policy_of(folder)
    if as_json:
        show({"folder": str(folder), "policy": strictest, "restrictions": restrictions})
    else:
        show(f"{' and '.join(restrictions) or 'on'} for {folder}")
    if policy and restrictions != [policy] and restrictions and not as_json:
        show("Restrictions add up. To lift one, run `byheart policy on` in the folder that has it.")
