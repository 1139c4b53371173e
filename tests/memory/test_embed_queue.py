"""Embedding behind the callers."""

import os
import sys

import pytest
from support.inside import engine_of

from byheart.embedding import Encoder


def test_it_goes_on_after_a_failure_that_nobody_foresaw(memory, monkeypatch, caplog):
    def failing(*given, **more):
        raise MemoryError

    embed_queue = engine_of(memory).embed_queue
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode", failing)
        memory.remember("A long note is embedded behind. " * 200)
        embed_queue.wait(60)
    assert not embed_queue.running and "MemoryError" in caplog.text
    memory.recall("note")
    embed_queue.wait(60)
    assert memory.call("embed", seconds=0).waiting == 0


def test_a_backlog_gets_the_vectors_that_single_saves_do(memory):
    texts = [f"Warehouse {number} ships on day {number % 7}" for number in range(100)]
    memory.remember_many({"content": text} for text in texts)
    memory.remember(texts[42], project="alone")
    [many], [alone] = (
        memory.recall(texts[42], 1, mode="semantic", **where)
        for where in ({}, {"project": "alone"})
    )
    assert many.content == texts[42] and many.similarity == pytest.approx(alone.similarity)
    assert memory.call("embed", seconds=0).waiting == 0


@pytest.mark.posix
@pytest.mark.parametrize("is_awaited", [False, True])
def test_a_backlog_yields_the_processor_unless_somebody_waits(memory, is_awaited):
    def niceness(_):
        return os.getpriority(os.PRIO_PROCESS, 0)

    before = niceness(None)
    with engine_of(memory).model.mapping(1000, is_awaited=is_awaited) as map_jobs:
        found = set(map_jobs(niceness, range(20)))
    lowered = sys.platform == "linux" and not is_awaited
    assert found == {max(before, 10) if lowered else before} and niceness(None) == before
