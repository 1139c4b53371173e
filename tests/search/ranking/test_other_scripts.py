"""A model that knows only the Latin script leaves other scripts to the keywords."""

import pytest

import byheart


@pytest.mark.parametrize(("model", "has_meaning"), [("minilm", False), ("default", True)])
def test_only_a_model_that_can_read_the_question_is_asked(real_model, model, has_meaning):
    with byheart.open(model=model) as memory:
        notes = ["Релиз выходит по пятницам", "发布前先清理redis缓存", "Le résumé est en français"]
        memory.remember_many([{"content": note} for note in notes])
        for query, note in zip(("когда выходит релиз", "怎么清理缓存"), notes, strict=False):
            best = memory.recall(query)[0]
            assert best.content == note and (best.similarity is not None) == has_meaning
            assert memory.recall(query, mode="semantic")[0].similarity is not None
        assert memory.recall("le résumé")[0].similarity is not None
