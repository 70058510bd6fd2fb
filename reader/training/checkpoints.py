"""All that an interrupted run needs to continue exactly, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch.optim import Optimizer

from embeddings.hub import report_damaged_file
from reader.models.directory import FORMAT_VERSION, check_format_version
from reader.models.migration import migrate_progress
from reader.models.model import Model
from reader.models.serialization import read_tensors, restore_weights, write_tensors

_STORED_FIELDS = ("step", "loss_sum", "seconds", "epochs", "steps", "initial_f1", "initial_config")


@dataclass
class Progress:
    """The position of a run."""

    step: int = 0
    """Batches finished in the current epoch."""
    loss_sum: float = 0.0
    """Over those batches."""
    seconds: float = 0.0
    epochs: list[dict[str, Any]] = field(default_factory=list)
    """The loss and dev scores of each finished epoch. Epoch 0 is the model of `init`."""
    steps: list[list[Any]] = field(default_factory=list)
    """The step number, epoch, loss and learning rate of each step."""
    initial_f1: list[float] | None = None
    """Each dev question's F1 at epoch 0."""
    initial_config: dict[str, Any] | None = None
    """The initial model's config.json, if it has a rescorer: the prior of every epoch's fit."""

    @property
    def finished_epoch_count(self) -> int:
        return self.epochs[-1]["epoch"] if self.epochs else 0


def save_checkpoint(path: Path, model: Model, optimizer: Optimizer, progress: Progress) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in model.get_weights().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    stored = {"format_version": FORMAT_VERSION} | {name: getattr(progress, name) for name in _STORED_FIELDS}
    write_tensors(path, tensors, {"progress": json.dumps(stored)})


def restore_checkpoint(path: Path, model: Model, optimizer: Optimizer) -> Progress:
    with report_damaged_file(path), safe_open(path, "pt") as file:
        stored = json.loads(file.metadata()["progress"])
    check_format_version(version := stored.get("format_version", 1), path)
    groups: dict[str, dict[str, Any]] = {}
    for key, tensor in read_tensors(path, require_digest=version > 1).items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = tensor
    restore_weights(model, groups.pop("network"), path)
    optimizer.load_state_dict(
        optimizer.state_dict() | {"state": {int(index): groups[index] for index in groups}}
    )
    stored = migrate_progress(stored)
    return Progress(**{name: stored[name] for name in _STORED_FIELDS})
