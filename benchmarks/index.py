"""Building, updating, opening and querying an index, at several sizes.

    python benchmarks/index.py [PASSAGE_COUNT ...]

The files are Markdown, each with 20 paragraphs of SQuAD's training set. Past its 19,000 paragraphs they
repeat under new names, so the largest size has a smaller vocabulary than a real collection would.
Each step runs in a new process, with the index in the system's file cache.
"""

import argparse
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched, cycle
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from measuring import measure_seconds, print_measurement

lazy from reader import Reader
lazy from reader.data.loading import load_examples
lazy from reader.documents.loading import parse_document
lazy from reader.documents.passages import create_passages
lazy from reader.retrieval.index.update import update_index

PARAGRAPHS_PER_FILE = 20


def write_collection(directory: Path, passage_count: int, question_count: int) -> list[str]:
    """Write files until they hold `passage_count` passages, and return questions about them."""
    question_by_context = {example.context: example.question for example in load_examples(["squad-train"])}
    directory.mkdir()
    questions: dict[str, None] = {}
    for number, contexts in enumerate(cycle(batched(question_by_context, PARAGRAPHS_PER_FILE, strict=False))):
        path = directory / f"{number:06}.md"
        sections = (f"## Part {part}\n\n{context}\n\n" for part, context in enumerate(contexts, start=1))
        path.write_text("".join(sections), encoding="utf-8")
        questions |= dict.fromkeys(question_by_context[context] for context in contexts)
        passage_count -= len(create_passages(parse_document(path.name, path.read_bytes())))
        if passage_count <= 0:
            break
    return random.Random(0).sample(list(questions), min(question_count, len(questions)))


def time_update(source: Path, index: Path) -> tuple[float, Any]:
    start_time = time.perf_counter()
    summary = update_index([source], index)
    return time.perf_counter() - start_time, summary._asdict()


def time_queries(index: Path, questions: list[str]) -> tuple[float, list[float]]:
    """Return the seconds to open, with the reader already loaded, and to answer each question."""
    reader = Reader.load()
    start_time = time.perf_counter()
    documents = reader.open_index(index)
    open_seconds = time.perf_counter() - start_time
    return open_seconds, [
        measure_seconds(partial(reader.answer, question, documents)) for question in questions
    ]


def measure_peak_memory(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def run_in_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return the result of `function`, and the peak megabytes of its process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(measure_peak_memory, function, *arguments).result()


def measure_index(directory: Path, passage_count: int, question_count: int) -> None:
    source, index = directory / "source", directory / "index"
    questions, _ = run_in_process(write_collection, source, passage_count, question_count + 1)
    (build_seconds, summary), build_megabytes = run_in_process(time_update, source, index)
    print(f"\n{summary['passage_count']:,} passages in {summary['document_count']:,} files")
    print_measurement("Build", build_seconds, "s")
    print_measurement("Peak memory of the build", build_megabytes, "MB")
    for label, path in (("Source files", source), ("Index on disk", index)):
        print_measurement(label, sum(file.stat().st_size for file in path.iterdir()) / 1e6, "MB")

    with (source / "000000.md").open("a", encoding="utf-8") as file:
        file.write("This file was revised.\n")
    (update_seconds, _), update_megabytes = run_in_process(time_update, source, index)
    print_measurement("Update after one file changed", update_seconds, "s")
    print_measurement("Peak memory of the update", update_megabytes, "MB")

    (open_seconds, (first_seconds, *latencies)), megabytes = run_in_process(time_queries, index, questions)
    print_measurement("Open", open_seconds, "s", goal="3")
    print_measurement("First answer, which loads the retrieval models", first_seconds, "s")
    print_measurement(
        f"Median of the next {len(latencies)} answers", 1000 * statistics.median(latencies), "ms", goal="300"
    )
    print_measurement("Peak memory of opening and answering", megabytes, "MB", goal="2,000")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("passage_counts", nargs="*", type=int, default=[1000, 10_000, 100_000])
    parser.add_argument("--question-count", type=int, default=100)
    options = parser.parse_args()
    for count in options.passage_counts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            measure_index(Path(temporary_directory), count, options.question_count)
