"""`train_reader`, on synthetic data that a small network learns in seconds."""

import csv
import logging
import random
from copy import replace

import pytest
import torch
from safetensors.torch import load_file

from reader import Example, InputError, evaluate_reader, train_reader
from reader.models.transformer import TransformerReader
from reader.training.presets import resolve_config

SMALL = {"embedding": "random", "hidden": 16, "batch_size": 8, "negatives": 0}


def create_example(index, answer=None, before="It rained. ", after=" Then it cleared."):
    answer = answer or f"word{index}"
    context = f"Day {index}. {before}The code is {answer}.{after}"
    start = context.index(answer)
    return Example(str(index), "What is the code?", context, (answer,), ((start, start + len(answer)),))


def create_unanswerable_example(index):
    return Example(
        str(index), "What is the code?", f"Day {index}. It rained. Then it cleared.", impossible=True
    )


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    examples = [create_example(index) for index in range(60)]
    directory = tmp_path_factory.mktemp("first") / "run"
    return train_reader(examples[:40], examples[40:], output_directory=directory, epochs=4, **SMALL)


def test_result_has_the_reader_the_history_and_the_learning_curve(first_run):
    assert [epoch["epoch"] for epoch in first_run.history] == [1, 2, 3, 4]
    assert evaluate_reader(first_run.reader, [create_example(99)])["f1"] == first_run.metrics["f1"] == 100
    with (first_run.directory / "metrics.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["step"]) for row in rows] == list(range(1, 21))
    assert [float(row["dev_f1"]) for row in rows if row["dev_f1"]] == [
        item["f1"] for item in first_run.history
    ]
    assert sum(float(row["loss"]) for row in rows[:5]) / 5 == pytest.approx(first_run.history[0]["loss"])
    assert (first_run.directory / "learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_training_leaves_global_state_unchanged(tmp_path, tiny_encoder):
    def get_state():
        loggers = [logging.getLogger(name) for name in ("", "reader", "embeddings", "transformers")]
        return (
            random.getstate(),
            torch.get_rng_state().tolist(),
            [(item.level, [*item.handlers]) for item in loggers],
        )

    before, examples = get_state(), [create_example(index) for index in range(4)]
    result = train_reader(
        examples, output_directory=tmp_path, embedding=tiny_encoder, architecture="transformer"
    )
    result.reader.answer("What?", "This.")
    assert get_state() == before


def test_answer_far_into_a_long_passage_is_learnt(tmp_path):
    examples = [create_example(index, before="Rain fell all day. " * (105 + index)) for index in range(24)]
    options = {"window": 40, "stride": 8, "epochs": 8, "keep": "last"}
    reader = train_reader(examples, examples[:1], output_directory=tmp_path, **SMALL, **options).reader
    unseen = create_example(99, before="Rain fell all day. " * 170)
    assert reader.answer(unseen.question, unseen.context)[0].text == "word99"


def test_forty_word_answers_can_be_predicted(tmp_path):
    examples = [create_example(index, answer=f"open {'x ' * 38}close") for index in range(24)]
    result = train_reader(examples[:20], examples[20:], output_directory=tmp_path, epochs=6, **SMALL)
    assert result.metrics["exact_match"] == 100


def test_calibrated_model_abstains_and_its_epoch_is_selected_at_the_best_threshold(tmp_path, monkeypatch):
    monkeypatch.setattr("reader.training.splits._MIN_CALIBRATED_QUESTIONS", 1)
    examples = [(create_example if index % 2 else create_unanswerable_example)(index) for index in range(520)]
    dev = examples[500:]
    options = SMALL | {"negatives": 0.001, "batch_size": 16}
    result = train_reader(examples[:500], dev, output_directory=tmp_path, **options)
    assert result.reader.model.config.calibration
    assert (result.metrics["f1"], result.metrics["best_threshold_f1"]) == (50, 100)
    scores = [answer.score for answer in result.reader.predict(dev).values()]
    assert max(scores[::2]) < 0.1 < 0.7 < min(scores[1::2])
    assert evaluate_reader(result.reader, dev, min_score=0.5)["f1"] == 100


def test_best_epoch_follows_the_thresholded_f1(tmp_path, monkeypatch):
    from reader.training.validation import DevResult, Validator

    metrics = [
        {"exact_match": 0, "f1": f1, "best_threshold": 0.5, "best_threshold_f1": 100 - f1} for f1 in (45, 40)
    ]
    monkeypatch.setattr(Validator, "evaluate_dev_set", lambda self: DevResult(metrics.pop(0), {}, []))
    result = train_reader([create_example(0)], [create_example(1)], output_directory=tmp_path, **SMALL)
    assert result.metrics["kept_epoch"] == 2


@pytest.mark.parametrize(
    ("keep", "is_corrupted", "expected"), [(None, True, 0), ("last", True, 4), (None, False, 4)]
)
def test_init_falls_back_to_its_start_when_training_makes_it_worse(
    first_run, tmp_path, keep, is_corrupted, expected
):
    examples = [create_example(index) for index in range(100, 140)]
    train = [replace(item, spans=((0, 3),)) if is_corrupted else item for item in examples[:30]]
    options = {"keep": keep, "learning_rate": 0.01, "batch_size": 4, "negatives": 0}
    result = train_reader(
        train, examples[30:], output_directory=tmp_path, init=first_run.directory, **options
    )
    assert (result.history[0]["epoch"], result.history[0]["f1"]) == (0, 100)
    assert result.metrics["kept_epoch"] == expected
    assert evaluate_reader(result.reader, examples[30:])["f1"] == result.metrics["f1"] == (0 if keep else 100)
    start, kept = (load_file(path / "model.safetensors") for path in (first_run.directory, tmp_path))
    assert all(map(torch.equal, start.values(), kept.values(), strict=True)) == (expected == 0)


@pytest.mark.parametrize(("train_count", "dev_count", "overlap"), [(44, 0, 0), (40, 0, 4), (44, 5, 5)])
def test_passages_that_init_trained_on_are_not_presented_as_held_out(
    first_run, tmp_path, train_count, dev_count, overlap
):
    train, dev = ([create_example(index) for index in range(count)] for count in (train_count, dev_count))
    result = train_reader(
        train[dev_count:], dev, output_directory=tmp_path, init=first_run.directory, epochs=1
    )
    assert result.metrics["dev_overlap_questions"] == overlap


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 2}, "did you mean `epochs`"),
        ({"epochs": "2"}, "`epochs` is '2'"),
        ({"alignment": "dot"}, "choose from attention, none"),
        ({"train": [create_example(0)] * 2}, "2 examples with the id '0'"),
        ({"train": [replace(create_example(0), spans=((5, 500),))]}, "span outside its context"),
        ({"train": []}, "has no answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_keyword_is_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train_reader(**{"train": [create_example(0)], **SMALL, **options}, output_directory=tmp_path)


def test_transformer_has_dropout_from_its_first_step(tmp_path, tiny_encoder, monkeypatch):
    modes, forward = [], TransformerReader.forward
    monkeypatch.setattr(
        TransformerReader,
        "forward",
        lambda self, batch: modes.append(self.model.training) or forward(self, batch),
    )
    options = {"embedding": tiny_encoder, "architecture": "transformer", "epochs": 2}
    train_reader([create_example(0)], [create_example(1)], output_directory=tmp_path, **options)
    assert modes == [True, False, True, False]


def test_layers_are_reinitialized_after_the_start_is_scored(tmp_path, tiny_encoder):
    data = [create_example(0)], [create_example(1)]
    start = train_reader(
        *data, output_directory=tmp_path / "start", embedding=tiny_encoder, architecture="transformer"
    )
    for keep, is_start_kept in ("best", True), ("last", False):
        options = {"init": start.directory, "reinit_layers": 1, "learning_rate": 0, "epochs": 1, "keep": keep}
        # No prediction can match this dev answer, so every epoch ties and the best one is the start.
        train_reader(
            data[0], [replace(data[1][0], answers=("absent",))], output_directory=tmp_path / keep, **options
        )
        before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("start", keep))
        assert all(torch.equal(before[name], after[name]) for name in before) == is_start_kept


def test_init_inherits_the_answer_length_of_a_paper_run(tmp_path):
    options = SMALL | {"recipe": "paper", "epochs": 1, "max_answer_tokens": 40}
    train_reader([create_example(0)], [create_example(1)], output_directory=tmp_path, **options)
    assert resolve_config(init=tmp_path).model.max_answer_tokens == 40


@pytest.mark.parametrize(("recipe", "step_count"), [("fast", 1), ("paper", 2)])
def test_variants_add_steps_only_in_the_paper_recipe(tmp_path, recipe, step_count):
    train = [original := create_example(0), replace(original, id="v", question="Code?", original="0")]
    options = SMALL | {"recipe": recipe, "epochs": 1, "batch_size": 1}
    train_reader(train, [create_example(1)], output_directory=tmp_path, **options)
    assert len((tmp_path / "metrics.csv").read_text().splitlines()) == 1 + step_count
