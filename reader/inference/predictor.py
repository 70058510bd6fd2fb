"""The inference pipeline from questions and passages to scored spans. It takes no labels."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from itertools import batched, pairwise

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from embeddings.cache import DiskCache
from embeddings.cancellation import raise_if_cancelled
from reader.inference.answers import NO_ANSWER, Answer, create_answer
from reader.inference.candidates import Candidates
from reader.inference.decoding import assign_segments, decode_spans
from reader.inference.excerpts import Excerpt, create_excerpt, select_windows
from reader.inference.rescoring import decode_excerpts, merge_spans
from reader.inference.schema import PLAIN_LAYOUT, PassageLayout, PredictionRequest, ScoredSpan
from reader.models.batches import Batch, Pair, batch_by_length, collate_pairs, collect_windows, pad_arrays
from reader.models.config import DEFAULT_MAX_ANSWER_TOKENS
from reader.models.model import Model
from reader.models.rescorer import get_rescorer

PREDICTION_CHUNK_SIZE = 2048
"""Questions predicted together, which bounds memory."""
_MAX_CHUNK_PAIRS = 32768  # Each keeps its tokens' logits until its chunk is rescored.
_MAX_BATCH_PAIRS = 256
_CPU_BATCH_TOKENS = 6144
_GPU_BATCH_TOKENS = 49152
_EMBEDDING_CHUNK_BATCHES = 16  # Enough to fill the encoder's batches, in bounded memory.


@dataclass(frozen=True, slots=True, eq=False)
class _IndexedPair(Pair):
    index: int
    layout: PassageLayout


class Predictor:
    """Serves evaluation, dev scoring, distillation and asking. Features go through `cache`, if given."""

    def __init__(self, model: Model, cache: DiskCache | None = None) -> None:
        self.model, self.cache = model, cache

    def create_requests(self, questions: Sequence[str], contexts: Sequence[str]) -> list[PredictionRequest]:
        """Pair each question with every window of its context. Equal texts share their windows."""
        question_windows = self.model.window_splitter.encode_questions(questions)
        context_windows = self.model.window_splitter.split_passages(contexts)
        return [
            PredictionRequest(question_windows[question], context_windows[context])
            for question, context in zip(questions, contexts, strict=True)
        ]

    def predict_answers(
        self, requests: Sequence[PredictionRequest], contexts: Iterable[str], min_score: float = 0.0
    ) -> list[Answer]:
        """Return the best span of each request's context, with empty text if it scores below `min_score`."""
        answers = []
        rankings = tqdm(
            self.rank_spans(requests),
            desc="answering",
            total=len(requests),
            unit="question",
            leave=False,
            delay=2,
        )
        for spans, context in zip(rankings, contexts, strict=True):
            if not (best := next(spans, None)):
                answers.append(NO_ANSWER)
            elif best.score < min_score:
                answers.append(replace(NO_ANSWER, score=best.score))
            else:
                answers.append(create_answer(context, best.start, best.end, best.score))
        return answers

    def rank_spans(
        self, requests: Iterable[PredictionRequest], span_count: int = 1, *, always_rescore: bool = False
    ) -> Iterator[Iterator[ScoredSpan]]:
        """Yield each request's final spans, best first: about `span_count` from each window.

        The first stage reads every window. If the model has a rescorer, and the best span is uncertain or
        `always_rescore` is set, the rescorer reads the best two sentences of up to three windows.
        Spans may overlap. The first one depends neither on `span_count` nor on the other requests.
        """
        config = self.model.config
        for chunk in _chunk_requests(requests):
            predictions = list(self._predict_chunk(chunk, span_count))
            groups = self.create_excerpts(predictions, always_rescore=always_rescore)
            excerpts = [excerpt for group in groups for excerpt in group]
            rescored = decode_excerpts(self.read_excerpts(excerpts), config, span_count) if excerpts else {}
            for candidates, group in zip(predictions, groups, strict=True):
                candidates.token_logits.clear()  # A caller may keep the rankings of many chunks.
                yield merge_spans(candidates, [rescored[excerpt] for excerpt in group], config)

    def create_excerpts(
        self, predictions: Sequence[Candidates], *, always_rescore: bool = False
    ) -> list[list[Excerpt]]:
        """Return what the rescorer reads for each of the first stage's predictions, which may be nothing."""
        selected = [
            (position, candidates, index)
            for position, candidates in enumerate(predictions)
            for index in select_windows(candidates, self.model.config, always_rescore=always_rescore)
        ]
        groups: list[list[Excerpt]] = [[] for _ in predictions]
        if not selected:
            return groups
        rescorer = get_rescorer(self.model)
        splitter = replace(rescorer.window_splitter, size=sys.maxsize, overlap=0)
        questions = splitter.encode_questions(item.request.question.text for _, item, _ in selected)
        passages = splitter.split_passages(item.request.windows[index].text for _, item, index in selected)
        for position, candidates, index in selected:
            question = questions[candidates.request.question.text]
            groups[position] += [
                create_excerpt(candidates, index, question, unsplit, rescorer.config.window)
                for unsplit in passages[candidates.request.windows[index].text]
            ]
        return groups

    def read_excerpts(self, excerpts: Iterable[Excerpt]) -> dict[Excerpt, np.ndarray]:
        """Return the rescorer's start and end logits, [2, tokens], for each excerpt."""
        return {
            excerpt: excerpt_logits[:, : len(excerpt.passage)]
            for batch_excerpts, _, logits in Predictor(get_rescorer(self.model)).compute_logits(excerpts)
            for excerpt, excerpt_logits in zip(batch_excerpts, logits.float().cpu().numpy(), strict=True)
        }

    def predict_spans(
        self, requests: Iterable[PredictionRequest], span_count: int = 1
    ) -> Iterator[Candidates]:
        """Yield, for each request, up to `span_count` of the first stage's spans from each window."""
        for chunk in _chunk_requests(requests):
            yield from self._predict_chunk(chunk, span_count)

    def compute_logits[AnyPair: Pair](
        self, pairs: Iterable[AnyPair]
    ) -> Iterator[tuple[list[AnyPair], Batch, Tensor]]:
        """Yield each batch's pairs, its tensors, and its logits [N, 2, T]."""
        model, device = self.model, self.model.numerics.device
        model.network.eval()
        max_tokens = _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS
        batches = batch_by_length(pairs, _MAX_BATCH_PAIRS, max_tokens)
        chunks = list(batched(batches, _EMBEDDING_CHUNK_BATCHES, strict=False))
        for chunk in tqdm(
            chunks, desc="reading", leave=False, delay=5, disable=None if len(chunks) > 1 else True
        ):
            features = model.get_features(
                collect_windows(pair for group in chunk for pair in group), self.cache
            )
            for batch_pairs in chunk:
                raise_if_cancelled()
                batch = collate_pairs(batch_pairs, features, device)
                with torch.no_grad(), model.numerics.enable_autocast():
                    logits = model.network(batch)
                yield batch_pairs, batch, logits

    def _predict_chunk(self, requests: Sequence[PredictionRequest], span_count: int) -> Iterator[Candidates]:
        config = self.model.config
        flattened = ((request, index) for request in requests for index in range(len(request.windows)))
        pairs = [
            _IndexedPair(request.question, request.windows[index], row, request.get_layout(index))
            for row, (request, index) in enumerate(flattened)
        ]
        token_logits = [np.empty(0)] * len(pairs)
        offsets = np.zeros((len(pairs), span_count, 2), dtype=np.int64)
        span_logits = np.full((len(pairs), span_count), -np.inf, dtype=np.float32)
        null_logits = np.zeros(len(pairs), dtype=np.float32)
        log_partitions = np.zeros(len(pairs), dtype=np.float32)
        for batch_pairs, batch, logits in self.compute_logits(pairs):
            spans = decode_spans(
                logits,
                batch.passages.flags[batch.passages.rows],
                span_count,
                max_tokens=config.max_answer_tokens or DEFAULT_MAX_ANSWER_TOKENS,
                start_first=config.span_search == "start_first",
                segments=_collate_segments(batch_pairs, logits),
            )
            rows, columns = [pair.index for pair in batch_pairs], spans.starts.shape[1]
            span_logits[rows, :columns] = spans.logits.cpu().numpy()
            null_logits[rows] = logits[:, :, 0].sum(1).cpu().numpy()
            log_partitions[rows] = logits.logsumexp(2).sum(1).cpu().numpy()
            starts, ends = spans.starts.cpu().numpy(), spans.ends.cpu().numpy()
            for pair, pair_logits, pair_starts, pair_ends in zip(
                batch_pairs, logits.float().cpu().numpy(), starts, ends, strict=True
            ):
                token_logits[pair.index] = pair_logits[:, : len(pair.passage)]
                offsets[pair.index, :columns, 0] = pair.passage.offsets[:, 0].take(pair_starts, mode="clip")
                offsets[pair.index, :columns, 1] = pair.passage.offsets[:, 1].take(pair_ends, mode="clip")
        bounds = pairwise(np.cumsum([0, *(len(request.windows) for request in requests)]))
        for request, (start, stop) in zip(requests, bounds, strict=True):
            arrays = (array[start:stop] for array in (offsets, span_logits, null_logits, log_partitions))
            yield Candidates(request, token_logits[start:stop], *arrays)


def _chunk_requests(requests: Iterable[PredictionRequest]) -> Iterator[list[PredictionRequest]]:
    chunk: list[PredictionRequest] = []
    pair_count = 0
    for request in requests:
        chunk.append(request)
        pair_count += len(request.windows)
        if len(chunk) == PREDICTION_CHUNK_SIZE or pair_count >= _MAX_CHUNK_PAIRS:
            yield chunk
            chunk, pair_count = [], 0
    if chunk:
        yield chunk


def _collate_segments(pairs: Sequence[_IndexedPair], logits: Tensor) -> Tensor | None:
    """Return [N, T] for `decode_spans`, or None if all the text is answerable."""
    if all(pair.layout == PLAIN_LAYOUT for pair in pairs):
        return None
    segments = [
        assign_segments(pair.passage.offsets, pair.layout.get_answer_ranges(pair.passage.text))
        for pair in pairs
    ]
    return pad_arrays(segments, logits.shape[2], logits.device)
