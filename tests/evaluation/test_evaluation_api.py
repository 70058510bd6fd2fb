import json

import pytest

from embeddings.errors import InputError
from reader import Reader, evaluate_reader
from reader.commands import main
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.evaluation.predictions import read_predictions

CONTEXT = "The north depot opens at noon. Ada Lovelace runs it."
LABELLED = Example("a", "When?", CONTEXT, ("noon",))


@pytest.fixture(scope="module")
def reader():
    return Reader.load(device="cpu")


@pytest.fixture
def data_path(tmp_path):
    path = tmp_path / "dev.csv"
    path.write_text(
        "id,question,review,answer\n"
        f"a,When does the depot open?,{CONTEXT},noon\n"
        f"b,Who runs the depot?,{CONTEXT},Ada Lovelace\n"
        f"c,How many goats live on Mars?,{CONTEXT},\n"
    )
    return path


@pytest.fixture
def run_evaluate(capsys, data_path, tmp_path):
    """Evaluate the bundled model on `data_path`, and return the JSON object and the saved predictions."""

    def run_command(*flags):
        flags += ("--data", data_path, "--columns", "context=review", "--blank-is-impossible", "--json")
        flags += ("--model", "bundled", "--device", "cpu", "--save-predictions", tmp_path / "saved.json")
        assert main(["evaluate", *map(str, flags)]) == 0
        return json.loads(capsys.readouterr().out), read_predictions(tmp_path / "saved.json")

    return run_command


def test_min_score_alone_decides_abstention_in_the_api_and_the_command(reader, data_path, run_evaluate):
    options = {"blank_is_impossible": True, "columns": ["context=review"]}
    default = evaluate_reader(reader, data_path, **options)
    assert (default["answered"], default["exact_match"]) == (3, pytest.approx(200 / 3))
    assert default["best_f1"] == 100
    assert evaluate_reader(reader, load_examples(data_path, **options)) == default

    threshold = default["best_threshold"]
    printed, predictions = run_evaluate("--min-score", threshold)
    assert predictions == {"a": "noon", "b": "Ada Lovelace", "c": ""}
    assert printed["f1"] == 100
    assert printed == evaluate_reader(reader, [str(data_path)], min_score=threshold, **options)


def test_max_answer_tokens_limits_predictions(run_evaluate):
    _, predictions = run_evaluate("--max-answer-tokens", 1)
    assert [len(text.split()) for text in predictions.values()] == [1, 1, 1]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "`data` must be"),
        (None, {}, "`data` must be"),
        ([LABELLED, "dev.json"], {}, "`data` must be"),
        ([LABELLED, LABELLED], {}, "2 examples with the id 'a'"),
        ([Example("a", "When?", CONTEXT, "noon")], {}, "'a' has a str as its answers"),
        ([Example("a", "When?", CONTEXT)], {}, "no answers to score against"),
        ([LABELLED], {"blank_is_impossible": True}, "apply to files"),
        ([LABELLED], {"min_score": -0.1}, "`min_score` must be a number from 0 to 1, not -0.1"),
    ],
)
def test_invalid_arguments_are_refused(reader, data, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_reader(reader, data, **options)
