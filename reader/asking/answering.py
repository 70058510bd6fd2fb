"""From questions and their documents to answers: passages, windows, spans, and offsets in the documents."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, groupby, islice
from typing import NamedTuple

from reader.asking.documents import Documents
from reader.asking.question_forms import complete_question
from reader.asking.selection import Query, Selection, select_passages
from reader.asking.spans import complete_span, create_layout, is_uninformative
from reader.documents.markup import normalize_letters
from reader.inference.answers import Answer, create_answer, locate_answer
from reader.inference.predictor import PREDICTION_CHUNK_SIZE, Predictor
from reader.inference.schema import PLAIN_LAYOUT, PredictionRequest, ScoredSpan
from reader.models.model import Model
from reader.models.windows import Window
from reader.retrieval.scoring import Features, compute_prior, compute_span_features, rank_spans

_SPANS_PER_ANSWER = 8  # Most lower-ranked spans of a window overlap a better one.
_MIN_SCORE_RATIO = 0.01
"""In a parsed document, a span that scores less than this fraction of its passage's best is dropped."""

type PassageWindows = list[tuple[int, Window]]
"""The windows that one question is asked of, each with its passage's index."""


class Candidate(NamedTuple):
    """A span in its document's offsets, with its final score."""

    document_index: int
    start: int
    end: int
    score: float
    features: Features | None
    """The inputs of the combined score, if retrieval selected the passage."""


def answer_queries(
    model: Model, queries: Sequence[Query], top_k: int, min_score: float, shortlist: int | None
) -> list[list[Answer]]:
    answers = {}
    span_count = 1 if top_k == 1 else min(_SPANS_PER_ANSWER * top_k, model.config.window)
    for chunk in _chunk_queries(queries):
        groups = [select_passages(query, shortlist, top_k) for query in chunk]
        rankings = iter(rank_candidates(model, list(chain.from_iterable(groups)), span_count))
        for query, group in zip(chunk, groups, strict=True):
            candidates = _merge_rankings(*islice(rankings, len(group)))
            answers[query] = list(islice(_create_answers(candidates, query, min_score), top_k))
    return [list(answers[query]) for query in queries]


def rank_candidates(
    model: Model, selections: Sequence[Selection], span_count: int
) -> list[Iterator[Candidate]]:
    """Return the candidates of each selection, best first. All must share one disk cache, or have none."""
    texts = list(map(_render_question, selections))
    questions = model.window_splitter.encode_questions(texts)
    model.attach_features(list(questions.values()))  # This keeps questions out of the disk cache.
    windows = _get_windows(selections)
    requests = list(
        map(_create_request, selections, [questions[text] for text in texts], windows, strict=True)
    )

    # The first stage's confidence is calibrated on paragraphs that hold the answer, not on a user's files.
    rescore_flags = [request.priors is not None or request.layouts is not None for request in requests]
    predictor = Predictor(model, selections[0].query.documents.cache)
    spans: dict[int, Iterator[ScoredSpan]] = {}
    for always_rescore in set(rescore_flags):
        indices = [index for index in range(len(requests)) if rescore_flags[index] == always_rescore]
        rankings = predictor.rank_spans(
            [requests[index] for index in indices], span_count, always_rescore=always_rescore
        )
        spans.update(zip(indices, rankings, strict=True))
    return [_convert_spans(spans[index], selections[index], windows[index]) for index in range(len(requests))]


def _chunk_queries(queries: Iterable[Query]) -> Iterator[Sequence[Query]]:
    """Make queries that share documents adjacent, so that they share the embedding."""
    groups: dict[Documents, list[Query]] = {}
    for query in queries:
        groups.setdefault(query.documents, []).append(query)
    # A chunk uses the disk cache for all of its text or for none, so the two kinds never mix.
    for is_cached in (True, False):
        selected = (
            query
            for documents, group in groups.items()
            if bool(documents.cache) == is_cached
            for query in group
        )
        yield from batched(selected, PREDICTION_CHUNK_SIZE, strict=False)


