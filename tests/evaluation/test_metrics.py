import pytest
from hypothesis import given
from hypothesis import strategies as st
from torchmetrics.functional.text import squad

from reader.data.schema import Example
from reader.evaluation.metrics import Scores, compute_exact_match, compute_f1, compute_scores

TEXT_FRAGMENTS = [
    "the",
    "The",
    "a",
    "an",
    "depot",
    "Depot",
    "3.5%",
    "U.S.",
    "İ",
    "—",
    "'",
    "-",
    " ",
    " ",
    "\n",
    "\xa0",
]
texts = st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=8).map("".join)
# torchmetrics follows SQuAD 1.1, which has no rule for a gold answer without words.
golds = texts.filter(lambda text: "depot" in text.lower())


@pytest.mark.parametrize(
    ("prediction", "answers", "expected"),
    [
        ("The U.S. depot!", ["us Depot"], (1, 1)),
        ("north depot", ["depot", "the old north depot"], (0, 0.8)),
        ("bye bye", ["bye"], (0, 2 / 3)),
        ("theatre", ["atre"], (0, 0)),
        ("", ["noon"], (0, 0)),
        ("", [".", "noon"], (0, 0)),
        ("", [], (1, 1)),
        ("noon", [], (0, 0)),
    ],
)
def test_known_scores(prediction, answers, expected):
    assert (compute_exact_match(prediction, answers), compute_f1(prediction, answers)) == pytest.approx(
        expected
    )


@given(st.lists(st.tuples(texts, st.lists(golds, min_size=1, max_size=3)), min_size=1, max_size=5))
def test_agrees_with_torchmetrics(cases):
    predictions = {str(index): prediction for index, (prediction, _) in enumerate(cases)}
    examples = [Example(str(index), "?", "", tuple(answers)) for index, (_, answers) in enumerate(cases)]
    expected = squad(
        [{"id": qid, "prediction_text": text} for qid, text in predictions.items()],
        [{"id": example.id, "answers": {"text": example.answers}} for example in examples],
    )
    scores = compute_scores(examples, predictions)
    assert scores.exact_match == pytest.approx(float(expected["exact_match"]), abs=1e-3)
    assert scores.f1 == pytest.approx(float(expected["f1"]), abs=1e-3)


def test_missing_ids_score_zero_and_unlabelled_examples_are_not_scored():
    examples = [
        Example("correct", "?", "", ("noon",)),
        Example("abstained", "?", "", impossible=True),
        Example("missing", "?", "", ("noon",)),
        Example("missing and impossible", "?", "", impossible=True),
        Example("unlabelled", "?", ""),
    ]
    assert compute_scores(examples, {"correct": "noon", "abstained": "", "unlabelled": ""}) == Scores(
        50, 50, 4
    )
