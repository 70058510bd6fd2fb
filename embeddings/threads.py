"""Two independent tasks at a time, each on half of torch's threads.

The threads of one operator meet at a barrier when it ends, which an LSTM does at every token, so a core that
is briefly busy stalls them all. Independent tasks meet only once.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from threading import Barrier, current_thread, main_thread

import torch


@cache
def _start_workers(thread_count: int) -> ThreadPoolExecutor:
    """The workers live as long as the process, because each keeps its own compiled kernels."""
    executor, barrier = ThreadPoolExecutor(2), Barrier(2)

    def halve_thread_count() -> None:
        torch.get_num_threads()  # A thread's first call adopts the process's default count.
        torch.set_num_threads(thread_count // 2)
        barrier.wait()

    caller_count = torch.get_num_threads()
    wait([executor.submit(halve_thread_count) for _ in range(2)])
    torch.set_num_threads(caller_count)  # The workers have changed that default too.
    return executor


class TaskPool:
    """Its `size` is 1, and tasks run in the calling thread, unless torch's threads divide evenly."""

    def __init__(self, *, is_enabled: bool) -> None:
        self._thread_count = torch.get_num_threads()
        self.size = 2 if is_enabled and self._thread_count % 2 == 0 else 1

    @contextmanager
    def divide_threads(self) -> Iterator[None]:
        """Give the caller a worker's count too, because its idle threads would spin."""
        # New threads inherit the count, so if they all halved it, a busy server's would decay to one.
        if self.size == 1 or current_thread() is not main_thread():
            yield
            return
        torch.set_num_threads(self._thread_count // self.size)
        try:
            yield
        finally:
            torch.set_num_threads(self._thread_count)

    def map_tasks[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        if self.size == 1:
            return list(map(function, tasks))
        try:
            futures = [_start_workers(self._thread_count).submit(function, task) for task in tasks]
        except RuntimeError:  # Executors refuse tasks once the main thread has ended, but others may run on.
            return list(map(function, tasks))
        wait(futures)
        return [future.result() for future in futures]
