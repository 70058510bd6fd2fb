"""Data that finished runs are scored on besides their dev set."""

import hashlib
import json
import logging
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from embeddings.errors import InputError
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.splits import limit_questions
from reader.data.writing import write_squad
from reader.experiments.jobs import compute_data_digests
from reader.experiments.options import create_variant_settings, select_options
from reader.experiments.plan import Options
from reader.experiments.records import strip_directory
from reader.variants.augment import reword_questions

logger = logging.getLogger(__name__)

REWORDED = "reworded"
READING_OPTIONS = ("blank_is_impossible", "columns")


@dataclass(frozen=True)
class ExtraSet:
    """Examples, and where `reader evaluate` finds them."""

    name: str
    source: str
    examples: list[Example]
    """Empty for a reworded set that is not on this machine. Only records have its scores."""
    key: str
    """Identifies its scores in a record."""
    inputs_digest: str = ""
    """Identifies its predictions, which stay valid when the labels change."""
    file_digests: Sequence[str] = ()
    reading_options: Options = field(default_factory=dict)
    origin: str = ""
    """How it was made, for the notes under the table."""


def load_extra_set(source: str, options: Options, name: str | None = None) -> ExtraSet:
    file_digests, options = compute_data_digests([source]), select_options(options, READING_OPTIONS)
    examples = load_examples([source], **options)
    if not any(example.labelled for example in examples):
        raise InputError(f"{source} has no answers to score against; give labelled data")
    inputs_digest = _digest_inputs(examples)
    key = _digest_json([name, inputs_digest, _list_labels(examples)])
    return ExtraSet(name or Path(source).name, source, examples, key, inputs_digest, file_digests, options)


def load_reworded_set(options: Options, question_count: int, directory: Path, *, create: bool) -> ExtraSet:
    """Return part of the dev set with its questions backtranslated, the same for every row and seed."""
    if "dev" not in options:
        raise InputError("there is no dev set to reword; give `dev` or `reworded`")
    dev = load_examples(options["dev"], **select_options(options, READING_OPTIONS))
    originals = limit_questions(dev, question_count)
    settings = replace(create_variant_settings(options), seed=0)
    digest = _digest_inputs(originals, settings.translator, settings.pivots, settings.hops)
    path = directory / "data" / f"reworded-{digest}.json"
    if create and not path.exists():
        (directory / "logs").mkdir(parents=True, exist_ok=True)
        with FileLock(directory / "logs" / f"{path.stem}.lock"):
            if not path.exists():
                logger.info("Rewording %d dev questions into %s", len(originals), path)
                write_squad(reword_questions(originals, settings), path)
    extra_set = load_extra_set(str(path), {}) if path.exists() else ExtraSet(REWORDED, str(path), [], "")
    return replace(
        extra_set,
        name=REWORDED,
        key=_digest_json([digest, _list_labels(originals)]),
        origin=f"reworded by {strip_directory(settings.translator)} through {' '.join(settings.pivots)}",
    )


def _list_labels(examples: Sequence[Example]) -> list[tuple[tuple[str, ...], bool]]:
    return [(example.answers, example.impossible) for example in examples]


def _digest_inputs(examples: Sequence[Example], *parameters: object) -> str:
    return _digest_json([[(item.id, item.question, item.context) for item in examples], parameters])


def _digest_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
