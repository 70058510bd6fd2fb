"""Backtranslation of a passage around its answer, as the RobustQA paper describes it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from augmentation.filters import is_same_answer
from augmentation.paraphrasing import Paraphraser, ParaphraseRequest
from augmentation.seeding import compute_digest, create_rng
from augmentation.segmentation import Span, partition_segments, replace_segments, split_segments
from augmentation.span_alignment import align_answer

PART_PROBABILITY = 0.9
"""Probability of translating each part: the text before the answer's sentence, that sentence, the rest."""
SURROUNDING_SAMPLE_COUNT = 2
"""Samples per pivot of a sentence without the answer. Variants differ in how they combine them."""
ANSWER_SAMPLE_COUNT = 6
"""Samples per pivot of the answer's sentence, when the surrounding sentences make variants distinct."""
MIN_SURROUNDING_SEGMENTS = 3
"""With fewer other segments than this, every attempt gets a new sample of the answer's sentence."""
SAMPLES_PER_ROUND_TRIP = 3
"""Samples of an answer's sentence or a question that share one translation into the pivot."""

type Plan = dict[Span, ParaphraseRequest]
"""The segments of a text to replace, and the paraphrase for each."""


@dataclass(frozen=True, slots=True)
class Passage:
    """A context, a question about it, and the answer's span, if it has one."""

    context: str
    question: str
    answer: Span | None
    key: str = ""
    """Part of the seed, so that questions about the same context get independent variants."""


class Backtranslator:
    """Generates variants by attempt index. No attempt's random choices depend on another attempt."""

    def __init__(self, paraphraser: Paraphraser, seed: int, translate_questions: bool = False) -> None:
        self._paraphraser = paraphraser
        self._seed = seed
        self._translate_questions = translate_questions
        self._split_segments = lru_cache(maxsize=64)(split_segments)

    def generate_variants(self, attempts: Sequence[tuple[Passage, int]]) -> list[Passage | None]:
        """Return the variant for each (passage, attempt index), or None if its answer did not survive."""
        context_plans = [self._plan_context(passage, attempt_index) for passage, attempt_index in attempts]
        question_plans = [
            self._plan_question(passage.question, attempt_index) if self._translate_questions else {}
            for passage, attempt_index in attempts
        ]
        replacements = self._execute_plans(context_plans + question_plans)
        return [
            self._build_variant(passage, in_context, in_question)
            for (passage, _), in_context, in_question in zip(
                attempts, replacements[: len(attempts)], replacements[len(attempts) :], strict=True
            )
        ]

    def reword_questions(self, attempts: Sequence[tuple[str, int]]) -> list[str]:
        """Return the paraphrase for each (question, attempt index)."""
        plans = [self._plan_question(question, attempt_index) for question, attempt_index in attempts]
        return [
            replace_segments(question, (0, len(question)), replacements)
            for (question, _), replacements in zip(attempts, self._execute_plans(plans), strict=True)
        ]

    def list_attempts_by_cost(self, round_trip_count: int) -> list[int]:
        """Return attempt indices in the order that exhausts one round trip's samples before the next's."""
        pivot_count = len(self._paraphraser.pivots)
        return [
            (trip_index // pivot_count * SAMPLES_PER_ROUND_TRIP + sample_index) * pivot_count
            + trip_index % pivot_count
            for trip_index in range(round_trip_count)
            for sample_index in range(SAMPLES_PER_ROUND_TRIP)
        ]

    def _execute_plans(self, plans: list[Plan]) -> list[dict[Span, str]]:
        requests = {request for plan in plans for request in plan.values()}
        texts = self._paraphraser.paraphrase_sentences(requests)
        return [{segment: texts[request] for segment, request in plan.items()} for plan in plans]

    def _plan_context(self, passage: Passage, attempt_index: int) -> Plan:
        context, pivots = passage.context, self._paraphraser.pivots
        segments = self._split_segments(context)
        before, overlapping, after = (
            partition_segments(segments, passage.answer) if passage.answer else (segments, [], [])
        )
        rng = create_rng(self._seed, "parts", passage.key, attempt_index)
        # Pivots are seeded by the context and not the question, so that its questions share translations.
        pivot_rng = create_rng(self._seed, "pivots", compute_digest(context), attempt_index)
        if len(before) + len(after) >= MIN_SURROUNDING_SEGMENTS:
            attempt_index %= ANSWER_SAMPLE_COUNT * len(pivots)
        plan: Plan = {}
        if rng.random() < PART_PROBABILITY:
            plan = self._plan_round_robin(context, overlapping, attempt_index)
        for part, pivot in zip((before, after), pivot_rng.choices(pivots, k=2), strict=True):
            if rng.random() < PART_PROBABILITY:
                for start, end in part:
                    sample_index = rng.randrange(SURROUNDING_SAMPLE_COUNT)
                    plan[start, end] = ParaphraseRequest(
                        context[start:end], pivot, sample_index, SURROUNDING_SAMPLE_COUNT
                    )
        return plan

    def _plan_question(self, question: str, attempt_index: int) -> Plan:
        return self._plan_round_robin(question, self._split_segments(question), attempt_index)

    def _plan_round_robin(self, text: str, segments: list[Span], attempt_index: int) -> Plan:
        """Request a different sample for each `attempt_index`, cycling through the shuffled pivots."""
        sentences = [text[start:end] for start, end in segments]
        pivots = self._paraphraser.pivots
        shuffled_pivots = create_rng(self._seed, "turns", *sentences).sample(pivots, len(pivots))
        sample_index, pivot_index = divmod(attempt_index, len(pivots))
        pivot = shuffled_pivots[pivot_index]
        return {
            segment: ParaphraseRequest(sentence, pivot, sample_index, SAMPLES_PER_ROUND_TRIP)
            for segment, sentence in zip(segments, sentences, strict=True)
        }

    def _build_variant(
        self, passage: Passage, replacements: dict[Span, str], question_replacements: dict[Span, str]
    ) -> Passage | None:
        context = passage.context
        question = replace_segments(passage.question, (0, len(passage.question)), question_replacements)
        passage = copy.replace(passage, question=question)
        if passage.answer is None:
            return copy.replace(passage, context=replace_segments(context, (0, len(context)), replacements))
        start, end = passage.answer
        _, overlapping, _ = partition_segments(self._split_segments(context), passage.answer)
        offsets = [offset for span in (passage.answer, *overlapping) for offset in span]
        first, last = min(offsets), max(offsets)
        before, sentence, after = (
            replace_segments(context, region, replacements)
            for region in ((0, first), (first, last), (last, len(context)))
        )
        span: Span | None = (start - first, end - first)
        if sentence != context[first:last]:
            span = align_answer(context[start:end], sentence, (start - first) / (last - first))
        if span is None or not is_same_answer(context[start:end], sentence[slice(*span)]):
            return None
        answer = (len(before) + span[0], len(before) + span[1])
        return copy.replace(passage, context=before + sentence + after, answer=answer)
