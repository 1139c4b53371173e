"""Models of the user's own, whose states are rows of a table that the test knows."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.tiny_model import VOCABULARY, token_table, write_tiny_model

from byheart.embedding import Model
from byheart.errors import ModelUnavailable
from byheart.settings import Settings

POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"


def model(folder, configs=None):
    for name, config in (configs or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(config, indent=1), "utf-8-sig", newline="\r\n")
    return Model(Settings(home=folder.parent, model=str(folder)))


def rows(tokens):
    return token_table(24, 1)[[VOCABULARY.index(token) for token in tokens.split()]]


def unit(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-5)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({}, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.max(0)),
        ({"pooling_mode_weightedmean_tokens": True}, lambda s: np.average(s, 0, [1, 2, 3, 4])),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_pooling_follows_the_folder(folder, config, pool):
    encoder = model(folder, {POOLING: config}).load()
    assert encoder.width == 24
    assert encoder.encode("go on").vector == unit(pool(rows("[CLS] go on [SEP]")))


def test_prompts_are_pooled_but_are_not_the_texts_tokens(folder):
    encoder = model(folder, {PROMPTS: {"prompts": {"query": "q: ", "passage": "p: "}}}).load()
    query = encoder.encode("go on", query=True)
    assert query.vector == unit(rows("[CLS] q : go on [SEP]").mean(0))
    assert np.array_equal(query.tokens, rows("go on"))
    assert query.spans.tolist() == [[0, 2], [3, 5]]
    assert encoder.encode("go on").vector == unit(rows("[CLS] p : go on [SEP]").mean(0))
    without = model(folder, {POOLING: {"include_prompt": False}}).load()
    assert without.encode("go on").vector == unit(rows("go on [SEP]").mean(0))


def test_long_text_is_run_in_windows(folder):
    encoder = model(folder, {"sentence_bert_config.json": {"max_seq_length": 5}}).load()
    encoded = encoder.encode("a b c d e f")
    windows = [rows(f"[CLS] {part} [SEP]").mean(0) for part in ("a b c", "d e f")]
    assert encoder.max_tokens == 5
    assert encoded.vector == unit(sum(each / np.linalg.norm(each) for each in windows))
    assert np.array_equal(encoded.tokens, rows("a b c d e f"))


def test_the_fingerprint_follows_the_contents_not_the_place(folder, tmp_path):
    first = model(folder).fingerprint
    assert model(shutil.copytree(folder, tmp_path / "moved")).fingerprint == first
    assert model(write_tiny_model(tmp_path / "same width", 24, 2)).fingerprint != first
    assert model(folder, {POOLING: {"pooling_mode": "cls"}}).fingerprint != first


def test_threads_share_one_load(folder):
    shared = model(folder)
    assert not shared.loaded
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: shared.load(), range(4)))) == 1
    assert shared.loaded


@pytest.mark.parametrize(
    ("configs", "cause"),
    [
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "Dense"),
        ({"modules.json": [{"type": "sentence_transformers.models.Pooling"}]}, "1_Pooling"),
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, "pooling"),
        ({"onnx/model.onnx": "not a graph"}, "model.onnx"),
        ({"tokenizer.json": []}, "Repair the folder"),
    ],
)
def test_what_cannot_be_reproduced_is_refused(folder, configs, cause):
    with pytest.raises(ModelUnavailable, match=cause):
        model(folder, configs).load()


@pytest.mark.parametrize("name", ["./absent", "~no-such-user/model", "not a name", "/" + "x" * 999])
def test_a_missing_folder_says_what_it_needs(tmp_path, name):
    missing = Model(Settings(home=tmp_path, model=name))
    assert not missing.on_disk
    for use in (missing.fetch, missing.load, lambda: missing.fingerprint):
        with pytest.raises(ModelUnavailable, match=r"tokenizer\.json and onnx/model\.onnx"):
            use()
