"""A model directory's JSON files and digests. Imports no torch."""

import hashlib
import json
import re
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

from embeddings.errors import InputError
from embeddings.hub import read_hub_config, report_damaged_file
from reader.models.config import DEFAULT_MAX_ANSWER_TOKENS, ModelConfig, RescorerConfig
from reader.models.migration import migrate_model_config
from reader.utils.filesystem import write_json, write_text

FORMAT_VERSION = 3
CONFIG_FILE, TOKENIZER_FILE, FINGERPRINTS_FILE = "config.json", "tokenizer.json", "training-passages.json"
BUNDLED_DIRECTORY = Path(__file__).parent.parent / "bundled"
DIGEST_PLACEHOLDER = {"sha256": "0" * 64}
"""A safetensors file's own digest is in its metadata, and is computed with this value in its position."""

_STORED_FIELDS = (
    *("architecture", "embedding", "tokenizer", "layer", "embedding_parts", "standardize", "depth"),
    *("hidden", "passage_input", "alignment", "match_features", "question_pooling", "shared_pooling"),
    *("window", "stride", "span_search", "max_answer_tokens", "calibration", "transformer"),
)
_STORED_RESCORER_FIELDS = ("source", "revision", "digest", "threshold", "first_stage_weight", "calibration")
_DIGEST = re.compile(rb'"sha256":"([0-9a-f]{64})"')


def find_model_directory(name: str) -> Path | None:
    """Return the directory of `bundled` or of a local model, or None for a model of the hub."""
    if name == "bundled":
        return BUNDLED_DIRECTORY
    return Path(name) if Path(name).is_dir() else None


def read_format_version(directory: Path) -> int | None:
    """Return None for a directory that transformers wrote."""
    return read_hub_config(str(directory)).get("format_version")


def read_model_config(name: str) -> ModelConfig:
    """Describe `bundled`, a run's directory, or a question-answering model of transformers."""
    directory = find_model_directory(name)
    if directory and not (directory / CONFIG_FILE).is_file():
        raise InputError(f"{directory} holds no trained model (no config.json); name a run's directory")
    stored = read_hub_config(str(directory or name))
    if "format_version" not in stored:
        if not any("QuestionAnswering" in class_name for class_name in stored.get("architectures") or ()):
            raise InputError(f"'{name}' is not a question-answering model; train on it as an `embedding`")
        return create_transformer_config(str(directory.resolve()) if directory else name)
    if not directory:
        raise InputError(f"'{name}' is a run's directory on the hub; download it, and name the local copy")
    check_format_version(stored["format_version"], directory)
    with report_damaged_file(directory / CONFIG_FILE):
        return parse_model_config(stored)


def create_transformer_config(source: str) -> ModelConfig:
    """Return the configuration of a question-answering model that transformers saved or loaded."""
    return ModelConfig(
        architecture="transformer", embedding=source, max_answer_tokens=DEFAULT_MAX_ANSWER_TOKENS
    )


def parse_model_config(stored: dict[str, Any]) -> ModelConfig:
    stored = migrate_model_config(stored)
    rescorer = stored["rescorer"] and RescorerConfig(
        **_parse_fields(stored["rescorer"], _STORED_RESCORER_FIELDS)
    )
    return ModelConfig(**_parse_fields(stored, _STORED_FIELDS), rescorer=rescorer)


def _parse_fields(stored: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: tuple(stored[name]) if isinstance(stored[name], list) else stored[name] for name in names}


def serialize_model_config(config: ModelConfig) -> dict[str, Any]:
    fields = {name: getattr(config, name) for name in _STORED_FIELDS}
    rescorer = config.rescorer and {name: getattr(config.rescorer, name) for name in _STORED_RESCORER_FIELDS}
    return {"format_version": FORMAT_VERSION, **fields, "rescorer": rescorer}


def write_model_config(config: ModelConfig, directory: Path) -> None:
    write_json(directory / CONFIG_FILE, serialize_model_config(config))


def check_format_version(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format {version}, and this release reads {FORMAT_VERSION}; upgrade bilstm-reader"
        )


def read_fingerprints(name: str, *, inherited_only: bool = False) -> frozenset[str]:
    """Return the fingerprints of the passages that a model has trained on, or none if they are unknown."""
    directory = find_model_directory(name)
    if not directory or not (path := directory / FINGERPRINTS_FILE).exists():
        return frozenset()
    with report_damaged_file(path):
        stored = json.loads(path.read_bytes())
        return frozenset(stored["inherited"]).union(() if inherited_only else stored["own"])


def write_fingerprints(own: Set[str], inherited: Set[str], directory: Path) -> None:
    """`inherited` are those of the run's initial model, on which the run's splits depend."""
    stored = {"inherited": sorted(inherited), "own": sorted(own - inherited)}
    write_text(directory / FINGERPRINTS_FILE, json.dumps(stored, separators=(",", ":")) + "\n")


def insert_digest(content: bytes) -> bytes:
    """Replace `DIGEST_PLACEHOLDER` in a safetensors file's header."""
    match = _DIGEST.search(content)
    assert match
    return content[: match.start(1)] + hashlib.sha256(content).hexdigest().encode() + content[match.end(1) :]


def is_intact(content: bytes, *, require_digest: bool) -> bool:
    """Return whether a safetensors file matches its digest. Format 1 has none."""
    header_end = 8 + int.from_bytes(content[:8], "little")
    if not (match := _DIGEST.search(content, 0, min(header_end, len(content)))):
        return not require_digest and content[8:9] == b"{"
    digest = hashlib.sha256(content[: match.start(1)] + DIGEST_PLACEHOLDER["sha256"].encode())
    digest.update(memoryview(content)[match.end(1) :])
    return digest.hexdigest().encode() == match[1]