def _render_question(selection: Selection) -> str:
    question, documents = selection.query
    question, passages = normalize_letters(question).text, documents.corpus.passages
    is_plain = not selection.hits and all(
        passages[index].answer_ranges is None for index in selection.passage_indices
    )
    return question if is_plain else complete_question(question)


def _get_windows(selections: Sequence[Selection]) -> list[PassageWindows]:
    results = []
    for documents, group in groupby(selections, key=lambda selection: selection.query.documents):
        index_lists = [selection.passage_indices for selection in group]
        windows = documents.get_windows(chain.from_iterable(index_lists))
        results += [
            [(index, window) for index in indices for window in windows[index]] for indices in index_lists
        ]
    return results


def _create_request(selection: Selection, question: Window, windows: PassageWindows) -> PredictionRequest:
    passages = selection.query.documents.corpus.passages
    priors = {
        hit.passage_index: compute_prior(hit) - compute_prior(selection.hits[0]) for hit in selection.hits
    }
    layouts = [create_layout(passages[index], question.text) for index, _ in windows]
    return PredictionRequest(
        question,
        [window for _, window in windows],
        priors=[priors[index] for index, _ in windows] if priors else None,
        layouts=None if all(layout is PLAIN_LAYOUT for layout in layouts) else layouts,
    )


def _convert_spans(
    spans: Iterable[ScoredSpan], selection: Selection, windows: PassageWindows
) -> Iterator[Candidate]:
    question, documents = selection.query
    spans_with_features: Iterable[tuple[ScoredSpan, Features | None]] = ((span, None) for span in spans)
    if selection.hits:
        spans_with_features = _combine_scores(list(spans), selection, windows)
    best_scores: dict[int, float] = {}
    for span, features in spans_with_features:
        index, _ = windows[span.window_index]
        passage, best_score = documents.corpus.passages[index], best_scores.setdefault(index, span.score)
        if passage.answer_ranges is None or span.score >= _MIN_SCORE_RATIO * best_score:
            start, end = complete_span(passage, question, span.start, span.end)
            yield Candidate(documents.get_document_index(index), start, end, span.score, features)


def _combine_scores(
    spans: Sequence[ScoredSpan], selection: Selection, windows: PassageWindows
) -> list[tuple[ScoredSpan, Features]]:
    """Rerank `spans` by the score that combines their log-odds with retrieval's features."""
    hit_by_index, features = dict(zip(selection.passage_indices, selection.hits, strict=True)), []
    for span in spans:
        index, window = windows[span.window_index]
        text = window.text[span.start : span.end]
        features.append(compute_span_features(span, text, selection.query.question, hit_by_index[index]))
    return [
        (spans[index]._replace(score=score), features[index]) for index, score in rank_spans(spans, features)
    ]


def _merge_rankings(primary: Iterator[Candidate], others: Iterable[Candidate] = ()) -> Iterator[Candidate]:
    """Yield both, best first. None of `others` outscores the first of `primary`."""
    if (best := next(primary, None)) is None:
        return
    yield best
    capped = (other._replace(score=min(other.score, best.score)) for other in others)
    yield from heapq.merge(primary, capped, key=lambda candidate: -candidate.score)


def _create_answers(candidates: Iterable[Candidate], query: Query, min_score: float) -> Iterator[Answer]:
    """Skip a candidate that overlaps a better one, and an uninformative one after the first."""
    covered_offsets: set[tuple[int, int]] = set()
    for index, start, end, score, _ in candidates:
        if score < min_score:
            return
        document = query.documents.corpus.documents[index]
        characters = [(index, offset) for offset in range(start, end)]
        is_skipped = covered_offsets and is_uninformative(document.text[start:end], query.question)
        if covered_offsets.isdisjoint(characters) and not is_skipped:
            covered_offsets.update(characters)
            yield locate_answer(create_answer(document.text, start, end, score, index), document)
