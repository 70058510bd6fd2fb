"""Searching a window's logits for its best spans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from embeddings.tokenization import ENDS_WORD, STARTS_WORD


@dataclass(frozen=True)
class Spans:
    """The K best spans of each of N windows, as tensors [N, K]. Ends are inclusive."""

    starts: Tensor
    ends: Tensor
    logits: Tensor
    """Start logit plus end logit; minus infinity where a window has fewer than K spans."""


def assign_segments(offsets: np.ndarray, ranges: Sequence[tuple[int, int]]) -> np.ndarray:
    """Map token `offsets` [T, 2] to [T]: the number, from 1, of the first range that each overlaps, or 0."""
    bounds = np.array([*ranges, (np.iinfo(np.int32).max,) * 2])  # [ranges + 1, 2]
    indices = bounds[:, 1].searchsorted(offsets[:, 0], side="right")
    return np.where(bounds[indices, 0] < offsets[:, 1], indices + 1, 0)


def decode_spans(
    logits: Tensor,
    flags: Tensor,
    count: int,
    *,
    max_tokens: int,
    start_first: bool = False,
    segments: Tensor | None = None,
) -> Spans:
    """Return spans of whole words, at most one for each start, from logits [N, 2, T] and flags [N, T, 3].

    `start_first` is the paper's search: the most probable start, then the best end within `max_tokens`.
    With `segments` [N, T], a span starts and ends in the same segment, which is not 0.
    """
    start = logits[:, 0].where(flags[..., STARTS_WORD], -torch.inf)
    end = logits[:, 1].where(flags[..., ENDS_WORD], -torch.inf)
    padded_end = functional.pad(end, (0, max_tokens - 1), value=-torch.inf)
    end_candidates = padded_end.unfold(1, max_tokens, 1)  # [N, T, max_tokens]
    if segments is not None:
        end_segments = functional.pad(segments, (0, max_tokens - 1)).unfold(1, max_tokens, 1)
        is_same_segment = (end_segments == segments[..., None]) & (end_segments > 0)
        end_candidates = end_candidates.where(is_same_segment, -torch.inf)

    def select_ends(ends: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return, each [N, T], a start's sort key, its best span's logit, and that span's extent."""
        best_end, extent = ends.max(2)
        joint = start + best_end
        return start.where(joint.isfinite(), -torch.inf) if start_first else joint, joint, extent

    sort_keys, joint, extent = select_ends(end_candidates)
    if count > 1:  # Otherwise every start before the best span would overlap it.
        positions, extents = (torch.arange(size, device=start.device) for size in end_candidates.shape[1:])
        distance = sort_keys.argmax(1)[:, None, None] - positions[:, None]  # [N, T, 1]
        overlaps_best = (distance > 0) & (extents >= distance)  # [N, T, max_tokens]
        sort_keys, joint, extent = select_ends(end_candidates.masked_fill(overlaps_best, -torch.inf))
    # A stable sort breaks ties the same way for every count.
    starts = sort_keys.argsort(dim=1, descending=True, stable=True)[:, :count]
    # Under the paper's search, no later start may outscore the chosen one.
    return Spans(starts, starts + extent.gather(1, starts), joint.gather(1, starts).cummin(1).values)
