import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
REAL_DATA = Path(os.environ.get("READER_DATA") or ROOT.parent / "shared" / "data").resolve()

if (REAL_DATA / "nltk_data").is_dir():
    os.environ.setdefault("NLTK_DATA", str(REAL_DATA / "nltk_data"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def skip_unless_required(reason, required):
    """Skip the test, or fail it in CI if the missing resource is `required` there."""
    (pytest.fail if required and os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("READER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The directory of real datasets, which dataset names then resolve to."""
    if not (REAL_DATA / "squad").is_dir():
        skip_unless_required("needs the real datasets in $READER_DATA", required=REAL_DATA.is_dir())
    monkeypatch.setenv("READER_DATA", str(REAL_DATA))
    return REAL_DATA


@pytest.fixture(scope="session")
def nltk_data():
    if "NLTK_DATA" not in os.environ:
        skip_unless_required("needs WordNet and the tagger in $NLTK_DATA", required=REAL_DATA.is_dir())


@pytest.fixture(scope="session")
def sample():
    """The directory of the project's own sample."""
    return ROOT / "data"


@pytest.fixture(scope="module")
def browser():
    """Not session-scoped: while Playwright's event loop runs, no test can call `asyncio.run`."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        skip_unless_required("needs Chromium on PATH", required=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A tab of a real browser, with its own storage."""
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="session")
def model_name():
    return "bundled"


@pytest.fixture(scope="session")
def shared_reader():
    """The bundled reader, which a test must not modify."""
    from reader import Reader

    return Reader.load()


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A directory with a small untrained BERT and DistilBERT's real tokenizer."""
    import torch
    from transformers import BertConfig, BertModel

    from embeddings.hub import DISTILBERT, require_model_file

    directory = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(**sizes, initializer_range=0.2)).save_pretrained(directory)
    shutil.copy(require_model_file(DISTILBERT, "tokenizer.json"), directory)
    return str(directory)


@pytest.fixture(scope="session")
def zero_bytes():
    """Overwrites a run of bytes near the end of a file, and keeps its length."""

    def overwrite_file(path):
        content = path.read_bytes()
        path.write_bytes(content[:-400] + bytes(200) + content[-200:])

    return overwrite_file


@pytest.fixture
def enable_bf16(monkeypatch):
    """Lets a processor without bf16 run it in torch's generic kernels."""
    import torch

    def patch_capabilities():
        if not torch.cpu._is_avx512_bf16_supported():
            monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
            monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)

    return patch_capabilities


@pytest.fixture
def interrupt_at_step(monkeypatch):
    """A context in which training saves a checkpoint every ten steps, and gets Ctrl-C at the given step."""
    from reader.training.optimization import SpanOptimizer

    train_batch = SpanOptimizer.train_batch

    @contextmanager
    def interrupt_training(interrupted_step):
        def train_or_interrupt(self, batch, step, total_steps):
            if step == interrupted_step:
                raise KeyboardInterrupt
            return train_batch(self, batch, step, total_steps)

        with monkeypatch.context() as patch:
            patch.setattr("reader.training.trainer.CHECKPOINT_INTERVAL_SECONDS", 0)
            patch.setattr(SpanOptimizer, "train_batch", train_or_interrupt)
            yield

    return interrupt_training


@pytest.fixture
def train(sample, tmp_path):
    """Runs `reader train` on the sample's small half, and returns the exit status."""
    from reader.commands import main

    def run_training(*flags, out="run"):
        data = ["--train", sample / "dev.json", "--dev", sample / "dev.json", "--out", tmp_path / out]
        return main(["train", *map(str, [*data, "--epochs", 1, *flags])])

    return run_training
