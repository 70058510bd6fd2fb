"""The entry points for training, tables and `reader augment`."""

import logging
from collections.abc import Iterable, Sequence

from augmentation.seeding import create_rng
from embeddings.errors import InputError
from reader.data.schema import Example
from reader.variants.backtranslation import backtranslate_questions
from reader.variants.collector import VariantCollector
from reader.variants.registry import BatchTransform, TransformFunction, get_transform
from reader.variants.settings import BACKTRANSLATION, VariantSettings
lazy from augmentation.translation import find_translator

logger = logging.getLogger(__name__)


def check_transforms(settings: VariantSettings) -> None:
    """Refuse an unregistered transform or an unsupported pivot, without loading data or a model."""
    for name in settings.enabled_transforms:
        get_transform(name)
    if BACKTRANSLATION in settings.enabled_transforms:
        find_translator(settings.translator).check_pivots(settings.pivots)


def augment(examples: Sequence[Example], settings: VariantSettings) -> list[Example]:
    """Return `examples`, followed by each enabled transform's variants of the trainable originals."""
    augmented = list(examples)
    if not settings.enabled_transforms:
        return augmented
    check_transforms(settings)
    originals = [example for example in augmented if example.trainable and example.original is None]
    if skipped_count := len(augmented) - len(originals):
        logger.info(f"{skipped_count:,} questions get no variant: they have no answer span, or are variants")
    for name in settings.enabled_transforms:
        transform = get_transform(name)
        if isinstance(transform, BatchTransform):
            collector = VariantCollector(augmented, transform.id_suffix)
            transform.add_variants(originals, settings, collector)
        else:
            collector = VariantCollector(augmented, name)
            for original in originals:
                for variant in _call_transform(name, transform, original, settings.seed):
                    collector.add_variant(original, variant)
        logger.log(logging.INFO if collector.variants else logging.WARNING, f"{name}: {collector.stats}")
        augmented += collector.variants
    return augmented


def reword_questions(examples: Sequence[Example], settings: VariantSettings) -> list[Example]:
    """Return the same examples and ids with backtranslated questions, to test robustness to wording.

    A question is unchanged if none of its paraphrases passes the filters.
    """
    return backtranslate_questions(examples, settings)


def list_unsupported_pivots(settings: VariantSettings) -> list[str]:
    """Return the pivots that would make `augment` refuse `settings`, without loading a model."""
    if BACKTRANSLATION not in settings.enabled_transforms:
        return []
    return find_translator(settings.translator).list_unsupported_pivots(settings.pivots)


def _call_transform(name: str, function: TransformFunction, original: Example, seed: int) -> list[Example]:
    try:
        variants = function(original, create_rng(seed, "transform", name, original.id))
        if isinstance(variants, Iterable):
            return list(variants)
    except Exception as error:
        error.add_note(f"in transform {name!r}, on example {original.id!r}")
        raise
    raise InputError(
        f"`transform` {name!r} returned {type(variants).__name__}; yield each variant, or return a list"
    )
