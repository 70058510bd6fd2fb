"""The cells and notes of a table, as plain text for every output format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from reader.experiments.deviations import strip_directories
from reader.experiments.records import BEST, FINAL, KEPT
from reader.experiments.results import RowResult, list_set_names
from reader.experiments.runs import Status
from reader.experiments.scores import EXACT_MATCH, F1, RowScores

type Columns = dict[str, Callable[[RowResult], str]]
type Grid = list[list[str]]
"""A header line, then a line for each row."""

_LEGEND = (
    "± is the standard deviation over seeds. Brackets are 95% intervals. A score's interval covers the "
    "sampling of passages only. A change's interval and p-value cover the variation between seeds too, "
    "unless both rows have one seed."
)


@dataclass(frozen=True)
class TableLayout:
    """The scores on dev, then those on any further sets."""

    title: str
    grids: list[Grid]
    paragraphs: list[str]
    notes: list[str]


def create_layout(title: str, rows: Sequence[RowResult]) -> TableLayout:
    grids = [_create_grid(rows, _get_dev_columns(rows))]
    set_columns = [_get_set_columns(name, rows) for name in list_set_names(rows)]
    if set_columns:
        grids.append(_create_grid(rows, dict(item for columns in set_columns for item in columns.items())))
    return TableLayout(
        title, grids, list(filter(None, [_LEGEND, _format_provenance(rows)])), _list_notes(rows)
    )


def _get_dev_columns(rows: Sequence[RowResult]) -> Columns:
    keep_policies = {run.options.get("keep") for row in rows for run in row.runs}
    prefix = "Final " if keep_policies - {None, ""} == {"last"} else ""
    other, other_name = (
        (BEST, "Best on dev") if keep_policies & {"last", "last-unless-worse"} else (FINAL, "Final")
    )
    has_mixed_hardware = len({_format_results([row], "device") for row in rows} - {""}) > 1
    return {
        "Seeds": lambda row: str(len(row.scores[KEPT].seeds)) if row.scores else "",
        f"{prefix}EM": lambda row: _format_score(row.scores[KEPT], EXACT_MATCH) if row.scores else row.status,
        f"{prefix}F1": lambda row: _format_score(row.scores[KEPT], F1) if row.scores else row.status,
        "F1 change": lambda row: _format_change(row, rows, KEPT),
        f"{other_name} EM / F1": lambda row: _format_pair(row.scores[other]) if row.scores else "",
        "Paper EM / F1": lambda row: " / ".join(f"{figure:.2f}" for figure in row.row.paper),
        "Repaired EM / F1": lambda row: " / ".join(f"{figure:.1f}" for figure in row.row.repaired),
        "Hardware": lambda row: _format_results([row], "device") if has_mixed_hardware else "",
    }


def _get_set_columns(name: str, rows: Sequence[RowResult]) -> Columns:
    def format_scores(row: RowResult) -> str:
        if name not in row.scores:
            return Status.FAILED if any(run.error for run in row.runs) else Status.NOT_RUN
        scores, seed_count = row.scores[name], len(row.scores[KEPT].seeds)
        coverage = f", {len(scores.seeds)} of {seed_count} seeds" if len(scores.seeds) < seed_count else ""
        return f"{scores.estimate.exact_match:.1f} / {_format_score(scores, F1)}{coverage}"

    return {
        f"{name} EM / F1": format_scores,
        f"{name} F1 change": lambda row: _format_change(row, rows, name),
    }


def _create_grid(rows: Sequence[RowResult], columns: Columns) -> Grid:
    cells = [
        ["Row", *(str(row.row.number) for row in rows)],
        ["Experiment", *(row.row.label for row in rows)],
    ]
    cells += [[header, *map(format_cell, rows)] for header, format_cell in columns.items()]
    return [list(line) for line in zip(*(column for column in cells if any(column[1:])), strict=True)]


def _format_score(scores: RowScores, metric: int) -> str:
    estimate = scores.estimate
    interval = estimate.f1_interval if metric == F1 else estimate.exact_match_interval
    return _format_mean(scores, metric) + (" ({:.1f}-{:.1f})".format(*interval) if interval else "")


def _format_pair(scores: RowScores) -> str:
    return f"{scores.seed_means[:, EXACT_MATCH].mean():.1f} / {_format_mean(scores, F1)}"


def _format_mean(scores: RowScores, metric: int) -> str:
    means = scores.seed_means[:, metric]
    return f"{means.mean():.1f}" + (f" ± {means.std(ddof=1):.1f}" if len(means) > 1 else "")


def _format_change(row: RowResult, rows: Sequence[RowResult], name: str) -> str:
    control = rows[row.row.against - 1].scores.get(name) if row.row.against else None
    if not control or name not in row.scores:
        return ""
    if not (change := row.scores[name].compare_f1(control)):
        return f"other questions than row {row.row.against}"
    if len(control.seeds) == len(row.scores[name].seeds) == 1:
        test = "one seed"
    else:
        test = "p < 0.001" if change.p_value < 0.001 else f"p = {change.p_value:.3f}"
    bounds = " to ".join(f"{bound:+.1f}" for bound in change.interval or ())
    interval = f" ({bounds}, {test})" if bounds else ""
    return f"{change.points:+.1f}{interval} on row {row.row.against}"


def _format_provenance(rows: Sequence[RowResult]) -> str:
    counts = [f"{len(run.scores[KEPT].values):,}" for row in rows for run in row.runs if run.scores]
    commit, device, numerics = (_format_results(rows, key) for key in ("commit", "device", "numerics"))
    text = f"Scored on {_join_distinct(counts)} dev questions. Commit {commit}, on {device}, in {numerics}."
    return text if counts else ""


def _format_results(rows: Sequence[RowResult], key: str) -> str:
    return _join_distinct(str(run.result[key]) for row in rows for run in row.runs if run.result)


def _join_distinct(values: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(values))


def _list_notes(rows: Sequence[RowResult]) -> list[str]:
    """Return each label and each reason for a missing score once, with the rows that it concerns."""
    numbers_by_note: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        for run in row.runs:
            errors = [f"failed: {strip_directories(run.error)}"] if run.error else []
            prefix = "not run: " if run.status is Status.NOT_RUN else ""
            for note in (*errors, *(prefix + note for note in run.notes)):
                numbers_by_note[note][str(row.row.number)] = None
    return [
        f"{_format_row_numbers(list(numbers), len(rows))}, {note}"
        for note, numbers in numbers_by_note.items()
    ]


def _format_row_numbers(numbers: list[str], row_count: int) -> str:
    if len(numbers) == row_count:
        return "All rows"
    return f"Row{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
