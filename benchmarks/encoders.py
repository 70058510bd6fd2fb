"""The frozen encoder of `bert.py`, beside ONNX Runtime, OpenVINO, torchao and transformers.

    python benchmarks/encoders.py [--layers 3] [--passages 24] [--rounds 3] [--cpu-time]

Error is the norm of the difference from fp32 over the norm of the fp32 output, after standardizing each
dimension as a reader's features are. Batch dependence is that measure between a passage encoded alone and
among others. torchao runs only if `--backends` names `torchao-int8`, because it takes minutes on AVX2.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
from measuring import Measurement, measure_call, print_table
from peer_process import BACKENDS, PEER, PeerProcess, start_transformer

from embeddings.encoders.bert import BertEncoder
from embeddings.hub import WEIGHTS_FILE, require_model_file
from embeddings.numerics import select_numerics
from embeddings.pretrained import read_encoder_config
from embeddings.tokenization import SubwordTokenizer
from reader.data.loading import load_examples
from reader.data.splits import limit_questions
from reader.models.windows import WindowSplitter

BATCH_SIZES = (1, 4)
type Encode = Callable[[list[np.ndarray], int], Measurement]
"""Maps sequences and a batch size to a list of [tokens, hidden_size]."""


def load_own_encoder(numerics: str, layer_count: int) -> Encode:
    path, config = require_model_file(PEER, WEIGHTS_FILE), read_encoder_config(PEER, None)
    encoder = BertEncoder(path, config, [layer_count], select_numerics(numerics, "cpu"))

    @torch.no_grad()
    def encode_sequences(sequences: list[np.ndarray], batch_size: int) -> list[np.ndarray]:
        starts = range(0, len(sequences), batch_size)
        return [encoder(sequences[start : start + batch_size]).float().numpy() for start in starts]

    return partial(measure_call, encode_sequences)


def encode_in_peer(
    peer: PeerProcess, backend: str, sequences: list[np.ndarray], batch_size: int
) -> Measurement:
    return peer.call_method("encode_sequences", [ids.tolist() for ids in sequences], backend, batch_size)


def load_sequences(count: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the token ids of `count` passages of SQuAD dev, and of a question about each."""
    examples = limit_questions(load_examples(["squad-dev"]), 10 * count)
    questions = dict(list({example.context: example.question for example in examples}.items())[:count])
    splitter = WindowSplitter(SubwordTokenizer.load_pretrained(PEER), 384, 0)
    return (
        sorted((windows[0].ids for windows in splitter.split_passages(questions).values()), key=len),
        [window.ids for window in splitter.encode_questions(questions.values()).values()],
    )


def compute_error(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.sqrt(np.square((actual - expected) / expected.std(0)).mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--layers", type=int, default=3)
    parser.add_argument("--passages", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--backends", nargs="*", choices=[*BACKENDS, "torchao-int8"], default=BACKENDS, metavar="NAME"
    )
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    arguments = parser.parse_args()
    passages, questions = load_sequences(arguments.passages)
    token_count, automatic = sum(map(len, passages)), select_numerics("auto", "cpu")
    print(f"{arguments.layers} layers of {PEER}, {token_count:,} tokens; {automatic.hardware}")

    with start_transformer(arguments.layers) as peer:
        names = ["fp32", "int8", *(["bf16"] if automatic.dtype == torch.bfloat16 else [])]
        encoders = {f"bert.py-{name}": load_own_encoder(name, arguments.layers) for name in names}
        encoders |= {name: partial(encode_in_peer, peer, name) for name in arguments.backends}
        for encode in encoders.values():
            encode(passages[:1], 1)
        seconds, outputs = defaultdict(list), {}
        for _ in range(arguments.rounds):
            for name, encode in encoders.items():
                for size in BATCH_SIZES:
                    measurement = encode(passages, size)
                    seconds[name, size].append(measurement.get_seconds(arguments.cpu_time))
                    outputs[name, size] = np.concatenate(measurement.result)
                seconds[name, "questions"].append(encode(questions, 1).get_seconds(arguments.cpu_time))

    single, batched = BATCH_SIZES
    print_table(
        [
            "Encoder",
            *(f"Tokens/s, batch of {size}" for size in BATCH_SIZES),
            *("One question, ms", "Error", "Batch dependence"),
        ],
        (
            [
                name,
                *(f"{token_count / median(seconds[name, size]):,.0f}" for size in BATCH_SIZES),
                f"{1000 * median(seconds[name, 'questions']) / len(questions):.1f}",
                f"{compute_error(outputs[name, batched], outputs['bert.py-fp32', single]):.1%}",
                f"{compute_error(outputs[name, batched], outputs[name, single]):.1%}",
            ]
            for name in encoders
        ),
    )


if __name__ == "__main__":
    main()
