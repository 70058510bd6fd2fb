"""Questions answered a second on SQuAD dev, with and without the rescorer, beside the peer's fastest form.

    python benchmarks/answering.py [MODEL] [--questions 1000] [--out speed.json]

Trials select a few forms of the peer, each a backend and a batch size, and the fastest in each case counts.
All systems take turns on each part of the sample, so that a change in the machine's load affects all alike.
None has a cache, and each tokenizes raw text and searches spans.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from measuring import Measurement, measure_call, print_measurement, print_table
from peer_process import BACKENDS, PEER, PeerProcess, start_transformer

from reader import Reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.splits import limit_questions
from reader.evaluation.metrics import compute_scores
from reader.utils.filesystem import write_json

SHARED, SINGLE, DOZEN = (
    "Five questions a passage",
    "One question a passage",
    "One call over 12 prepared passages",
)
GOALS = {("default", SHARED): "2", ("rescore=False", SHARED): "4", ("default", DOZEN): "8"}
_PASSAGES_PER_ROUND = 48
_TRIAL_PAIR_COUNT = 12
_BATCH_SIZES = (1, 2, 4, 8, 16)
_CONTENDER_RATIO = 2.0  # Batching gains less, so a backend further behind cannot become the fastest.
_FINALIST_COUNT = 3  # A trial is too short to rank close backends on a shared machine.

type Pairs = Sequence[tuple[str, str]]
type PeerForm = tuple[str, int]
"""A backend and a batch size."""


class System(NamedTuple):
    """The two timed calls of a reader."""

    answer_pairs: Callable[[Pairs], Measurement]
    """Its result has each pair's answer text."""
    answer_over_passages: Callable[[str, tuple[str, ...]], Measurement]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="bundled")
    parser.add_argument("--questions", type=int, default=1000)
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS, metavar="NAME")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    parser.add_argument("--out", type=Path, metavar="FILE", help="JSON for frontier.py")
    return parser.parse_args()


def create_reader_system(reader: Reader) -> System:
    def answer_pairs(pairs: Pairs) -> list[str]:
        return [answers[0].text if answers else "" for answers in reader.answer_many(pairs)]

    return System(
        partial(measure_call, answer_pairs),
        lambda question, passages: measure_call(reader.answer, question, reader.prepare(passages)),
    )


def create_peer_system(peer: PeerProcess, backend: str, batch_size: int) -> System:
    def answer_pairs(pairs: Pairs) -> Measurement:
        measurement = peer.call_method("answer_pairs", pairs, backend, batch_size)
        return measurement._replace(result=[text for text, *_ in measurement.result])

    return System(
        answer_pairs, lambda question, passages: answer_pairs([(question, text) for text in passages])
    )


