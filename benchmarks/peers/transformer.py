"""A transformer in any backend, as an encoder and as a reader from raw text.

T: tokens of one window.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from functools import cache
from itertools import batched, islice
from typing import Any

import numpy as np
from backends import Backend, BackendFactory, pad_sequences
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Encoding

_MAX_ANSWER_TOKENS = 30
_STREAMS_SUFFIX = "-2-streams"
"""Two copies of a backend, each on half of the threads, take alternate batches."""


class Transformer:
    """Takes the fields of `BackendFactory`. A backend is loaded at its first use."""

    def __init__(self, **fields: Any) -> None:
        self.factory = BackendFactory(**fields)
        self._load_streams = cache(self._create_streams)
        self._executor = ThreadPoolExecutor(2)

    def _create_streams(self, backend: str) -> list[Backend]:
        count = 2 if backend.endswith(_STREAMS_SUFFIX) else 1
        factory = replace(self.factory, thread_count=max(1, self.factory.thread_count // count))
        return [factory.load_backend(backend.removesuffix(_STREAMS_SUFFIX)) for _ in range(count)]

    def encode_sequences(
        self, sequences: Sequence[Sequence[int]], backend: str, batch_size: int
    ) -> list[np.ndarray]:
        """Return [T, outputs] for each sequence, computed in length-sorted batches."""
        outputs, streams = {}, self._load_streams(backend)
        order = sorted(range(len(sequences)), key=lambda index: len(sequences[index]))
        batches = list(batched(order, batch_size, strict=False))

        def run_stream(position: int) -> None:
            for indices in batches[position :: len(streams)]:
                batch = streams[position](*pad_sequences([sequences[index] for index in indices]))
                outputs.update(zip(indices, batch, strict=True))

        list((self._executor.map if len(streams) > 1 else map)(run_stream, range(len(streams))))
        return [outputs[index][: len(ids)] for index, ids in enumerate(sequences)]

    def answer_pairs(
        self, pairs: Sequence[tuple[str, str]], backend: str, batch_size: int
    ) -> list[tuple[str, float, bool]]:
        """Return each (question, passage)'s best span, its probability, and whether it beats "no answer"."""
        windows = [[first, *first.overflowing] for first in self.factory.tokenizer.encode_batch(pairs)]
        sequences = [window.ids for group in windows for window in group]
        logits = iter(self.encode_sequences(sequences, backend, batch_size))
        return [
            _select_answer(passage, group, list(islice(logits, len(group))))
            for (_, passage), group in zip(pairs, windows, strict=True)
        ]


def _select_answer(
    passage: str, windows: list[Encoding], logits: list[np.ndarray]
) -> tuple[str, float, bool]:
    """Choose as transformers' `run_qa.py` does: the highest span logit, against the lowest null logit."""
    span_logit, probability, start, end = max(map(_decode_span, windows, logits, strict=True))
    null_logit = min(window_logits[0].sum() for window_logits in logits)
    return passage[start:end], probability, bool(span_logit > null_logit)


def _decode_span(window: Encoding, logits: np.ndarray) -> tuple[float, float, int, int]:
    """Map logits [T, 2] to the best span's logit, probability and character offsets."""
    in_passage = np.array([sequence == 1 for sequence in window.sequence_ids])
    starts, ends = np.where(in_passage, logits.T, -np.inf)
    padded_ends = np.pad(ends, (0, _MAX_ANSWER_TOKENS - 1), constant_values=-np.inf)
    joint = starts[:, None] + sliding_window_view(padded_ends, _MAX_ANSWER_TOKENS)  # [T, _MAX_ANSWER_TOKENS]
    start, extent = np.unravel_index(joint.argmax(), joint.shape)
    in_passage[0] = True  # "No answer" competes in the softmax.
    log_partition = np.logaddexp.reduce(logits[in_passage]).sum()
    span_logit, offsets = float(joint[start, extent]), window.offsets
    return (
        span_logit,
        float(np.exp(span_logit - log_partition)),
        offsets[start][0],
        offsets[start + extent][1],
    )
