"""Random generators that depend on a key alone, never on batching, order or global state."""

import hashlib
import json
from random import Random


def create_rng(*key: str | int) -> Random:
    """Return a generator that is the same for the same `key`, in any process."""
    return Random(json.dumps(key))


def compute_digest(*key: str | int) -> str:
    """Return 32 hexadecimal digits that identify `key`."""
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
