"""Hard negatives: passages that lack a question's answer but resemble the question."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import replace
from random import Random

import numpy as np

from augmentation.sentences import split_sentences
from reader.data.schema import Example
from reader.inference.schema import PredictionRequest
from reader.models.batches import Pair
from reader.models.windows import Window

_CANDIDATE_COUNT = 12


class HardNegativeSampler:
    """Of a few windows from the question's own article, selects the one with the most tokens in common."""

    def __init__(self, examples: Sequence[Example], requests: Sequence[PredictionRequest]) -> None:
        # A variant's passage may hold the answer in other words, so only originals take part.
        self._originals = [
            (example, request)
            for example, request in zip(examples, requests, strict=True)
            if example.original is None and example.spans
        ]
        self._context_by_window: dict[Window, str] = {}
        self._windows_by_article: dict[tuple[str, str], list[Window]] = defaultdict(list)
        for example, request in self._originals:
            for window in request.windows:
                if window not in self._context_by_window:
                    self._context_by_window[window] = example.context
                    self._windows_by_article[example.dataset, example.title].append(window)
        self._all_windows = list(self._context_by_window)

    def sample_pairs(self, fraction: float, rng: Random) -> Iterator[Pair]:
        """Yield an unanswerable pair for about that `fraction` of the questions."""
        for example, request in rng.sample(self._originals, round(fraction * len(self._originals))):
            article = self._windows_by_article[example.dataset, example.title]
            pool = article if len(article) > len(request.windows) else self._all_windows
            answer = example.context[slice(*example.spans[0])].lower()
            sampled = rng.sample(pool, min(len(pool), _CANDIDATE_COUNT))
            if candidates := [
                window for window in sampled if answer not in self._context_by_window[window].lower()
            ]:
                yield Pair(request.question, _select_most_similar(request.question, candidates))


def remove_answer_sentences(example: Example) -> Example | None:
    """Return an unanswerable question that is still on its passage's topic, or None if no text remains."""
    answers = {example.context[start:end].lower() for start, end in example.spans}
    context = " ".join(
        example.context[start:end]
        for start, end in split_sentences(example.context)
        if not any(low < end and start < high for low, high in example.spans)
        and not any(answer in example.context[start:end].lower() for answer in answers)
    )
    return replace(example, context=context, answers=(), spans=(), impossible=True) if context else None


def _select_most_similar(question: Window, candidates: list[Window]) -> Window:
    # [candidates, question tokens]
    contains = np.array([(question.ids[:, None] == window.ids).any(1) for window in candidates])
    # A token that few of the candidates contain has more weight.
    return candidates[(contains / contains.sum(0).clip(min=1)).sum(1).argmax()]
