import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.documents.chunking import (
    LENGTH_TOLERANCE,
    MAX_PASSAGE_LENGTH,
    MAX_UNSPLIT_LENGTH,
    MIN_OVERLAP,
    split_passages,
)

SENTENCE = "The night ferry leaves the north quay once the tide has turned."
PARAGRAPH = " ".join([SENTENCE] * 12)


def split_texts(text):
    return [text[start:end] for start, end in split_passages(text)]


@pytest.mark.parametrize("text", ["", " \n\t", "\n " * MAX_UNSPLIT_LENGTH])
def test_blank_text_has_no_passage(text):
    assert split_passages(text) == []


def test_a_short_text_is_one_passage():
    text = f"  {PARAGRAPH}\n\n{PARAGRAPH}\n"
    assert split_texts(text) == [text]


@pytest.mark.parametrize("separator", ["\n\n", "\r\n\r\n", "\n \n\n", "\n", "\r\n"])
def test_a_long_text_is_split_between_paragraphs(separator):
    assert split_texts(separator.join([PARAGRAPH] * 8)) == [PARAGRAPH] * 8


def test_headings_and_short_paragraphs_merge_with_the_next_paragraph():
    section = f"## Sailings\n\n{SENTENCE}\n\n{PARAGRAPH[:510]} pm.\n\n{SENTENCE}"
    assert split_texts("\n\n".join([section] * 8)) == [section] * 8


def test_a_hard_wrapped_paragraph_is_split_at_sentences():
    for passage in split_texts(" ".join([SENTENCE.replace("quay ", "quay\n")] * 100)):
        assert passage.startswith("The night")
        assert passage.endswith("turned.")


def test_a_text_without_punctuation_is_split_at_words():
    assert {word for passage in split_texts("harbour " * 900) for word in passage.split()} == {"harbour"}


@pytest.mark.parametrize("unit", [SENTENCE + " ", "harbour ", "港", "港口开门。"])
def test_no_short_span_is_lost_at_a_boundary(unit):
    text = (unit * (9000 // len(unit))).strip()
    ranges = split_passages(text)
    assert sum(end - start for start, end in ranges) < 1.4 * len(text)
    for start in range(len(text) - MIN_OVERLAP):
        assert any(first <= start and start + MIN_OVERLAP - 1 <= last for first, last in ranges)


FRAGMENTS = st.sampled_from([SENTENCE, "word ", "x", " ", "\n", "\n\n", "# Title\n\n", "。", ".", "🚲"])


@given(st.lists(st.tuples(FRAGMENTS, st.sampled_from([1, 2, 30, 700])), max_size=12))
def test_passages_are_bounded_ordered_and_cover_the_text(runs):
    text = PARAGRAPH * 6 + "".join(fragment * count for fragment, count in runs)
    ranges = split_passages(text)
    assert ranges == sorted(ranges)
    covered = 0
    for start, end in ranges:
        assert 0 < len(text[start:end].strip()) == end - start <= MAX_PASSAGE_LENGTH + LENGTH_TOLERANCE
        assert not text[covered:start].strip()
        covered = end
    assert not text[covered:].strip()
