"""Answers from a directory of documents: `reader.prepare(Path)` beside a Haystack pipeline with the peer.

    python benchmarks/corpus.py BENCHMARK_DIRECTORY [--retriever {bm25,dense}] [--top-k 3]

corpus_scoring.py describes the directory, and peers/haystack_pipeline.py the pipeline. Haystack's answers
are stored, so an interrupted run resumes. Latency is always measured anew, alternating between the two.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from corpus_scoring import CorpusQuestion, compute_corpus_metrics, load_questions
from measuring import measure_call, measure_seconds, print_measurement, print_table
from peer_process import PEERS_DIRECTORY, PeerProcess, download_peer
from prediction_store import compute_digest, predict_resumably
from tqdm import tqdm

from embeddings.hub import require_model_file
from reader import Reader
from reader.asking.documents import Documents

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDER_FILES = (
    *("config.json", "modules.json", "sentence_bert_config.json", "1_Pooling/config.json"),
    *("tokenizer.json", "tokenizer_config.json", "model.safetensors"),
)
GOALS = {
    "top1_accuracy": "80",
    "table_accuracy": "75",
    "recall": "65",
    "precision": "85",
    "false_positive_rate": "10 or less",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark_directory", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--retriever", choices=("bm25", "dense"), default="bm25", help="Haystack's")
    parser.add_argument("--top-k", type=int, default=3, help="passages that Haystack retrieves and reads")
    parser.add_argument("--questions", type=int, help="score a seeded sample of this size")
    parser.add_argument("--timed-questions", type=int, default=20)
    parser.add_argument("--commands", type=int, default=3, help="runs of `reader ask` to time")
    parser.add_argument(
        "--lazy", action="store_true", help="score the documents as `reader ask` opens them, not prepared"
    )
    return parser.parse_args()


def start_haystack(retriever: str, top_k: int) -> PeerProcess:
    embedder_directory = None
    if retriever == "dense":
        paths = [require_model_file(EMBEDDER, name) for name in EMBEDDER_FILES]
        embedder_directory = str(paths[0].parent)
    return PeerProcess(
        "haystack_pipeline",
        "HaystackPipeline",
        reader_directory=str(download_peer()),
        embedder_directory=embedder_directory,
        top_k=top_k,
    )


def predict_with_haystack(
    haystack: PeerProcess, settings: tuple[str, int], directory: Path, questions: list[str]
) -> list[tuple[str, float]]:
    """Return the stored answers of the pipeline with these `settings`, after computing the missing ones."""
    sources = [PEERS_DIRECTORY / "haystack_pipeline.py", PEERS_DIRECTORY / "requirements.txt"]
    documents_digest = compute_digest(paths=directory.rglob("*"))
    predictions = predict_resumably(
        "Haystack",
        compute_digest(settings, download_peer().name, documents_digest, paths=sources),
        questions,
        lambda chunk: [haystack.call_method("answer_question", question).result for question in chunk],
        chunk_size=4,
    )
    return [predictions[question] for question in questions]


def answer_question(reader: Reader, documents: Documents, question: str) -> tuple[str, float]:
    return next(((answer.text, answer.score) for answer in reader.answer(question, documents)), ("", 0.0))


def run_ask_command(question: str, directory: Path, model: str) -> None:
    """Run `reader ask` in a new process, with no index and an empty feature cache."""
    with tempfile.TemporaryDirectory() as cache_directory:
        subprocess.run(
            [sys.executable, "-m", "reader", "ask", question, directory, "--model", model, "--json"],
            env=os.environ | {"READER_CACHE": cache_directory},
            stdout=subprocess.DEVNULL,
            check=True,
        )


def print_accuracy(
    questions: list[CorpusQuestion], ours: list[tuple[str, float]], theirs: list[tuple[str, float]]
) -> None:
    our_metrics, their_metrics = (
        compute_corpus_metrics(questions, predictions) for predictions in (ours, theirs)
    )
    print_table(
        ["Percent", "Reader", "Haystack", "Goal"],
        (
            [name, f"{value:.1f}", f"{their_metrics[name]:.1f}", GOALS.get(name, "")]
            for name, value in our_metrics.items()
        ),
    )
    lead = our_metrics["top1_accuracy"] - their_metrics["top1_accuracy"]
    print_measurement("Top-1 accuracy above Haystack's", lead, "points", "15")


def main() -> None:
    arguments = parse_arguments()
    directory, questions = (
        arguments.benchmark_directory / "docs",
        load_questions(arguments.benchmark_directory),
    )
    Random(0).shuffle(questions)
    questions = questions[: arguments.questions]
    texts = [question.question for question in questions]
    reader = Reader.load(arguments.model)
    print(f"{reader.model.numerics.hardware}, {reader.model.numerics.name}; {len(questions)} questions")
    print(f"Haystack reads the top {arguments.top_k} passages of its {arguments.retriever} retriever")

    with start_haystack(arguments.retriever, arguments.top_k) as haystack:
        indexing = haystack.call_method("index_directory", str(directory))
        print_measurement(f"Haystack, indexing {indexing.result:,} passages", indexing.wall_seconds, "s")
        preparing = measure_call(partial(reader.prepare, directory, lazy=arguments.lazy))
        print_measurement("Reader, prepare", preparing.wall_seconds, "s")
        ask_reader = partial(measure_call, answer_question, reader, preparing.result)
        ask_haystack = partial(haystack.call_method, "answer_question")

        # Timed first, so that no memoized result of an earlier call helps. The first call loads the models.
        latencies = [
            (ask_reader(text).wall_seconds, ask_haystack(text).wall_seconds)
            for text in [texts[-1], *texts[: arguments.timed_questions]]
        ]
        their_predictions = predict_with_haystack(
            haystack, (arguments.retriever, arguments.top_k), directory, texts
        )
    our_predictions = [ask_reader(text).result for text in tqdm(texts, desc="Reader", unit="question")]
    print_accuracy(questions, our_predictions, their_predictions)

    ours, theirs = map(median, zip(*latencies[1:], strict=True))
    print_measurement(f"Reader, median latency of {len(latencies) - 1} questions", 1000 * ours, "ms")
    print_measurement("Haystack, the same", 1000 * theirs, "ms")
    print_measurement("  ratio", ours / theirs, "", "0.5 or less")
    if arguments.commands:
        seconds = measure_seconds(
            partial(run_ask_command, texts[0], directory, arguments.model), arguments.commands
        )
        print_measurement(
            "`reader ask` with no index, start-up included", seconds, "s", "4 on two Zen 5 cores"
        )


if __name__ == "__main__":
    main()
