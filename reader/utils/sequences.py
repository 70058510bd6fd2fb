"""A read-only sequence whose items are computed on demand."""

from collections.abc import Callable, Sequence
from typing import Any


class LazySequence[T](Sequence[T]):
    """Computes an item when it is read. It equals a tuple or list of the same items."""

    def __init__(self, length: int, get_item: Callable[[int], T], *, slice_type: type = list) -> None:
        self._indices, self._get_item, self._slice_type = range(length), get_item, slice_type

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        selected = self._indices[index]
        if isinstance(selected, range):
            return self._slice_type(map(self._get_item, selected))
        return self._get_item(selected)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | list | LazySequence) and list(self) == list(other)
