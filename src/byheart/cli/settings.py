"""`byheart settings`: what is in force, and where it was set."""

import os

import click

from byheart.cli.calling import json_option, show


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also those left at their defaults.")
@json_option
def settings(everything: bool, as_json: bool) -> None:
    """Show the settings in force, and where each was set."""
    from byheart.settings.loading import read_settings
    from byheart.settings.spellings import spelled
    from byheart.stores.addresses import shown

    reading = read_settings(dict(os.environ))
    rows = {
        name: {
            "value": shown(spelled(value)),
            "origin": reading.origins.get(name, "default"),
        }
        for name, value in reading.settings
        if everything or name in reading.origins or name in ("home", "store")
    }
    if as_json:
        show({"settings": rows, "notices": reading.notices})
        return
    show("\n".join(f"{name} = {row['value']}  ({row['origin']})" for name, row in rows.items()))
    for notice in reading.notices:
        show(f"Note: {notice}", err=True)
