"""Synonym variants of a whole training set: speed, coverage, and changes to protected words.

python benchmarks/synonyms.py [--data squad-train] [--limit N] [--methods wordnet nlpaug contextual]
                              [--show N]
"""

import argparse
import re
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from random import Random

from reader.data.loading import load_examples
from reader.variants.augment import augment
from reader.variants.settings import VariantSettings

# Independent of the augmenter's own patterns, so that a gap in those shows up here.
PROTECTED_PATTERNS = {
    "question word": r"(?i)\b(?:wh(?:o|om|ose|at|ich|en|ere|y)|how)\b",
    "number": r"\d+(?:[.,]\d+)*|(?i:\b(?:one|two|three|four|five|six|seven|eight|nine|ten|hundred|thousand"
    r"|million|billion|first|second|third|half)\b)",
    "name": r"(?<=\s)[A-Z]\w*",
    "negation": r"(?i)\b(?:no|not|never|none|nor|neither|without|cannot)\b|n't\b",
}


def has_changed(pattern: str, before: str, after: str) -> bool:
    return re.findall(pattern, before) != re.findall(pattern, after)


def measure_method(method: str, data: str, limit: int | None, show_count: int) -> None:
    examples = load_examples([data])
    if limit:
        examples = Random(0).sample(examples, limit)
    start_time = time.process_time()
    variants = augment(examples, VariantSettings(syn_prob=1, synonyms=method))[len(examples) :]
    seconds = time.process_time() - start_time
    questions = {example.id: example.question for example in examples}
    change_counts = Counter(
        kind
        for variant in variants
        for kind, pattern in PROTECTED_PATTERNS.items()
        if has_changed(pattern, questions[variant.original], variant.question)
    )
    cells = [f"{len(examples):,}", f"{seconds:.1f}", f"{len(variants) / len(examples):.1%}"]
    print(
        "|",
        " | ".join([method, *cells, *(f"{change_counts[kind]:,}" for kind in PROTECTED_PATTERNS)]),
        "|",
        flush=True,
    )
    for variant in Random(0).sample(variants, min(show_count, len(variants))):
        print(questions[variant.original], variant.question, sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="squad-train")
    parser.add_argument("--limit", type=int, help="a random sample of this many questions")
    parser.add_argument("--methods", nargs="+", default=["wordnet", "nlpaug"])
    parser.add_argument("--show", type=int, default=0, help="print this many random variants, for labelling")
    arguments = parser.parse_args()
    columns = [
        "method",
        "questions",
        "CPU seconds",
        "gain a variant",
        *(f"{kind} changed" for kind in PROTECTED_PATTERNS),
    ]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|", flush=True)
    for method in arguments.methods:
        # A process each, so that none finds WordNet loaded and its look-ups cached by another.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(measure_method, method, arguments.data, arguments.limit, arguments.show).result()


if __name__ == "__main__":
    main()
