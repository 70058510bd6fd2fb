"""Throughput and latency of `reader serve` with 1, 8 and 32 concurrent clients.

    python benchmarks/serving.py [--questions N] [--stories N] [FLAG of reader serve...]

Each client sends its next question when it has the previous answer. The clients share the server's machine.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from measuring import print_measurement

from reader.data.loading import load_examples

CLIENT_COUNTS = (1, 8, 32)


@contextmanager
def run_server(arguments: Sequence[str]) -> Iterator[str]:
    """Yield the host and port of a new server."""
    command = [sys.executable, "-m", "reader", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                if line.startswith("Open "):
                    yield urlsplit(line.split()[1]).netloc
                    return
                print(line, end="", file=sys.stderr)
            raise SystemExit("the server exited before it listened")
        finally:
            server.terminate()


def measure_latency(address: str, body: dict[str, Any]) -> float:
    start_time = time.perf_counter()
    with closing(HTTPConnection(address)) as connection:
        connection.request("POST", "/api/v1/ask", json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
    if response.status != 200:
        raise SystemExit(f"status {response.status}: {content.decode()}")
    return time.perf_counter() - start_time


def measure_workload(label: str, address: str, bodies: Sequence[dict[str, Any]]) -> None:
    """Send the same requests with each client count, after a pass that embeds the served passages."""
    send_request = partial(measure_latency, address)
    with ThreadPoolExecutor(max(CLIENT_COUNTS)) as executor:
        list(executor.map(send_request, bodies))
    print(label)
    for client_count in CLIENT_COUNTS:
        start_time = time.perf_counter()
        with ThreadPoolExecutor(client_count) as executor:
            latencies = list(executor.map(send_request, bodies))
        throughput = len(bodies) / (time.perf_counter() - start_time)
        percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
        print_measurement(f"  {client_count} at a time", throughput, "questions/s")
        print_measurement("    median latency", 1000 * percentiles[49], "ms")
        print_measurement("    95th percentile", 1000 * percentiles[94], "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--questions", type=int, default=128, help="for each client count (default: 128)")
    parser.add_argument("--stories", type=int, default=50, help="NewsQA stories to serve (default: 50)")
    arguments, server_flags = parser.parse_known_args()
    rng = random.Random(0)

    # One question for each paragraph, so that a batch shares no embedding.
    question_by_context = {example.context: example.question for example in load_examples(["squad-dev"])}
    pairs = rng.sample(list(question_by_context.items()), arguments.questions)
    examples = load_examples(["mrqa-newsqa-dev"])
    stories = list(dict.fromkeys(example.context for example in examples))[: arguments.stories]
    questions = [example.question for example in examples if example.context in stories]

    with tempfile.TemporaryDirectory() as directory:
        for index, story in enumerate(stories):
            Path(directory, f"{index}.txt").write_text(story)
        with run_server([directory, *server_flags]) as address:
            bodies = [{"question": question, "documents": [context]} for context, question in pairs]
            measure_workload("A different SQuAD paragraph in each request", address, bodies)
            bodies = [{"question": question} for question in rng.sample(questions, arguments.questions)]
            measure_workload(f"{len(stories)} served NewsQA stories", address, bodies)


if __name__ == "__main__":
    main()
