"""Records, and ways to read a bare store."""

from dataclasses import replace

from byheart.domain.records import Body, Record


def record(id, text="text", space="p_one", blob=None, kind="memory"):
    return replace(Record.create(id, "memory", space, "me", Body(text=text), blob), kind=kind)


def read_on(store, cursor=None, space=None, kinds=None, limit=1000):
    """All changes after the cursor, and the cursor after them."""
    records, more = [], True
    while more:
        page = store.changes(space, kinds, cursor, limit)
        records, cursor, more = records + page.records, page.cursor, page.more
    return records, cursor


def with_option(url, option):
    return f"{url}{'&' if '#' in url else '#'}{option}"


def patient(url):
    """So that a busy machine is not taken for an outage."""
    return with_option(url, "timeout=60")
