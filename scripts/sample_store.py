"""Writes small stores and their exports, for later releases to open.

`format-N` has every kind of record. `erasures-N` has what merges, erasures and capture leave.

    python scripts/sample_store.py

Run it once for each new store format. It never replaces a sample. It needs git and the default
model, which it takes from BYHEART_MODELS or downloads.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, closing
from pathlib import Path
from unittest import mock

with mock.patch("socket.gethostname", return_value="sample"):  # records carry a hash of it
    import byheart.domain.records

from byheart.relay import link
from byheart.settings import load_settings
from byheart.stores.sqlite import MIGRATIONS
from byheart.sync.backup import back_up

DATA = Path(__file__).resolve().parents[1] / "tests/reliability/data"
REMOTE = "https://example.invalid/shop.git"
REFUNDS = ("by card", "by voucher", "by transfer", "in part", "after a year", "in another currency")


def write_notes(shop) -> None:
    old = shop.remember("Jobs run on Celery", ["queue"])
    jobs = shop.remember("Jobs run on Dramatiq", ["queue"], type="Decision", supersedes=[old.id])
    ports = shop.remember(
        "Staging listens on 8443",
        ["deploy", "ports"],
        title="Ports",
        created_at="2025-11-12T13:14:15Z",
    )
    shop.call("edit", id=ports.id, content="Staging listens on 9443")
    shop.recall(ids=[jobs.id])
    shop.remember("Seed with DB=scratch", triggers=["command:make seed"], guard=True, pinned=True)
    Path("limits.py").write_text("MAX_BATCH = 50\n")
    shop.remember("Keep `MAX_BATCH = 50` in `limits.py`")
    shop.remember("Đường → 完了", scope="user")
    shop.call("archive", ids=[shop.remember("The tunnel is down this week").id])
    shop.forget(shop.remember("The launch is on Friday").id)
    shop.remember_many(
        {"content": f"A refund {how} needs the approval of finance", "created_at": "2025-01-02"}
        for how in REFUNDS
    )


def write_work(shop) -> None:
    main = shop.call("get_or_create_project_session")
    cart = shop.call("create_feature_session", parent_session_id=main.id, feature_name="cart")
    shop.call("store_context", session_id=cart.id, content="The cart keeps its total in cents")
    shop.call("retrieve_context", session_id=cart.id, query="cart, staging, jobs")  # links them
    shop.call("status", state={"current_task": "Cart totals", "next_step": "Add the tax"})
    shop.call("track", action="create", title="Mend the importer")
    steps = [{"title": "Totals", "children": ["Round each line"]}]
    shop.call("task", action="batch_create", feature_id="cart", tasks=steps)


def capture(prompt: str) -> None:
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": prompt}
    request = {
        **link.origin(),
        "kind": "hook",
        "client": "claude-code",
        "payload": json.dumps(event).encode(),
    }
    with closing(link.host_in_process()) as host:
        host.answer({**request, "deadline": time.time() + 60, "alone": True})


def write_every_kind() -> None:
    with byheart.open() as shop:
        write_notes(shop)
        write_work(shop)
    capture("Why does the basket page show yesterday's prices after a deploy?")
    with byheart.open() as shop:
        shop.call("embed")
        shop.call("consolidate_memories", time_horizon="monthly")
        shop.call("embed")


def write_erasures() -> None:
    with byheart.open() as shop:

        def save(*texts: str, **more) -> list[str]:
            return [shop.remember(text, **more).id for text in texts]

        inner = shop.call("merge", ids=save("Refunds take five days", "Shipping is free over 50"))
        shop.call("merge", ids=[inner.id, *save("Gift cards never expire")])
        parts = save("The courier lives on Elm Street", "Parcels leave at noon")
        shop.call("merge", ids=parts)
        shop.forget(parts[0])
        shop.forget(save("Invoices go by fax", supersedes=save("Invoices go by post")))
        save("The pilot ends in May", project="pilot")
        deleted = shop.call("delete_project", project="pilot").project_id
        shop.call("delete_project", project="pilot", confirm=deleted)
        save("Prices include tax", project="storefront")
        shop.call("merge_projects", source="storefront", into="shop")
        (client := Path("../client")).mkdir()
        save("The client's code name is Falcon", project=str(client.resolve()))
    capture("Never force push to main.")
    capture("In all my projects, always write dates as ISO 8601.")


def write_sample(scratch: Path, write: Callable[[], None]) -> list[Path]:
    """The store and its export."""
    models = load_settings().models
    for name in [name for name in os.environ if name.startswith("BYHEART_")]:
        del os.environ[name]
    os.environ |= {"BYHEART_HOME": str(scratch / "home"), "BYHEART_MODELS": str(models)}
    subprocess.run(["git", "init", "--quiet", scratch / "shop"], check=True)
    subprocess.run(["git", "-C", scratch / "shop", "remote", "add", "origin", REMOTE], check=True)

    def elsewhere(path: Path) -> str:
        return str(path).replace(str(scratch), "/sample")

    with (
        chdir(scratch / "shop"),
        mock.patch("byheart.projects.identity.readable", elsewhere),
        mock.patch("byheart.sessions.lifecycle.readable", elsewhere),
    ):
        write()
        with byheart.open() as shop:
            shop.call("export", path=str(scratch / "sample.jsonl"), everything=True)
    return [back_up(load_settings(), str(scratch / "sample.db")), scratch / "sample.jsonl"]


def add_sample(name: str, write: Callable[[], None]) -> None:
    target = DATA / f"{name}-{len(MIGRATIONS)}.db"
    if target.exists():
        print(f"{target} exists, and stands for the stores that people already have.")
        return
    with tempfile.TemporaryDirectory() as folder:
        files = write_sample(scratch := Path(folder).resolve(), write)
        if any(scratch.name.encode() in file.read_bytes() for file in files):
            sys.exit("The sample would name a folder of this machine.")
        for file in files:
            print(shutil.copyfile(file, target.with_suffix(file.suffix)))


if __name__ == "__main__":
    add_sample("format", write_every_kind)
    add_sample("erasures", write_erasures)
