"""Splits by whole passages: a training subset, a held-out dev set, and the overlap of two sets."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from embeddings.errors import InputError
from reader.data.schema import Example

logger = logging.getLogger(__name__)


class Overlap(NamedTuple):
    """How much of a dev set is also in the training set, ignoring case and whitespace."""

    passages: int
    questions: int
    """Dev questions that training asks of the same passage."""
    dev_passages: int
    dev_questions: int


def limit_questions(examples: Sequence[Example], question_count: int) -> list[Example]:
    """Select whole passages until they hold `question_count` originals, and keep the input order.

    A larger count selects a superset. Variants follow their original, or count as one if it is absent.
    """
    if question_count < 1:
        raise InputError(f"`limit` is {question_count}, which leaves no questions; give 1 or more")
    if question_count >= len(examples):
        return list(examples)
    passages = _list_passages(examples)
    ids = {example.id for example in examples}
    sizes = Counter(
        passage for example, passage in zip(examples, passages, strict=True) if example.original not in ids
    )
    selected = _select_passages(_shuffle_passages(examples, passages, salt="limit"), sizes, question_count)
    return [example for example, passage in zip(examples, passages, strict=True) if passage in selected]


def hold_out(
    examples: Sequence[Example],
    fraction: float = 0.1,
    max_questions: int = 2000,
    seen: Set[str] = frozenset(),
) -> tuple[list[Example], list[Example]]:
    """Split into training and held-out examples that share no passage.

    About `fraction` of the labelled questions are held out, up to about `max_questions`. Variants of
    them are left out of both parts: they would leak into one, and a dev set is never augmented.
    Passages whose fingerprints are in `seen` are held out only if the others are too few to split.
    """
    if not 0 < fraction < 1 or max_questions < 1:
        raise InputError(
            f"`fraction` is {fraction} and `max_questions` is {max_questions}; "
            "give a fraction between 0 and 1, and a count of 1 or more"
        )
    passages = _list_passages(examples)
    pairs = list(zip(examples, passages, strict=True))
    sizes = Counter(passage for example, passage in pairs if example.labelled and example.original is None)
    if len(sizes) < 2:
        raise InputError(
            "cannot hold out a dev set from fewer than two passages with answers; "
            "add passages, or give `dev` a data set"
        )
    order = [
        passage for passage in _shuffle_passages(examples, passages, salt="hold out") if passage in sizes
    ]
    trainable = {passage for example, passage in pairs if example.trainable}
    order.remove(next((passage for passage in reversed(order) if passage in trainable), order[-1]))

    def select_fraction(candidates: list[str], question_count: int) -> set[str]:
        return _select_passages(
            candidates, sizes, max(1, min(max_questions, round(fraction * question_count)))
        )

    selected = select_fraction(order, sizes.total())
    unseen = [passage for passage in order if _hash_passage(passage) not in seen]
    if not selected.isdisjoint(unseen):
        selected.intersection_update(unseen)
    elif len(unseen) > 1:
        selected = select_fraction(unseen[:-1], sum(sizes[passage] for passage in unseen))
    train = [example for example, passage in pairs if passage not in selected]
    held_out = [example for example, passage in pairs if passage in selected and example.original is None]
    if excluded_count := len(examples) - len(train) - len(held_out):
        logger.info("Left out %s variants of held-out questions", f"{excluded_count:,}")
    return train, held_out


def overlap(train: Sequence[Example], dev: Sequence[Example]) -> Overlap:
    train_pairs, dev_pairs = set(_normalize_pairs(train)), _normalize_pairs(dev)
    dev_passages = {passage for passage, _ in dev_pairs}
    return Overlap(
        passages=len(dev_passages & {passage for passage, _ in train_pairs}),
        questions=sum(pair in train_pairs for pair in dev_pairs),
        dev_passages=len(dev_passages),
        dev_questions=len(dev_pairs),
    )


def compute_fingerprints(examples: Sequence[Example]) -> set[str]:
    """Return a short hash of each passage, ignoring case and whitespace. Models store these."""
    return set(map(_hash_passage, _normalize_contexts(examples).values()))


def count_seen_questions(examples: Sequence[Example], seen: Set[str]) -> int:
    return len(select_seen_examples(examples, seen))


def select_seen_examples(examples: Sequence[Example], seen: Set[str]) -> list[Example]:
    """Return the examples whose passage's fingerprint is in `seen`."""
    is_seen = {
        context: _hash_passage(text) in seen for context, text in _normalize_contexts(examples).items()
    }
    return [example for example in examples if is_seen[example.context]]


def _hash_passage(normalized_text: str) -> str:
    return hashlib.blake2b(normalized_text.encode(errors="replace"), digest_size=6).hexdigest()


def _normalize_text(text: str) -> str:
    return " ".join(text.casefold().split())


def _normalize_contexts(examples: Sequence[Example]) -> dict[str, str]:
    return {context: _normalize_text(context) for context in {example.context for example in examples}}


def _normalize_pairs(examples: Sequence[Example]) -> list[tuple[str, str]]:
    normalized = _normalize_contexts(examples)
    return [(normalized[example.context], _normalize_text(example.question)) for example in examples]


def _list_passages(examples: Sequence[Example]) -> list[str]:
    """Return each example's passage. A variant, whose context may differ, takes its original's."""
    normalized = _normalize_contexts(examples)
    context_by_id = {example.id: example.context for example in examples}
    return [
        normalized[
            context_by_id.get(example.original, example.context) if example.original else example.context
        ]
        for example in examples
    ]


def _shuffle_passages(examples: Sequence[Example], passages: list[str], salt: str) -> list[str]:
    """Return the distinct passages, ordered by hash so that every prefix is stratified by title."""

    def hash_to_unit_interval(text: str) -> float:
        return int.from_bytes(hashlib.blake2b(f"{salt}{text}".encode(), digest_size=6).digest()) / 2**48

    articles = defaultdict(list)
    for passage, title in dict(zip(passages, (example.title for example in examples), strict=True)).items():
        articles[title].append(passage)
    position = {
        passage: (rank + hash_to_unit_interval(title)) / len(members)
        for title, members in articles.items()
        for rank, passage in enumerate(sorted(members, key=hash_to_unit_interval))
    }
    return sorted(position, key=position.__getitem__)


def _select_passages(order: Iterable[str], sizes: Counter[str], question_count: int) -> set[str]:
    selected = set()
    for passage in order:
        if question_count <= 0:
            break
        selected.add(passage)
        question_count -= sizes[passage]
    return selected
