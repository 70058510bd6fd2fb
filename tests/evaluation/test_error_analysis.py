import pytest

from reader.data.schema import Example
from reader.evaluation.error_analysis import (
    ErrorKind,
    classify_error,
    compute_breakdowns,
    find_prediction_span,
)
from reader.evaluation.metrics import score_examples


@pytest.mark.parametrize(
    ("prediction", "kind"),
    [
        ("the north depot", None),
        ("old north depot", ErrorKind.TOO_LONG),
        ("depot", ErrorKind.TOO_SHORT),
        ("north depots", ErrorKind.PARTIAL_OVERLAP),
        ("harbour", ErrorKind.NO_OVERLAP),
        ("", ErrorKind.ABSTAINED),
        (None, ErrorKind.MISSING),
    ],
)
def test_error_kinds(prediction, kind):
    example = Example("q", "?", "", ("yard", "north depot"))
    assert classify_error(*score_examples([example], {} if prediction is None else {"q": prediction})) == kind


def test_answering_an_impossible_question_is_its_own_kind():
    assert (
        classify_error(*score_examples([Example("q", "?", "", impossible=True)], {"q": "noon"}))
        == ErrorKind.ANSWERED_UNANSWERABLE
    )


def test_a_prediction_without_offsets_is_located_nearest_the_gold():
    example = Example("q", "?", "depot, then far away the north depot, depot", ("north depot",), ((25, 36),))
    assert find_prediction_span("depot", example) == (31, 36)
    assert find_prediction_span("North  Depot", example) == (25, 36)
    assert find_prediction_span("harbour", example) is None


def test_whole_words_take_priority_over_nearer_substrings():
    example = Example("q", "?", "At noon, on Monday", ("noon",), ((3, 7),))
    assert find_prediction_span("on", example) == (9, 11)
    assert find_prediction_span("day", example) == (15, 18)


def test_breakdowns_score_each_group_in_order():
    examples = [
        Example("1", "To whom was it sold, and when?", "w " * 100, ("Ada",), dataset="sales"),
        Example("2", "How much is it?", "w " * 101, ("ten new pence",), dataset="sales"),
        Example("3", "Name the show's host.", "w " * 900, impossible=True, dataset="radio"),
    ]
    groups = compute_breakdowns(score_examples(examples, {"1": "Ada", "2": "ten", "3": "Ada"}))
    assert {breakdown: [(name, group[name].f1) for name in group] for breakdown, group in groups.items()} == {
        "dataset": [("radio", 0), ("sales", 75)],
        "question_word": [("who", 100), ("how many", 50), ("other", 0)],
        "answer_length": [("no answer", 0), ("1 word", 100), ("3-4 words", 50)],
        "passage_length": [("1-100 words", 100), ("101-200 words", 50), ("over 800 words", 0)],
    }
