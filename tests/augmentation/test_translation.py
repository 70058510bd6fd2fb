"""Translation with real, tiny models: conversion, sampling, devices and the cache."""

import json
import logging
import os
import shutil
import sys
import warnings

import ctranslate2
import pytest
import torch
from safetensors.torch import load_file

from augmentation import round_trips
from augmentation.cache import open_translation_cache
from augmentation.decoding import Decoder
from augmentation.round_trips import RoundTripRequest, RoundTripSampler
from augmentation.translation import OpusMT, expand_pivots, find_translator
from embeddings.errors import InputError, MissingExtraError
from reader.commands import main


@pytest.fixture
def requests(expected_paraphrases):
    return [
        RoundTripRequest(sentence, pivot, index, 3)
        for sentence, pivot in expected_paraphrases
        for index in range(5)
    ]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(round_trips, "SENTENCES_PER_BATCH", 3)


@pytest.fixture
def decoded_batches(monkeypatch):
    batches = []
    sample_translations = Decoder.sample_translations

    def record_batch(self, sentences, *arguments):
        batches.append(sentences)
        return sample_translations(self, sentences, *arguments)

    monkeypatch.setattr(Decoder, "sample_translations", record_batch)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 0)
    return batches


def run_sampler(model, cache_directory, requests, seed=0, worker_count=None):
    sampler = RoundTripSampler(find_translator(str(model)), cache_directory, seed, worker_count)
    return sampler.sample_round_trips(requests)


def call_before_french_batches(monkeypatch, function):
    """German sorts first, so `function` runs when half of the job is done."""
    translate_batch = round_trips._translate_batch

    def call_and_translate(batch, *arguments):
        if batch[0].pivot == "fr":
            function()
        return translate_batch(batch, *arguments)

    monkeypatch.setattr(round_trips, "_translate_batch", call_and_translate)


@pytest.mark.parametrize(
    ("family", "pivots"), [("tiny_opus_mt", ["fr"]), ("tiny_m2m100", ["fr", "de"]), ("tiny_t5", ["fr", "de"])]
)
def test_each_family_is_converted_and_samples_its_training_targets(
    family, pivots, expected_paraphrases, request, tmp_path
):
    requests = [
        RoundTripRequest(sentence, pivot, 0, 12)
        for sentence, pivot in expected_paraphrases
        if pivot in pivots
    ]
    results = run_sampler(request.getfixturevalue(family), tmp_path, requests)
    assert {(key.sentence, key.pivot): set(result.samples) for key, result in results.items()} == {
        key: paraphrases for key, paraphrases in expected_paraphrases.items() if key[1] in pivots
    }


