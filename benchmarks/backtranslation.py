"""Sampled round trips a second: this project's translation beside transformers' `generate`.

python benchmarks/backtranslation.py [--translator google/flan-t5-base] [--pivot fr] [--sentences 128]

Both get the same model, sentences, sampling settings and cores. Loading the models is not timed for
`generate`; for CTranslate2, which loads one for each batch, it is. No translation comes from a cache.
"""

import argparse
import secrets
from collections.abc import Callable
from functools import partial
from itertools import batched
from random import Random

import torch
from measuring import measure_seconds
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from augmentation.decoding import TEMPERATURE, TOP_K, get_max_decoding_length
from augmentation.round_trips import (
    SENTENCES_PER_BATCH,
    RoundTripRequest,
    RoundTripSampler,
    get_default_worker_count,
)
from augmentation.segmentation import split_segments
from augmentation.translation import Direction, find_translator
from reader.data.loading import load_examples
from reader.utils.directories import get_cache_directory
from reader.utils.memory import configure_allocator

GENERATE_BATCH_SIZE = 32


def sample_sentences(data: str, count: int) -> list[str]:
    contexts = {example.context for example in load_examples([data])}
    segments = {context[start:end] for context in contexts for start, end in split_segments(context)}
    return Random(0).sample(sorted(segments), count)


def load_generate_function(direction: Direction, dtype: torch.dtype) -> Callable[[list[str]], list[str]]:
    tokenizer = AutoTokenizer.from_pretrained(direction.model)
    model = AutoModelForSeq2SeqLM.from_pretrained(direction.model, dtype=dtype)

    def translate_texts(texts: list[str]) -> list[str]:
        inputs = tokenizer([direction.prompt + text for text in texts], padding=True, return_tensors="pt")
        max_new_tokens = get_max_decoding_length(inputs["input_ids"].shape[1])
        sampling = {"do_sample": True, "num_beams": 1, "top_k": TOP_K, "temperature": TEMPERATURE}
        output = model.generate(**inputs, **sampling, max_new_tokens=max_new_tokens)
        return tokenizer.batch_decode(output, skip_special_tokens=True)

    return translate_texts


def generate_round_trips(functions: list[Callable[[list[str]], list[str]]], sentences: list[str]) -> None:
    ordered = sorted(sentences, key=len)
    translate_forward, translate_backward = functions
    for batch in batched(ordered, GENERATE_BATCH_SIZE, strict=False):
        translate_backward(translate_forward(list(batch)))


def report_throughput(name: str, round_trip_count: int, function: Callable[[], object]) -> None:
    elapsed = measure_seconds(function)
    print(f"| {name} | {round_trip_count} | {elapsed:.1f} | {round_trip_count / elapsed:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--translator", default="google/flan-t5-base", help="a T5 model, or opus-mt")
    parser.add_argument("--pivot", default="fr")
    parser.add_argument("--data", default="robustqa-ood-train")
    parser.add_argument("--sentences", type=int, default=128)
    parser.add_argument("--dtypes", nargs="*", default=["float32"], help="for `generate`")
    arguments = parser.parse_args()
    configure_allocator()
    sentences = sample_sentences(arguments.data, arguments.sentences)
    translator = find_translator(arguments.translator)

    def translate_texts(texts: list[str], sample_count: int) -> None:
        seed = secrets.randbits(63)  # Nothing is cached under a new seed.
        sampler = RoundTripSampler(
            translator, get_cache_directory(), seed, get_default_worker_count(), configure_allocator
        )
        sampler.sample_round_trips(
            [RoundTripRequest(text, arguments.pivot, 0, sample_count) for text in texts]
        )

    # Converts the model and starts every worker.
    translate_texts(
        [f"Hello {number}." for number in range(SENTENCES_PER_BATCH * get_default_worker_count())],
        sample_count=1,
    )
    print("| method | round trips | seconds | a second |\n|---|---|---|---|")
    report_throughput("CTranslate2, int8", len(sentences), partial(translate_texts, sentences, 1))
    report_throughput(
        "the same, three samples per pivot translation",
        3 * len(sentences),
        partial(translate_texts, sentences, 3),
    )
    torch.manual_seed(0)
    for dtype in arguments.dtypes:
        functions = [
            load_generate_function(direction, getattr(torch, dtype))
            for direction in translator.get_directions(arguments.pivot)
        ]
        report_throughput(
            f"`generate`, {dtype}", len(sentences), partial(generate_round_trips, functions, sentences)
        )


if __name__ == "__main__":
    main()
