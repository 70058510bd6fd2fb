import shutil
import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from embeddings import cache as cache_module
from embeddings.base import EmbeddingSpec
from embeddings.cache import FEATURES_FILE, DiskCache
from embeddings.contextual import ContextualEmbedding
from embeddings.numerics import select_numerics
from reader.commands import main
from reader.utils.feature_cache import open_feature_cache

TOKEN_IDS = [np.array([101, 2000 + index, 3000, 102], dtype=np.int32) for index in range(5)]


@pytest.fixture
def cache_path(tmp_path, monkeypatch):
    monkeypatch.setenv("READER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / FEATURES_FILE


def create_entries(prefix, count, size=20_000):
    return {f"{prefix}{index}".encode(): bytes([index % 100]) * size for index in range(count)}


def load_embedding(source, layer=2):
    return ContextualEmbedding(str(source), EmbeddingSpec(numerics=select_numerics(), layers=(layer,)))


def test_text_is_embedded_once(tiny_encoder, cache_path):
    first = load_embedding(tiny_encoder).compute_features(TOKEN_IDS, DiskCache(cache_path))
    reloaded = load_embedding(tiny_encoder)
    np.testing.assert_array_equal(reloaded.compute_features(TOKEN_IDS, DiskCache(cache_path)), first)
    assert "encoder" not in vars(reloaded)  # The encoder was never loaded.


def test_concurrent_runs_divide_the_encoding(tiny_encoder, cache_path, monkeypatch):
    sequences = [np.array([101, 2000 + index, 102], dtype=np.int32) for index in range(100)]
    encode_batch, batches = ContextualEmbedding._encode_batch, []

    def encode_slowly(self, batch):
        batches.append(batch)
        time.sleep(0.01)
        return encode_batch(self, batch)

    monkeypatch.setattr("embeddings.contextual._CPU_BATCH_TOKENS", 1)
    monkeypatch.setattr("embeddings.contextual._GPU_BATCH_TOKENS", 1)
    monkeypatch.setattr(ContextualEmbedding, "_encode_batch", encode_slowly)
    embeddings = [load_embedding(tiny_encoder) for _ in range(2)]
    expected = embeddings[0].compute_features(sequences, None)
    embeddings[1].compute_features(sequences[:1], None)  # Loads the encoder, so that both start together.
    batches.clear()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda embedding: embedding.fill_cache(sequences, DiskCache(cache_path)), embeddings))
    assert len(batches) < 1.3 * len(sequences)
    batches.clear()
    np.testing.assert_array_equal(embeddings[0].compute_features(sequences, DiskCache(cache_path)), expected)
    assert not batches


def test_another_layer_or_edited_weights_miss_the_cache(tiny_encoder, tmp_path, cache_path):
    source, cache = shutil.copytree(tiny_encoder, tmp_path / "encoder"), DiskCache(cache_path)
    before = load_embedding(source).compute_features(TOKEN_IDS, cache)
    assert not np.array_equal(load_embedding(source, 1).compute_features(TOKEN_IDS, cache), before)
    weights = {name: tensor.flip(0) for name, tensor in load_file(source / "model.safetensors").items()}
    save_file(weights, source / "model.safetensors")
    assert not np.array_equal(load_embedding(source).compute_features(TOKEN_IDS, cache), before)


def test_damaged_features_are_recomputed(tiny_encoder, cache_path):
    embedding, cache = load_embedding(tiny_encoder), DiskCache(cache_path)
    before = embedding.compute_features(TOKEN_IDS, cache)
    with closing(sqlite3.connect(cache_path)) as database, database:
        database.execute("UPDATE features SET data = zeroblob(length(data))")
    np.testing.assert_array_equal(embedding.compute_features(TOKEN_IDS, cache), before)


