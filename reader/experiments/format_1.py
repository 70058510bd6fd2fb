"""The directory in which format 1 scored a ready model. It has no run.json, only a digest in its name."""

import hashlib
import json
from pathlib import Path

from embeddings.digests import compute_file_digest
from embeddings.hub import WEIGHTS_FILE
from reader.data.sources import find_files
from reader.models.directory import find_model_directory, read_format_version
from reader.models.migration import FORMAT_1_BUNDLED_DIGEST, FORMAT_1_BUNDLED_SHAPE
from reader.training.identity import RunIdentity

_OPTIONS_AFTER_FORMAT_1 = (
    *("alignment", "question_pooling", "match_features", "max_answer_tokens"),
    *("freeze_embeddings", "transform", "columns", "variant_sampling", "rescorer", "rescore"),
)
_DEFAULT_HIDDEN_SIZE = 256  # Format 1 left this value out of its digest.


def find_ready_model_directory(parent: Path, identity: RunIdentity) -> Path | None:
    if not any(parent.glob("as-it-is-*")):
        return None
    settings = {
        name: value for name, value in identity.options.items() if name not in _OPTIONS_AFTER_FORMAT_1
    }
    settings |= {"keep": "last", "layer": next(iter(settings["layer"]), None)}
    if settings["init"] == "bundled":
        settings |= FORMAT_1_BUNDLED_SHAPE
    if settings["hidden"] == _DEFAULT_HIDDEN_SIZE:
        del settings["hidden"]
    dev_digests = [compute_file_digest(file.path) for file in find_files(settings["dev"])[0]]
    contents = {"train": [], "dev": dev_digests}
    if (encoder_weights := Path(settings["embedding"], WEIGHTS_FILE)).is_absolute():
        contents["embedding"] = [compute_file_digest(encoder_weights)] if encoder_weights.exists() else []
    if (directory := find_model_directory(settings["init"])) and read_format_version(directory):
        contents["init"] = identity.digests.get("init", [])
    if settings["init"] == "bundled":
        contents["init"] = [FORMAT_1_BUNDLED_DIGEST]
    content = json.dumps({"settings": settings, "contents": contents}, sort_keys=True)
    return next(parent.glob(f"as-it-is-*-{hashlib.sha256(content.encode()).hexdigest()[:10]}"), None)
