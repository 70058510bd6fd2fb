import pytest

from reader.data.schema import Example
from reader.evaluation.metrics import apply_min_score
from reader.evaluation.summary import SystemOutput
from reader.inference.answers import create_answer

CONTEXT = "The depot opens at noon. Ada runs it."


@pytest.fixture
def examples():
    """Three answerable questions and two unanswerable ones, on one passage."""
    return [
        Example("when", "When does it open?", CONTEXT, ("noon",), ((19, 23),)),
        Example("who", "Who runs it?", CONTEXT, ("Ada",), ((25, 28),)),
        Example("what", "What opens?", CONTEXT, ("depot",), ((4, 9),)),
        Example("why", "Why does it open?", CONTEXT, impossible=True),
        Example("where", "Where is it?", CONTEXT, impossible=True),
    ]


@pytest.fixture
def create_output():
    """Create a model's output for `examples`. By descending score, the F1s are 1, 0.5, 0, 1 and 0."""
    spans = {
        "when": (19, 23, 0.9),
        "who": (25, 36, 0.7),
        "why": (19, 23, 0.45),
        "what": (4, 9, 0.275),
        "where": (4, 9, 0.1),
    }
    answers = {key: create_answer(CONTEXT, *span) for key, span in spans.items()}

    def create_system_output(min_score=0.0, name="model", **fields):
        texts = {key: answer.text for key, answer in answers.items()}
        predictions = apply_min_score(texts, {key: span[2] for key, span in spans.items()}, min_score)
        return SystemOutput(name, predictions, answers, min_score, **fields)

    return create_system_output
