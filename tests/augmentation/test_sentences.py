import pytest
from hypothesis import given
from hypothesis import strategies as st

from augmentation.sentences import MAX_SENTENCE_MARGIN, find_enclosing_sentences, split_sentences

WRAPPED = "The ferry that crosses the estuary was built in\nGlasgow and is painted green."


@pytest.mark.parametrize(
    ("before", "sentence", "after", "span"),
    [
        ("It rained. ", "The depot opens at noon.", " It shuts at six.", "noon"),
        ("It rained. ", "The depot opens at noon.", " It shuts at six.", "The depot opens at noon."),
        ("", "No stop at all", "", "stop"),
        ("Ask. ", "Dr. Okafor joined the U.S. Navy on Jan. 5 for 3.5 years.", " Then she left.", "Navy"),
        ("Ask. ", "J. R. Hale wrote it, e.g. in Fig. 2.", " Few read it.", "wrote"),
        ("She moved to the U.S. ", "The move took a week.", "", "week"),
        ("He said no. ", "Nobody argued.", "", "argued"),
        ("Who? ", 'She said "Go home."', " He went.", '"Go home."'),
        ("It is old.[12] ", "It leaks.[3]", " Mend it.", "leaks"),
        ("Boats are slow. ", WRAPPED, " It seats ninety.", "green"),
        ("Boats are slow.\r\n\r\n", WRAPPED.replace("\n", "\r\n"), "\r\n", "ferry"),
        ("# Opening hours of the depot and of the workshop\n", "we open at noon", "\n\nand so on", "noon"),
        ("Opening hours\n", "We open at noon.", "", "noon"),
        ("Bring:\n- a lamp\n", "- two ropes", "\n- a map", "ropes"),
        ("1. Lift the lid\n", "2. Turn the key", "\n3. Wait", "key"),
        ("| a | b |\n", "| pump | 40 |", "\n| saw | 12 |", "40"),
        ("今天下雨。", "仓库中午开门。", "六点关门。", "中午"),
        ("One. ", "Two ends. Three starts.", " Four.", "ends. Three"),
    ],
)
def test_finds_the_sentence(before, sentence, after, span):
    start = len(before) + sentence.index(span)
    text = before + sentence + after
    first, last = find_enclosing_sentences(text, start, start + len(span))
    assert text[first:last] == sentence


def test_split_sentences_omits_only_whitespace():
    sentences = [
        "Dr. Okafor left the U.S. in May.",
        WRAPPED,
        "- a lamp",
        "今天下雨。",
        "六点关门。",
        "No stop",
    ]
    text = " \n{}  {}\n{}\n\n\n{}{} {}\n".format(*sentences)
    assert [text[start:end] for start, end in split_sentences(text)] == sentences
    assert list(split_sentences(" \n\n")) == []


def test_a_very_long_sentence_is_truncated_at_word_boundaries():
    text = "lengthy " * 5000
    first, last = find_enclosing_sentences(text, 20000, 20007)
    assert MAX_SENTENCE_MARGIN < last - first <= 2 * MAX_SENTENCE_MARGIN + 7
    assert set(text[first:last].split(" ")) == {"lengthy"}


@given(st.text('aB3 .!\n\r"#-。🚲', max_size=60), st.data())
def test_the_sentence_always_contains_the_span(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    first, last = find_enclosing_sentences(text, start, end)
    assert 0 <= first <= start <= end <= last <= len(text)