def test_truncated_file_is_one_error_that_clearing_fixes(cache_path):
    DiskCache(cache_path).write_entries(create_entries("a", 50))
    cache_path.write_bytes(cache_path.read_bytes()[:100_000])
    with pytest.raises(OSError, match="reader cache --clear"):
        DiskCache(cache_path).read_entries(create_entries("a", 50))
    cache_path.with_name("notes.txt").write_text("mine")
    assert main(["cache", "--clear"]) == 0
    assert DiskCache(cache_path).write_entries(create_entries("a", 1))
    assert cache_path.with_name("notes.txt").exists()


def test_full_disk_is_a_clear_error_and_keeps_earlier_entries(cache_path, monkeypatch):
    cache = DiskCache(cache_path)
    cache.write_entries(create_entries("a", 2))
    # SQLite then fails as it does on a full disk.
    monkeypatch.setattr(cache_module, "_SCHEMA", "PRAGMA max_page_count = 20")
    with pytest.raises(OSError, match=r"disk is full.*free some disk space"):
        cache.write_entries(create_entries("b", 50))
    assert cache.read_entries([*create_entries("a", 2), *create_entries("b", 50)]) == create_entries("a", 2)


def test_size_limit_evicts_earlier_runs_but_not_this_one(cache_path):
    DiskCache(cache_path, 10**6).write_entries(create_entries("old", 30))
    cache = DiskCache(cache_path, 10**6)
    assert cache.write_entries(create_entries("new", 30))
    assert not cache.write_entries(create_entries("more", 30))
    assert cache.read_entries([*create_entries("old", 30), *create_entries("new", 30)]) == create_entries(
        "new", 30
    )
    assert cache_path.stat().st_size < 1.1 * 10**6


def test_pinned_entries_are_not_evicted(cache_path):
    DiskCache(cache_path, 10**6).write_entries(create_entries("old", 30))
    cache = DiskCache(cache_path, 10**6)
    assert cache.pin_entries([*create_entries("old", 5), b"absent"]) == set(create_entries("old", 5))
    assert cache.write_entries(create_entries("new", 30))
    assert cache.read_entries(create_entries("old", 30)) == create_entries("old", 5)


def test_concurrent_runs_share_a_cache(cache_path):
    def write_and_read(prefix):
        cache = DiskCache(cache_path)
        for key, value in (create_entries("shared", 20) | create_entries(prefix, 20)).items():
            cache.write_entries({key: value})
            assert cache.read_entries([key]) == {key: value}

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_and_read, "abc"))
    assert (
        len(DiskCache(cache_path).read_entries(key for prefix in "abc" for key in create_entries(prefix, 20)))
        == 60
    )


@pytest.mark.parametrize(
    "clear",
    [lambda cache_path: main(["cache", "--clear"]), lambda cache_path: shutil.rmtree(cache_path.parent)],
)
def test_open_cache_survives_clearing(cache_path, clear):
    cache = DiskCache(cache_path)
    cache.write_entries(create_entries("a", 50))
    clear(cache_path)
    assert cache.read_entries(create_entries("a", 50)) == {}
    assert cache_path.stat().st_size < 100_000
    cache.write_entries(create_entries("b", 1))
    assert DiskCache(cache_path).read_entries([b"b0"]) == create_entries("b", 1)


def test_cache_is_private_whoever_created_its_directory_or_file(cache_path):
    cache_path.parent.mkdir(mode=0o755)
    DiskCache(cache_path)
    assert [stat.S_IMODE(item.stat().st_mode) for item in (cache_path.parent, cache_path)] == [0o700, 0o600]
    cache_path.chmod(0o644)
    DiskCache(cache_path)
    assert stat.S_IMODE(cache_path.stat().st_mode) == 0o600


def test_existing_read_only_cache_is_not_used(cache_path, monkeypatch):
    assert open_feature_cache()
    connect = sqlite3.connect  # A file's mode does not stop root, so the connection itself is read-only.
    monkeypatch.setattr(
        sqlite3, "connect", lambda cache_path, **options: connect(f"{cache_path.as_uri()}?mode=ro", uri=True)
    )
    assert open_feature_cache() is None
