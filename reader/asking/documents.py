"""A corpus bound to a model, with the features of its passages."""

import copy
import math
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Self

from embeddings.cache import DiskCache
from reader.models.model import Model
from reader.models.windows import Window
from reader.retrieval.corpus import Corpus
from reader.utils.sequences import LazySequence

MAX_RESIDENT_TOKENS = 250_000
"""The capacity of the `WindowCache` for lazily embedded passages: about 200 MB for the bundled model."""


class WindowCache:
    """The embedded windows of passages by index. Above `max_tokens`, the least recently used are evicted."""

    def __init__(self, max_tokens: float = math.inf) -> None:
        self.max_tokens, self._token_count = max_tokens, 0
        self.windows: OrderedDict[int, list[Window]] = OrderedDict()

    def store_windows(self, index: int, windows: list[Window]) -> None:
        self._token_count += sum(map(len, windows)) - sum(map(len, self.windows.pop(index, ())))
        self.windows[index] = windows
        while self._token_count > self.max_tokens:
            self._token_count -= sum(map(len, self.windows.popitem(last=False)[1]))


class Documents:
    """What `Reader.prepare` returns. Pass it to the same reader instead of the texts.

    Features are kept in `memory` or in `cache`. With neither, a passage is embedded whenever it is read.
    """

    def __init__(
        self,
        corpus: Corpus,
        model: Model,
        *,
        memory: WindowCache | None = None,
        cache: DiskCache | None = None,
    ) -> None:
        self.corpus, self.model, self.memory, self.cache = corpus, model, memory, cache
        self.texts: Sequence[str] = LazySequence(
            len(corpus.documents), lambda index: corpus.documents[index].text, slice_type=tuple
        )
        self.passage_range = range(corpus.passage_starts[-1])
        """The indices of the passages that are searched."""

    def __len__(self) -> int:
        return len(self.texts)

    def select_document(self, index: int) -> Self:
        """Return a view that answers from one document only. Indices and features are shared."""
        index, starts = range(len(self))[index], self.corpus.passage_starts
        view = copy.copy(self)
        view.passage_range = range(starts[index], starts[index + 1])
        return view

    def get_document_index(self, passage_index: int) -> int:
        return bisect_right(self.corpus.passage_starts, passage_index) - 1

    def get_windows(self, passage_indices: Iterable[int]) -> dict[int, list[Window]]:
        """Return the windows of each passage. They hold their features only if there is a `memory`."""
        indices, cached = dict.fromkeys(passage_indices), self.memory.windows if self.memory else {}
        texts = {index: self.corpus.passages[index].text for index in indices if index not in cached}
        windows_by_text = self.model.window_splitter.split_passages(texts.values())
        windows = {
            index: cached[index] if index in cached else windows_by_text[texts[index]] for index in indices
        }
        # Above `memory.max_tokens`, the predictor embeds the windows batch by batch instead.
        pending = [window for text_windows in windows_by_text.values() for window in text_windows]
        if self.memory and sum(map(len, pending)) <= self.memory.max_tokens:
            self.model.attach_features(pending)
            for index, passage_windows in windows.items():
                self.memory.store_windows(index, passage_windows)
        return windows
