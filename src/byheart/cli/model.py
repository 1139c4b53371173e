"""Commands for the models on this machine."""

import click

from byheart.cli.calling import json_option, show


@click.group()
def model() -> None:
    """Fetch or describe the models that search by meaning."""


@model.command()
@click.argument("name", required=False)
@click.option("--reranker", is_flag=True, help="Fetch the reranker; with NAME, fetch both.")
def fetch(name: str | None, reranker: bool) -> None:
    """Download a model, or check it and replace it if damaged.

    NAME is `default`, `minilm`, or a sentence-transformers model's name or folder. Without it,
    the model in the settings. Fetching a model does not switch to it.
    """
    from byheart.embedding import Model, Reranker
    from byheart.settings import load_settings

    settings = load_settings(model=name or None)
    wanted: list[Model | Reranker] = [Model(settings)] if name or not reranker else []
    if reranker:
        wanted.append(Reranker(settings))
    for each in wanted:
        each.fetch(verify=True)
        each.load()
        show(f"`{each.name}` is ready in {each.folder}")


@model.command("show")
@json_option
def describe(as_json: bool) -> None:
    """Say which models are in use, where they are kept, and whether they are there."""
    from byheart.embedding import Model, Reranker
    from byheart.settings import load_settings

    settings = load_settings()
    models: dict[str, Model | Reranker] = {"model": Model(settings), "reranker": Reranker(settings)}
    facts = {
        role: {
            "name": each.name,
            "repository": each.repository,
            "folder": str(each.folder),
            "on_disk": each.on_disk,
        }
        for role, each in models.items()
    }
    if as_json:
        show(facts)
        return
    for role, each in models.items():
        state = "on disk" if each.on_disk else f"missing or damaged: run `{each.fetch_command}`"
        show(f"{role:10}{each.repository or each.name}\n{'':10}{each.folder} ({state})")
