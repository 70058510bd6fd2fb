import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader.inference.boundaries import complete_number


@pytest.mark.parametrize(
    ("marked_text", "expected"),
    [
        ("Store at -[18 °C].", "-18 °C"),
        ("Store at −[18] °C.", "−18 °C"),
        ("Store at (-[18 °]F).", "-18 °F"),
        ("-[4] is the minimum.", "-4"),
        ("It costs $[5 million].", "$5 million"),
        ("The balance is -£[40].", "-£40"),
        ("The balance is -[£40].", "-£40"),
        ("The balance is $-[40].", "$-40"),
        ("It costs € [12].", "€ 12"),
        ("It costs [12] € a day.", "12 €"),
        ("Call +[44 20 7946].", "+44 20 7946"),
        ("The slope is -.[5] here.", "-.5"),
        ("See pages 10-[18].", "18"),
        ("See pages 10 –[18].", "18"),
        ("See pages 10[-18].", "18"),
        ("From 5%-[7%].", "7%"),
        ("From $5-[$7].", "$7"),
        ("Dated 2020-[01-05].", "01-05"),
        ("The F-[16] flew.", "16"),
        ("- [18] chairs", "18"),
        ("Use --[3way] here.", "3way"),
        ("In [2019] $40 was paid.", "2019"),
        ("Pay 5 € [3] times.", "3"),
        ("The -[v] flag.", "v"),
    ],
)
def test_number_keeps_its_own_symbols_only(marked_text, expected):
    text = marked_text.replace("[", "").replace("]", "")
    start, end = complete_number(text, marked_text.index("["), marked_text.index("]") - 1)
    assert text[start:end] == expected


@given(st.text("12-−$€ °C.a", min_size=1, max_size=12), st.data())
def test_completed_span_is_not_empty_and_gains_no_digit(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    new_start, new_end = complete_number(text, start, end)
    assert 0 <= new_start < new_end <= len(text)
    assert not any(map(str.isdigit, text[new_start:start] + text[end:new_end]))
