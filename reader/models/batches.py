"""Grouping question-window pairs by length, and padding them into tensors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from reader.models.windows import Window

LENGTH_MULTIPLE = 8  # Few distinct shapes, so that oneDNN reuses its compiled kernels.


@dataclass(frozen=True, slots=True, eq=False)
class Pair:
    """A question to be asked of one window."""

    question: Window
    passage: Window


@dataclass(frozen=True)
class PaddedWindows:
    """The S distinct windows on one side of a batch of N pairs, padded with zeros to T tokens."""

    ids: Tensor
    """[S, T]"""
    features: Tensor
    """[S, T, ...]"""
    flags: Tensor
    """[S, T, 3]"""
    mask: Tensor
    """[S, T], false on padding"""
    rows: Tensor
    """[N]: which window each pair uses"""

    @cached_property
    def pair_mask(self) -> Tensor:
        """[N, T]"""
        return self.mask[self.rows]

    def expand_to_pairs(self, values: Tensor) -> Tensor:
        """Map [S, ...] to [N, ...]."""
        # Unlike index_select's, this lookup's gradient is deterministic on a GPU.
        return torch.nn.functional.embedding(self.rows, values.flatten(1)).unflatten(1, values.shape[1:])


@dataclass(frozen=True)
class Batch:
    """N pairs. What depends on one window alone is computed once, however many pairs share it."""

    pairs: Sequence[Pair]
    passages: PaddedWindows
    questions: PaddedWindows


def get_padded_length(window: Window) -> int:
    return len(window) + -len(window) % LENGTH_MULTIPLE


def batch_by_length[AnyPair: Pair](
    pairs: Iterable[AnyPair], size: int, max_tokens: float = float("inf")
) -> Iterator[list[AnyPair]]:
    """Yield batches of up to `size` pairs, longest passages first, with each passage's pairs adjacent."""
    groups: dict[Window, list[AnyPair]] = {}
    for pair in pairs:
        groups.setdefault(pair.passage, []).append(pair)
    batch: list[AnyPair] = []
    for passage in sorted(groups, key=get_padded_length, reverse=True):
        for pair in groups[passage]:
            batch.append(pair)
            if len(batch) == size or len(batch) * len(batch[0].passage) >= max_tokens:
                yield batch
                batch = []
    if batch:
        yield batch


def collect_windows(pairs: Iterable[Pair]) -> list[Window]:
    return list(dict.fromkeys(window for pair in pairs for window in (pair.passage, pair.question)))


def collate_pairs(
    pairs: Sequence[Pair], features: Mapping[Window, np.ndarray], device: torch.device
) -> Batch:
    passages, questions = [pair.passage for pair in pairs], [pair.question for pair in pairs]
    return Batch(pairs, _pad_windows(passages, features, device), _pad_windows(questions, features, device))


def pad_arrays(arrays: Sequence[np.ndarray], length: int, device: torch.device) -> Tensor:
    """Stack S arrays [tokens, ...] into one tensor [S, length, ...]."""
    padded = np.zeros((len(arrays), length, *arrays[0].shape[1:]), dtype=arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(padded).to(device, non_blocking=device.type == "cuda")


def _pad_windows(
    windows: list[Window], features: Mapping[Window, np.ndarray], device: torch.device
) -> PaddedWindows:
    rows = {window: row for row, window in enumerate(dict.fromkeys(windows))}
    length = max(map(get_padded_length, rows))
    return PaddedWindows(
        ids=pad_arrays([window.ids for window in rows], length, device),
        features=pad_arrays([features[window] for window in rows], length, device),
        flags=pad_arrays([window.flags for window in rows], length, device),
        mask=pad_arrays([np.ones(len(window), dtype=bool) for window in rows], length, device),
        rows=pad_arrays([np.array([rows[window] for window in windows])], len(windows), device)[0],
    )
