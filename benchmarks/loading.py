"""Time and peak memory of loading SQuAD train, and of files that hold it once and ten times.

    python benchmarks/loading.py [--data NAME_OR_FILE] [--copies 1 10]

Each load runs in a new process. `json.load` on the same file, which checks and repairs nothing, is the floor.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from reader.data.loading import load_examples
from reader.data.writing import write_squad

RSS_UNITS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="squad-train")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    arguments = parser.parse_args()

    print("| Input | Loader | Questions | Seconds | Peak MB |\n|---|---|---|---|---|")
    print_measurement(arguments.data, count_examples, arguments.data)
    with TemporaryDirectory() as directory:
        for copies in arguments.copies:
            path = Path(directory, "copies.json")
            run_in_subprocess(write_copies, arguments.data, copies, path)
            for loader in (count_examples, count_raw_questions):
                print_measurement(f"{copies} x, {path.stat().st_size / 1e6:.0f} MB", loader, str(path))


def write_copies(source: str, copies: int, path: Path) -> None:
    """Each copy has its own ids and contexts, so that the loader can share nothing between them."""
    examples = load_examples([source])
    copied = (
        replace(example, id=f"{example.id}/{copy}", context=f"{example.context} {copy}")
        for copy in range(copies)
        for example in examples
    )
    write_squad(copied, path)


def count_examples(source: str) -> int:
    return len(load_examples([source]))


def count_raw_questions(source: str) -> int:
    with Path(source).open(encoding="utf-8") as file:
        articles = json.load(file)["data"]
    return sum(len(paragraph["qas"]) for article in articles for paragraph in article["paragraphs"])


def measure_loader(loader: Callable[[str], int], source: str) -> tuple[int, float, float]:
    start = time.perf_counter()
    questions = loader(source)
    seconds = time.perf_counter() - start
    return questions, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_UNITS_PER_MEGABYTE


def print_measurement(label: str, loader: Callable[[str], int], source: str) -> None:
    questions, seconds, megabytes = run_in_subprocess(measure_loader, loader, source)
    name = "load_examples" if loader is count_examples else "json.load"
    print(f"| {label} | {name} | {questions:,} | {seconds:.2f} | {megabytes:,.0f} |", flush=True)


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
