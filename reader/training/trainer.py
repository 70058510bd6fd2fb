"""Epochs of training, with dev scores, checkpoints, early stopping and the choice of an epoch to keep."""

import json
import logging
import math
import time
from collections.abc import Set
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from embeddings.errors import InputError
from reader.models.directory import (
    CONFIG_FILE,
    FINGERPRINTS_FILE,
    parse_model_config,
    serialize_model_config,
    write_fingerprints,
)
from reader.models.serialization import save_description, save_model
from reader.models.transformer import TransformerReader
from reader.training.checkpoints import Progress, restore_checkpoint, save_checkpoint
from reader.training.dataset import TrainingDataset
from reader.training.history import write_metrics
from reader.training.optimization import SpanOptimizer
from reader.training.run_directory import CHECKPOINT_FILE, PREDICTION_FILES
from reader.training.validation import DevResult, Validator, is_significantly_worse
from reader.utils.filesystem import write_text

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 60
_REPORT_INTERVAL_STEPS = 10  # Reading the loss synchronizes a GPU.


class Trainer:
    """Only the main process scores the dev set and writes to `directory`."""

    def __init__(
        self,
        optimizer: SpanOptimizer,
        dataset: TrainingDataset,
        validator: Validator,
        directory: Path,
        *,
        fingerprints: tuple[Set[str], Set[str]],
        start_time: float,
    ) -> None:
        self.optimizer, self.dataset, self.validator, self.directory = (
            optimizer,
            dataset,
            validator,
            directory,
        )
        self.model, self.config, self.group = optimizer.model, optimizer.config, optimizer.group
        self._own_fingerprints, self._inherited_fingerprints = fingerprints
        self.progress = Progress()
        if self.model.config.rescorer:
            self.progress.initial_config = serialize_model_config(self.model.config)
        self._is_resumed = (directory / CHECKPOINT_FILE).exists()
        if self._is_resumed:
            self.progress = restore_checkpoint(directory / CHECKPOINT_FILE, self.model, optimizer.optimizer)
            logger.info(
                "Resuming at epoch %d, step %d", self.progress.finished_epoch_count + 1, self.progress.step
            )
        self._start_time = self._checkpoint_time = start_time - self.progress.seconds

    @property
    def best_epoch(self) -> dict[str, Any]:
        # A run that must keep its last epoch is compared with trained epochs only.
        epochs = [epoch for epoch in self.progress.epochs if epoch["epoch"] or self.config.keep != "last"]
        return max(
            epochs or self.progress.epochs, key=lambda epoch: epoch.get("best_threshold_f1", epoch["f1"])
        )

    @property
    def kept_epoch(self) -> dict[str, Any]:
        epochs = self.progress.epochs
        if self.config.keep == "best":
            return self.best_epoch
        is_rejected = self.config.keep == "last-unless-worse" and epochs[-1].get("is_worse_than_start")
        return epochs[0] if is_rejected else epochs[-1]

    def run_epochs(self) -> None:
        self._checkpoint_time = time.monotonic()
        if self.config.init and not self._is_resumed:
            self._finish_epoch(0, None)
        while not self._is_finished():
            epoch = self.progress.finished_epoch_count + 1
            self._finish_epoch(epoch, self._train_epoch(epoch))
        if self.kept_epoch["epoch"] == 0:
            logger.warning(
                "Training lowered dev F1, so the model of `init` is kept; "
                "reduce `learning_rate` (currently %g)",
                self.config.learning_rate,
            )

    def _is_finished(self) -> bool:
        count = self.progress.finished_epoch_count
        return count >= self.config.epochs or (
            count > 0 and 0 < self.config.patience <= count - self.best_epoch["epoch"]
        )

    def _train_epoch(self, epoch: int) -> float:
        progress = self.progress
        network = self.model.network
        if isinstance(network, TransformerReader) and (epoch, progress.step) == (1, 0):
            # Only now, so that epoch 0 scores and stores the initial model intact.
            torch.manual_seed(self.config.variants.seed)
            network.reinitialize_top_layers(self.config.reinit_layers)
        batches = self.dataset.create_batches(self.config, epoch - 1)
        # Epochs differ by a few sampled pairs, so each counts the whole run in its own steps.
        offset, total_steps = (epoch - 1) * len(batches), self.config.epochs * len(batches)
        bar = tqdm(
            desc=f"epoch {epoch}/{self.config.epochs}",
            total=total_steps,
            initial=offset + progress.step,
            unit="step",
            smoothing=0.01,
            mininterval=1,
            leave=False,
            disable=not self.group.is_main,
        )
        with bar:
            for steps in batched(
                range(offset + progress.step, offset + len(batches)), _REPORT_INTERVAL_STEPS, strict=False
            ):
                losses = [
                    self.optimizer.train_batch(batches[step - offset], step, total_steps) for step in steps
                ]
                for step, loss in zip(
                    steps, self.group.sum_tensor(torch.stack(losses)).tolist(), strict=True
                ):
                    self._record_step(
                        epoch, step, loss, self.optimizer.compute_learning_rate(step, total_steps)
                    )
                bar.set_postfix(loss=f"{progress.loss_sum / progress.step:.3f}", refresh=False)
                bar.update(len(steps))
                if time.monotonic() - self._checkpoint_time >= CHECKPOINT_INTERVAL_SECONDS:
                    self._save_checkpoint()
        return progress.loss_sum / len(batches)

    def _record_step(self, epoch: int, step: int, loss: float, learning_rate: float) -> None:
        progress = self.progress
        number = progress.steps[-1][0] + 1 if progress.steps else step + 1
        if not math.isfinite(loss):
            raise InputError(
                f"non-finite loss at epoch {epoch}, step {number}; reduce `learning_rate` "
                f"(currently {self.config.learning_rate:g}) and choose a new `output_directory`"
            )
        progress.steps.append([number, epoch, loss, learning_rate])
        progress.loss_sum += loss
        progress.step += 1

    def _finish_epoch(self, epoch: int, loss: float | None) -> None:
        progress = self.progress
        result = self.group.compute_on_main(lambda: self._evaluate_epoch(epoch))
        record = {"epoch": epoch, "loss": loss, **result.metrics}
        if epoch == 0:
            progress.initial_f1 = result.f1_by_question
        elif progress.initial_f1:
            record["is_worse_than_start"] = is_significantly_worse(result.f1_by_question, progress.initial_f1)
        progress.epochs.append(record)
        progress.step, progress.loss_sum = 0, 0.0
        _log_epoch(record)
        if self.group.is_main:
            self._save_epoch(record, result.predictions)
        self._save_checkpoint()

    def _evaluate_epoch(self, epoch: int) -> DevResult:
        if epoch:
            initial = self.progress.initial_config
            self.validator.calibrate_model(parse_model_config(initial) if initial else None)
        return self.validator.evaluate_dev_set()

    def _save_epoch(self, record: dict[str, Any], predictions: dict[str, str]) -> None:
        # The start's weights stay on disk until the final epoch is known to be no worse.
        can_fall_back = self.config.keep == "last-unless-worse" and "is_worse_than_start" in record
        is_provisional = can_fall_back and not self._is_finished()
        if record is self.kept_epoch and not is_provisional:
            save_model(self.model, self.directory)
        applies = {"last": True, "best": record is self.best_epoch, "start": record["epoch"] == 0}
        for kind in filter(applies.get, applies):
            write_text(self.directory / PREDICTION_FILES[kind], json.dumps(predictions))

    def _save_checkpoint(self) -> None:
        self.progress.seconds = time.monotonic() - self._start_time
        if self.group.is_main:
            if not (self.directory / CONFIG_FILE).exists():  # Resuming rebuilds the network from it.
                save_description(self.model, self.directory)
            if not (self.directory / FINGERPRINTS_FILE).exists():
                write_fingerprints(self._own_fingerprints, self._inherited_fingerprints, self.directory)
            save_checkpoint(
                self.directory / CHECKPOINT_FILE, self.model, self.optimizer.optimizer, self.progress
            )
            write_metrics(self.progress, self.directory)
        self._checkpoint_time = time.monotonic()


def _log_epoch(record: dict[str, Any]) -> None:
    loss = "before training" if record["loss"] is None else f"loss {record['loss']:.3f}"
    message = "Epoch {epoch}: {}, dev EM {exact_match:.2f}, F1 {f1:.2f}"
    if "best_threshold" in record:
        message += ", F1 {best_threshold_f1:.2f} at the best threshold, {best_threshold:.2f}"
    logger.info(message.format(loss, **record))
