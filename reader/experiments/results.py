"""A table's rows: the records of this command's runs, or else those that the table already shows."""

from collections.abc import Collection, Sequence
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from embeddings.errors import InputError
from reader.experiments.deviations import list_config_deviations, strip_directories
from reader.experiments.extra_sets import ExtraSet
from reader.experiments.plan import Options, Plan, Row
from reader.experiments.records import BEST, FINAL, KEPT, ExtraScores, RunRecord, read_records
from reader.experiments.runs import Experiment, Run, Status
from reader.experiments.scores import F1, QuestionScores, RowScores
from reader.training.presets import INHERITED_OPTIONS

type CsvLine = dict[str, Any]

NOTE_SEPARATOR = "; "
EARLIER_RESULT_NOTE = "kept from an earlier command with other options or inputs"


@dataclass(frozen=True)
class RunResult:
    """One row with one seed, and its scores if it has finished."""

    seed: int
    status: Status
    name: str = ""
    options: Options = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, QuestionScores] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str = ""


@dataclass(frozen=True)
class RowResult:
    """A row with all its seeds."""

    row: Row
    runs: list[RunResult]

    @property
    def status(self) -> Status:
        """One failed seed fails the row: a mean over the others would hide it."""
        statuses = {run.status for run in self.runs}
        return next(status for status in (Status.FAILED, Status.DONE, Status.NOT_RUN) if status in statuses)

    @cached_property
    def scores(self) -> dict[str, RowScores]:
        """By checkpoint and by set, over the finished seeds. A ready model counts once for all seeds."""
        runs = {run.name: run for run in self.runs if self.status is Status.DONE}.values()
        names = dict.fromkeys(name for run in runs for name in run.scores)
        return {name: RowScores([run.scores[name] for run in runs if name in run.scores]) for name in names}


def collect_results(experiment: Experiment, earlier_lines: Sequence[CsvLine]) -> list[RowResult]:
    """Return every row, without losing a finished run of `earlier_lines`, the table's current CSV.

    A row keeps its earlier runs until this command's runs have finished for all of `experiment.seeds`.
    """
    plan, seeds = experiment.plan, experiment.seeds
    records = {record.name: record for record in read_records(experiment.records_directory)}
    finished_lines = [line for line in earlier_lines if line["status"] == Status.DONE]
    all_seeds = list(dict.fromkeys([*seeds, *(line["seed"] for line in finished_lines)]))
    runs = replace(experiment, seeds=all_seeds).get_run_statuses()
    # A column shows one version of a set, so it keeps its earlier scores until a run has the new ones.
    scored_keys = {key for run in runs if run.record for key in run.record.extra_sets}
    scored_sets = [extra_set for extra_set in experiment.extra_sets if extra_set.key in scored_keys]
    rows = []
    for row in plan.rows:
        lines = _select_row_lines(plan, row, finished_lines)
        row_runs = [run for run in runs if run.row is row and (run.seed in seeds or run.record)]
        results = [_create_run_result(run, experiment, scored_sets, lines) for run in row_runs]
        if _needs_earlier_runs(row_runs, lines, seeds):
            error = next((result.error for result in results if result.error and result.seed in seeds), "")
            results = [_restore_run_result(line, _get_record(line, records, plan)) for line in lines]
            results[0] = replace(results[0], error=error)
        rows.append(RowResult(row, sorted(results, key=lambda result: result.seed)))
    return rows


def list_replaced_lines(earlier_lines: Sequence[CsvLine], rows: Sequence[RowResult]) -> list[CsvLine]:
    """Return the finished runs of `earlier_lines` that `rows` no longer shows."""
    names = {run.name for row in rows for run in row.runs if run.status is Status.DONE}
    finished = (line for line in earlier_lines if line["status"] == Status.DONE)
    return [line for line in finished if _get_run_name(line) not in names]


def list_set_names(rows: Sequence[RowResult]) -> list[str]:
    """Return the names of the datasets within dev, and of the extra sets."""
    names = dict.fromkeys(name for row in rows for run in row.runs for name in run.scores)
    return [name for name in names if name not in (KEPT, FINAL, BEST)]


def _select_row_lines(plan: Plan, row: Row, lines: Sequence[CsvLine]) -> list[CsvLine]:
    """Match by label, since an edit of the plan may renumber its rows."""
    is_unique = sum(other.label == row.label for other in plan.rows) == 1
    return [line for line in lines if line["label"] == row.label and (is_unique or line["row"] == row.number)]


