"""Text that was rewritten for the models, with the document offsets of its characters."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reader.documents.schema import Range


class Piece(NamedTuple):
    """`length` characters at `offset`, which stand for the document's characters from `start` to `end`.

    If the two lengths are equal, they correspond one to one. Otherwise the piece is indivisible.
    """

    offset: int
    length: int
    start: int
    end: int

    def clip_range(self, low: int, high: int) -> Piece:
        """Return the part of the piece between the text offsets `low` and `high`."""
        low, high = max(low, self.offset), min(high, self.offset + self.length)
        if self.length != self.end - self.start:
            return Piece(low, high - low, self.start, self.end)
        return Piece(low, high - low, self.start + low - self.offset, self.start + high - self.offset)


class MappedText(NamedTuple):
    """A text whose every character belongs to one of `pieces`."""

    text: str
    pieces: Sequence[Piece]

    def slice_range(self, low: int, high: int) -> MappedText:
        return MappedText(self.text[low:high], shift_pieces(clip_pieces(self.pieces, low, high), -low))


def join_replacements(replacements: Iterable[tuple[str, int, int]]) -> MappedText:
    """Concatenate (text, document start, document end) triples."""
    texts: list[str] = []
    pieces: list[Piece] = []
    offset = 0
    for text, start, end in replacements:
        if not text:
            continue
        last = pieces[-1] if pieces else None
        if last and last.end == start and last.length == last.end - last.start and len(text) == end - start:
            pieces[-1] = Piece(last.offset, last.length + len(text), last.start, end)
        else:
            pieces.append(Piece(offset, len(text), start, end))
        texts.append(text)
        offset += len(text)
    return MappedText("".join(texts), pieces)


def clip_pieces(pieces: Sequence[Piece], low: int, high: int) -> list[Piece]:
    first = bisect_right(pieces, low, key=lambda piece: piece.offset + piece.length)
    last = bisect_left(pieces, high, key=lambda piece: piece.offset)
    return [piece.clip_range(low, high) for piece in pieces[first:last]]


def shift_pieces(pieces: Iterable[Piece], shift: int) -> list[Piece]:
    return [Piece(offset + shift, length, start, end) for offset, length, start, end in pieces]


def map_range(pieces: Sequence[Piece], low: int, high: int) -> Range:
    """Return the document offsets of the text from `low` to `high`, which must overlap a piece."""
    clipped = clip_pieces(pieces, low, high)
    return clipped[0].start, clipped[-1].end
