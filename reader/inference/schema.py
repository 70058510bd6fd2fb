"""What a `Predictor` takes and returns. All offsets are characters of a window's `text`."""

from collections.abc import Sequence
from typing import NamedTuple

from reader.models.windows import Window


class PassageLayout(NamedTuple):
    """Which parts of a passage's text are context only: both stages read them, but no answer holds them."""

    prefix_length: int = 0
    """The leading characters that hold headings. The rescorer's excerpt always begins with them."""
    answer_ranges: Sequence[tuple[int, int]] | None = None
    """Sorted, disjoint (start, end) ranges; a span lies inside one. None is all the text after the prefix."""

    def get_answer_ranges(self, text: str) -> Sequence[tuple[int, int]]:
        return [(self.prefix_length, len(text))] if self.answer_ranges is None else self.answer_ranges


PLAIN_LAYOUT = PassageLayout()


class PredictionRequest(NamedTuple):
    """One question and all the windows to search for its answer."""

    question: Window
    windows: Sequence[Window]
    priors: Sequence[float] | None = None
    """For each window, an offset to its spans' log-odds, such as retrieval's evidence.

    It counts in whether and what to rescore, in the ranking and in the score. 0 is neutral, so give the
    best window about 0 and the others less.
    """
    layouts: Sequence[PassageLayout] | None = None
    """For each window, the layout of its passage."""

    def get_layout(self, window_index: int) -> PassageLayout:
        return self.layouts[window_index] if self.layouts else PLAIN_LAYOUT


class ScoredSpan(NamedTuple):
    """A span of one of a request's windows, with the evidence of each stage."""

    window_index: int
    start: int
    end: int
    score: float
    """The probability that the span is correct, given the last stage that read it and its window's prior.

    A span that the rescorer did not read never outranks the best one that it did.
    """
    first_stage_log_odds: float
    """Calibrated, without the prior."""
    rescorer_log_odds: float | None = None
    """Calibrated on the logits of both stages, without the prior. None if the span was not rescored."""
