"""Embedding and training speed on SQuAD train, beside the plain way and beside fine-tuning DistilBERT.

    python benchmarks/training.py

Each rate is measured on a random sample of an epoch's real batches.
"""

import tempfile
from pathlib import Path

import torch
from measuring import measure_seconds, print_measurement
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from transformers import AutoModel

from embeddings.cache import DiskCache
from embeddings.hub import DISTILBERT
from embeddings.numerics import Numerics, select_numerics
from reader.data.loading import load_examples
from reader.inference.predictor import Predictor
from reader.models.batches import collect_windows
from reader.models.factory import create_model
from reader.models.layers import BiLSTM
from reader.models.model import Model
from reader.models.windows import Window
from reader.training.dataset import TrainingDataset, TrainingInstance
from reader.training.distributed import ProcessGroup
from reader.training.optimization import SpanOptimizer
from reader.training.presets import resolve_config
from reader.training.validation import create_requests
from reader.utils.memory import configure_allocator

BATCHES = 40
ENCODER_OPERATIONS = 6 * 2 * 12 * 768**2  # A token's matrix products in six layers.
READER_OPERATIONS = 3 * 2 * 2 * 4 * 256 * 512  # A token's in a BiLSTM, forwards and backwards.


class PackedBiLSTM(nn.LSTM):
    """The textbook BiLSTM."""

    def forward(self, sequences: Tensor, mask: Tensor) -> Tensor:
        packed = pack_padded_sequence(sequences, mask.sum(1), batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(super().forward(packed)[0], batch_first=True, total_length=mask.shape[1])[
            0
        ]


@torch.no_grad()
def encode_with_transformers(encoder: nn.Module, windows: list[Window], size: int) -> None:
    for first in range(0, len(windows), size):
        ids = pad_sequence([torch.from_numpy(window.ids) for window in windows[first : first + size]], True)
        encoder(input_ids=ids, attention_mask=ids > 0)


def time_training(
    model: Model, batches: list[list[TrainingInstance]], cache: DiskCache, warm_up: int
) -> float:
    """Return the seconds for each pair."""
    optimizer = SpanOptimizer(model, resolve_config(), ProcessGroup(model.numerics.device), cache)
    for batch in batches[:warm_up]:
        optimizer.train_batch(batch, 0, 100)
    return measure_seconds(lambda: [optimizer.train_batch(batch, 0, 100) for batch in batches]) / sum(
        map(len, batches)
    )


def measure_peak_flops(numerics: Numerics) -> float:
    """Operations a second in one large matrix product."""
    linear, rows = (
        numerics.create_frozen_linear(torch.randn(3072, 768), torch.zeros(3072)),
        numerics.cast_tensor(torch.randn(2048, 768)),
    )
    return 2 * 2048 * 768 * 3072 / measure_seconds(lambda: linear(rows), 15)


def main(cache: DiskCache) -> None:
    numerics, fp32 = (select_numerics(name, torch.device("cpu")) for name in ("auto", "fp32"))
    print(numerics.hardware, numerics.name, sep=", ")
    config, examples = resolve_config(), load_examples(["squad-train"])
    model = create_model(config.model, numerics, dropout=config.dropout)
    dataset = TrainingDataset(examples, create_requests(Predictor(model), examples))
    epoch = dataset.create_batches(config, 0)
    batches = epoch[:BATCHES]
    windows = collect_windows(pair for batch in batches for pair in batch)
    model.network.embedding.fill_cache([window.ids for window in windows], cache)
    print_measurement(
        "Training before glibc is told to keep freed memory",
        1 / time_training(model, batches, cache, BATCHES),
        "pairs/s",
    )
    configure_allocator()
    best = measure_peak_flops(numerics)
    print_measurement("Matrix-product peak", best / 1e9, "G operations/s")

    sample = sorted(windows[: len(windows) // 3], key=len)
    ids, tokens = [window.ids for window in sample], sum(map(len, sample))
    embedding = tokens / measure_seconds(lambda: model.network.embedding.compute_features(ids, None))
    print_measurement("Embedding", embedding, "tokens/s")
    print_measurement("  share of the peak", 100 * embedding * ENCODER_OPERATIONS / best, "%")
    for attention in ("eager", "sdpa"):
        peer = AutoModel.from_pretrained(DISTILBERT, dtype=numerics.dtype, attn_implementation=attention)
        rate = tokens / measure_seconds(lambda peer=peer: encode_with_transformers(peer, sample, 16))
        print_measurement(
            f"  transformers, same numerics, sorted by length, {attention} attention", rate, "tokens/s"
        )

    pair_seconds = time_training(model, batches, cache, 0)
    length = sum(len(pair.passage) + len(pair.question) for batch in batches for pair in batch) / sum(
        map(len, batches)
    )
    print_measurement("Training on cached features", 1 / pair_seconds, "pairs/s")
    print_measurement(
        "  share of the peak, counting the LSTMs alone",
        100 * length * READER_OPERATIONS / pair_seconds / measure_peak_flops(numerics.remove_quantization()),
        "%",
    )
    all_tokens = sum(map(len, collect_windows(dataset.positives)))
    run_seconds = all_tokens / embedding + config.epochs * sum(map(len, epoch)) * pair_seconds
    whole_run = config.epochs * len(examples) / run_seconds
    print_measurement("Training, with embedding counted over a default run", whole_run, "questions/s")

    shuffled = dataset.positives[:: max(1, len(dataset.positives) // config.batch_size)][: config.batch_size]
    plain = create_model(config.model, fp32, dropout=config.dropout)
    for name, module in list(plain.network.named_modules()):
        if isinstance(module, BiLSTM):
            plain.network.set_submodule(name, PackedBiLSTM(256, 256, batch_first=True, bidirectional=True))
    plain.network.embedding.fill_cache([window.ids for window in collect_windows(shuffled)], cache)
    encoder = AutoModel.from_pretrained(DISTILBERT, dtype=torch.float32)
    sides = [pair.passage for pair in shuffled] + [pair.question for pair in shuffled]
    encoding = measure_seconds(lambda: encode_with_transformers(encoder, sides, len(shuffled)))
    print_measurement(
        "Plain embedding: transformers, fp32, unsorted", sum(map(len, sides)) / encoding, "tokens/s"
    )
    plain_seconds = encoding / len(shuffled) + time_training(plain, [shuffled], cache, 0)
    print_measurement(
        "Plain training: that for each question, and packed LSTMs", 1 / plain_seconds, "questions/s"
    )

    tuned = create_model(resolve_config(architecture="transformer").model, numerics)
    rates = []
    for attention in ("eager", "sdpa"):
        tuned.network.model.set_attn_implementation(attention)
        rates.append(1 / time_training(tuned, [batch[:16] for batch in batches[:6]], cache, 1))
    print_measurement("Fine-tuning DistilBERT, same numerics, faster attention", max(rates), "questions/s")
    print_measurement("  the reader's default run is faster by", whole_run / max(rates), "times", "8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(DiskCache(Path(directory, "features.sqlite"), 10**10))
