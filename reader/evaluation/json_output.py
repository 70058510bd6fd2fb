"""The object that `--json` prints. Its keys are a public format, so each one is written out here."""

from typing import Any

from reader.evaluation.significance import Difference, Estimate, Interval
from reader.evaluation.summary import Baseline, Comparison, Summary


def serialize_summary(summary: Summary) -> dict[str, Any]:
    """Return `summary` in JSON's own types, so that it equals its round trip through `json`."""
    thresholds = summary.thresholds if summary.unanswerable_count else None
    return {
        **_serialize_estimate(summary.overall),
        "unlabelled": summary.unlabelled_count,
        "missing": summary.missing_count,
        "unanswerable": summary.unanswerable_count,
        "answered": summary.answered_count,
        "abstained": summary.abstained_count,
        "min_score": summary.system.min_score,
        "f1_at_half": thresholds.at_half.f1 if thresholds else None,
        "best_f1": thresholds.best.f1 if thresholds else None,
        "best_threshold": thresholds.best.min_score if thresholds else None,
        "seen_in_training": summary.seen_count,
        "held_out": _serialize_estimate(summary.held_out) if summary.held_out else None,
        "device": summary.system.device,
        "numerics": summary.system.numerics,
        "mistakes": {kind.value: count for kind, count in summary.error_counts.items()},
        **{
            f"by_{breakdown}": {name: _serialize_estimate(estimate) for name, estimate in groups.items()}
            for breakdown, groups in summary.breakdowns.items()
        },
        "comparison": _serialize_baseline(summary.baseline) if summary.baseline else None,
    }


def serialize_unlabelled(question_count: int) -> dict[str, Any]:
    """Return the object for data without any label."""
    return {"exact_match": None, "f1": None, "questions": 0, "unlabelled": question_count}


def _serialize_baseline(baseline: Baseline) -> dict[str, Any]:
    held_out = baseline.held_out_comparison
    return {
        "name": baseline.system.name,
        **_serialize_comparison(baseline.comparison),
        "seen_in_training": baseline.seen_count,
        "held_out": _serialize_comparison(held_out) if held_out else None,
    }


def _serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "scores": _serialize_estimate(comparison.other_estimate),
        "exact_match": _serialize_difference(comparison.exact_match),
        "f1": _serialize_difference(comparison.f1),
        "wins": comparison.win_count,
        "losses": comparison.loss_count,
    }


def _serialize_estimate(estimate: Estimate) -> dict[str, Any]:
    return {
        "exact_match": estimate.exact_match,
        "f1": estimate.f1,
        "exact_match_interval": _serialize_interval(estimate.exact_match_interval),
        "f1_interval": _serialize_interval(estimate.f1_interval),
        "questions": estimate.question_count,
    }


def _serialize_difference(difference: Difference) -> dict[str, Any]:
    return {
        "points": difference.points,
        "interval": _serialize_interval(difference.interval),
        "p_value": difference.p_value,
        "significant": difference.significant,
    }


def _serialize_interval(interval: Interval | None) -> list[float] | None:
    return list(interval) if interval else None
