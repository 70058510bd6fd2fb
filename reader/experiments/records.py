"""Run records: the identity and per-question scores of a finished run, small enough to commit.

A table needs only the record of a run, so its rows can come from several machines.
"""

import base64
import hashlib
import json
import logging
import lzma
from copy import replace
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from embeddings.errors import InputError
from reader.experiments.scores import QuestionScores
from reader.training.identity import RunIdentity, parse_identity
from reader.utils.filesystem import write_text

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
KEPT, FINAL, BEST = "kept", "final", "best_on_dev"
"""The checkpoints that are scored on dev."""


@dataclass(frozen=True)
class ExtraScores:
    """A run's scores on one extra set."""

    name: str
    origin: str
    scores: dict[str, QuestionScores]


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The contents of scores/NAME.json."""

    name: str
    identity: RunIdentity
    first_stage: RunIdentity | None
    result: dict[str, Any]
    """The run's result.json, and its `commit`."""
    scores: dict[str, QuestionScores]
    """By checkpoint, and for the kept checkpoint, by each of several datasets in dev."""
    extra_sets: dict[str, ExtraScores] = field(default_factory=dict)
    """By `ExtraSet.key`."""

    def matches_run(self, identity: RunIdentity, first_stage: RunIdentity | None) -> bool:
        # A second stage is matched by how its first stage was trained, whose weights may be absent.
        if first_stage and self.first_stage and _is_same_run(first_stage, self.first_stage):
            identity = replace(identity, digests=identity.digests | {"init": self.identity.digests["init"]})
        return _is_same_run(identity, self.identity)


def read_records(directory: Path) -> list[RunRecord]:
    paths = sorted(directory.glob("*.json"))
    records = (_read_record(path, (status := path.stat()).st_mtime_ns, status.st_size) for path in paths)
    return [record for record in records if record]


def write_record(directory: Path, record: RunRecord) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "identity": _serialize_identity(record.identity),
        "first_stage": record.first_stage and _serialize_identity(record.first_stage),
        "result": record.result,
        "scores": _serialize_scores(record.scores),
        "extra_sets": {
            key: {"name": extra.name, "origin": extra.origin, "scores": _serialize_scores(extra.scores)}
            for key, extra in record.extra_sets.items()
        },
    }
    write_text(directory / f"{record.name}.json", json.dumps(content, indent=1) + "\n")


def strip_directory(value: str) -> str:
    """Return an absolute path's last component, since its directories mean nothing on another machine."""
    return PurePath(value).name if PurePath(value).is_absolute() else value


@cache
def _read_record(path: Path, *_version: int) -> RunRecord | None:
    """A table reads its records again for each run, and after each job."""
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format {content['format_version']}, and this release reads {FORMAT_VERSION}; "
                "upgrade bilstm-reader, or remove the file"
            )
        return RunRecord(
            name=path.stem,
            identity=parse_identity(content["identity"], path),
            first_stage=content["first_stage"] and parse_identity(content["first_stage"], path),
            result=dict(content["result"]),
            scores=_parse_scores(content["scores"]),
            extra_sets={
                key: ExtraScores(extra["name"], extra["origin"], _parse_scores(extra["scores"]))
                for key, extra in content["extra_sets"].items()
            },
        )
    except InputError:
        raise
    except ValueError, KeyError, TypeError, lzma.LZMAError:
        logger.warning("%s is damaged or is not a run's record, and is ignored", path)
        return None


def _is_same_run(identity: RunIdentity, stored: RunIdentity) -> bool:
    return not _remove_absolute_paths(identity).list_differences(stored)


def _remove_absolute_paths(identity: RunIdentity) -> RunIdentity:
    options = dict(identity.options)
    for name in ("train", "dev"):
        options[name] = list(map(strip_directory, options[name]))
    for name in ("glove", "init", "teacher", "rescorer"):
        options[name] = options[name] and strip_directory(options[name])
    # These two are compared by spelling. An encoder has a digest too, but a translator has none.
    parts = options["embedding"].split("+")
    options["embedding"] = "+".join(part if part == strip_directory(part) else "<path>" for part in parts)
    if (translator := options["translator"]) != strip_directory(translator):
        digest = hashlib.sha256(translator.encode()).hexdigest()[:10]
        options["translator"] = f"{strip_directory(translator)}-{digest}"
    return replace(identity, options=options)


def _serialize_identity(identity: RunIdentity) -> dict[str, Any]:
    return _remove_absolute_paths(identity).serialize_json() | {"format_version": identity.format_version}


def _serialize_scores(scores_by_name: dict[str, QuestionScores]) -> dict[str, Any]:
    """Consecutive passage indices differ by 0 or 1, so their differences compress best."""
    return {
        name: {
            "questions_digest": scores.questions_digest,
            "passage_steps": _encode_array(np.diff(scores.passage_indices, prepend=0), "<i4"),
            "values": _encode_array(scores.values, "<f4"),
        }
        for name, scores in scores_by_name.items()
    }


def _parse_scores(content: dict[str, Any]) -> dict[str, QuestionScores]:
    return {
        name: QuestionScores(
            _decode_array(scores["values"], "<f4").reshape(-1, 2).astype(float),
            _decode_array(scores["passage_steps"], "<i4").cumsum(),
            scores["questions_digest"],
        )
        for name, scores in content.items()
    }


def _encode_array(array: np.ndarray, dtype: str) -> str:
    # Base64 of this stream starts with a slash, and would match a search for absolute paths.
    return base64.b85encode(lzma.compress(array.astype(dtype).tobytes())).decode()


def _decode_array(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(lzma.decompress(base64.b85decode(text)), dtype=dtype)
