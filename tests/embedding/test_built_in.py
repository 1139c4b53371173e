"""The real models, against values from their reference implementation."""

import base64
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byheart.embedding import Model, Reranker
from byheart.errors import ModelUnavailable
from byheart.settings import Settings

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_bytes())
TEXTS = REFERENCE["texts"]
each_model = pytest.mark.parametrize("name", ["default", "minilm"])


def cosine(ours, packed):
    theirs = np.frombuffer(base64.b64decode(packed), "<f2").astype(np.float32)
    return ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)


@each_model
def test_vectors_and_tokens_match_the_reference(real, name):
    encoded, expected = [real(name).encode(text) for text in TEXTS], REFERENCE[name]
    for ours, theirs in zip(encoded, expected["vectors"], strict=True):
        assert cosine(ours.vector, theirs) >= 0.998
        assert np.linalg.norm(ours.vector) == pytest.approx(1, abs=1e-5)
        assert ours.vector.dtype == ours.tokens.dtype == np.float32
    assert [" ".join(map(str, each.ids)) for each in encoded[:3]] == expected["ids"]
    assert cosine(encoded[0].tokens[2], expected["third_token_of_first_text"]) > 0.99


def test_a_model_that_ships_onnx_matches_its_reference(real):
    encoder = real("Xenova/all-MiniLM-L6-v2")
    for text, theirs in zip(TEXTS, REFERENCE["minilm"]["vectors"], strict=True):
        assert cosine(encoder.encode(text).vector, theirs) > 0.9999


@each_model
def test_no_pair_of_weights_can_overflow_16_bits(real_settings, name):
    graph = onnx.load(Model(real_settings(model=name)).folder / "model.onnx").graph
    arrays = map(onnx.numpy_helper.to_array, graph.initializer)
    weights = [array.astype(np.int16) for array in arrays if array.dtype == np.int8]
    assert 120 < max(np.abs(weight[::2] + weight[1::2]).max() for weight in weights) <= 128


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("default", ["C", "afé", " 日本", "語", " run", "_tests"]),
        ("minilm", ["Café", "日", "本", "語", "run", "_", "tests"]),
    ],
)
def test_spans_are_character_offsets(real, name, pieces):
    text = "Café 日本語 run_tests"
    assert [text[start:end] for start, end in real(name).encode(text).spans] == pieces


@each_model
@settings(max_examples=40)
@given(text=st.text(max_size=12) | st.text("aİßé́ 🙂#\n\0한", max_size=12))
def test_any_text_has_a_vector_and_ordered_spans(real, name, text):
    encoded = real(name).encode(text)
    assert encoded.tokens.shape == (len(encoded.ids), 384)
    assert encoded.spans.shape == (len(encoded.ids), 2)
    starts, ends = encoded.spans.T
    assert ((starts >= 0) & (starts <= ends) & (ends <= len(text))).all()
    assert (np.diff(ends) >= 0).all()


def test_a_special_token_in_the_text_stays_text(real):
    assert 102 not in real("minilm").encode("before [SEP] after").ids


def test_threads_get_the_same_vectors(real):
    encoder, texts = real("minilm"), TEXTS[:3] * 4
    with ThreadPoolExecutor(4) as pool:
        for text, encoded in zip(texts, pool.map(encoder.encode, texts), strict=True):
            assert np.array_equal(encoded.vector, encoder.encode(text).vector)


def test_the_reranker_matches_its_reference_and_reads_to_the_end(real_settings):
    answer = "Run git reset --soft HEAD~1 to undo the last commit."
    passages = [answer, "Commits are signed with the team key.", "Lunch is at noon."]
    scorer = Reranker(real_settings()).load()
    assert scorer.score(TEXTS[0], passages) == pytest.approx([6.752, -9.745, -11.343], abs=0.2)
    assert scorer.score(TEXTS[0], ["Lunch is at noon. " * 102 + answer])[0] > 0
    assert scorer.score(TEXTS[0], []).shape == (0,)


@pytest.fixture
def copied(real_settings, tmp_path):
    """MiniLM's folder, brought to another machine."""
    model = Model(Settings(home=tmp_path, model="minilm"))
    shutil.copytree(Model(real_settings(model="minilm")).folder, model.folder)
    return model


def test_a_copied_folder_loads_with_no_network_client_and_no_write(copied, tmp_path, hub):
    script = """
import sys
from byheart.embedding import Model
from byheart.settings import Settings
assert not {"onnxruntime", "tokenizers"} & set(sys.modules)
model = Model(Settings(home=sys.argv[1], model="minilm"))
model.fetch()
assert model.load().encode("hello").vector.shape == (384,)
assert not {"huggingface_hub", "httpx2", "onnx", "filelock"} & set(sys.modules)
"""
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    assert not hub.requests
    by_path = Model(Settings(home=tmp_path, model=str(copied.folder)))
    assert by_path.fingerprint == copied.fingerprint


def test_a_graph_with_a_hole_in_it_is_refused(copied):
    with (copied.folder / "model.onnx").open("r+b") as file:
        file.seek(5_000_000)
        file.write(bytes(4096))
    with pytest.raises(ModelUnavailable, match=r"damaged.*`byheart model fetch minilm`"):
        copied.load()
    assert not copied.loaded


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("MiniLM", "minilm"),
        ("all-MiniLM-L6-v2", "minilm"),
        ("sentence-transformers/all-MiniLM-L6-v2", "minilm"),
        ("ibm-granite/granite-embedding-97m-multilingual-r2", "default"),
    ],
)
def test_full_names_are_the_built_in_models(tmp_path, given, name):
    model = Model(Settings(home=tmp_path, model=given))
    assert (model.name, model.on_disk) == (name, False)
    assert model.fingerprint == Model(Settings(home=tmp_path, model=name)).fingerprint
    with pytest.raises(ModelUnavailable, match="byheart model fetch"):
        model.load()
    assert not list(tmp_path.iterdir())
