"""A whole run: data, model, features, epochs, result."""

import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from copy import replace
from pathlib import Path
from typing import Any

import torch

from embeddings.cache import DiskCache
from embeddings.errors import InputError
from embeddings.numerics import select_numerics
from reader.data.splits import compute_fingerprints, count_seen_questions
from reader.inference.predictor import Predictor
from reader.inference.schema import PredictionRequest
from reader.models.directory import read_fingerprints
from reader.models.model import Model
from reader.training.config import TrainingConfig
from reader.training.dataset import TrainingDataset
from reader.training.distillation import compute_soft_targets
from reader.training.distributed import ProcessGroup, join_process_group
from reader.training.history import write_learning_curve
from reader.training.identity import RunIdentity, compute_identity
from reader.training.initialization import check_model, initialize_model, set_max_answer_tokens
from reader.training.optimization import SpanOptimizer
from reader.training.run_directory import CHECKPOINT_FILE, RESULT_FILE, lock_run_directory, read_identity
from reader.training.splits import Splits, load_splits
from reader.training.trainer import Trainer
from reader.training.validation import Validator, create_requests
from reader.utils.feature_cache import open_feature_cache
from reader.utils.filesystem import write_json
from reader.variants.augment import check_transforms

logger = logging.getLogger(__name__)


def run_training(config: TrainingConfig, directory: Path, identity: RunIdentity) -> dict[str, Any]:
    """Train into `directory`, or continue from its checkpoint. Under torchrun, every process calls this."""
    start_time = time.monotonic()
    with (
        join_process_group(config.device) as group,
        torch.random.fork_rng(devices=range(torch.cuda.device_count())),
        lock_run_directory(directory, identity) if group.is_main else nullcontext(),
    ):
        group.wait_for_all()  # The main process may have discarded a checkpoint.
        try:
            trainer, sizes = _prepare_trainer(config, directory, identity, group, start_time)
            trainer.run_epochs()
        except torch.OutOfMemoryError:
            raise InputError(
                f"the GPU's memory ran out; reduce `batch_size` (currently {config.batch_size}) "
                "and choose a new `output_directory`"
            ) from None
        result = _summarize_run(trainer) | sizes
        if group.is_main:
            write_learning_curve(trainer.progress, directory)
            write_json(directory / RESULT_FILE, result)
            (directory / CHECKPOINT_FILE).unlink()
        group.wait_for_all()
    return result


def _prepare_trainer(
    config: TrainingConfig, directory: Path, identity: RunIdentity, group: ProcessGroup, start_time: float
) -> tuple[Trainer, dict[str, int]]:
    numerics = select_numerics(config.numerics, group.device)
    # A resumed run needs nothing from its initial model, which may have changed since.
    is_resumed = (directory / CHECKPOINT_FILE).exists()
    if not is_resumed:
        check_model(config)
    check_transforms(config.variants)
    # From run.json, because a run that began in an older format continues with that format's defaults.
    stored_options = read_identity(directory).options
    resumed_config = replace(config, rescore=stored_options["rescore"])
    origin = str(directory) if is_resumed else config.init
    seen = read_fingerprints(origin, inherited_only=is_resumed) if origin else frozenset()
    # One process makes the variants, since translations depend on each machine's cache and processor.
    splits = group.compute_on_main(lambda: load_splits(resumed_config, seen))
    model = initialize_model(resumed_config, directory, splits.train, numerics)
    if differences := compute_identity(config).list_differences(identity):
        raise InputError(f"an input changed while it was read ({differences[0]}); run the command again")
    fingerprints = compute_fingerprints(splits.train)
    sizes = _count_questions(splits, count_seen_questions(splits.dev, seen | fingerprints))

    cache = open_feature_cache()
    soft_targets = None
    if teacher := config.teacher:
        version = str(identity.digests.get("teacher"))
        soft_targets = group.compute_on_main(
            lambda: compute_soft_targets(teacher, version, splits.train, numerics, cache)
        )
    logger.info(
        "Training on %d questions, on %s in %s", len(splits.train), numerics.device, model.numerics_name
    )
    predictor = Predictor(model, cache)
    requests = create_requests(predictor, splits.train)
    sample_variants = stored_options["variant_sampling"] == "one"
    dataset = TrainingDataset(splits.train, requests, soft_targets, sample_variants=sample_variants)
    if not is_resumed:
        set_max_answer_tokens(model, config, dataset)
    validator = Validator(predictor, splits.calibration, splits.dev)
    optimizer = SpanOptimizer(model, config, group, cache)
    trainer = Trainer(
        optimizer, dataset, validator, directory, fingerprints=(fingerprints, seen), start_time=start_time
    )
    # The features' scale is among the weights, so it is restored and shared before anything is embedded.
    group.broadcast_weights(model.network)
    if cache:
        _fill_cache(
            model, [*requests, *validator.calibration_requests, *validator.dev_requests], cache, group
        )
    group.wait_for_all()
    return trainer, sizes


def _count_questions(splits: Splits, overlap_count: int) -> dict[str, int]:
    if overlap_count:
        logger.warning(
            f"Train and dev overlap: {overlap_count:,} of {len(splits.dev):,} dev questions are on passages "
            "that this model trains or has trained on, so dev scores are too high; give `dev` other passages"
        )
    return {
        "train_questions": len(splits.train),
        "dev_questions": len(splits.dev),
        "dev_overlap_questions": overlap_count,
    }


def _fill_cache(
    model: Model, requests: Sequence[PredictionRequest], cache: DiskCache, group: ProcessGroup
) -> None:
    """The processes of each machine share the work of filling its cache."""
    windows = dict.fromkeys(window for request in requests for window in (request.question, *request.windows))
    shard = list(windows)[group.local_rank :: group.local_size]
    model.network.embedding.fill_cache([window.ids for window in shard], cache)


def _summarize_run(trainer: Trainer) -> dict[str, Any]:
    kept, model = trainer.kept_epoch, trainer.model
    scores = ("exact_match", "f1", "best_threshold", "best_threshold_f1")
    return {
        **{name: kept[name] for name in scores if name in kept},
        "kept_epoch": kept["epoch"],
        "epochs": trainer.progress.epochs,
        "seconds": round(trainer.progress.seconds, 1),
        "device": model.numerics.hardware,
        "numerics": model.numerics_name,
        "embedding_width": getattr(model.network.embedding, "embedding_dim", None),
    }
