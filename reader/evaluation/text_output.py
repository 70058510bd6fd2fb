"""The summary as text for a terminal. The report shows the same sentences."""

from reader.evaluation.significance import Difference, Estimate, Interval
from reader.evaluation.summary import Baseline, Comparison, Summary
from reader.utils.terminal import replace_control_characters


def format_summary(summary: Summary) -> str:
    """Return the text that `reader evaluate` prints, without control characters from users' files."""
    paragraphs = [describe_training_overlap(summary), _format_table(summary), describe_abstentions(summary)]
    if summary.error_counts:
        counts = (f"{count:,} {kind}" for kind, count in summary.error_counts.items())
        paragraphs.append([f"Errors: {', '.join(counts)}"])
    if baseline := summary.baseline:
        for heading, lines in describe_comparisons(baseline).items():
            paragraphs.append([f"{heading}:", *(f"  {line}" for line in lines)])
    return replace_control_characters("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def format_score(score: float, interval: Interval | None) -> str:
    return f"{score:.1f} ({interval[0]:.1f}-{interval[1]:.1f})" if interval else f"{score:.1f}"


def describe_training_overlap(summary: Summary) -> list[str]:
    """Return a warning for each system that was trained on passages of the evaluation data."""
    seen_counts = {summary.system.name: summary.seen_count}
    if summary.baseline:
        seen_counts[summary.baseline.system.name] = summary.baseline.seen_count
    return [
        f"Not held out: {name} was trained on the passages of {seen_count:,} of these "
        f"{len(summary.scores):,} questions, so its score on all of them is optimistic."
        for name, seen_count in seen_counts.items()
        if seen_count
    ]


def describe_abstentions(summary: Summary) -> list[str]:
    """Return the answered and abstained counts and the F1 by threshold, where abstaining matters."""
    if not summary.unanswerable_count and not summary.system.min_score:
        return []
    condition = "" if summary.system.min_score is None else f" at --min-score {summary.system.min_score}"
    lines = [
        f"Answered {summary.answered_count:,} and abstained on {summary.abstained_count:,}{condition}; "
        f"unanswerable questions: {summary.unanswerable_count:,}."
    ]
    if summary.unanswerable_count and (thresholds := summary.thresholds):
        lines.append(
            f"F1 is {thresholds.at_half.f1:.1f} at --min-score 0.5, and {thresholds.best.f1:.1f} "
            f"at the best threshold for this data, --min-score {thresholds.best.min_score}."
        )
    return lines


def describe_comparisons(baseline: Baseline) -> dict[str, list[str]]:
    """Return the lines of each comparison with `baseline`, by heading."""
    heading = f"Against {baseline.system.name}"
    sections = {heading: _describe_comparison(baseline.comparison)}
    if held_out := baseline.held_out_comparison:
        heading += f", on the {held_out.estimate.question_count:,} questions held out from both"
        sections[heading] = _describe_comparison(held_out)
    return sections


def _describe_comparison(comparison: Comparison) -> list[str]:
    estimate, other = comparison.estimate, comparison.other_estimate
    return [
        _describe_difference("Exact match", estimate.exact_match, other.exact_match, comparison.exact_match),
        _describe_difference("F1", estimate.f1, other.f1, comparison.f1),
        f"Questions won: {comparison.win_count:,} against {comparison.loss_count:,}",
    ]


def _describe_difference(metric: str, score: float, other_score: float, difference: Difference) -> str:
    interval = "95%: {:+.1f} to {:+.1f}, ".format(*difference.interval) if difference.interval else ""
    direction = "better" if difference.points > 0 else "worse"
    conclusion = f"{direction} by more than noise" if difference.significant else "within the noise"
    return (
        f"{metric} {score:.1f} against {other_score:.1f}: "
        f"{difference.points:+.1f} ({interval}p = {difference.p_value:.3f}), {conclusion}"
    )


def _format_table(summary: Summary) -> list[str]:
    rows = [("", "questions", "exact match (95%)", "F1 (95%)"), _format_row("all", summary.overall)]
    if summary.held_out:
        rows.append(_format_row("held out", summary.held_out))
    for breakdown, groups in summary.breakdowns.items():
        if len(groups) > 1:
            rows.append((f"by {breakdown.replace('_', ' ')}", "", "", ""))
            # A line break in a dataset's name would start a row of its own.
            rows += [_format_row(f"  {' '.join(name.split())}", groups[name]) for name in groups]
    width = max(len(row[0]) for row in rows)
    return [f"{name:{width}}  {count:>9}  {em:>20}  {f1:>20}".rstrip() for name, count, em, f1 in rows]


def _format_row(name: str, estimate: Estimate) -> tuple[str, str, str, str]:
    return (
        name,
        f"{estimate.question_count:,}",
        format_score(estimate.exact_match, estimate.exact_match_interval),
        format_score(estimate.f1, estimate.f1_interval),
    )
