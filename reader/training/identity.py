"""What makes a run the same run: its options and the content of its inputs, whatever their paths."""

import hashlib
import inspect
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from embeddings.digests import get_cached_digest
from embeddings.errors import MissingFileError
from embeddings.registry import (
    get_embedding_class,
    is_local_encoder,
    list_plugin_names,
    split_embedding_names,
)
from reader.data.schema import Example
from reader.data.sources import compute_content_digest, find_files
from reader.models.directory import FORMAT_VERSION, check_format_version, find_model_directory
from reader.models.migration import migrate_run_identity
from reader.training.config import TrainingConfig
from reader.training.presets import INHERITED_OPTIONS
from reader.variants.registry import get_transform

STORED_OPTIONS = (
    *("seed", "syn_prob", "synonyms", "backtranslate", "translator", "pivots", "hops"),
    *("translate_questions", "embedding", "tokenizer", "glove", "layer", "vocabulary", "recipe"),
    *("architecture", "depth", "hidden", "init", "reinit_layers", "train", "dev", "blank_is_impossible"),
    *("limit", "window", "stride", "negatives", "teacher", "epochs", "batch_size", "learning_rate"),
    *("schedule", "weight_decay", "beta2", "clip", "dropout", "patience", "keep", "numerics", "alignment"),
    *("question_pooling", "match_features", "max_answer_tokens", "freeze_embeddings", "transform"),
    *("columns", "variant_sampling", "rescorer", "rescore"),
)
"""The keys of run.json's options. `device` is not one, so that a run can move between machines."""


@dataclass(frozen=True)
class RunIdentity:
    """The contents of run.json."""

    options: dict[str, Any]
    digests: dict[str, list[str]]
    """The SHA-256 of each input, by the option that names it."""
    format_version: int = FORMAT_VERSION
    content_digest_by_file_digest: dict[str, str] = field(default_factory=dict, compare=False)
    """Format 1 stored the digest of a gzip, not of its content. Not stored."""

    @property
    def run_name(self) -> str:
        """A directory name that differs whenever the identity does."""
        options = self.options
        digests = {name: self.digests[name] for name in _list_compared_inputs(self)}
        compared = _get_compared_options(self)
        if not options["rescore"]:  # Such a run keeps the name that format 2 gave it.
            del compared["rescore"], compared["rescorer"]
        content = json.dumps([compared, digests], sort_keys=True)
        parts = [
            options["recipe"] if options["architecture"] == "bilstm" else options["architecture"],
            Path(options["embedding"]).name,
            f"layer{'_'.join(map(str, options['layer']))}" if options["layer"] else "",
            f"syn{options['syn_prob']:g}" if options["syn_prob"] else "",
            f"bt{options['backtranslate']}" if options["backtranslate"] else "",
            f"limit{options['limit']}" if options["limit"] else "",
            f"seed{options['seed']}",
            hashlib.sha256(content.encode()).hexdigest()[:10],
        ]
        return re.sub(r"[^\w.-]", "_", "-".join(filter(None, parts)))

    def serialize_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "options": self.options, "digests": self.digests}

    def list_differences(self, stored: RunIdentity) -> list[str]:
        """Describe how the `stored` run differs from this one; empty if it is the same run."""
        options, stored_options = _get_compared_options(self), _get_compared_options(stored)
        if stored.format_version == 1:  # The same command had other defaults then.
            options["variant_sampling"] = "all"
            options["keep"] = options["keep"].removesuffix("-unless-worse")
        if stored.format_version < 3 and not options["rescorer"]:  # No `init` had a rescorer to inherit then.
            options["rescore"] = False
        differences = [
            f"`{name}` was {stored.options[name]}"
            for name, value in stored_options.items()
            if options.get(name, value) != value
        ]
        aliases = self.content_digest_by_file_digest
        return differences or [
            f"the content of `{name}` differs"
            for name in _list_compared_inputs(self)
            if [aliases.get(digest, digest) for digest in stored.digests.get(name, ())] != self.digests[name]
        ]


