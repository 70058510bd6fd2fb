import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reader.data.schema import Example
from reader.evaluation.metrics import apply_min_score, compute_scores, find_best_threshold, score_examples
from reader.evaluation.thresholds import analyze_thresholds
from reader.inference.answers import Answer

# No golds is an unanswerable question. "the" has no tokens, so abstaining is correct for it too.
cases = st.lists(
    st.tuples(
        st.sampled_from([(), ("north depot",), ("the",)]),
        st.sampled_from(["north depot", "depot", "harbour", ""]),
        st.sampled_from([0.0, 0.3, 0.5, 1.0]) | st.floats(0, 1),
    ),
    min_size=1,
    max_size=8,
)


def unpack_cases(cases):
    examples = [Example(str(key), "?", "", case[0], impossible=not case[0]) for key, case in enumerate(cases)]
    return examples, *({str(key): case[index] for key, case in enumerate(cases)} for index in (1, 2))


def test_min_score_is_inclusive():
    confidences = {"below": math.nextafter(0.5, 0), "equal": 0.5, "above": 0.6}
    predictions = apply_min_score(dict.fromkeys(confidences, "noon"), confidences, 0.5)
    assert predictions == {"below": "", "equal": "noon", "above": "noon"}


@given(cases)
@example([((), "depot", 1.0), (("north depot",), "depot", 0.6)])
@example([(("the",), "depot", 0.9), (("north depot",), "depot", 0.6)])
@example([((), "depot", math.nextafter(0.3, 0)), (("north depot",), "depot", 0.3)])
def test_best_threshold_matches_brute_force(cases):
    examples, predictions, confidences = unpack_cases(cases)

    def compute_f1_at(threshold):
        return compute_scores(examples, apply_min_score(predictions, confidences, threshold)).f1

    threshold = find_best_threshold(score_examples(examples, predictions), confidences)
    assert 0 <= threshold <= 1
    assert compute_f1_at(threshold) == pytest.approx(max(map(compute_f1_at, [1, *confidences.values()])))


@pytest.mark.parametrize(
    ("incorrect", "correct", "expected"),
    [(0.1234, 0.4567, 0.4), (0.4512, 0.4567, 0.456), (0.3, 0.3001, 0.3001)],
)
def test_best_threshold_has_the_fewest_digits(incorrect, correct, expected):
    examples, predictions, confidences = unpack_cases([((), "x", incorrect), (("x",), "x", correct)])
    assert find_best_threshold(score_examples(examples, predictions), confidences) == expected


@given(cases)
def test_operating_points_match_brute_force(cases):
    examples, predictions, confidences = unpack_cases(cases)
    answers = {key: Answer(text, 0, 0, confidences[key], 0, "") for key, text in predictions.items()}
    analysis = analyze_thresholds(examples, answers)
    assert analysis.at_half == analysis.curve[50]
    for point in [*analysis.curve[::10], analysis.best]:
        thresholded = apply_min_score(predictions, confidences, point.min_score)
        answered = [example for example in examples if thresholded[example.id]]
        assert point.f1 == pytest.approx(compute_scores(examples, thresholded).f1)
        assert point.coverage == pytest.approx(100 * len(answered) / len(examples))
        assert point.precision == pytest.approx(
            compute_scores(answered, thresholded).f1 if answered else None
        )
