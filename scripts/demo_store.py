"""Fill the store with an invented shop's memories, work and deliveries, to try the dashboard on.

BYHEART_HOME=/tmp/demo python scripts/demo_store.py && BYHEART_HOME=/tmp/demo byheart web
"""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import byheart
from byheart.hooks.journal import Journal

# Days ago, type, tags, text.
NOTES = [
    (260, "Context", "ci", "The old Jenkins box still builds the nightly warehouse report."),
    (
        150,
        "Decision",
        "database architecture",
        "Orders live in PostgreSQL, and carts in Redis "
        "with a 14-day expiry. A lost cart is a nuisance; a lost order is a refund.",
    ),
    (131, "Pattern", "api", "Endpoints return errors as problem+json, with a stable `code`."),
    (
        118,
        "Decision",
        "payments money",
        "Store money as integer cents with a currency code. Floats lost a cent on split refunds.",
    ),
    (
        97,
        "Learning",
        "testing ci",
        "The checkout tests need `TZ=UTC`, or the delivery date is a day off after 22:00.",
    ),
    (
        90,
        "Error",
        "payments webhooks",
        "Payment webhooks arrive twice and out of order. Key the "
        "handler on the event id, and never move an order's state backwards.",
    ),
    (76, "Pattern", "frontend", "Product images go through `<Picture>`, which sets their sizes."),
    (
        64,
        "Discovery",
        "database performance",
        "The order list was slow because of a missing "
        "index on `(customer_id, created_at)`. With it the query takes 4 ms instead of 900.",
    ),
    (58, "Decision", "search", "Product search stays on PostgreSQL full text until 200,000 items."),
    (47, "Learning", "deploy database", "Add a column in one release and use it in the next."),
    (41, "Context", "api", "The API rate limit is 100 requests a minute."),
    (
        35,
        "Error",
        "frontend tests",
        "`ECONNRESET` in the browser tests means that the mock "
        "payment server was still starting. Wait for its health check.",
    ),
    (29, "Pattern", "testing", "Build test orders with `make_order()`, never from JSON fixtures."),
    (22, "Decision", "auth", "Guests can check out. An account is offered after the payment."),
    (17, "Discovery", "money tax", "Round VAT on each line, not on the total, as invoices do."),
    (12, "Learning", "webhooks", "Replay a failed webhook with `make replay EVENT=<id>`."),
    (8, "Context", "api", "The API rate limit is 500 requests a minute."),
    (5, "Decision", "frontend performance", "The product page may ship 120 KB of script at most."),
    (3, "Error", "deploy", "A deploy hangs when a migration waits for a lock. Set `lock_timeout`."),
    (1, "Learning", "payments", "Refunds above 500 euros need a second approval in the admin."),
]
ISSUES = [
    ("Split refunds round the wrong way", "in_progress", "Refund two of three discounted items."),
    ("Cart badge shows a stale count after sign-in", "pending", "The guest cart is merged late."),
    ("Upgrade the image resizer", "completed", ""),
]
TASKS = [
    {"title": "Model the refund lines", "children": ["Add the migration", "Backfill old orders"]},
    "Call the provider for each line",
    "Show refunds on the order page",
]


def seed(folder: Path) -> None:
    for name in ("shop", "handbook"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    with byheart.open(project=folder / "handbook") as handbook:
        handbook.remember("Pages are written in the present tense.", ["style"])
    with byheart.open(project=folder / "shop") as shop:
        ids = _notes(shop, folder / "shop")
        _work(shop)
        _deliveries(shop, ids)


def _ago(days: float) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)


def _notes(shop, folder: Path) -> list[str]:
    shop.remember_many(
        {"content": text, "type": kind, "tags": tags.split(), "created_at": _ago(days)}
        for days, kind, tags, text in NOTES
    )
    shop.remember("Keep commit subjects short and imperative.", scope="user", created_at=_ago(80))
    (folder / "limits.py").write_text("MAX_BATCH = 50\n")
    shop.remember("The exporter sends `MAX_BATCH = 50` orders at once, in `limits.py`.", ["api"])
    (folder / "limits.py").write_text("MAX_BATCH = 200\n")
    old = shop.remember("Deploy by hand from `main` on Fridays.", ["deploy"], created_at=_ago(140))
    new = shop.remember(
        "Every merge to `main` deploys to staging. Promote to production before 15:00.",
        ["deploy", "ci"],
        supersedes=[old.id],
        type="Decision",
        created_at=_ago(2),
    )
    shop.call("edit", id=new.id, content=new.content.replace("15:00", "16:00, never on a Friday"))
    rule = shop.remember(
        "Run `make seed` only with `DB=scratch`. Without it, it empties the shared database.",
        ["database"],
        type="Learning",
        pinned=True,
        triggers=["command:make seed"],
        guard=True,
    )
    return [new.id, rule.id]


def _work(shop) -> None:
    for title, status, content in ISSUES:
        shop.call("track", action="create", title=title, status=status, content=content)
    shop.call("task", action="batch_create", feature_id="partial-refunds", tasks=TASKS)
    for number in (4, 5):
        shop.call("task", action="update", task_id=number, status="completed")
    shop.call("task", action="update", task_id=2, status="in_progress")
    state = {
        "current_task": "Partial refunds: calling the provider for each line",
        "next_step": "Handle a refund that the provider accepts only in part",
        "recent_changes": ["Added the refund_lines table", "Backfilled the old orders"],
        "pending": ["Ask finance how vouchers are refunded"],
    }
    shop.call("status", state=state)
    main = shop.call("get_or_create_project_session")
    feature = shop.call("create_feature_session", parent_session_id=main.id, feature_name="refunds")
    shop.remember("The provider's sandbox refuses refunds under 50 cents.", session=feature.id)


def _deliveries(shop, ids: list[str]) -> None:
    project, journal = (
        shop.call("get_or_create_project_session").project_id,
        Journal(shop._app.engine),
    )
    deploys, rule = ids
    with journal.record_for("7f3a91c2", "claude-code") as page:
        page.record(project, rule, "", "briefing")
        page.record(project, deploys, "", "prompt", 0.91)
    with journal.record_for("b20e55d8", "codex") as page:
        page.record(project, rule, "", "guard")


if __name__ == "__main__":
    if not (home := os.environ.get("BYHEART_HOME")):
        sys.exit("Set BYHEART_HOME to a new folder, so that your own memory stays as it is.")
    seed(Path(home, "checkouts"))
