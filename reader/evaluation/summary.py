"""The results of one system on one set of questions, from which every output format is written."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from reader.data.schema import Example
from reader.evaluation.error_analysis import ErrorKind, classify_error, compute_breakdowns
from reader.evaluation.metrics import ExampleScore, score_examples
from reader.evaluation.significance import Difference, Estimate, compare_scores, estimate_scores
from reader.evaluation.thresholds import ThresholdAnalysis, analyze_thresholds
from reader.inference.answers import Answer


@dataclass(frozen=True)
class SystemOutput:
    """The predictions of a model or a file. A file gives only the first two fields."""

    name: str
    predictions: Mapping[str, str]
    answers: dict[str, Answer] = field(default_factory=dict)
    """The best span for each id, before `min_score` is applied."""
    min_score: float | None = None
    seen_ids: Set[str] = frozenset()
    """The questions on passages that the model was trained on."""
    device: str | None = None
    numerics: str | None = None


@dataclass(frozen=True)
class Comparison:
    """The evaluated system against another, on the same questions."""

    estimate: Estimate
    other_estimate: Estimate
    exact_match: Difference
    f1: Difference
    win_count: int
    loss_count: int


@dataclass(frozen=True)
class Baseline:
    """The system that the evaluated one is compared with."""

    system: SystemOutput
    scores: list[ExampleScore]
    seen_count: int
    comparison: Comparison
    held_out_comparison: Comparison | None
    """On the questions that neither system was trained on. None if that is all of them, or none."""


@dataclass(frozen=True)
class Summary:
    """The scores of one system: overall, by group, by threshold and against a baseline."""

    system: SystemOutput
    scores: list[ExampleScore]
    unlabelled_count: int
    overall: Estimate
    seen_count: int
    held_out: Estimate | None
    """On the questions that the system was not trained on. None if that is all of them, or none."""
    breakdowns: dict[str, dict[str, Estimate]]
    error_counts: dict[ErrorKind, int]
    """In descending order."""
    thresholds: ThresholdAnalysis | None
    """None for a predictions file, which has no confidences."""
    baseline: Baseline | None

    @property
    def unanswerable_count(self) -> int:
        return sum(score.example.impossible for score in self.scores)

    @property
    def missing_count(self) -> int:
        return self.error_counts.get(ErrorKind.MISSING, 0)

    @property
    def answered_count(self) -> int:
        return sum(bool((score.prediction or "").strip()) for score in self.scores)

    @property
    def abstained_count(self) -> int:
        return len(self.scores) - self.answered_count - self.missing_count


def summarize_system(
    examples: Sequence[Example], system: SystemOutput, other: SystemOutput | None = None
) -> Summary:
    """Score `system` on `examples`, of which at least one is labelled, and compare it with `other`."""
    scores = score_examples(examples, system.predictions)
    held_out = _exclude_ids(scores, system.seen_ids)
    return Summary(
        system=system,
        scores=scores,
        unlabelled_count=len(examples) - len(scores),
        overall=estimate_scores(scores),
        seen_count=len(scores) - len(held_out),
        held_out=estimate_scores(held_out) if 0 < len(held_out) < len(scores) else None,
        breakdowns=compute_breakdowns(scores),
        error_counts=dict(Counter(filter(None, map(classify_error, scores))).most_common()),
        thresholds=analyze_thresholds(examples, system.answers) if system.answers else None,
        baseline=_score_baseline(scores, system, other) if other else None,
    )


def is_better(score: ExampleScore, other_score: ExampleScore) -> bool:
    """Compare two predictions for one question by F1, then by exact match."""
    return (score.f1, score.exact_match) > (other_score.f1, other_score.exact_match)


def _score_baseline(scores: list[ExampleScore], system: SystemOutput, other: SystemOutput) -> Baseline:
    other_scores = score_examples((score.example for score in scores), other.predictions)
    seen_ids = system.seen_ids | other.seen_ids
    held_out, other_held_out = _exclude_ids(scores, seen_ids), _exclude_ids(other_scores, seen_ids)
    return Baseline(
        system=other,
        scores=other_scores,
        seen_count=sum(score.example.id in other.seen_ids for score in scores),
        comparison=_compare_systems(scores, other_scores),
        held_out_comparison=(
            _compare_systems(held_out, other_held_out) if 0 < len(held_out) < len(scores) else None
        ),
    )


def _compare_systems(scores: list[ExampleScore], other_scores: list[ExampleScore]) -> Comparison:
    return Comparison(
        estimate_scores(scores),
        estimate_scores(other_scores),
        *compare_scores(scores, other_scores),
        win_count=sum(map(is_better, scores, other_scores, strict=True)),
        loss_count=sum(map(is_better, other_scores, scores, strict=True)),
    )


def _exclude_ids(scores: list[ExampleScore], ids: Set[str]) -> list[ExampleScore]:
    return [score for score in scores if score.example.id not in ids]
