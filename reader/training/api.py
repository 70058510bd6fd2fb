"""Training from Python. Imports no torch until there is something to train."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from reader.data.schema import Example
from reader.training.config import TrainingConfig
from reader.training.identity import compute_identity
from reader.training.presets import resolve_config
from reader.training.run_directory import check_run_directory, find_run_directory, read_identity, read_result
from reader.utils.plugins import load_plugins
lazy from reader.asking.api import Reader
lazy from reader.training.run import run_training

logger = logging.getLogger(__name__)

type Data = str | PathLike[str] | Iterable[str | PathLike[str] | Example]
DEFAULT_RUNS_DIRECTORY = Path("runs")


@dataclass(frozen=True)
class TrainingResult:
    """A finished run."""

    directory: Path
    metrics: dict[str, Any]
    """The contents of result.json."""
    config: TrainingConfig

    @property
    def history(self) -> list[dict[str, Any]]:
        """The `epoch`, `loss`, and dev `exact_match` and `f1` of each epoch."""
        return list(self.metrics["epochs"])

    @cached_property
    def reader(self) -> Reader:
        return Reader.load(self.directory, self.config.numerics, self.config.device)


def train_reader(
    train: Data | None = None,
    dev: Data | None = None,
    *,
    output_directory: str | PathLike[str] | None = None,
    plugin: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
    **options: Any,
) -> TrainingResult:
    """Train a reader, resume an interrupted run, or return a finished one.

    `train` and `dev` are dataset names, paths or lists of `Example`. The `options` are the flags of
    `reader train`, with underscores.
    """
    load_plugins([plugin] if isinstance(plugin, str | PathLike) else plugin)
    config = resolve_config(train=train, dev=dev, **options)
    identity = compute_identity(config)
    directory = Path(output_directory or find_run_directory(DEFAULT_RUNS_DIRECTORY, identity))
    check_run_directory(directory, identity)
    metrics = read_result(directory) or run_training(config, directory, identity)
    if config.init == "bundled" and read_identity(directory).digests.get("init") != identity.digests["init"]:
        logger.warning(
            "%s began from an earlier release's bundled model; to retrain, choose a new `output_directory`",
            directory,
        )
    return TrainingResult(directory.absolute(), metrics, config)
