"""Saving and loading models. Only safetensors and JSON are read, so a model's files run no code."""

from collections.abc import Mapping
from copy import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

from embeddings.errors import InputError, MissingFileError
from embeddings.factory import find_encoder, restore_embedding
from embeddings.hub import WEIGHTS_FILE, report_damaged_file
from embeddings.numerics import Numerics
from embeddings.pretrained import get_max_positions
from embeddings.registry import ENCODER
from embeddings.tokenization import SubwordTokenizer, WordTokenizer
from reader.models.bilstm import BiLSTMReader
from reader.models.config import ModelConfig
from reader.models.directory import (
    DIGEST_PLACEHOLDER,
    TOKENIZER_FILE,
    create_transformer_config,
    find_model_directory,
    insert_digest,
    is_intact,
    read_format_version,
    read_model_config,
    write_model_config,
)
from reader.models.factory import create_embedding_spec
from reader.models.model import Model, Network
from reader.models.transformer import RESERVED_PAIR_TOKENS, TransformerReader
from reader.models.windows import MAX_QUESTION_TOKENS
from reader.utils.filesystem import write_atomically, write_text


def load_model(name: str, numerics: Numerics, *, dropout: float = 0.0) -> Model:
    """Load `bundled`, a run's directory, or a question-answering model of transformers."""
    config, directory = read_model_config(name), find_model_directory(name)
    # Building layers draws from the caller's generator.
    with torch.random.fork_rng(devices=[]):
        if not directory or not (version := read_format_version(directory)):
            network = TransformerReader.load_pretrained(config.embedding)
            return Model(_limit_window(config, network), network, numerics)
        if not (path := directory / WEIGHTS_FILE).is_file():
            raise MissingFileError(f"{path} is missing; run the training command again to finish that run")
        weights = read_tensors(path, require_digest=version > 1)
        model = build_model(config, directory, numerics, dropout=dropout)
    restore_weights(model, weights, path)
    return model


def _limit_window(config: ModelConfig, network: TransformerReader) -> ModelConfig:
    """Shorten the default window for a transformer with too few positions for it and a question."""
    max_positions = get_max_positions(network.model.config.to_dict())
    if not 0 < max_positions < config.window + MAX_QUESTION_TOKENS:  # -1 means unlimited.
        return config
    window = max(max_positions - RESERVED_PAIR_TOKENS, max_positions // 2)
    return replace(config, window=window, stride=window * config.stride // config.window)


def copy_transformer(model: Any, tokenizer: Any, numerics: Numerics) -> Model:
    """Return a copy of a question-answering model that transformers has loaded, which stays unchanged."""
    network = TransformerReader.copy_loaded(model, tokenizer)
    return Model(create_transformer_config(model.name_or_path), network, numerics)


def build_model(config: ModelConfig, directory: Path, numerics: Numerics, *, dropout: float) -> Model:
    """Return the model that `config` and the tokenizer in `directory` describe, with untrained weights."""
    tokenizer_path = directory / TOKENIZER_FILE
    network: Network
    if config.transformer:
        network = TransformerReader.build_untrained(
            config.transformer, SubwordTokenizer.read_file(tokenizer_path)
        )
    else:
        tokenizer_type = WordTokenizer if config.tokenizer == "words" else SubwordTokenizer
        spec = create_embedding_spec(config, numerics)
        embedding = restore_embedding(
            config.embedding_parts, spec, lambda: tokenizer_type.read_file(tokenizer_path)
        )
        network = BiLSTMReader(embedding, config, dropout)
    return Model(config, network, numerics)


def restore_weights(model: Model, weights: Mapping[str, Tensor], path: Path) -> None:
    """Load the `weights` that were read from `path`, and check an encoder that has no recorded digest."""
    with report_damaged_file(path):
        model.network.load_state_dict(weights)
    parts = model.config.embedding_parts
    if (encoder := find_encoder(model.network.embedding)) and not any(
        part["config"]["digest"] for part in parts if part["name"] == ENCODER
    ):
        encoder.verify_statistics()
        model.config = replace(
            model.config, embedding_parts=({"name": ENCODER, "config": encoder.get_config()},)
        )


def save_model(model: Model, directory: Path, dtype: torch.dtype = torch.float32) -> None:
    """Write the model, with its fp32 tensors as `dtype`."""
    weights = {
        name: tensor.to(dtype) if tensor.dtype == torch.float32 else tensor
        for name, tensor in model.get_weights().items()
    }
    write_tensors(directory / WEIGHTS_FILE, weights)
    save_description(model, directory)


def save_description(model: Model, directory: Path) -> None:
    """Write all that `build_model` needs."""
    config, network = model.config, model.network
    if not find_encoder(network.embedding):
        write_text(directory / TOKENIZER_FILE, network.embedding.tokenizer.serialize_json())
    if isinstance(network, TransformerReader):
        config = replace(config, transformer=network.model.config.to_diff_dict())
    write_model_config(config, directory)


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None
) -> None:
    # Copied, because cuDNN keeps an LSTM's weights in one block, which safetensors refuses.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    with write_atomically(path) as file:
        file.write(insert_digest(save(copies, {**(metadata or {}), **DIGEST_PLACEHOLDER})))


def read_tensors(path: Path, *, require_digest: bool) -> dict[str, Tensor]:
    content = path.read_bytes()
    if not is_intact(content, require_digest=require_digest):
        raise InputError(
            f"{path} is damaged (it does not match its digest); copy it again, or delete it and retrain"
        )
    with report_damaged_file(path):
        return load(content)
