"""How a finished run differs from the experiment that its plan describes."""

import re
from typing import Any

from embeddings.digests import get_cached_digest
from embeddings.hub import WEIGHTS_FILE
from reader.experiments.options import StageOptions, list_unused_options, select_options
from reader.experiments.plan import Options, format_arguments
from reader.experiments.records import strip_directory
from reader.experiments.runs import Run
from reader.experiments.stages import Stage
from reader.models.directory import BUNDLED_DIRECTORY

_STAND_IN_OPTIONS = ("train", "dev", "translator", "pivots", "embedding")
_UNLABELLED_OPTIONS = ("seed", "device", "init", "glove")
_ABSOLUTE_DIRECTORY = re.compile(r"(?<![\w.:/~])/(?:[^\s/]+/)+")


def list_config_deviations(run: Run, stages: StageOptions) -> list[str]:
    """Return the run's labels, each of which begins with "reduced", "stand-in" or "changed"."""
    plan, row, last = stages.plan, run.row, run.last
    assert last and last.record
    planned = {"rescore": False, **plan.defaults, **plan.published}
    labels = []
    if run.first:
        first_planned = {**planned, **(plan.first_stage or {}), **row.first_stage_flags}
        if "epochs" in first_planned:
            first_planned["epochs"] += row.first_stage_extra_epochs
        labels += [f"{label} in the first stage" for label in _list_differences(run.first, first_planned)]
    if not last.is_trained:
        labels += _list_differences(last, select_options(planned, ["dev", "rescore"]))
    elif row.second_stage:
        row_flags = {**row.flags, **stages.get_deferred_flags(row)}
        labels += _list_differences(last, {**planned, **row.defaults, **plan.published, **row_flags})
    if model := stages.given.get("init"):
        labels.append(f"stand-in: starts from the ready model {format_value(model)}")
        if model == "bundled" and last.record.identity.digests.get("init") != [_get_bundled_digest()]:
            labels[-1] += " of an earlier release"
        if row.first_stage_flags:
            flags = _format_flags(row.first_stage_flags)
            labels.append(f"changed: {flags} at the start of the second stage, not the first")
    embedding_dim, published_dim = last.record.result.get("embedding_width"), plan.published_glove_dim
    if (
        last.config.model.embedding == "glove"
        and published_dim
        and embedding_dim not in (None, published_dim)
    ):
        labels.append(f"stand-in: GloVe {embedding_dim}d in place of {published_dim}d")
    transforms = last.config.variants.enabled_transforms
    return labels + [note for name, note in plan.transform_notes.items() if name in transforms]


def format_value(value: Any) -> str:
    """Return an option's value as text, without the directories of absolute paths."""
    if isinstance(value, tuple):
        return " ".join(map(format_value, value))
    return "+".join(map(strip_directory, str(value).split("+")))


def strip_directories(message: str) -> str:
    return _ABSOLUTE_DIRECTORY.sub("", message)


def _get_bundled_digest() -> str:
    return get_cached_digest(BUNDLED_DIRECTORY / WEIGHTS_FILE)


def _list_differences(stage: Stage, planned: Options) -> list[str]:
    values = {**stage.config.get_options(), **stage.options}
    ignored = {*_UNLABELLED_OPTIONS, *list_unused_options(stage.config)}
    labels = []
    for name in dict.fromkeys([*planned, *stage.options]):
        if name not in ignored and (value := values[name]) != planned.get(name):
            original = f" in place of {format_value(planned[name])}" if name in planned else ""
            labels.append(
                f"{_classify_change(name, value, planned)}: {_format_flags({name: value})}{original}"
            )
    return labels


def _classify_change(name: str, value: Any, planned: Options) -> str:
    if name == "limit" or (name == "epochs" and value < planned.get("epochs", 0)):
        return "reduced"
    return "stand-in" if name in _STAND_IN_OPTIONS else "changed"


def _format_flags(options: Options) -> str:
    return " ".join(map(format_value, format_arguments(options)))
