"""Which examples a run trains on, calibrates on and is scored on."""

import logging
from collections.abc import Set
from typing import NamedTuple

from embeddings.errors import InputError
from reader.data.loading import load_examples
from reader.data.schema import Example, check_examples
from reader.data.splits import hold_out, limit_questions
from reader.training.config import TrainingConfig
from reader.training.identity import partition_data
from reader.variants.augment import augment

logger = logging.getLogger(__name__)

_MIN_CALIBRATED_QUESTIONS = 5000  # With fewer, the questions are worth more as training data.
_MIN_RESCORED_PASSAGES = 10  # With fewer, a held-out passage says too little to move the initial weights.


class Splits(NamedTuple):
    """No passage is in both `train` and `calibration`. Only `train` holds variants."""

    train: list[Example]
    calibration: list[Example]
    dev: list[Example]


def load_splits(config: TrainingConfig, seen: Set[str] = frozenset()) -> Splits:
    """`seen` has the fingerprints of the passages that the initial model trained on."""
    train = _load_data(config, "train")
    if not any(example.trainable for example in train):
        raise InputError("`train` has no answer that lies in its context; label some questions")
    if config.dev:
        dev = _load_data(config, "dev")
        if not any(example.labelled for example in dev):
            raise InputError("`dev` has no answers to score against; give it labelled data")
    else:
        train, dev = hold_out(train, seen=seen)
        logger.info("No `dev` was given, so %d questions, in whole passages, are held out for it", len(dev))
    train = [example for example in train if example.trainable]
    if config.limit:
        train = limit_questions(train, config.limit)
    calibration: list[Example] = []
    originals = [example for example in train if example.original is None]
    if config.rescore and len({example.context for example in originals}) >= _MIN_RESCORED_PASSAGES:
        train, calibration = hold_out(train, fraction=0.2, max_questions=500, seen=seen)
        logger.info("%d training questions are held out to fit the two stages' weights", len(calibration))
    elif config.negatives and len(originals) >= _MIN_CALIBRATED_QUESTIONS:
        train, calibration = hold_out(train, fraction=0.04, max_questions=1000, seen=seen)
        logger.info("%d training questions are held out to calibrate scores", len(calibration))
    return Splits(augment(train, config.variants), calibration, dev)


def _load_data(config: TrainingConfig, option: str) -> list[Example]:
    sources, examples = partition_data(getattr(config, option))
    if sources:
        examples += load_examples(
            sources, blank_is_impossible=config.blank_is_impossible, columns=config.columns
        )
    check_examples(examples, option)
    return examples
