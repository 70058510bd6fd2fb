"""The processes that torchrun starts. With one process, every operation here does nothing."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn

from embeddings.numerics import select_device

# The other processes may wait for hours while the main one translates or runs a teacher.
_PROCESS_GROUP_TIMEOUT = timedelta(days=1)


@dataclass(frozen=True)
class ProcessGroup:
    """This process's position among all of them, and among those of its machine."""

    device: torch.device
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def get_shard[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        return items[len(items) * self.rank // self.size : len(items) * (self.rank + 1) // self.size]

    def compute_on_main[Result](self, function: Callable[[], Result]) -> Result:
        """Call `function` in the main process alone, and return its result in all."""
        results: list[Any] = [function() if self.is_main else None]
        if self.size > 1:
            distributed.broadcast_object_list(results)
        return results[0]

    def wait_for_all(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def broadcast_weights(self, network: nn.Module) -> None:
        if self.size > 1:
            for tensor in network.state_dict().values():
                distributed.broadcast(tensor, 0)

    def sum_tensor(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def sum_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Every process must have gradients for the same parameters."""
        if self.size > 1:
            gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
            total = self.sum_tensor(torch.cat([gradient.flatten() for gradient in gradients]))
            for gradient, part in zip(
                gradients, total.split([item.numel() for item in gradients]), strict=True
            ):
                gradient.copy_(part.view(gradient.shape))


@contextmanager
def join_process_group(device_name: str) -> Iterator[ProcessGroup]:
    device = select_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    local_rank, local_size = int(os.environ["LOCAL_RANK"]), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if device.type == "cuda":
        torch.cuda.set_device(device := select_device(local_rank))
    backend = distributed.get_default_backend_for_device(device)
    distributed.init_process_group(backend, timeout=_PROCESS_GROUP_TIMEOUT)
    try:
        yield ProcessGroup(
            device, distributed.get_rank(), distributed.get_world_size(), local_rank, local_size
        )
    finally:
        distributed.destroy_process_group()
