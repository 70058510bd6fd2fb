"""Sampled translations of sentences into a pivot language and back, cached on disk."""

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple

lazy import joblib
lazy from tqdm import tqdm

from augmentation.cache import compute_model_fingerprint, open_translation_cache
from augmentation.decoding import Decoder
from augmentation.seeding import compute_digest, create_rng
from augmentation.translation import Translator

_CACHE_FORMAT = 1
"""Part of every cache key; increment it when sampling changes."""
SENTENCES_PER_BATCH = 64
"""A batch shares one stream of random numbers, so this is part of the method and not an option."""
_MIN_PARALLEL_CHARACTERS = 5000
"""Less text than this is translated before worker processes would have started."""
_WORKER_BYTES = 4 * 2**30
"""Peak memory for a batch of the longest sentences, with a model of flan-t5-base's size."""
_RESERVED_BYTES = 2 * 2**30
_MAX_WINDOWS_WORKERS = 2


@dataclass(frozen=True, slots=True)
class RoundTripRequest:
    """One sampled translation of `sentence` into `pivot`, and `sample_count` translations of that back."""

    sentence: str
    pivot: str
    index: int
    """Distinguishes requests that are otherwise equal."""
    sample_count: int

    @property
    def key(self) -> tuple[str, str, int, int]:
        """The stable form that cache keys and seeds are derived from."""
        return self.sentence, self.pivot, self.index, self.sample_count


class RoundTripResult(NamedTuple):
    """The texts for one request. An unterminated translation is None."""

    pivot_text: str | None
    samples: Sequence[str | None]

    def to_bytes(self) -> bytes:
        return json.dumps([self.pivot_text, self.samples]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> RoundTripResult:
        pivot_text, samples = json.loads(data)
        return cls(pivot_text, samples)


type ResultByRequest = dict[RoundTripRequest, RoundTripResult]


class RoundTripSampler:
    """Serves requests from the cache, and loads a model only for those that are missing."""

    def __init__(
        self,
        translator: Translator,
        cache_directory: Path,
        seed: int,
        worker_count: int | None = None,
        initialize_worker: Callable[[], None] | None = None,
    ) -> None:
        self._translator = translator
        self._cache_directory = cache_directory
        self._cache = open_translation_cache(cache_directory)
        self._seed = seed
        self._worker_count = worker_count
        self._initialize_worker = initialize_worker
        self._decoders: dict[str, tuple[Decoder, Decoder]] = {}
        self._device: str | None = None

    def sample_round_trips(self, requests: Collection[RoundTripRequest]) -> ResultByRequest:
        keys = self._compute_cache_keys(requests)
        entries = self._cache.read_entries(keys.values())

        def store_batch(results: ResultByRequest) -> None:
            batch = {keys[request]: result.to_bytes() for request, result in results.items()}
            batch |= self._cache.read_entries(batch)  # A concurrent job may be using its own samples already.
            self._cache.write_entries(batch)
            entries.update(batch)

        if missing_requests := [request for request, key in keys.items() if key not in entries]:
            self._translate_requests(missing_requests, store_batch)
        return {request: RoundTripResult.from_bytes(entries[key]) for request, key in keys.items()}

    def _compute_cache_keys(self, requests: Collection[RoundTripRequest]) -> dict[RoundTripRequest, bytes]:
        model_digests = {}
        for pivot in {request.pivot for request in requests}:
            models = [direction.model for direction in self._translator.get_directions(pivot)]
            model_digests[pivot] = compute_digest(*map(compute_model_fingerprint, models))
        return {
            request: compute_digest(
                _CACHE_FORMAT, self._seed, model_digests[request.pivot], *request.key
            ).encode()
            for request in requests
        }

    def _translate_requests(
        self, requests: list[RoundTripRequest], store_batch: Callable[[ResultByRequest], None]
    ) -> None:
        # All models are converted first, so that a missing one fails the job before any translation.
        for pivot in sorted({request.pivot for request in requests} - self._decoders.keys()):
            forward, backward = self._translator.get_directions(pivot)
            self._decoders[pivot] = (
                Decoder(forward, self._cache_directory),
                Decoder(backward, self._cache_directory),
            )
        device = self._device = self._device or self._decoders[requests[0].pivot][0].select_device()
        character_count = _count_characters(requests)
        is_parallel = device == "cpu" and character_count > _MIN_PARALLEL_CHARACTERS
        # Processes and not threads, because CTranslate2 has one seed per process.
        parallel = joblib.Parallel(
            self._worker_count or (get_default_worker_count() if is_parallel else 1),
            return_as="generator",
            batch_size=1,
            initializer=self._initialize_worker,
            idle_worker_timeout=30,
        )
        jobs = (
            joblib.delayed(_translate_batch)(batch, *self._decoders[batch[0].pivot], self._seed, device)
            for batch in _iterate_batches(requests)
        )
        progress_bar = tqdm(
            total=character_count, desc="translating", unit="char", unit_scale=True, disable=None
        )
        with progress_bar, warnings.catch_warnings():
            # joblib warns when it restarts a worker whose memory has grown, and when a job is interrupted.
            warnings.filterwarnings(
                "ignore", "A worker stopped while|.*adjusting the input task", UserWarning
            )
            with closing(parallel(jobs)) as batch_results:
                for results in batch_results:
                    store_batch(results)
                    progress_bar.update(_count_characters(results))


def get_default_worker_count() -> int:
    """Return the number of cores, limited by the machine's memory. Each worker has one thread."""
    if not hasattr(os, "sysconf"):
        return min(joblib.cpu_count(), _MAX_WINDOWS_WORKERS)
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(joblib.cpu_count(), (memory_bytes - _RESERVED_BYTES) // _WORKER_BYTES))


def _count_characters(requests: Collection[RoundTripRequest]) -> int:
    return sum(len(request.sentence) for request in requests)


def _translate_batch(
    requests: Sequence[RoundTripRequest], forward: Decoder, backward: Decoder, seed: int, device: str
) -> ResultByRequest:
    sample_count = requests[0].sample_count
    rng = create_rng(seed, *(part for request in requests for part in request.key))
    sentences = [request.sentence for request in requests]
    pivot_texts = [text for (text,) in forward.sample_translations(sentences, 1, rng.getrandbits(31), device)]
    valid_texts = [text for text in pivot_texts if text]
    samples = iter(backward.sample_translations(valid_texts, sample_count, rng.getrandbits(31), device))
    return {
        request: RoundTripResult(text, next(samples) if text else [text] * sample_count)
        for request, text in zip(requests, pivot_texts, strict=True)
    }


def _iterate_batches(requests: list[RoundTripRequest]) -> Iterator[Sequence[RoundTripRequest]]:
    """Yield batches of sentences of similar length, longest first.

    Removing finished batches leaves the others unchanged, so a resumed job gives the same samples.
    """
    groups = defaultdict(list)
    for request in sorted(requests, key=lambda request: (-len(request.sentence), request.key)):
        groups[request.pivot, request.sample_count].append(request)
    for _, group in sorted(groups.items()):
        yield from batched(group, SENTENCES_PER_BATCH, strict=False)
