"""Predictions stored as they are computed, so that a benchmark resumes and never repeats one."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path
from typing import Any

from measuring import CACHE_DIRECTORY
from tqdm import tqdm


def compute_digest(*values: object, paths: Iterable[Path] = ()) -> str:
    """Digest JSON-serializable `values` and the contents of the files among `paths`."""
    digest = hashlib.sha256(json.dumps(values).encode())
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def predict_resumably[Input](
    label: str,
    system_digest: str,
    inputs: Iterable[Input],
    predict: Callable[[Sequence[Input]], Sequence[Any]],
    chunk_size: int,
) -> dict[Input, Any]:
    """Map each distinct input to its prediction. `system_digest` covers all else that they depend on."""
    keys = {item: compute_digest(system_digest, item) for item in inputs}
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(CACHE_DIRECTORY / "predictions.sqlite")) as database:
        database.execute("CREATE TABLE IF NOT EXISTS predictions (key TEXT PRIMARY KEY, value TEXT)")

        def read_row(item: Input) -> tuple[str] | None:
            return database.execute("SELECT value FROM predictions WHERE key = ?", [keys[item]]).fetchone()

        missing = [item for item in keys if read_row(item) is None]
        with tqdm(desc=label, total=len(missing), unit="question", disable=not missing) as progress:
            for chunk in batched(missing, chunk_size, strict=False):
                rows = [
                    (keys[item], json.dumps(value)) for item, value in zip(chunk, predict(chunk), strict=True)
                ]
                with database:
                    database.executemany("INSERT OR REPLACE INTO predictions VALUES (?, ?)", rows)
                progress.update(len(chunk))
        return {item: json.loads(read_row(item)[0]) for item in keys}
