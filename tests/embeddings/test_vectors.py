import gzip
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from embeddings.errors import InputError
from embeddings.vectors import read_vectors
from reader import train_reader

PLAIN = b"shelf 1 2 3\n. 4 5 6\ndeep 7 8 9\n"
EXPECTED = {"shelf": [1, 2, 3], ".": [4, 5, 6], "deep": [7, 8, 9]}


def read_lists(path):
    return {word: vector.tolist() for word, vector in read_vectors(path).items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.txt", b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n\r\n")),
        ("fasttext.vec", b"3 3\n" + PLAIN.replace(b"\n", b" \n")),
        ("tabs.tsv", PLAIN.replace(b" ", b"\t").rstrip()),
        ("packed.vec.GZ", gzip.compress(PLAIN)),
        ("spaces.txt", b". . . 0 0 0\n" + PLAIN),
        ("digits.txt", b"route 66 0 0 0\n" + PLAIN),
        ("cased.txt", b"SHELF 0 0 0\n" + PLAIN.replace(b"deep", b"Deep") + b"Shelf 0 0 0\nDEEP 0 0 0\n"),
    ],
)
def test_every_form_gives_the_same_vectors(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert EXPECTED.items() <= read_lists(tmp_path / name).items()


def test_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "vectors.zip", "w") as archive:
        archive.writestr("glove/50d.txt", PLAIN)
    assert read_lists(path) == EXPECTED
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("glove/100d.txt", PLAIN)
    with pytest.raises(InputError, match=r"holds 2 files \(glove/50d.txt, glove/100d.txt\)"):
        read_vectors(path)


def test_zip_with_an_unsupported_compression_method_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "vectors.zip", "w") as archive:
        archive.writestr("50d.txt", PLAIN)
        archive.getinfo("50d.txt").compress_type = 9  # Deflate64
    with pytest.raises(InputError, match="unpack it first"):
        read_vectors(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", PLAIN + b"unused nan 0 0\n", "line 4: a value is NaN"),
        ("a.txt", PLAIN + b"unused 1e39 0 0\n", "line 4: a value is NaN or too large"),
        ("a.txt", PLAIN[:-3], "line 3: expected a word and 3 numbers"),
        ("a.txt", b"shelf 1 2 3\ndeep 1 2\n", "line 2: expected a word and 3 numbers"),
        ("a.vec", b"5 3\n" + PLAIN, "ends at line 4, with 3 of 5 vectors"),
        ("a.gz", gzip.compress(PLAIN)[:-12], "truncated or damaged at line"),
        ("a.txt", b"these are no vectors\n", "holds no word vectors"),
        ("a.txt", b"", "holds no word vectors"),
    ],
)
def test_damaged_file_is_refused_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / name)


@given(
    st.dictionaries(
        st.text("abé東\u00a0", min_size=1),
        st.lists(st.floats(-9, 9, width=32), min_size=2, max_size=2),
        min_size=1,
    )
)
def test_written_vectors_are_read_back(tmp_path_factory, vectors):
    path = tmp_path_factory.getbasetemp() / "vectors.txt"
    path.write_text("".join(f"{word} {x} {y}\n" for word, (x, y) in vectors.items()), encoding="utf-8")
    assert read_lists(path) == vectors


@pytest.mark.parametrize(("recipe", "expected"), [("fast", [[0.5, 0.25], [-2, 3]]), ("paper", None)])
def test_word_outside_the_training_data_keeps_its_vector_after_a_reload(tmp_path, sample, recipe, expected):
    (path := tmp_path / "vectors.txt").write_text("the 1 1\nzebra 0.5 0.25\nQuagga -2 3\n")
    options = {"glove": path, "recipe": recipe, "hidden": 8, "epochs": 1, "limit": 5, "synonyms": "wordnet"}
    result = train_reader(
        sample / "dev.json", output_directory=tmp_path / "run", freeze_embeddings=True, **options
    )
    path.unlink()
    embedding = result.reader.model.network.embedding
    ids = torch.from_numpy(next(embedding.tokenizer.tokenize_texts(["The zebra quagga xyzzy"])).ids)
    trained, *unseen, unknown = embedding.embed_tokens(ids, ids).tolist()
    assert trained == [1, 1]
    assert unseen == (expected or [unknown, unknown])
    assert 0 < np.abs(unknown).max() <= 0.1
