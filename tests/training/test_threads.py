import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from embeddings import registry
from embeddings.base import EmbeddingSpec
from embeddings.contextual import ContextualEmbedding
from embeddings.numerics import select_numerics
from embeddings.threads import TaskPool
from reader import Embedding, register_embedding
from reader.training.optimization import SpanOptimizer

FLAGS = ("--device", "cpu", "--numerics", "fp32", "--hidden", 8, "--batch-size", 7, "--keep", "last")


@pytest.fixture(autouse=True)
def use_two_threads():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(thread_count)


def load_weights(directory):
    return load_file(directory / "model.safetensors")


def test_tasks_run_concurrently_on_one_thread_each_and_an_error_restores_the_count():
    pool, barrier = TaskPool(is_enabled=True), threading.Barrier(2, timeout=30)

    def count_threads(task):
        barrier.wait()
        return task, torch.get_num_threads()

    with pytest.raises(ZeroDivisionError), pool.divide_threads():
        assert pool.map_tasks(count_threads, "ab") == [("a", 1), ("b", 1)]
        pool.map_tasks(lambda task: 1 / task, [1, 0])
    assert torch.get_num_threads() == 2


def test_tasks_from_another_thread_leave_the_count_of_new_threads_unchanged():
    def count_threads_of_new_thread():
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(torch.get_num_threads).result()

    def run_tasks():
        pool = TaskPool(is_enabled=True)
        with pool.divide_threads():
            return pool.map_tasks(lambda _: torch.get_num_threads(), "ab"), count_threads_of_new_thread()

    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(run_tasks).result() == ([1, 1], 2)


def test_encoder_gives_the_same_vectors_in_concurrent_parts(tiny_encoder, monkeypatch):
    spec = EmbeddingSpec(numerics=select_numerics("fp32", "cpu"))
    encoder, thread_ids = ContextualEmbedding(str(tiny_encoder), spec).encoder, set()
    rng = np.random.default_rng(0)
    sequences = [rng.integers(20, size=length) for length in rng.integers(1, 100, 40)]
    expected = torch.cat([encoder([sequence]) for sequence in sequences])
    encode_batch = encoder._encode_batch

    def record_thread(*arguments):
        thread_ids.add(threading.get_ident())
        return encode_batch(*arguments)

    monkeypatch.setattr(encoder, "_encode_batch", record_thread)
    torch.testing.assert_close(encoder(sequences), expected)
    assert thread_ids and threading.get_ident() not in thread_ids


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_two_threads_compute_the_gradients_of_one(train, tiny_encoder, monkeypatch, recipe):
    monkeypatch.setattr("reader.models.bilstm.get_min_factored_dim", lambda: 0)
    step, gradients = torch.optim.AdamW.step, []

    def record_gradients(optimizer):
        parameters = optimizer.param_groups[0]["params"]
        gradients.append(torch.cat([item.grad.flatten() for item in parameters if item.grad is not None]))
        step(optimizer)

    monkeypatch.setattr(torch.optim.AdamW, "step", record_gradients)
    flags = (*FLAGS, "--embedding", tiny_encoder, "--recipe", recipe, "--dropout", 0, "--clip", 0.01)
    assert train(*flags, out="two") == 0
    step_count = len(gradients)
    torch.set_num_threads(1)
    assert train(*flags, out="one") == 0
    torch.testing.assert_close(gradients[0], gradients[step_count], atol=1e-7, rtol=1e-3)
    assert gradients[step_count].norm() == pytest.approx(0.01, rel=1e-3)


def test_resumed_run_with_dropout_equals_an_uninterrupted_one(
    train, tmp_path, interrupt_at_step, monkeypatch
):
    compute_gradients, thread_ids = SpanOptimizer._compute_gradients, set()

    def record_thread(*arguments):
        thread_ids.add(threading.get_ident())
        return compute_gradients(*arguments)

    monkeypatch.setattr(SpanOptimizer, "_compute_gradients", record_thread)
    flags = (*FLAGS, "--embedding", "random", "--dropout", 0.3, "--epochs", 2)
    assert train(*flags, out="whole") == 0
    assert len(thread_ids) == 2
    with interrupt_at_step(12):
        assert train(*flags, out="resumed") == 130
    assert train(*flags, out="resumed") == 0
    torch.testing.assert_close(
        load_weights(tmp_path / "resumed"), load_weights(tmp_path / "whole"), atol=0, rtol=0
    )


def test_plugin_embedding_runs_in_the_calling_thread_alone(train, monkeypatch):
    monkeypatch.setattr(registry, "_classes", dict(registry._classes))
    thread_ids = set()

    @register_embedding("recording")
    class RecordingEmbedding(Embedding):
        embedding_dim = 4

        def forward(self, token_ids):
            thread_ids.add(threading.get_ident())
            return torch.ones(*token_ids.shape, 4)

    assert train(*FLAGS, "--embedding", "random+recording") == 0
    assert thread_ids == {threading.get_ident()}


def test_tasks_still_run_for_a_thread_that_outlives_the_main_thread():
    script = """
import threading, torch
from embeddings.threads import TaskPool

def run_tasks():
    threading.main_thread().join()
    torch.set_num_threads(2)
    print(TaskPool(is_enabled=True).map_tasks(abs, [-1, -2]))

threading.Thread(target=run_tasks).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "[1, 2]\n"
