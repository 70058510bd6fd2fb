"""One stage of a run, and its record, which is computed from the predictions in its directory."""

import json
from copy import replace
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from embeddings.errors import InputError
from embeddings.hub import WEIGHTS_FILE, report_damaged_file
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.evaluation.metrics import ExampleScore, score_examples
from reader.evaluation.predictions import read_predictions
from reader.experiments.extra_sets import REWORDED, ExtraSet
from reader.experiments.jobs import Job, compute_data_digests
from reader.experiments.plan import Options
from reader.experiments.records import BEST, FINAL, KEPT, ExtraScores, RunRecord
from reader.experiments.scores import QuestionScores
from reader.training.config import TrainingConfig
from reader.training.identity import RunIdentity
from reader.training.run_directory import PREDICTION_FILES, RESULT_FILE, check_run_directory, read_identity


@dataclass(kw_only=True)
class Stage:
    """One model, the directory of its results, and the job that fills that directory."""

    options: Options
    config: TrainingConfig
    identity: RunIdentity
    directory: Path
    job: Job
    first_stage: RunIdentity | None = None
    record: RunRecord | None = None

    @property
    def is_trained(self) -> bool:
        """False for a ready model, which is only scored."""
        return bool(self.config.train)

    @property
    def name(self) -> str:
        return self.record.name if self.record else self.directory.name

    @property
    def model(self) -> str:
        return str(self.directory if self.is_trained else self.config.init)

    @property
    def has_weights(self) -> bool:
        return not self.is_trained or (self.directory / WEIGHTS_FILE).exists()

    def holds_recorded_run(self) -> bool:
        """Return whether the directory holds the run that the record scores, and not a repetition of it."""
        if not self.record or not self.job.is_finished:
            return False
        return _read_result(self).get("epochs") == self.record.result.get("epochs")


def create_record(stage: Stage) -> RunRecord:
    identity = stage.identity
    if stage.is_trained:
        check_run_directory(stage.directory, identity)
        # Only the digests are the current ones, since format 1 digested a gzip and not its content.
        stored = read_identity(stage.directory)
        kept_digests = {"init": stored.digests["init"]} if stage.config.init == "bundled" else {}
        identity = replace(stored, digests=identity.digests | kept_digests)
    result = _read_result(stage)
    if not stage.is_trained:
        overlap = {"dev_overlap_questions": result.get("seen_in_training")}
        result = {name: result[name] for name in ("exact_match", "f1", "device", "numerics")} | overlap
    kept = _score_checkpoint(stage, _get_kept_checkpoint(stage, result))
    best = _score_checkpoint(stage, "best") if stage.is_trained else kept
    scores = {KEPT: kept, FINAL: _score_checkpoint(stage, "last"), BEST: best}
    if len(datasets := sorted({score.example.dataset for score in kept})) > 1:
        scores |= {
            f"dev: {name}": [item for item in kept if item.example.dataset == name] for name in datasets
        }
    return RunRecord(
        name=stage.directory.name,
        identity=identity,
        first_stage=stage.first_stage,
        result=result | {"commit": stage.job.read_attempt().get("commit", "unknown")},
        scores=_pack_scores(scores),
    )


def add_extra_scores(stage: Stage, extra_set: ExtraSet, predictions_path: Path) -> RunRecord:
    record = stage.record
    assert record
    scores = {extra_set.name: score_examples(extra_set.examples, read_predictions(predictions_path))}
    if extra_set.name == REWORDED:
        ids = {score.example.id for score in scores[REWORDED]}
        kept = _score_checkpoint(stage, _get_kept_checkpoint(stage, record.result))
        if len(originals := [score for score in kept if score.example.id in ids]) == len(ids):
            scores["before rewording"] = originals
    extra_scores = ExtraScores(extra_set.name, extra_set.origin, _pack_scores(scores))
    return replace(record, extra_sets=record.extra_sets | {extra_set.key: extra_scores})


def _read_result(stage: Stage) -> dict[str, Any]:
    with report_damaged_file(stage.directory / RESULT_FILE):
        return dict(json.loads((stage.directory / RESULT_FILE).read_bytes()))


def _get_kept_checkpoint(stage: Stage, result: dict[str, Any]) -> str:
    if result.get("kept_epoch") == 0:
        return "start"
    return "best" if stage.is_trained and stage.config.keep == "best" else "last"


def _score_checkpoint(stage: Stage, checkpoint: str) -> list[ExampleScore]:
    config, option = stage.config, "dev" if stage.config.dev else "train"
    digests = tuple(stage.identity.digests[option])
    examples = _load_data(getattr(config, option), digests, config.blank_is_impossible, config.columns)
    predictions = read_predictions(stage.directory / PREDICTION_FILES[checkpoint])
    if not config.dev:  # The trainer held out the part of the training data that it predicted.
        examples = [example for example in examples if example.id in predictions]
    return score_examples(examples, predictions)


@lru_cache(maxsize=2)
def _load_data(
    sources: tuple[str, ...], digests: tuple[str, ...], blank_is_impossible: bool, columns: tuple[str, ...]
) -> list[Example]:
    examples = load_examples(sources, blank_is_impossible=blank_is_impossible, columns=columns)
    if compute_data_digests(sources) != list(digests):
        raise InputError(f"{' '.join(sources)} changed while it was read; run the command again")
    return examples


def _pack_scores(scores: dict[str, list[ExampleScore]]) -> dict[str, QuestionScores]:
    return {name: QuestionScores.pack_scores(items) for name, items in scores.items()}