def _needs_earlier_runs(runs: list[Run], lines: list[CsvLine], seeds: Sequence[int]) -> bool:
    names = {run.seed: run.record.name for run in runs if run.record}
    is_complete = names.keys() >= set(seeds)
    return not is_complete and any(_get_run_name(line) != names.get(line["seed"]) for line in lines)


def _get_run_name(line: CsvLine) -> str:
    return str(line["folder"]).removeprefix("runs/")


def _get_record(line: CsvLine, records: dict[str, RunRecord], plan: Plan) -> RunRecord:
    if not (record := records.get(_get_run_name(line))):
        raise InputError(
            f"row {line['row']} of {plan.name}.csv has finished with other options or inputs, has no record "
            "in scores/, and would be lost; give its original flags or another `name`, or delete that file"
        )
    return record


def _create_run_result(
    run: Run, experiment: Experiment, scored_sets: list[ExtraSet], lines: list[CsvLine]
) -> RunResult:
    # Invalid inputs are a failure only in a row that this command trains.
    error = run.input_error if run.row.number in experiment.trained_rows else ""
    error = error or (run.jobs[0].read_error() if run.jobs else "")
    reason = "" if error else run.skip_reason or run.input_error
    notes = [strip_directories(reason)] if reason else []
    name, options = _get_directory_name(run), _get_displayed_options(run)
    if not (record := run.record):
        status = Status.FAILED if error else Status.NOT_RUN
        return RunResult(run.seed, status, name, options, notes=notes, error=error)
    extras = _select_extras(record, scored_sets, lines)
    notes += list_config_deviations(run, experiment.stages)
    notes += [extra.origin for extra in extras if extra.origin]
    outdated = {item.name for item in experiment.extra_sets} - {item.name for item in scored_sets}
    notes += [f"{extra.name}: {EARLIER_RESULT_NOTE}" for extra in extras if extra.name in outdated]
    if overlap_count := record.result.get("dev_overlap_questions"):
        notes.append(
            f"overlap: {overlap_count:,} of {len(record.scores[KEPT].values):,} dev questions are on "
            "passages that the model trained on, so the scores are too high"
        )
    scores = _merge_scores(record, extras)
    return RunResult(run.seed, Status.DONE, name, options, record.result, scores, notes, error)


def _get_directory_name(run: Run) -> str:
    # A second stage is named after its first stage's weights, so it has no name until they exist.
    is_unnamed = not run.record and run.prerequisite and not run.prerequisite.job.is_finished
    return run.last.name if run.last and not is_unnamed else ""


def _get_displayed_options(run: Run) -> Options:
    if not run.last:
        return run.row.flags
    if not run.last.is_trained:
        return run.last.options
    options = dict(run.last.config.get_options())
    if run.prerequisite:
        options["init"] = run.prerequisite.name
    if run.record:  # Format 1 had another default with `init`, and an earlier `bundled` had another shape.
        stored = run.record.identity.options
        names = ("keep", "rescore", *(INHERITED_OPTIONS if stored["init"] == "bundled" else ()))
        options |= {name: tuple(stored[name]) if name == "layer" else stored[name] for name in names}
    return options


def _select_extras(record: RunRecord, scored_sets: list[ExtraSet], lines: list[CsvLine]) -> list[ExtraScores]:
    """Return the record's scores on `scored_sets`, and on any other set that `lines` shows for it."""
    keys = {extra_set.name: extra_set.key for extra_set in scored_sets}
    shown = [line for line in lines if _get_run_name(line) == record.name]
    extras = {extra.name: extra for line in shown for extra in _list_shown_extras(line, record)}
    extras = {name: extra for name, extra in extras.items() if name not in keys}
    extras |= {name: record.extra_sets[key] for name, key in keys.items() if key in record.extra_sets}
    return list(extras.values())


def _restore_run_result(line: CsvLine, record: RunRecord) -> RunResult:
    notes = dict.fromkeys(filter(None, [*line["notes"].split(NOTE_SEPARATOR), EARLIER_RESULT_NOTE]))
    scores = _merge_scores(record, _list_shown_extras(line, record))
    return RunResult(line["seed"], Status.DONE, record.name, line, record.result, scores, list(notes))


def _list_shown_extras(line: CsvLine, record: RunRecord) -> list[ExtraScores]:
    return [
        extra
        for extra in record.extra_sets.values()
        if line.get(f"{extra.name}_f1") == str(round(extra.scores[extra.name].means[F1], 4))
    ]


def _merge_scores(record: RunRecord, extras: Collection[ExtraScores]) -> dict[str, QuestionScores]:
    return record.scores | {name: scores for extra in extras for name, scores in extra.scores.items()}
