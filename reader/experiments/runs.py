"""The status of each row and seed, from the output directory alone, and the jobs that remain."""

from collections.abc import Collection, Sequence
from copy import replace
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from embeddings.errors import InputError, MissingExtraError
from embeddings.hub import WEIGHTS_FILE
from reader.experiments.extra_sets import READING_OPTIONS, ExtraSet
from reader.experiments.format_1 import find_ready_model_directory
from reader.experiments.jobs import Job
from reader.experiments.options import StageOptions, create_variant_settings, select_options
from reader.experiments.plan import Options, Plan, Row, format_arguments
from reader.experiments.records import RunRecord, read_records, write_record
from reader.experiments.stages import Stage, add_extra_scores, create_record
from reader.models.migration import FORMAT_1_BUNDLED_DIGEST
from reader.training.config import TrainingConfig
from reader.training.identity import RunIdentity, compute_identity
from reader.training.presets import resolve_config
from reader.training.run_directory import LOCK_FILE, PREDICTION_FILES, RESULT_FILE, find_run_directory
from reader.variants.augment import list_unsupported_pivots

_INFERENCE_OPTIONS = ("numerics", "device", "max_answer_tokens", "rescore")
_EVALUATION_OPTIONS = (*READING_OPTIONS, *_INFERENCE_OPTIONS)


class Status(StrEnum):
    """What a run shows in the table."""

    DONE = "done"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass
class Run:
    """One row with one seed."""

    row: Row
    seed: int
    first: Stage | None = None
    """The first stage, unless there is none or it is a ready model."""
    last: Stage | None = None
    """The stage that is scored."""
    jobs: list[Job] = field(default_factory=list)
    """The unfinished jobs, in order. Runs share a job if its `log_path` is the same."""
    input_error: str = ""
    """Why the run's options or inputs are invalid."""
    skip_reason: str = ""
    """Why all or part of the run is impossible with this model or translator, which is not a failure."""

    @property
    def record(self) -> RunRecord | None:
        return self.last.record if self.last else None

    @property
    def prerequisite(self) -> Stage | None:
        """The trained stage that `last` continues from."""
        return None if self.first is self.last else self.first


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A plan's runs in one output directory."""

    stages: StageOptions
    seeds: Sequence[int]
    trained_rows: Collection[int]
    """The numbers of the rows whose jobs this command runs. The others are only tabulated."""
    directory: Path
    extra_sets: Sequence[ExtraSet] = ()

    @property
    def plan(self) -> Plan:
        return self.stages.plan

    @property
    def records_directory(self) -> Path:
        return self.directory / "scores"

    def get_run_statuses(self) -> list[Run]:
        """Return every run, and write the record of each that has finished without one.

        The order is seed by seed, so that an interrupted table has a result in every row.
        """
        runs = [Run(row, seed) for seed in self.seeds for row in self.plan.rows]
        for run in runs:
            try:
                run.skip_reason = self._get_skip_reason(run.row)
                if not run.skip_reason:
                    run.first, run.last = self._find_stages(run.row, run.seed)
                    self._find_jobs(run)
            except (InputError, MissingExtraError, OSError) as error:
                run.input_error = " ".join(str(error).splitlines())
        return runs

    def _get_skip_reason(self, row: Row) -> str:
        options = self.stages.merge_last_stage(row)
        if row.first_stage_extra_epochs and self.stages.ready_first_stage:
            return "a ready first stage cannot be trained for longer"
        if row.first_stage_flags.get("reinit_layers"):
            structure = {**(self.plan.first_stage or {}), **options}
            model = resolve_config(**select_options(structure, ("architecture", "init"))).model
            if model.architecture != "transformer":
                return "only the transformer has pretrained layers to re-initialise"
        variants = create_variant_settings(options)
        if unsupported := list_unsupported_pivots(variants):
            return f"{variants.translator} cannot translate through {', '.join(unsupported)}"
        return ""

    def _find_stages(self, row: Row, seed: int) -> tuple[Stage | None, Stage]:
        stages = self.stages
        if stages.trains_first_stage:
            first = self._find_trained_stage(*stages.resolve_first_stage(row, seed))
            if not row.second_stage:
                return first, first
            options, config = stages.resolve_second_stage(row, seed, first.config.model, first.directory)
            return first, self._find_trained_stage(options, config, first.identity)
        if not row.second_stage:
            return None, self._find_ready_stage(stages.merge_last_stage(row))
        return None, self._find_trained_stage(*stages.resolve_last_stage(row, seed))

    def _find_jobs(self, run: Run) -> None:
        last = run.last
        assert last
        if not last.record:
            if first := run.prerequisite:
                job = replace(first.job, outputs=(*first.job.outputs, first.directory / WEIGHTS_FILE))
                run.jobs += [] if job.is_finished else [job]
            run.jobs.append(last.job)
        for extra_set in self.extra_sets:
            if not extra_set.examples or (last.record and extra_set.key in last.record.extra_sets):
                continue
            job = self._create_extra_job(last, extra_set)
            if last.record and not (last.holds_recorded_run() and (job.is_finished or last.has_weights)):
                run.skip_reason = "its model is absent, so it cannot be scored on another set"
            elif last.record and job.is_finished:
                self._save_record(last, add_extra_scores(last, extra_set, job.outputs[0]))
            else:
                run.jobs.append(job)

    def _find_trained_stage(
        self, options: Options, config: TrainingConfig, first_stage: RunIdentity | None = None
    ) -> Stage:
        identity = compute_identity(config)
        directory = find_run_directory(self.directory / "runs", identity)
        job = Job(
            self._create_arguments("train", {**options, "out": directory}),
            (directory / RESULT_FILE,),
            self._get_log_path(directory.name),
            run_lock_path=directory / LOCK_FILE,
            stale_paths=list((self.directory / "predictions").glob(f"{directory.name}-on-*.json")),
        )
        stage = Stage(
            options=options,
            config=config,
            identity=identity,
            directory=directory,
            job=job,
            first_stage=first_stage,
        )
        return self._attach_record(stage)

    def _find_ready_stage(self, options: Options) -> Stage:
        """A ready model is only scored, once for all seeds, and needs no training data."""
        options = select_options(options, ("init", "dev", *_EVALUATION_OPTIONS))
        config = replace(resolve_config(**options), train=())
        identity, parent = compute_identity(config), self.directory / "runs"
        directory = parent / f"as-it-is-{identity.run_name}"
        has_later_options = options.keys() & {"columns", "max_answer_tokens"} or config.rescore
        if not has_later_options and (stored := find_ready_model_directory(parent, identity)):
            directory = stored
            if config.init == "bundled":
                identity = replace(identity, digests=identity.digests | {"init": [FORMAT_1_BUNDLED_DIGEST]})
        predictions_path = directory / PREDICTION_FILES["last"]
        arguments = self._create_evaluation_arguments(options["init"], config.dev, options, predictions_path)
        job = Job(
            (*arguments, "--json"),
            (directory / RESULT_FILE, predictions_path),
            self._get_log_path(directory.name),
            prints_output=True,
            data=tuple(map(str, config.dev)),
            data_digests=identity.digests["dev"],
        )
        stage = Stage(options=options, config=config, identity=identity, directory=directory, job=job)
        return self._attach_record(stage)

    def _attach_record(self, stage: Stage) -> Stage:
        records = read_records(self.records_directory)
        matches = (record for record in records if record.matches_run(stage.identity, stage.first_stage))
        stage.record = next(matches, None)
        if not stage.record and stage.job.is_finished:
            self._save_record(stage, create_record(stage))
        return stage

    def _save_record(self, stage: Stage, record: RunRecord) -> None:
        write_record(self.records_directory, record)
        stage.record = record

    def _create_extra_job(self, stage: Stage, extra_set: ExtraSet) -> Job:
        name = f"{stage.directory.name}-on-{extra_set.inputs_digest}"
        path = self.directory / "predictions" / f"{name}.json"
        data = (extra_set.source,)
        options = {**select_options(stage.options, _INFERENCE_OPTIONS), **extra_set.reading_options}
        arguments = self._create_evaluation_arguments(stage.model, data, options, path)
        return Job(
            arguments, (path,), self._get_log_path(name), data=data, data_digests=extra_set.file_digests
        )

    def _create_evaluation_arguments(
        self, model: str, data: Sequence[object], options: Options, predictions_path: Path
    ) -> tuple[str, ...]:
        # `reader evaluate` has no --no-blank-is-impossible.
        shared = {name: options[name] for name in _EVALUATION_OPTIONS if options.get(name)}
        if options.get("rescore") is False:
            shared["rescore"] = False
        required = {"model": model, "data": data, "save_predictions": predictions_path}
        return self._create_arguments("evaluate", required | shared)

    def _create_arguments(self, command: str, options: Options) -> tuple[str, ...]:
        return (command, *format_arguments({**options, "plugin": self.plan.plugins}))

    def _get_log_path(self, name: str) -> Path:
        return self.directory / "logs" / f"{name}.log"
