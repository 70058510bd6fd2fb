"""One step of training, on one process or several."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from embeddings.cache import DiskCache
from embeddings.registry import list_plugin_names
from embeddings.threads import TaskPool
from reader.models.batches import collate_pairs, collect_windows, pad_arrays
from reader.models.bilstm import BiLSTMReader
from reader.models.layers import DROPOUT_GENERATOR
from reader.models.model import Model
from reader.models.windows import Window
from reader.training.config import TrainingConfig
from reader.training.dataset import TrainingInstance
from reader.training.distributed import ProcessGroup

_WARMUP_STEPS = 40
_CPU_MICROBATCH_TOKENS = 16384  # A larger batch accumulates gradients over parts, which bounds memory.

type Features = Mapping[Window, np.ndarray]


class _Microbatch(NamedTuple):
    instances: Sequence[TrainingInstance]
    generator: torch.Generator | None


def _fork_generator() -> torch.Generator:
    return torch.Generator().manual_seed(int(torch.randint(2**31, ())))


def _is_thread_safe(model: Model) -> bool:
    """A transformer's dropout uses the global generator, and a plug-in may use it or keep state."""
    return (
        model.numerics.device.type == "cpu"
        and isinstance(model.network, BiLSTMReader)
        and not any(part["name"] in list_plugin_names() for part in model.config.embedding_parts)
    )


class SpanOptimizer:
    """Minimizes the cross-entropy of starts and ends. Each process takes its own shard of every batch."""

    def __init__(
        self, model: Model, config: TrainingConfig, group: ProcessGroup, cache: DiskCache | None
    ) -> None:
        self.model, self.config, self.group, self.cache = model, config, group, cache
        self._parameters = list(model.network.train().parameters())
        self._trainable = [parameter for parameter in self._parameters if parameter.requires_grad]
        self._pool = TaskPool(is_enabled=_is_thread_safe(model))
        self.optimizer = torch.optim.AdamW(
            self._parameters,
            lr=config.learning_rate,
            betas=(0.9, config.beta2),
            weight_decay=config.weight_decay,
            fused=True,
        )

    def compute_learning_rate(self, step: int, total_steps: int) -> float:
        if self.config.schedule == "constant":
            return self.config.learning_rate
        warmup = (step + 1) / min(_WARMUP_STEPS, 1 + total_steps // 10)
        return self.config.learning_rate * min(warmup, 1 - step / total_steps)

    def train_batch(self, batch: Sequence[TrainingInstance], step: int, total_steps: int) -> Tensor:
        """Update the weights, and return this process's part of the batch's mean loss."""
        if not self.model.network.training:
            self.model.network.train()
        # Seeding dropout by the step leaves no generator state for a checkpoint to keep.
        torch.manual_seed(hash((self.config.variants.seed, step, self.group.rank)) % 2**32)
        shard = self.group.get_shard(batch)
        # A process with an empty shard still needs gradients, of zero, to take part in their sum.
        instances, weight = (shard, 1 / len(batch)) if shard else (batch[:1], 0.0)
        with self._pool.divide_threads():
            loss = self._accumulate_gradients(instances, weight)
            self.group.sum_gradients(self._parameters)
            torch.nn.utils.clip_grad_norm_(self._parameters, self.config.clip)
            self.optimizer.param_groups[0]["lr"] = self.compute_learning_rate(step, total_steps)
            self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def _accumulate_gradients(self, instances: Sequence[TrainingInstance], weight: float) -> Tensor:
        """Return the loss. Gradients are summed in a fixed order, so that a seed repeats exactly."""
        features, losses = self.model.get_features(collect_windows(instances), self.cache), []
        compute_gradients = partial(self._compute_gradients, features, weight)
        for microbatches in batched(self._split_batch(instances), self._pool.size, strict=False):
            for loss, gradients in self._pool.map_tasks(compute_gradients, microbatches):
                losses.append(loss)
                for parameter, gradient in zip(self._trainable, gradients, strict=True):
                    if gradient is not None:
                        # Never `gradient` itself, which two biases may share and clipping would scale twice.
                        if parameter.grad is None:
                            parameter.grad = torch.zeros_like(parameter)
                        parameter.grad += gradient
        return torch.stack(losses).sum()

    def _split_batch(self, instances: Sequence[TrainingInstance]) -> list[_Microbatch]:
        size, pool_size = len(instances), self._pool.size
        if self.model.numerics.device.type == "cpu":
            size = ceil(min(size, _CPU_MICROBATCH_TOKENS / len(instances[0].passage)) / pool_size)
        return [
            _Microbatch(part, _fork_generator() if pool_size > 1 else None)
            for part in batched(instances, size, strict=False)
        ]

    def _compute_gradients(
        self, features: Features, weight: float, microbatch: _Microbatch
    ) -> tuple[Tensor, Sequence[Tensor | None]]:
        with DROPOUT_GENERATOR.set(microbatch.generator):
            loss = self._compute_loss_sum(microbatch.instances, features) * weight
        return loss.detach(), torch.autograd.grad(loss, self._trainable, allow_unused=True)

    def _compute_loss_sum(self, instances: Sequence[TrainingInstance], features: Features) -> Tensor:
        device = self.model.numerics.device
        batch = collate_pairs(instances, features, device)
        target_count = max(len(instance.positions) for instance in instances)
        positions = pad_arrays(
            [instance.positions for instance in instances], target_count, device
        ).mT  # [N, 2, K]
        weights = pad_arrays([instance.weights for instance in instances], target_count, device).mT
        with self.model.numerics.enable_autocast():
            logits = self.model.network(batch)
        return -(logits.log_softmax(2).gather(2, positions) * weights).sum()