def test_bin_weights_without_a_dtype_convert_with_no_warning(
    tiny_opus_mt, requests, expected_paraphrases, tmp_path, monkeypatch, caplog
):
    """The published OPUS-MT models have this layout."""
    models = shutil.copytree(tiny_opus_mt, tmp_path / "models")
    for model in models.glob("opus-mt-*"):
        torch.save(load_file(model / "model.safetensors"), model / "pytorch_model.bin")
        (model / "model.safetensors").unlink()
        config = json.loads((model / "config.json").read_text())
        del config["dtype"]
        (model / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    logging.Logger.warning_once.cache_clear()
    ((request, result),) = run_sampler(models, tmp_path, requests[:1]).items()
    assert set(result.samples) <= expected_paraphrases[request.sentence, "fr"]
    assert caplog.messages == []


def test_samples_depend_on_the_seed_and_not_on_workers_or_order(tiny_t5, requests, small_batches, tmp_path):
    expected = run_sampler(tiny_t5, tmp_path / "one", requests, worker_count=1)
    assert run_sampler(tiny_t5, tmp_path / "two", requests[::-1], worker_count=2) == expected
    assert run_sampler(tiny_t5, tmp_path / "one", requests, seed=1) != expected


def test_warning_filters_are_restored(tiny_t5, requests, tmp_path):
    run_sampler(tiny_t5, tmp_path, requests)  # Imports the libraries, which add filters of their own.
    warnings.resetwarnings()
    run_sampler(tiny_t5, tmp_path, requests, seed=1)
    assert warnings.filters == []


def test_an_interrupted_job_resumes_to_the_same_samples(
    tiny_t5, requests, small_batches, decoded_batches, tmp_path, monkeypatch
):
    def raise_interrupt():
        raise KeyboardInterrupt

    expected = run_sampler(tiny_t5, tmp_path / "uninterrupted", requests)
    total_batch_count = len(decoded_batches)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        call_before_french_batches(patch, raise_interrupt)
        run_sampler(tiny_t5, tmp_path / "interrupted", requests)
    decoded_batches.clear()
    assert run_sampler(tiny_t5, tmp_path / "interrupted", requests) == expected
    assert len(decoded_batches) == total_batch_count / 2


def test_a_job_continues_when_the_cache_is_cleared(tiny_t5, requests, cache_directory, tmp_path, monkeypatch):
    def clear_caches():
        assert main(["cache", "--clear"]) == 0
        assert not list(cache_directory.rglob("model.bin"))

    expected = run_sampler(tiny_t5, tmp_path / "other", requests)
    call_before_french_batches(monkeypatch, clear_caches)
    assert run_sampler(tiny_t5, cache_directory, requests) == expected


def test_clearing_removes_only_cache_files(tiny_t5, requests, cache_directory, decoded_batches):
    run_sampler(tiny_t5, cache_directory, requests)
    translations = cache_directory / "translations"
    (translations / "round-trips.sqlite").write_text("an earlier version's cache")
    (translations / "models" / "mine").mkdir()
    (translations / "models" / "mine" / "model.bin").write_text("a user's file")
    assert main(["cache", "--clear"]) == 0
    assert {
        path.relative_to(translations).as_posix()
        for path in translations.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    } == {"translations.sqlite", "models/mine/model.bin"}
    decoded_batches.clear()
    run_sampler(tiny_t5, cache_directory, requests)
    assert decoded_batches


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
def test_cached_files_are_private_in_a_public_directory(tiny_t5, requests, tmp_path):
    def list_public_files():
        files = (path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size)
        return [path for path in files if path.stat().st_mode & 0o077]

    (tmp_path / "translations" / "models").mkdir(parents=True)
    (tmp_path / "translations" / "models" / "other").touch()
    run_sampler(tiny_t5, tmp_path, requests)
    assert list_public_files() == []
    for path in tmp_path.rglob("*"):
        path.chmod(0o755)
    run_sampler(tiny_t5, tmp_path, requests, seed=1)
    assert list_public_files() == []


def test_the_cache_is_reused_until_the_model_changes(tiny_t5, requests, decoded_batches, tmp_path):
    model = shutil.copytree(tiny_t5, tmp_path / "model")
    first_results = run_sampler(model, tmp_path, requests)
    decoded_batches.clear()
    assert run_sampler(model, tmp_path, requests[:4]).items() <= first_results.items()
    assert not decoded_batches
    os.utime(model / "model.safetensors", (1, 1))
    run_sampler(model, tmp_path, requests[:4])
    assert decoded_batches


def test_the_cache_format_is_stable(tmp_path, monkeypatch):
    monkeypatch.delattr(round_trips, "Decoder")
    entries = {b"b87d72e2bc77d07539d6dc50f3c51baa": b'["Salut.", ["Hi.", null]]'}
    open_translation_cache(tmp_path).write_entries(entries)
    request = RoundTripRequest("Hello.", "fr", 1, 2)
    results = RoundTripSampler(OpusMT("opus-mt"), tmp_path, seed=3).sample_round_trips([request])
    assert results == {request: ("Salut.", ["Hi.", None])}
    assert [results[request].to_bytes()] == list(entries.values())


def test_a_gpu_without_cuda_libraries_falls_back_to_the_cpu(tiny_t5, requests, tmp_path, monkeypatch, caplog):
    class TranslatorWithoutCublas(ctranslate2.Translator):
        """As in CTranslate2, the model loads, and the first translation on the GPU fails."""

        def __init__(self, path, device, **options):
            super().__init__(path, "cpu", **options)
            self.is_on_cpu = device == "cpu"

        def translate_batch(self, *arguments, **options):
            if not self.is_on_cpu:
                raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")
            return super().translate_batch(*arguments, **options)

    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 0)
    expected = run_sampler(tiny_t5, tmp_path / "cpu", requests)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "Translator", TranslatorWithoutCublas)
    assert run_sampler(tiny_t5, tmp_path / "gpu", requests) == expected
    assert caplog.text.count("libcublas.so.12") == 1


def test_a_damaged_cache_is_named_and_can_be_cleared(tiny_t5, requests, cache_directory):
    (cache_directory / "translations").mkdir(parents=True)
    (cache_directory / "translations" / "translations.sqlite").write_text("not a database " * 10)
    with pytest.raises(OSError, match=r"translations\.sqlite.*reader cache --clear"):
        run_sampler(tiny_t5, cache_directory, requests)
    assert main(["cache", "--clear"]) == 0
    assert len(run_sampler(tiny_t5, cache_directory, requests)) == len(requests)


@pytest.mark.parametrize(("weights", "message"), [(None, "has no model.safetensors"), (b"x" * 99, "damaged")])
def test_missing_or_damaged_weights_are_bad_input(weights, message, tiny_t5, requests, tmp_path):
    model = shutil.copytree(tiny_t5, tmp_path / "model")
    (model / "model.safetensors").unlink()
    if weights:
        (model / "model.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match=message):
        run_sampler(model, tmp_path, requests)
    assert not list(tmp_path.rglob("*.partial"))


def test_a_missing_model_fails_before_any_translation(tiny_opus_mt, requests, decoded_batches, tmp_path):
    with pytest.raises(InputError, match="hf download Helsinki-NLP/opus-mt-en-de"):
        run_sampler(tiny_opus_mt, tmp_path, requests)
    assert not decoded_batches


def test_a_missing_extra_names_its_install_command(tiny_t5, requests, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[translate\]"):
        run_sampler(tiny_t5, tmp_path, requests)


def test_each_family_lists_its_unsupported_pivots(tiny_m2m100, tiny_t5):
    assert len(expand_pivots(["near", "far", "fr"])) == 16
    assert find_translator("opus-mt").list_unsupported_pivots(["near", "far"]) == ["ja", "ko"]
    assert find_translator(tiny_m2m100).list_unsupported_pivots(["near", "far", "xx"]) == ["xx"]
    assert find_translator(tiny_t5).list_unsupported_pivots(["fr", "es", "de"]) == ["es"]


def test_a_downloaded_translator_is_found_without_a_request(tmp_path, monkeypatch):
    model = tmp_path / "models--some--t5"
    for name, content in {"refs/main": "abc", "snapshots/abc/config.json": '{"model_type": "t5"}'}.items():
        (model / name).parent.mkdir(parents=True)
        (model / name).write_text(content)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("sent a request"))
    assert find_translator("some/t5").list_unsupported_pivots(["fr", "es"]) == ["es"]


def test_a_model_of_another_type_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match="is a bert model"):
        find_translator(str(tmp_path))
