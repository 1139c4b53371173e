"""Embedding behind the callers."""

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
