"""Loading the transformer that rescores the first stage's best sentences."""

import threading
from collections.abc import Iterable
from copy import replace
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from embeddings.base import Embedding
from embeddings.digests import get_cached_digest
from embeddings.encoders.bert import BertEncoder, is_plain_bert
from embeddings.errors import InputError
from embeddings.factory import find_encoder
from embeddings.hub import (
    WEIGHTS_FILE,
    get_revision,
    load_recorded_revision,
    report_damaged_file,
    require_model_file,
)
from embeddings.pretrained import get_max_positions, read_encoder_config
from embeddings.tokenization import SubwordTokenizer
from reader.models.batches import Batch
from reader.models.config import ModelConfig, RescorerConfig
from reader.models.directory import read_model_config
from reader.models.layers import MASKED_LOGIT
from reader.models.model import Model
from reader.models.serialization import load_model
from reader.models.transformer import RESERVED_PAIR_TOKENS, TransformerReader

_CPU_BATCH_PAIRS = 24  # About 2,000 tokens, whose activations stay in the processor's cache.
_LOADING_LOCK = threading.Lock()  # Loading adds layers to an encoder that other threads may be running.


class PackedTransformerReader(nn.Module):
    """`TransformerReader` for inference alone, on a `BertEncoder`: no padding, and accurate int8."""

    def __init__(self, encoder: BertEncoder, layer_count: int, tokenizer: SubwordTokenizer) -> None:
        super().__init__()
        self.encoder, self.layer_count, self.tokenizer = encoder, layer_count, tokenizer
        self.embedding = Embedding(tokenizer)
        encoder.load_layers(layer_count)
        self.span_head = [
            tensor.to(encoder.numerics.device, torch.float32)
            for tensor in encoder.weights.read_affine("qa_outputs")
        ]

    def forward(self, batch: Batch) -> Tensor:
        """Return start and end logits, [pairs, 2, passage tokens], with MASKED_LOGIT on padding."""
        mask, pairs = batch.passages.pair_mask, batch.pairs
        order = sorted(
            range(len(pairs)), key=lambda index: len(pairs[index].question) + len(pairs[index].passage)
        )
        logits = torch.full((len(pairs), 2, mask.shape[1]), MASKED_LOGIT, device=mask.device)
        for indices in batched(order, _CPU_BATCH_PAIRS if mask.is_cpu else len(pairs), strict=False):
            rows = self._compute_logits(
                (pairs[index].question.ids, pairs[index].passage.ids) for index in indices
            )
            padded = pad_sequence(rows, batch_first=True, padding_value=MASKED_LOGIT)
            logits[list(indices), :, : padded.shape[1]] = padded.mT
        return logits

    def _compute_logits(self, id_pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[Tensor]:
        """Map the ids of each question and passage to [passage tokens, 2]."""
        sequences, passage_starts = [], []
        for question, passage in id_pairs:
            sequences.append(np.concatenate([question[:-1], self.tokenizer.separator_ids, passage[1:]]))
            passage_starts.append(len(sequences[-1]) - len(passage) + 1)
        pair_starts = passage_starts if self.tokenizer.passage_token_type else ()
        with torch.autocast(self.encoder.numerics.device.type, enabled=False):
            hidden = self.encoder(sequences, pair_starts, layers=[self.layer_count])
            logits = functional.linear(hidden.float(), *self.span_head).split(list(map(len, sequences)))
        return [
            torch.cat([rows[:1], rows[start:]]) for rows, start in zip(logits, passage_starts, strict=True)
        ]


def create_rescorer_config(name: str) -> RescorerConfig:
    """Pin the current weights of a question-answering transformer. The cascade's weights are the defaults."""
    if read_model_config(name).architecture != "transformer":
        raise InputError(f"`rescorer` {name} is a BiLSTM; name a question-answering transformer")
    path = require_model_file(name, WEIGHTS_FILE)
    source = str(Path(name).resolve()) if Path(name).is_dir() else name
    return RescorerConfig(source=source, revision=get_revision(path), digest=get_cached_digest(path))


def get_rescorer(model: Model) -> Model:
    """Return the model's rescorer, which is loaded on first use. Its `window` is the longest excerpt."""
    config = model.config.rescorer
    assert config
    with _LOADING_LOCK:
        if config.digest not in model.rescorer_by_digest:
            with torch.random.fork_rng(devices=[]):  # Building layers draws from the caller's generator.
                model.rescorer_by_digest[config.digest] = _load_rescorer(config, model)
    return model.rescorer_by_digest[config.digest]


def _load_rescorer(config: RescorerConfig, first_stage: Model) -> Model:
    source, numerics = config.source, first_stage.numerics
    if Path(source).is_absolute() and not Path(source).is_dir():
        raise InputError(f"the rescorer's directory {source} is missing; restore it, or turn `rescore` off")
    path = load_recorded_revision(partial(require_model_file, source, WEIGHTS_FILE), config.revision)
    if get_cached_digest(path) != config.digest:
        raise InputError(
            f"the weights of the rescorer {source} differ from those that this model was fitted with; "
            "restore them, or turn `rescore` off"
        )
    revision = get_revision(path)
    if Path(source).is_dir() and read_model_config(source).transformer:
        rescorer = load_model(source, numerics)
        rescorer.optimize_for_inference()
        return rescorer
    encoder_config = read_encoder_config(source, revision)
    model_config = ModelConfig(architecture="transformer", embedding=source, stride=0)
    max_window = get_max_positions(encoder_config) - RESERVED_PAIR_TOKENS
    model_config = replace(model_config, window=min(model_config.window, max_window))
    if not is_plain_bert(encoder_config):
        rescorer = Model(model_config, TransformerReader.load_pretrained(source, revision), numerics)
        rescorer.optimize_for_inference()
        return rescorer
    embedding, layer_count = find_encoder(first_stage.network.embedding), encoder_config["num_hidden_layers"]
    with report_damaged_file(path):
        if embedding and embedding.digest == config.digest:
            encoder, tokenizer = embedding.encoder, embedding.tokenizer
            assert isinstance(encoder, BertEncoder) and isinstance(tokenizer, SubwordTokenizer)
        else:
            encoder = BertEncoder(path, encoder_config, [layer_count], numerics)
            tokenizer = SubwordTokenizer.load_pretrained(source, revision)
        return Model(model_config, PackedTransformerReader(encoder, layer_count, tokenizer), numerics)
