"""Creating an untrained model from its configuration."""

from collections.abc import Iterable
from copy import replace
from pathlib import Path

from embeddings.base import EmbeddingSpec
from embeddings.errors import InputError
from embeddings.factory import create_embedding
from embeddings.hub import DISTILBERT, resolve_encoder_source
from embeddings.numerics import Numerics
from embeddings.pretrained import get_max_positions, read_encoder_config
from embeddings.registry import is_encoder, list_plugin_names, split_embedding_names
from embeddings.tokenization import SubwordTokenizer, Tokenizer, WordTokenizer
from reader.models.bilstm import BiLSTMReader
from reader.models.config import ModelConfig
from reader.models.model import Model
from reader.models.transformer import RESERVED_PAIR_TOKENS, TransformerReader


def create_model(
    config: ModelConfig,
    numerics: Numerics,
    *,
    texts: Iterable[str] = (),
    vocabulary_size: int = 30_000,
    vectors_path: Path | None = None,
    extend_vocabulary: bool = False,
    dropout: float = 0.0,
) -> Model:
    """Return a new model. The `words` tokenizer keeps the top `vocabulary_size` words of `texts`."""
    if config.architecture == "transformer":
        return Model(
            config, TransformerReader.load_pretrained(resolve_encoder_source(config.embedding)), numerics
        )

    def create_tokenizer() -> Tokenizer:
        if config.tokenizer == "words":
            return WordTokenizer.fit_vocabulary(texts, vocabulary_size)
        return SubwordTokenizer.load_pretrained(DISTILBERT)

    spec = replace(
        create_embedding_spec(config, numerics),
        vectors_path=vectors_path,
        extend_vocabulary=extend_vocabulary,
    )
    embedding, parts = create_embedding(split_embedding_names(config.embedding), spec, create_tokenizer)
    config = replace(config, embedding_parts=tuple(map(dict, parts)))
    return Model(config, BiLSTMReader(embedding, config, dropout), numerics)


def create_embedding_spec(config: ModelConfig, numerics: Numerics) -> EmbeddingSpec:
    return EmbeddingSpec(numerics=numerics, layers=config.layer, standardize=config.standardize)


def check_encoder(config: ModelConfig) -> None:
    """Refuse an encoder that does not exist, or a window that it cannot read."""
    for name in filter(is_encoder, split_embedding_names(config.embedding)):
        try:
            encoder_config = config.transformer or read_encoder_config(resolve_encoder_source(name))
        except OSError as error:
            if "/" in name or name == "distilbert":
                raise
            choices = ", ".join(["random", "glove", "distilbert", *list_plugin_names()])
            raise InputError(
                f"`embedding` {name!r} is not registered; choose from {choices}, or name the module that "
                f"registers it with `plugin`. As a hub id: {error}"
            ) from error
        is_pair = config.architecture == "transformer"
        limit = get_max_positions(encoder_config) - (RESERVED_PAIR_TOKENS if is_pair else 0)
        if config.window > limit:
            raise InputError(
                f"`window` {config.window} exceeds the {limit} tokens that {name} reads"
                f"{' beside the longest question' if is_pair else ''}; use {limit} or less"
            )
