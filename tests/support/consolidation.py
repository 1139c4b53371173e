"""Notes on a few subjects, and the ways in which time passes over them."""

import byheart
from byheart.memory.usage import count_use, links_of
from support.front_doors import Clock
from support.inside import app_of, context_of, engine_of

SUBJECTS = {
    "kafka": "Kafka consumer lag grows during a partition rebalance of {}",
    "invoice": "Invoice totals round half-even, says billing, for {}",
    "sqlite": "SQLite wal checkpoint stalls when {} keeps its cursor open",
}
DETAILS = ["zulu", "oscar", "papa", "mike", "echo", "golf"]
STRAYS = ["Lunch is at noon on Fridays", "The office wifi drops by the window"]


def seed_subjects(memory, **more):
    """The ids of six notes for each subject, in a store that also has some on none."""
    memory.remember_many({"content": text, **more} for text in STRAYS)
    return {
        subject: [memory.remember(text.format(detail), **more).id for detail in DETAILS]
        for subject, text in SUBJECTS.items()
    }


def use(memory, *ids):
    """As a recall that found just these."""
    context = context_of(memory)
    count_use(context, list(context.load(ids).values()), link=True)


def linked_to(memory, id):
    return {link.id: link.link_strength for link in memory.call("memory_strength", id=id).links}


def stored_links(memory, id):
    return links_of(context_of(memory), [id])[id].to


def consolidate(memory, horizon, **more):
    result = memory.call("consolidate_memories", time_horizon=horizon, **more)
    assert result.errors == []
    return result


def summaries(memory):
    return memory.recall(tags="compressed_cluster", top_k=100)


def run_due(memory):
    return app_of(memory).services.timetable.run_due()


def past_runs(memory):
    return [job.time_horizon for job in reversed(memory.call("scheduler_status").recent_jobs)]


def head(memory):
    """Changes with every write to the store."""
    return engine_of(memory).store.changes("nowhere", ["memory"], None).cursor


def opened(clock=None, **settings):
    return byheart.open(clock=clock or Clock(), **settings)
