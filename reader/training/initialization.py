"""The model that a run starts or resumes with."""

from collections.abc import Sequence
from copy import replace
from pathlib import Path

import torch

from embeddings.errors import InputError
from embeddings.numerics import Numerics
from embeddings.registry import split_embedding_names
from reader.data.schema import Example
from reader.models.config import ModelConfig
from reader.models.directory import CONFIG_FILE, read_model_config
from reader.models.factory import check_encoder, create_model
from reader.models.migration import FORMAT_1_BUNDLED_CALIBRATION
from reader.models.model import Model
from reader.models.rescorer import create_rescorer_config
from reader.models.serialization import build_model, load_model
from reader.models.transformer import TransformerReader
from reader.training.config import TrainingConfig
from reader.training.dataset import TrainingDataset
from reader.training.run_directory import CHECKPOINT_FILE, read_identity
lazy from reader.data.downloads import find_glove


def check_model(config: TrainingConfig) -> None:
    """Refuse a wrong encoder or window before any data is loaded."""
    start = read_model_config(config.init) if config.init else config.model
    check_encoder(replace(start, window=config.model.window, stride=config.model.stride))
    if config.rescorer:
        create_rescorer_config(config.rescorer)


def initialize_model(
    config: TrainingConfig, directory: Path, examples: Sequence[Example], numerics: Numerics
) -> Model:
    """Return the initial model, or for a run with a checkpoint, one that is ready for its weights."""
    torch.manual_seed(config.variants.seed)
    if not (directory / CHECKPOINT_FILE).exists():
        model = _create_initial_model(config, examples, numerics, extend_vocabulary=config.recipe != "paper")
    elif (directory / CONFIG_FILE).exists():
        model = build_model(read_model_config(str(directory)), directory, numerics, dropout=config.dropout)
    else:
        model = _recreate_format_1_model(config, directory, examples, numerics)
    if config.freeze_embeddings:
        model.network.embedding.requires_grad_(False)
    return model


def set_max_answer_tokens(model: Model, config: TrainingConfig, dataset: TrainingDataset) -> None:
    """Unless it was given, cover the training answers and those that the initial model could predict."""
    inherited = model.config.max_answer_tokens or 0
    limit = config.model.max_answer_tokens or max(inherited, dataset.estimate_max_answer_tokens())
    model.config = replace(model.config, max_answer_tokens=limit)


def _create_initial_model(
    config: TrainingConfig, examples: Sequence[Example], numerics: Numerics, *, extend_vocabulary: bool
) -> Model:
    if config.init:
        model = load_model(config.init, numerics, dropout=config.dropout)
        model.config = replace(model.config, window=config.model.window, stride=config.model.stride)
    else:
        uses_glove = "glove" in split_embedding_names(config.model.embedding)
        model = create_model(
            config.model,
            numerics,
            texts=dict.fromkeys(text for example in examples for text in (example.context, example.question)),
            vocabulary_size=config.vocabulary,
            vectors_path=Path(config.glove or find_glove()) if uses_glove else None,
            extend_vocabulary=extend_vocabulary,
            dropout=config.dropout,
        )
    rescorer = model.config.rescorer if config.rescore else None
    if config.rescorer:
        named = create_rescorer_config(config.rescorer)
        rescorer = rescorer if rescorer and rescorer.digest == named.digest else named
    model.config = replace(model.config, rescorer=rescorer)
    if isinstance(model.network, TransformerReader):
        model.network.get_top_layers(config.reinit_layers)  # Refuses too many before any work.
    return model


def _recreate_format_1_model(
    config: TrainingConfig, directory: Path, examples: Sequence[Example], numerics: Numerics
) -> Model:
    """Format 1 wrote no config.json until the end of the first epoch."""
    if config.init == "bundled":
        options = read_identity(directory).options
        shape = {name: options[name] for name in ("embedding", "depth", "hidden", "window", "stride")}
        bundled = ModelConfig(
            **shape, layer=tuple(options["layer"]), calibration=FORMAT_1_BUNDLED_CALIBRATION
        )
        config = replace(config, init=None, model=bundled)
    # The checkpoint lacks the vocabulary, and format 1 generated or selected these variants differently.
    variants = config.variants
    if variants.syn_prob or variants.backtranslate:
        has_other_variants = bool(variants.backtranslate) or variants.synonyms != "nlpaug"
    else:
        has_other_variants = bool(config.limit) and any(example.original for example in examples)
    if has_other_variants and config.model.tokenizer == "words" and not config.init:
        raise InputError(
            f"the vocabulary of {directory / CHECKPOINT_FILE} cannot be rebuilt by this release; "
            "delete that file to repeat the first epoch"
        )
    model = _create_initial_model(config, examples, numerics, extend_vocabulary=False)
    model.config = replace(model.config, max_answer_tokens=model.config.max_answer_tokens or 30)
    return model
