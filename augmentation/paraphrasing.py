"""Indexed paraphrases of sentences, from a pool of round trips that all examples share."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from augmentation.filters import get_rejection_reason
from augmentation.round_trips import ResultByRequest, RoundTripRequest
from augmentation.seeding import create_rng
from augmentation.segmentation import MAX_SEGMENT_CHARACTERS


@dataclass(frozen=True, slots=True)
class ParaphraseRequest:
    """Identifies one paraphrase of `sentence`. `pivot` is the language of the first hop."""

    sentence: str
    pivot: str
    sample_index: int
    sample_count: int
    """How many consecutive samples share one translation into the pivot."""

    @property
    def round_trip_index(self) -> int:
        return self.sample_index // self.sample_count


class Paraphraser:
    """Applies `hops` round trips to each sentence. A rejected round trip leaves its input unchanged."""

    def __init__(
        self,
        sample_round_trips: Callable[[Collection[RoundTripRequest]], ResultByRequest],
        pivots: Sequence[str],
        hops: int,
        seed: int,
    ) -> None:
        self.pivots = pivots
        self._sample_round_trips = sample_round_trips
        self._hops = hops
        self._seed = seed
        self._rejection_reasons: dict[tuple[RoundTripRequest, int], str | None] = {}

    @property
    def round_trip_count(self) -> int:
        """The number of distinct round-trip samples used."""
        return len(self._rejection_reasons)

    @property
    def rejection_counts(self) -> Counter[str]:
        """The number of them that the filters rejected, by reason."""
        return Counter(reason for reason in self._rejection_reasons.values() if reason)

    def paraphrase_sentences(self, requests: Collection[ParaphraseRequest]) -> dict[ParaphraseRequest, str]:
        texts = {request: request.sentence for request in requests}
        routes = {
            request: self._select_route(request) for request in texts if _is_translatable(request.sentence)
        }
        for hop in range(self._hops):
            round_trips = {
                request: RoundTripRequest(
                    texts[request], route[hop], request.round_trip_index, request.sample_count
                )
                for request, route in routes.items()
            }
            results = self._sample_round_trips(set(round_trips.values()))
            # Filtered on every call: after the cache is cleared, a request may get another sample.
            reasons: dict[tuple[RoundTripRequest, int], str | None] = {}
            for request, round_trip in round_trips.items():
                # Samples diverge only on the last hop, so that every hop costs the same as the first.
                index = request.sample_index % request.sample_count if hop == self._hops - 1 else 0
                pivot_text, samples = results[round_trip]
                if (round_trip, index) not in reasons:
                    reasons[round_trip, index] = get_rejection_reason(
                        round_trip.sentence, pivot_text, samples[index]
                    )
                if (sample := samples[index]) and not reasons[round_trip, index]:
                    texts[request] = sample
            self._rejection_reasons |= reasons
        return texts

    def _select_route(self, request: ParaphraseRequest) -> list[str]:
        """Return the pivot of each hop. Consecutive pivots differ, unless there is only one."""
        route = [request.pivot]
        for hop in range(1, self._hops):
            rng = create_rng(
                self._seed, "route", request.sentence, request.pivot, request.round_trip_index, hop
            )
            route.append(rng.choice([pivot for pivot in self.pivots if pivot != route[-1]] or route))
        return route


def _is_translatable(segment: str) -> bool:
    """A segment without letters has nothing to translate, and one that could not be split is not prose."""
    return len(segment) <= MAX_SEGMENT_CHARACTERS and any(map(str.isalpha, segment))