def parse_identity(stored: dict[str, Any], path: Path) -> RunIdentity:
    """Return the identity in the JSON object that was read from `path`, of any released format."""
    check_format_version(stored.get("format_version", 1), path)
    stored = migrate_run_identity(stored)
    options = {name: stored["options"][name] for name in STORED_OPTIONS}
    return RunIdentity(options, dict(stored["digests"]), stored["format_version"])


def compute_identity(config: TrainingConfig) -> RunIdentity:
    all_options = config.get_options()
    options = {name: all_options[name] for name in STORED_OPTIONS}
    digests: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    for name in ("train", "dev"):
        sources, examples = partition_data(options[name])
        pairs = [_digest_data_file(file.path) for file in find_files(sources)[0]]
        aliases |= dict(pairs)
        digests[name] = [content_digest for _, content_digest in pairs]
        if examples:
            options[name] = [*sources, f"<{len(examples)} examples>"]
            digests[name].append(_digest_examples(examples))
    if config.glove:
        if not Path(config.glove).is_file():
            raise MissingFileError(f"`glove` {config.glove} is not a file; check the path")
        digests["glove"] = [get_cached_digest(Path(config.glove))]
    for name in ("init", "teacher", "rescorer"):
        if options[name] and (directory := find_model_directory(options[name])):
            digests[name] = _digest_weights(directory)
    embeddings = [] if config.init else split_embedding_names(config.model.embedding)
    plugins = [get_embedding_class(name) for name in embeddings if name in list_plugin_names()]
    digests["embedding"] = [
        *(digest for name in embeddings if is_local_encoder(name) for digest in _digest_weights(Path(name))),
        *map(_digest_source_code, plugins),
    ]
    transforms = [
        transform for name in config.variants.transform if callable(transform := get_transform(name))
    ]
    digests["transform"] = list(map(_digest_source_code, transforms))
    return RunIdentity(
        json.loads(json.dumps(options)),
        {name: values for name, values in digests.items() if values},
        content_digest_by_file_digest=aliases,
    )


def partition_data(items: Sequence[str | Example]) -> tuple[list[str], list[Example]]:
    """Separate the names and paths of `train` or `dev` from its ready examples."""
    sources = [item for item in items if isinstance(item, str)]
    return sources, [item for item in items if isinstance(item, Example)]


def _list_compared_inputs(identity: RunIdentity) -> list[str]:
    """The bundled weights change between releases, and a stored run must outlive them."""
    return [name for name in identity.digests if identity.options[name] != "bundled"]


def _get_compared_options(identity: RunIdentity) -> dict[str, Any]:
    """Return the options without the spelling of any path that has a digest, and without what `init` sets."""
    options = dict(identity.options)
    for name in _list_compared_inputs(identity):
        if name == "embedding":
            options[name] = [
                "<path>" if Path(part).is_absolute() else part for part in options[name].split("+")
            ]
        elif name != "transform":
            options[name] = "<path>"
    if options["init"]:
        options = {name: value for name, value in options.items() if name not in INHERITED_OPTIONS}
    # 1 and 1.0 are the same option, but not the same JSON.
    return {name: float(value) if type(value) is int else value for name, value in options.items()}


def _digest_weights(directory: Path) -> list[str]:
    paths = sorted(directory.glob("model*.safetensors"))
    return [get_cached_digest(path) for path in paths]


def _digest_data_file(path: Path) -> tuple[str, str]:
    """Return the digests of the file and of its unpacked content."""
    return get_cached_digest(path), get_cached_digest(path, compute_content_digest)


def _digest_examples(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for item in examples:
        fields = (item.id, item.question, item.context, item.answers, item.spans, item.impossible)
        digest.update(json.dumps([*fields, item.dataset, item.title, item.original]).encode())
    return digest.hexdigest()


def _digest_source_code(plugin: Any) -> str:
    """An edited plug-in makes another run. One typed at a prompt has no source, and counts by name alone."""
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(plugin)
    return hashlib.sha256(source.encode()).hexdigest()
