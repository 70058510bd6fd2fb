"""What the speed benchmarks share."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

CHECKOUT = Path(__file__).parent.parent
CACHE_DIRECTORY = user_cache_path("bilstm-reader") / "benchmarks"
"""The peers' environment, exported models and stored predictions. All can be computed again."""


class Measurement(NamedTuple):
    """One call's result and duration."""

    result: Any
    wall_seconds: float
    cpu_seconds: float

    def get_seconds(self, use_cpu_time: bool) -> float:
        return self.cpu_seconds if use_cpu_time else self.wall_seconds


def measure_call(function: Callable[..., object], *arguments: Any) -> Measurement:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return Measurement(result, time.perf_counter() - start_time, time.process_time() - start_cpu_time)


def measure_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the median time of `function`."""
    return sorted(measure_call(function).wall_seconds for _ in range(repeats))[repeats // 2]


def measure_command(command: str, directory: str, checkout: Path = CHECKOUT) -> tuple[float, float]:
    """Return the seconds and peak megabytes of `reader COMMAND`, whose feature cache is in `directory`."""
    environment = os.environ | {"READER_CACHE": f"{directory}/cache", "PYTHONPATH": str(checkout.resolve())}
    arguments = [sys.executable, "-m", "reader", *shlex.split(command)]
    start_time = time.perf_counter()
    process = subprocess.Popen(
        arguments, cwd=directory, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - start_time, usage.ru_maxrss / 1e3


def print_measurement(label: str, value: float, unit: str = "", goal: str = "") -> None:
    print(
        f"{label:<66}{value:>10,.{0 if value >= 1000 else 2}f} {unit:<13}{goal and f'goal: {goal}'}",
        flush=True,
    )


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Print a Markdown table."""
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|", flush=True)
    print()