def tune_peer(peer: PeerProcess, backends: list[str], pairs: Pairs, use_cpu_time: bool) -> list[PeerForm]:
    """Return each contending backend with its best batch size on `pairs`, fastest first."""

    def measure_rate(backend: str, batch_size: int, trial: Pairs) -> float:
        measurement = peer.call_method("answer_pairs", trial, backend, batch_size)
        rate = len(trial) / measurement.get_seconds(use_cpu_time)
        print_measurement(
            f"  {backend}, {len(trial)} questions in batches of {batch_size}", rate, "questions/s"
        )
        return rate

    screening_rates = {}
    for backend in backends:
        peer.call_method("answer_pairs", pairs[:2], backend, 1)  # Exports, loads and warms up.
        screening_rates[backend] = measure_rate(backend, 1, pairs[:: max(1, len(pairs) // _TRIAL_PAIR_COUNT)])
    results = [
        max(
            (measure_rate(backend, batch_size, pairs[: 3 * _TRIAL_PAIR_COUNT]), backend, batch_size)
            for batch_size in _BATCH_SIZES
        )
        for backend, rate in screening_rates.items()
        if rate * _CONTENDER_RATIO >= max(screening_rates.values())
    ]
    return [(backend, batch_size) for _, backend, batch_size in sorted(results, reverse=True)]


def list_pairs(examples: Sequence[Example]) -> Pairs:
    return [(example.question, example.context) for example in examples]


def run_rounds(
    systems: dict[str, System], examples: list[Example], use_cpu_time: bool
) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Return each system's questions a second in each case, and its F1 on `examples`."""
    passages = defaultdict(list)
    for example in examples:
        passages[example.context].append(example)
    seconds, counts, predictions = defaultdict(float), defaultdict(int), defaultdict(dict)

    def record_call(name: str, case: str, count: int, measurement: Measurement) -> list[str]:
        seconds[name, case] += measurement.get_seconds(use_cpu_time)
        counts[name, case] += count
        return measurement.result

    for groups in batched(passages.values(), _PASSAGES_PER_ROUND, strict=False):
        shared, single = [example for group in groups for example in group], [group[0] for group in groups]
        for name, system in systems.items():
            texts = record_call(name, SHARED, len(shared), system.answer_pairs(list_pairs(shared)))
            predictions[name].update(zip((example.id for example in shared), texts, strict=True))
        for name, system in systems.items():
            record_call(name, SINGLE, len(single), system.answer_pairs(list_pairs(single)))
        for dozen in zip(*[iter(single)] * 12, strict=False):
            texts = tuple(example.context for example in dozen)
            for name, system in systems.items():
                record_call(name, DOZEN, 1, system.answer_over_passages(dozen[0].question, texts))
    rates = defaultdict(dict)
    for (name, case), count in counts.items():
        rates[name][case] = count / seconds[name, case]
    return rates, {name: compute_scores(examples, texts).f1 for name, texts in predictions.items()}


def main() -> None:
    arguments = parse_arguments()
    examples = limit_questions(load_examples(["squad-dev"]), arguments.questions)
    readers = {
        "default": Reader.load(arguments.model),
        "rescore=False": Reader.load(arguments.model, rescore=False),
    }
    numerics, pairs = readers["default"].model.numerics, list_pairs(examples)
    clock = "CPU time" if arguments.cpu_time else "wall time"
    print(f"{numerics.hardware}, {numerics.name}, {clock}")
    print(f"{len(pairs):,} questions on {len({text for _, text in pairs})} passages. The peer is {PEER}:")
    with start_transformer() as peer:
        finalists = tune_peer(peer, arguments.backends, pairs, arguments.cpu_time)[:_FINALIST_COUNT]
        # Distinct passages differ in length, so smaller batches suit them.
        dozen = list({pair[1]: pair for pair in pairs}.values())[:12]
        finalists += tune_peer(peer, [name for name, _ in finalists], dozen, arguments.cpu_time)[:1]
        forms = {"{}, batch {}".format(*form): form for form in finalists}
        systems = {name: create_peer_system(peer, *form) for name, form in forms.items()}
        for name, reader in readers.items():
            systems[name] = create_reader_system(reader)
            systems[name].answer_pairs(pairs[:_TRIAL_PAIR_COUNT])  # Loads the encoders.
        rates, f1_scores = run_rounds(systems, examples, arguments.cpu_time)
    fastest = max(forms, key=lambda name: rates[name][SHARED])
    peer_rates = {case: max(rates[name][case] for name in forms) for case in rates[fastest]}

    def format_rate(name: str, case: str) -> str:
        goal = f", goal {GOALS[name, case]}x" if (name, case) in GOALS else ""
        return f"{rates[name][case]:.1f} ({rates[name][case] / peer_rates[case]:.2f}x{goal})"

    rows = [[case, *(format_rate(name, case) for name in systems)] for case in peer_rates]
    rows.append(["F1 on this sample", *(f"{f1_scores[name]:.1f}" for name in systems)])
    print_table(["Questions a second", *systems], rows)
    if arguments.out:
        conditions = {"hardware": numerics.hardware, "numerics": numerics.name, "clock": clock}
        backend, batch_size = forms[fastest]
        peer_form = {"peer": PEER, "peer_backend": backend, "peer_batch_size": batch_size}
        results = {
            "questions": len(pairs),
            "rates": {"peer": peer_rates} | {name: rates[name] for name in readers},
            "f1": {"peer": f1_scores[fastest]} | {name: f1_scores[name] for name in readers},
        }
        write_json(arguments.out, conditions | peer_form | results)


if __name__ == "__main__":
    main()
