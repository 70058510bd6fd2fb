"""Combining the features of retrieval and of both reading stages into one calibrated score."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reader.inference.calibration import compute_probability
from reader.inference.schema import ScoredSpan

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
"""A logistic regression for rescored spans, and one for the others. `scripts/fit_retrieval.py` fits both."""

_MAX_LOG_ODDS = 6.0
"""The weights suit the bundled model. The cap stops an uncalibrated one from dominating the score."""
_NUMBER = re.compile(r"0*(\d+)")
_WORD = re.compile(r"\w+")

type Features = Mapping[str, float]


class Hit(NamedTuple):
    """A passage of the corpus, by index, and its retrieval features."""

    passage_index: int
    features: Features


@cache
def load_weights() -> dict[str, Features]:
    return json.loads(WEIGHTS_PATH.read_bytes())


def create_hit(passage_index: int, text: str, question: str, reranker_logit: float) -> Hit:
    # The models barely distinguish the table row for 2021 from the row for 2019.
    lacks_number = not set(_NUMBER.findall(question)) <= set(_NUMBER.findall(text))
    return Hit(passage_index, {"reranker_logit": reranker_logit, "lacks_number": float(lacks_number)})


def compute_prior(hit: Hit) -> float:
    """Return the passage's retrieval score in units of the first stage's log-odds."""
    weights = load_weights()["first_stage"]
    return _sum_features(hit.features, weights) / weights["first_stage_log_odds"]


def compute_span_features(span: ScoredSpan, text: str, question: str, hit: Hit) -> Features:
    """Return the regression's inputs for `span`, whose characters are `text`."""
    span_words, question_words = (set(_WORD.findall(item.casefold())) for item in (text, question))
    features = {
        **hit.features,
        "first_stage_log_odds": min(span.first_stage_log_odds, _MAX_LOG_ODDS),
        "repeats_question": float(span_words <= question_words and "or" not in question_words),
        "bias": 1.0,
    }
    if span.rescorer_log_odds is not None:
        features["rescorer_log_odds"] = min(span.rescorer_log_odds, _MAX_LOG_ODDS)
    return features


def rank_spans(spans: Sequence[ScoredSpan], features: Iterable[Features]) -> list[tuple[int, float]]:
    """Return the index and final score of each of a `Predictor`'s ranked `spans`, best first.

    No span outscores an earlier one that the same stage found in its window, and none that the rescorer did
    not read outscores the best that it did. So the best span does not depend on how many were decoded.
    """
    rescored: list[tuple[int, float]] = []
    others: list[tuple[int, float]] = []
    caps: dict[tuple[int, bool], float] = {}
    for index, (span, span_features) in enumerate(zip(spans, features, strict=True)):
        is_rescored = span.rescorer_log_odds is not None
        weights = load_weights()["rescored" if is_rescored else "first_stage"]
        score = compute_probability(_sum_features(span_features, weights))
        key = span.window_index, is_rescored
        caps[key] = min(score, caps.get(key, 1.0))
        (rescored if is_rescored else others).append((index, caps[key]))
    best_score = max((score for _, score in rescored), default=1.0)
    capped = [(index, min(score, best_score)) for index, score in others]
    return sorted([*rescored, *capped], key=lambda item: -item[1])


def _sum_features(features: Features, weights: Features) -> float:
    return sum(weights[name] * value for name, value in features.items())
