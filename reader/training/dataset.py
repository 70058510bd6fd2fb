"""Examples to question-window pairs with targets, and each epoch's batches of them."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from embeddings.errors import InputError
from reader.data.schema import Example, Span
from reader.inference.schema import PredictionRequest
from reader.models.batches import Pair, batch_by_length
from reader.models.config import DEFAULT_MAX_ANSWER_TOKENS
from reader.models.windows import Window
from reader.training.config import TrainingConfig
from reader.training.negatives import HardNegativeSampler

logger = logging.getLogger(__name__)

MAX_ANSWER_TOKENS_CAP = 128
"""The default overlap of windows: a longer answer may lie whole in none."""
_COVERED_ANSWER_FRACTION = 0.995  # The few longest labels are mostly whole sentences marked by mistake.
_UNIT_WEIGHTS = np.ones((1, 2), dtype=np.float32)
_NULL_POSITIONS = np.zeros((1, 2), dtype=np.int64)
_MAX_TEACHER_WEIGHT = 0.6


@dataclass(frozen=True, slots=True, eq=False)
class TrainingInstance(Pair):
    """A pair with K weighted targets for the start token (column 0) and for the end token (column 1)."""

    positions: np.ndarray
    """[K, 2]; the first row is the label"""
    weights: np.ndarray
    """[K, 2]; each column sums to 1"""


class TrainingDataset:
    """Every window that holds an answer, and in each epoch a new sample of windows that do not."""

    def __init__(
        self,
        examples: Sequence[Example],
        requests: Sequence[PredictionRequest],
        soft_targets: Sequence[np.ndarray] | None = None,
        *,
        sample_variants: bool = False,
    ) -> None:
        """With `sample_variants`, an epoch has one form of each example, so variants add no steps."""
        self.positives: list[TrainingInstance] = []
        self._example_indices: list[int] = []
        """The example of each of `positives`."""
        self.inexact_count = 0
        self._negative_windows: dict[int, PredictionRequest] = {}
        forms: dict[str, list[int]] = defaultdict(list)
        self._sampler = HardNegativeSampler(examples, requests)
        for index, (example, request) in enumerate(zip(examples, requests, strict=True)):
            if example.spans:
                self._add_positives(request, example.spans[0], soft_targets[index] if soft_targets else None)
                self._example_indices += [index] * (len(self.positives) - len(self._example_indices))
            if windows := [window for window in request.windows if _lacks_answer(window, example)]:
                self._negative_windows[index] = PredictionRequest(request.question, windows)
            forms[example.original or example.id].append(index)
        self._alternatives = [indices for indices in forms.values() if sample_variants and len(indices) > 1]
        if self.inexact_count:
            logger.info("%d answers are inexact: each trains on the tokens that cover it", self.inexact_count)
        if not self.positives and not self._negative_windows:
            raise InputError("no training answer covers a word of its context; check the answers' text")

    def estimate_max_answer_tokens(self) -> int:
        """Return a length that covers nearly all answers, between the default and the cap."""
        lengths = [last - first + 1 for first, last in (item.positions[0] for item in self.positives)]
        quantile = np.quantile(lengths or [0], _COVERED_ANSWER_FRACTION, method="higher")
        return int(np.clip(quantile, DEFAULT_MAX_ANSWER_TOKENS, MAX_ANSWER_TOKENS_CAP))

    def create_batches(self, config: TrainingConfig, epoch: int) -> list[list[TrainingInstance]]:
        """The result depends only on the seed and `epoch`, so a resumed run repeats it."""
        rng = Random(f"{config.variants.seed} {epoch}")
        skipped = {index for indices in self._alternatives for index in rng.sample(indices, len(indices) - 1)}
        negatives = [
            Pair(request.question, rng.choice(request.windows))
            for index, request in self._negative_windows.items()
            if index not in skipped
        ]
        negatives += self._sampler.sample_pairs(config.negatives, rng)
        owned = zip(self.positives, self._example_indices, strict=True)
        instances = [instance for instance, index in owned if index not in skipped] + [
            TrainingInstance(pair.question, pair.passage, _NULL_POSITIONS, _UNIT_WEIGHTS)
            for pair in negatives
        ]
        rng.shuffle(instances)
        batches = list(batch_by_length(instances, config.batch_size))
        rng.shuffle(batches)
        return batches

    def _add_positives(self, request: PredictionRequest, span: Span, soft_targets: np.ndarray | None) -> None:
        start, end = span
        overlapping = [
            window
            for window in request.windows
            if window.find_start_token(start) <= window.find_end_token(end)
        ]
        containing = [window for window in overlapping if _contains_span(window, span, request.windows)]
        is_exact = bool(containing)
        # An answer longer than the overlap can cross an edge; its first part is then the best target.
        for window in containing or overlapping[:1]:
            first, last = window.find_start_token(start), window.find_end_token(end)
            is_exact &= (window.offsets[first, 0], window.offsets[last, 1]) == span
            positions, weights = np.array([[first, last]]), _UNIT_WEIGHTS
            if soft_targets is not None:
                positions, weights = _mix_targets(window, positions, soft_targets)
            self.positives.append(TrainingInstance(request.question, window, positions, weights))
        self.inexact_count += not is_exact


def _lacks_answer(window: Window, example: Example) -> bool:
    """The answer's text counts anywhere, since a label marks only one of its correct occurrences."""
    first, last = window.offsets[1, 0], window.offsets[-2, 1]
    return not any(
        (start < last and first < end) or example.context.find(example.context[start:end], first, last) >= 0
        for start, end in example.spans
    )


def _contains_span(window: Window, span: Span, windows: Sequence[Window]) -> bool:
    starts_inside = window is windows[0] or window.offsets[1, 0] <= span[0]
    return starts_inside and (window is windows[-1] or span[1] <= window.offsets[-2, 1])


def _mix_targets(window: Window, gold: np.ndarray, soft_targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mix the `gold` positions [1, 2] with `soft_targets` [K, start or end, offset or probability]."""
    offsets, probabilities = soft_targets[..., 0], soft_targets[..., 1]
    is_inside = (window.offsets[1, 0] <= offsets) & (offsets <= window.offsets[-2, 1])
    positions = np.array(
        [
            (window.find_start_token(start), window.find_end_token(end))
            for start, end in offsets.astype(int).tolist()
        ]
    )
    weights = _MAX_TEACHER_WEIGHT * probabilities * is_inside
    return np.concatenate([gold, positions]), np.concatenate([1 - weights.sum(0, keepdims=True), weights])
