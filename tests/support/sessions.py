"""Trees to scan, and AIMem files to bring in."""

import sqlite3
from contextlib import closing

SHOP = {
    "pyproject.toml": """\
[project]
name = "shop"
description = "Sells tea."
dependencies = ["fastapi>=0.1", "SQLAlchemy[asyncio]", "psycopg", "pyjwt", "celery"]
scripts = { shop = "shop.cli:main" }
[dependency-groups]
dev = ["pytest"]
""",
    "Makefile": "VERSION := 1\nbuild:\n\tpython -m build\ndeploy:\n\t./ship\n",
    "shop/cli.py": 'import os\nPORT = os.environ.get("SHOP_PORT", "default-value-7")\n',
    "shop/auth.py": "def login(): ...\n",
    "shop/api/orders.py": """\
@router.get("/orders/{id}")
def order(id): ...
# @router.get("/retired")
@router.post("/orders")
def place(): ...
""",
    "shop/models.py": 'class Order(Base):\n    __tablename__ = "orders"\n',
    "web/package.json": '{"dependencies": {"react": "19"}, "scripts": {"dev": "vite"}}',
    "web/components/Cart.tsx": "export const Cart = () => null\n",
    "tests/test_orders.py": '@app.get("/only-in-a-test")\ndef test(): ...\n',
    ".env": "PAYMENT_MODE=marmalade-otter\n",
    ".env.example": 'DATABASE_NAME=example-value-9\nGREETING="hello\nINSIDE_A_VALUE=1"\n',
    ".gitignore": "generated/\n",
    "generated/routes.py": '@app.get("/ignored")\ndef ignored(): ...\n',
    "node_modules/left/index.js": 'app.get("/vendored", handler)\n',
}


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def write_legacy(user, id, rows, time_column="created_at"):
    """Each row is an id, content, importance and time."""
    path = user / ".aimem" / f"aimem_{id}.db"
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            f"""CREATE TABLE context_chunks (id TEXT PRIMARY KEY, content TEXT, importance TEXT,
            {time_column} DATETIME, session_id TEXT, embedding BLOB, ttl DATETIME)"""
        )
        database.executemany(
            "INSERT INTO context_chunks VALUES (?, ?, ?, ?, ?, x'00ff', '2020-01-01 00:00:00')",
            [(*row, id) for row in rows],
        )
    return path


def found(client, session, query, **more):
    chunks = client.call("retrieve_context", session_id=session, query=query, **more).chunks
    return [chunk.content for chunk in chunks]


def put(client, session, content, **more):
    return client.call("store_context", session_id=session, content=content, **more).id
