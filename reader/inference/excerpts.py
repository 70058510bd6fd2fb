"""Whether to rescore a question, and the sentences that the rescorer reads for it."""

from dataclasses import dataclass

import numpy as np

from augmentation.sentences import find_enclosing_sentences
from reader.inference.calibration import compute_probability
from reader.inference.candidates import Candidates
from reader.inference.decoding import assign_segments
from reader.models.batches import Pair
from reader.models.config import ModelConfig
from reader.models.windows import Window

_MAX_WINDOW_COUNT = 3
_MAX_LOG_ODDS_GAP = 3.0
"""A window is rescored if its best span is this close to the best of all."""
_SHORT_WINDOW_TOKENS = 48
"""A window of at most this length is always rescored in full: that is cheap, and the first stage is
overconfident when there is only one plausible span."""
_MAX_PREFIX_TOKENS = 64


@dataclass(frozen=True, slots=True, eq=False)
class Excerpt(Pair):
    """A question, and T of the rescorer's tokens from one window. Offsets are those of the window's text."""

    candidates: Candidates
    window_index: int
    segments: np.ndarray
    """[T], for `decode_spans`"""
    first_stage_logits: np.ndarray
    """[2, T]"""


def select_windows(candidates: Candidates, config: ModelConfig, *, always_rescore: bool = False) -> list[int]:
    """Return the indices of the windows to rescore, best first; none if the first stage is confident."""
    best_logits = candidates.logits[:, :1]
    if not config.rescorer or not np.isfinite(best_logits).any():
        return []
    log_odds = candidates.compute_log_odds(best_logits, config.calibration)[:, 0] + candidates.priors
    log_odds[np.isinf(best_logits[:, 0])] = -np.inf
    indices = np.argsort(-log_odds, kind="stable")[:_MAX_WINDOW_COUNT].tolist()
    is_confident = compute_probability(log_odds[indices[0]]) >= config.rescorer.threshold
    if is_confident and not always_rescore and not _is_short(candidates.request.windows[indices[0]]):
        return []
    return [index for index in indices if log_odds[index] >= log_odds[indices[0]] - _MAX_LOG_ODDS_GAP]


def create_excerpt(
    candidates: Candidates, window_index: int, question: Window, unsplit: Window, max_tokens: int
) -> Excerpt:
    """Select the heading prefix and the best sentences from `unsplit`, the rescorer's tokens of the text."""
    window, layout = candidates.request.windows[window_index], candidates.request.get_layout(window_index)
    offsets = unsplit.offsets[1:-1]
    prefix = np.arange(min(unsplit.find_end_token(layout.prefix_length), _MAX_PREFIX_TOKENS, max_tokens // 4))
    body = np.unique(
        np.concatenate(
            [
                np.arange(unsplit.find_start_token(start) - 1, unsplit.find_end_token(end))
                for start, end in _select_sentences(candidates, window_index)
            ]
        )
    )
    body = body[body >= len(prefix)]
    distances = np.abs(offsets[body, 0] - candidates.offsets[window_index, 0].mean())
    body = np.sort(body[np.argsort(distances, kind="stable")[: max_tokens - 2 - len(prefix)]])
    indices = np.concatenate([[0], prefix + 1, body + 1, [len(unsplit) - 1]])
    passage = Window(window.text, unsplit.ids[indices], unsplit.offsets[indices], unsplit.flags[indices])

    segments = assign_segments(passage.offsets, layout.get_answer_ranges(window.text))
    # No span crosses the gap between two sentences that are not adjacent.
    segments = np.where(segments > 0, segments + np.cumsum(np.diff(indices, prepend=0) > 1), 0)
    # The two stages may tokenize differently, but their offsets are those of the same words.
    starts = 1 + window.offsets[1:-1, 1].searchsorted(passage.offsets[:, 0], side="right")
    ends = window.offsets[1:-1, 0].searchsorted(passage.offsets[:, 1], side="left")
    starts[0] = ends[0] = 0
    logits = candidates.token_logits[window_index]
    first_stage_logits = np.stack([logits[0, starts], logits[1, ends]])
    return Excerpt(question, passage, candidates, window_index, segments, first_stage_logits)


def _is_short(window: Window) -> bool:
    return len(window) <= _SHORT_WINDOW_TOKENS


def _select_sentences(candidates: Candidates, window_index: int) -> list[tuple[int, int]]:
    """Return the offsets of the best span's sentence, and of the other one with the highest start logit."""
    window, layout = candidates.request.windows[window_index], candidates.request.get_layout(window_index)
    low, high = max(int(window.offsets[1, 0]), layout.prefix_length), int(window.offsets[-2, 1])
    if _is_short(window):
        return [(low, high)]
    best = find_enclosing_sentences(window.text, *candidates.offsets[window_index, 0].tolist())
    is_other = (window.offsets[:, 1] <= best[0]) | (window.offsets[:, 0] >= best[1])
    is_other &= assign_segments(window.offsets, layout.get_answer_ranges(window.text)) > 0
    sentences = [best]
    if is_other.any():
        token = np.where(is_other, candidates.token_logits[window_index][0], -np.inf).argmax()
        sentences.append(find_enclosing_sentences(window.text, *window.offsets[token].tolist()))
    return [(max(start, low), min(end, high)) for start, end in sentences]
