"""The backtranslation transform: variants whose context, or question, is a round-trip translation."""

import copy
import logging
from collections import Counter
from collections.abc import Sequence
from itertools import batched

from reader.data.schema import Example
from reader.variants.collector import VariantCollector, format_rejections
from reader.variants.settings import VariantSettings
lazy from augmentation.backtranslation import Backtranslator, Passage
lazy from augmentation.paraphrasing import Paraphraser
lazy from augmentation.round_trips import RoundTripSampler
lazy from augmentation.translation import expand_pivots, find_translator
lazy from reader.utils.directories import get_cache_directory
lazy from reader.utils.memory import configure_allocator

logger = logging.getLogger(__name__)

_ROUND_COUNT = 3
"""Failed attempts are retried in later rounds, each of which is translated as one job."""
_MAX_ATTEMPTS_PER_VARIANT = 2
_MAX_ROUND_TRIPS_PER_QUESTION = 2
_EXAMPLE_CHUNK_SIZE = 2000
"""Bounds the memory that the plans of a large dataset take."""


def add_backtranslated_variants(
    originals: Sequence[Example], settings: VariantSettings, collector: VariantCollector
) -> None:
    variant_count = settings.backtranslate or 1  # 0 here means that only `transform` enabled it.
    paraphraser = _load_paraphraser(settings)
    backtranslator = Backtranslator(paraphraser, settings.seed, settings.translate_questions)
    for chunk in batched(originals, _EXAMPLE_CHUNK_SIZE, strict=False):
        _add_chunk_variants(chunk, variant_count, collector, backtranslator)
    logger.info(
        f"{len(originals) * variant_count:,} variants requested; {paraphraser.round_trip_count:,} round "
        f"trips used, {format_rejections(paraphraser.rejection_counts)}"
    )


def backtranslate_questions(examples: Sequence[Example], settings: VariantSettings) -> list[Example]:
    backtranslator = Backtranslator(_load_paraphraser(settings), settings.seed)
    collector = VariantCollector(examples, "reworded")
    reworded = list(examples)
    pending_indices = list(range(len(examples)))
    for attempt_index in backtranslator.list_attempts_by_cost(_MAX_ROUND_TRIPS_PER_QUESTION):
        attempts = [(examples[index].question, attempt_index) for index in pending_indices]
        for index, question in zip(pending_indices, backtranslator.reword_questions(attempts), strict=True):
            variant = copy.replace(examples[index], question=question)
            if collector.add_variant(examples[index], variant):
                reworded[index] = variant
        pending_indices = [index for index in pending_indices if reworded[index] is examples[index]]
    logger.info(f"reworded {collector.stats.accepted_count:,} of {len(examples):,} questions")
    return reworded


def _load_paraphraser(settings: VariantSettings) -> Paraphraser:
    translator = find_translator(settings.translator)
    translator.check_pivots(settings.pivots)
    sampler = RoundTripSampler(
        translator, get_cache_directory(), settings.seed, initialize_worker=configure_allocator
    )
    return Paraphraser(
        sampler.sample_round_trips, expand_pivots(settings.pivots), settings.hops, settings.seed
    )


def _add_chunk_variants(
    originals: Sequence[Example],
    variant_count: int,
    collector: VariantCollector,
    backtranslator: Backtranslator,
) -> None:
    """Use each example's attempts in order, so that a smaller `variant_count` needs no new translation."""
    attempt_counts: Counter[int] = Counter()
    failure_counts: Counter[int] = Counter()
    max_attempts = _MAX_ATTEMPTS_PER_VARIANT * variant_count
    for _ in range(_ROUND_COUNT):
        attempts = [
            (index, attempt_index)
            for index in range(len(originals))
            for attempt_index in range(
                attempt_counts[index], min(variant_count + failure_counts[index], max_attempts)
            )
        ]
        passages = backtranslator.generate_variants(
            [(_create_passage(originals[index]), attempt_index) for index, attempt_index in attempts]
        )
        for (index, _), passage in zip(attempts, passages, strict=True):
            original = originals[index]
            attempt_counts[index] += 1
            if passage is None:
                collector.count_rejection("answer not found again")
            if passage is None or not collector.add_variant(original, _create_variant(original, passage)):
                failure_counts[index] += 1


def _create_passage(example: Example) -> Passage:
    return Passage(example.context, example.question, example.spans[0] if example.spans else None, example.id)


def _create_variant(original: Example, passage: Passage) -> Example:
    spans = (passage.answer,) if passage.answer else ()
    answers = tuple(passage.context[start:end] for start, end in spans)
    return copy.replace(
        original, question=passage.question, context=passage.context, answers=answers, spans=spans
    )
