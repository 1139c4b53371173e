"""`byheart desktop`."""

import click

from byheart.cli.calling import show
from byheart.cli.files import file_options


@click.command()
@click.option(
    "--add-launcher/--remove-launcher",
    "launcher",
    default=None,
    help="Only put it in the system's menu of applications, or take it out.",
)
@file_options
def desktop(launcher: bool | None) -> None:
    """Open the dashboard in a window of its own. Needs the extra `desktop`."""
    from byheart.host.desktop import entries, window

    if launcher is None:
        window.run()
    elif launcher:
        window.require_extra()
        unseen = entries.add()
        show(f"Added {entries.path()}")
        if unseen:
            show(f"The menu will not pass on {', '.join(unseen)}. Use config.toml.", err=True)
    else:
        show(f"Removed {entries.path()}" if entries.remove() else "There is no launcher entry.")
