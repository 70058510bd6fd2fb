import numpy as np
import pytest

from reader.data.schema import Example
from reader.evaluation.metrics import ExampleScore
from reader.evaluation.significance import compare_scores, estimate_scores


def create_scores(scores, questions_per_passage=1):
    return [
        ExampleScore(
            Example(str(index), "?", f"passage {index // questions_per_passage}", ("x",)),
            "x",
            float(value),
            float(value),
        )
        for index, value in enumerate(scores)
    ]


def test_interval_matches_the_normal_approximation():
    margin = 196 * (0.25 * 0.75 / 2000) ** 0.5
    interval = estimate_scores(create_scores([1, 0, 0, 0] * 500)).f1_interval
    assert interval == pytest.approx((25 - margin, 25 + margin), abs=0.25)


def test_repeated_questions_on_a_passage_do_not_narrow_the_interval():
    scores = [1, 0, 0, 1, 1] * 10
    repeated = estimate_scores(create_scores(np.repeat(scores, 10), questions_per_passage=10))
    assert repeated.f1_interval == pytest.approx(estimate_scores(create_scores(scores)).f1_interval)


def test_one_passage_gives_no_interval():
    assert estimate_scores(create_scores([1, 0, 1], questions_per_passage=3)).f1_interval is None


def test_pairing_finds_a_small_difference_despite_overlapping_intervals():
    worse, better = create_scores([1, 0] * 200 + [0] * 10), create_scores([1, 0] * 200 + [1] * 10)
    assert estimate_scores(worse).f1_interval[1] > estimate_scores(better).f1
    _, difference = compare_scores(better, worse)
    assert difference.points == pytest.approx(1000 / 410)
    assert difference.significant
    assert difference.interval[0] > 0
    assert compare_scores(worse, better)[1].points == -difference.points


def test_p_value_on_few_passages_is_the_exact_sign_test():
    _, difference = compare_scores(
        create_scores([1] * 30, questions_per_passage=10), create_scores([0] * 30, questions_per_passage=10)
    )
    assert difference.p_value == pytest.approx(2 / 2**3, abs=0.04)
    assert not difference.significant


def test_a_system_does_not_differ_from_itself():
    _, difference = compare_scores(create_scores([1, 0, 0.3] * 9), create_scores([1, 0, 0.3] * 9))
    assert (difference.points, difference.p_value, difference.significant) == (0, 1, False)
