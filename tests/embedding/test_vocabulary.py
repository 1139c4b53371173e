"""The default model's compact vocabulary, against the `tokenizers` library."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import byheart
from byheart.embedding import Model, catalog
from byheart.embedding.tokenizer import JsonTokenizer, token_spans
from byheart.embedding.vocabulary import Vocabulary
from byheart.errors import ModelUnavailable
from byheart.settings import Settings

PACKAGE = Path(byheart.__file__).parent
TEXT = "Die Rechnungen werden kaufmännisch gerundet. 請求書は毎月末に送ります。"
TRICKY = [*"aAsS'ſ \t\n\r\x1c\x85\xa0/-_1\0é́ǅ日한🙂", "'ll", "<|return|>", "<|reserved_200062|>"]


@pytest.fixture(scope="module")
def prepared(real_settings):
    model = Model(real_settings())
    model.load()
    return model.folder


@pytest.fixture(scope="module")
def both(prepared):
    return Vocabulary(prepared / catalog.VOCABULARY), JsonTokenizer(prepared / catalog.TOKENIZER)


def assert_same(both, text):
    ours, library = both
    ids = ours.encode(text)
    assert ids == library.encode(text)
    assert ours.pieces(ids) == library.pieces(ids)
    assert np.array_equal(token_spans(ours, text, ids), token_spans(library, text, ids))


def test_code_and_prose_in_seven_languages_get_the_same_tokens(both):
    files = [*PACKAGE.glob("locales/*/*/*.po"), *PACKAGE.glob("embedding/*.py")]
    assert len(files) > 12
    for file in files:
        assert_same(both, file.read_text("utf-8"))
    assert (both[0].opening, both[0].closing) == (both[1].opening, both[1].closing)


def test_words_made_of_every_fifth_token_get_the_same_tokens(both):
    ours, library = both
    for first in range(0, 179_000, 20):
        text = library.decode([first, first + 5, first + 10, first + 15])
        assert ours.encode(text) == library.encode(text)


@settings(max_examples=500)
@given(parts=st.lists(st.sampled_from(TRICKY), max_size=14))
@example(parts=["--\x1f--"])  # a byte that has no token is left out
@example(parts=["a" * 5000, " " * 5000, "日本語" * 2000])
def test_odd_text_gets_the_same_tokens(both, parts):
    assert_same(both, "".join(parts))


@pytest.fixture
def older(prepared, tmp_path):
    """The folder as 0.1.0 prepared it."""
    home = Settings(home=tmp_path, models=tmp_path / "models")
    folder = Model(home).folder
    shutil.copytree(prepared, folder)
    (folder / catalog.VOCABULARY).unlink()
    manifest = catalog.describe(folder, Model(home).fingerprint)
    (folder / catalog.MANIFEST).write_text(manifest.model_dump_json())
    return home


def test_an_older_folder_gains_a_vocabulary_with_no_download(older, real, hub):
    model = Model(older)
    before = json.loads((model.folder / catalog.MANIFEST).read_text())
    model.fetch()
    assert np.array_equal(model.load().encode(TEXT).vector, real("default").encode(TEXT).vector)
    after = catalog.whole_manifest(model.folder, catalog.NAMES)
    assert after.sha256.items() > before["sha256"].items()
    assert (after.layout, after.fingerprint) == (before["layout"], before["fingerprint"])
    assert not hub.requests

    with (model.folder / catalog.VOCABULARY).open("r+b") as file:
        file.seek(1_000_000)
        file.write(bytes(4096))
    with pytest.raises(ModelUnavailable, match=r"damaged.*`byheart model fetch default`"):
        Model(older).load()


def test_an_older_folder_that_cannot_be_written_still_loads(older, real):
    model = Model(older)
    (model.folder / f".{catalog.VOCABULARY}.part").mkdir()  # unlike a mode, this stops root too
    assert np.array_equal(model.load().encode(TEXT).vector, real("default").encode(TEXT).vector)
    assert not (model.folder / catalog.VOCABULARY).exists()


def test_the_default_model_loads_without_the_library(prepared, tmp_path):
    script = """
import sys
from byheart.embedding import Model
from byheart.settings import Settings
Model(Settings(home=sys.argv[1], models=sys.argv[2])).load().encode("hello").spans
assert not {"tokenizers", "filelock"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path, prepared.parent], check=True)
