"""Loading, storing and fitting a rescorer. The transformers are tiny and untrained."""

import json
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from embeddings.numerics import select_numerics
from reader import Example, InputError, Reader, evaluate_reader, train_reader
from reader.commands import main
from reader.inference.predictor import Predictor
from reader.models.batches import Pair
from reader.models.config import RescorerConfig
from reader.models.rescorer import PackedTransformerReader, create_rescorer_config, get_rescorer
from reader.models.serialization import load_model
from reader.training.fitting import fit_rescorer
from reader.training.negatives import remove_answer_sentences
from reader.training.presets import resolve_config

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
OPTIONS = {"batch_size": 4, "negatives": 0, "numerics": "fp32", "learning_rate": 0.01, "keep": "last"}


def create_example(index):
    context = f"Day {index}. {'It rained on the hills. ' * 8}The code is word{index}. Then it cleared."
    start, answer = context.index("word"), f"word{index}"
    return Example(str(index), "What is the code?", context, (answer,), ((start, start + len(answer)),))


EXAMPLES = [create_example(index) for index in range(80)]


def save_transformer(directory, tiny_encoder, model_type="bert", **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type, **SIZES, vocab_size=30522, initializer_range=0.2, **options
    )
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(directory)
    shutil.copy(Path(tiny_encoder, "tokenizer.json"), directory)
    return str(directory)


@pytest.fixture(scope="module")
def rescorer(tmp_path_factory, tiny_encoder):
    return save_transformer(tmp_path_factory.mktemp("rescorer"), tiny_encoder)


@pytest.fixture(scope="module")
def cascade(tmp_path_factory, rescorer):
    """A BiLSTM over the lower layer of its own rescorer."""
    return train_reader(
        EXAMPLES[:40],
        EXAMPLES[40:45],
        output_directory=tmp_path_factory.mktemp("cascade"),
        **OPTIONS | {"embedding": rescorer, "layer": 1, "hidden": 16, "rescorer": rescorer},
    )


def attach_rescorer(model, name):
    return model.replace_config(replace(model.config, rescorer=create_rescorer_config(name)))


@pytest.mark.parametrize(("model_type", "is_packed"), [("bert", True), ("roberta", True), ("electra", False)])
def test_rescorer_gives_the_logits_of_transformers(cascade, tiny_encoder, tmp_path, model_type, is_packed):
    name = save_transformer(tmp_path, tiny_encoder, model_type)
    actual = get_rescorer(attach_rescorer(cascade.reader.model, name))
    assert isinstance(actual.network, PackedTransformerReader) == is_packed
    requests = Predictor(actual).create_requests(
        ["Who?", "What is the long code?"], ["A cat sat down.", "No."]
    )
    pairs = [Pair(request.question, request.windows[0]) for request in requests]
    ((_, _, logits),), ((_, _, expected),) = (
        Predictor(model).compute_logits(pairs)
        for model in (actual, load_model(name, select_numerics("fp32")))
    )
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


def test_upper_layers_are_loaded_on_first_use_into_the_first_stages_encoder(cascade):
    reader = Reader.load(cascade.directory)
    features = reader.model.network.embedding.compute_features([np.arange(9)], None)
    encoder = reader.model.network.embedding.encoder
    assert len(encoder.layers) == 1
    reader.answer("What is the code?", "The code is word7.")
    assert get_rescorer(reader.model).network.encoder is encoder
    assert len(encoder.layers) == 2
    np.testing.assert_equal(reader.model.network.embedding.compute_features([np.arange(9)], None), features)


def test_concurrent_threads_load_one_rescorer(cascade):
    model, barrier = Reader.load(cascade.directory).model, threading.Barrier(4)

    def load_rescorer(_):
        barrier.wait()
        return get_rescorer(model)

    with ThreadPoolExecutor(barrier.parties) as executor:
        assert len(set(executor.map(load_rescorer, range(barrier.parties)))) == 1


def test_rankings_keep_no_token_logits(cascade, monkeypatch):
    references, create_excerpts = [], Predictor.create_excerpts

    def track_logits(self, predictions, **options):
        references.extend(weakref.ref(array) for item in predictions for array in item.token_logits)
        return create_excerpts(self, predictions, **options)

    monkeypatch.setattr(Predictor, "create_excerpts", track_logits)
    predictor = Predictor(cascade.reader.model)
    requests = predictor.create_requests(["What is the code?"] * 3, [item.context for item in EXAMPLES[:3]])
    rankings = list(predictor.rank_spans(requests, always_rescore=True))
    assert [reference() for reference in references] == [None] * 3
    assert all(next(spans).rescorer_log_odds is not None for spans in rankings)


@pytest.mark.parametrize("model_type", ["bert", "electra"])
def test_cascade_in_bf16_agrees_with_fp32(cascade, tiny_encoder, tmp_path, enable_bf16, model_type):
    """The first rescorer shares the first stage's encoder, and the second runs in transformers."""
    name = save_transformer(tmp_path, tiny_encoder, model_type)
    enable_bf16()
    actual, expected = (
        Reader(attach_rescorer(Reader.load(cascade.directory, numerics, "cpu").model, name)).answer(
            "What is the code?", "The code is word7."
        )[0]
        for numerics in ("bf16", "fp32")
    )
    assert (actual.text, actual.score) == (expected.text, pytest.approx(expected.score, abs=0.05))


def test_fit_moves_the_weight_to_the_stage_that_is_correct(cascade, monkeypatch):
    def sample_random_logits(_, excerpts):
        rng = np.random.default_rng(0)
        return {excerpt: rng.normal(0, 5, (2, len(excerpt.passage))) for excerpt in excerpts}

    monkeypatch.setattr(Predictor, "read_excerpts", sample_random_logits)
    model = cascade.reader.model
    initial = replace(create_rescorer_config(model.config.rescorer.source), threshold=1.0)
    model = model.replace_config(replace(model.config, rescorer=initial))
    squad = [replace(example, dataset="squad-train") for example in EXAMPLES[45:]]
    small_fit, squad_fit, large_fit = (
        fit_rescorer(model, items) for items in (EXAMPLES[45:47], squad, EXAMPLES[45:])
    )
    assert (
        initial.first_stage_weight
        < small_fit.rescorer.first_stage_weight
        < 0.5
        < large_fit.rescorer.first_stage_weight
    )
    # SQuAD alone moves the weights half of the way.
    halfway = (initial.first_stage_weight + large_fit.rescorer.first_stage_weight) / 2
    assert squad_fit.rescorer.first_stage_weight == pytest.approx(halfway)
    assert evaluate_reader(Reader(model.replace_config(large_fit)), EXAMPLES[40:45])["f1"] == 100


def test_threshold_keeps_the_rescorer_within_its_token_budget(cascade):
    model, examples = cascade.reader.model, EXAMPLES[45:]
    predictor = Predictor(model.replace_config(fit_rescorer(model, examples, token_budget=0.2)))
    requests = predictor.create_requests(
        [item.question for item in examples], [item.context for item in examples]
    )
    groups = predictor.create_excerpts(list(predictor.predict_spans(requests)))
    token_count = sum(len(excerpt.question) + len(excerpt.passage) for group in groups for excerpt in group)
    assert (
        0.15
        < token_count / sum(len(request.question) + len(request.windows[0]) for request in requests)
        <= 0.2
    )


def test_init_inherits_the_rescorer_and_resumes_with_the_same_fit(cascade, tmp_path, interrupt_at_step):
    def adapt_model(name, **options):
        return train_reader(
            EXAMPLES[45:],
            EXAMPLES[40:45],
            output_directory=tmp_path / name,
            **OPTIONS | {"init": cascade.directory, "epochs": 2, "batch_size": 2} | options,
        )

    uninterrupted = adapt_model("uninterrupted")
    single_stage = adapt_model("single-stage", no_rescore=True, epochs=1)
    assert (uninterrupted.metrics["train_questions"], single_stage.metrics["train_questions"]) == (28, 35)
    assert single_stage.reader.model.config.rescorer is None
    start, adapted = (result.reader.model.config.rescorer for result in (cascade, uninterrupted))
    assert (adapted.digest, adapted.threshold) == (start.digest, start.threshold)
    assert adapted.calibration != start.calibration
    with interrupt_at_step(26), pytest.raises(KeyboardInterrupt):
        adapt_model("resumed")
    resumed = adapt_model("resumed")
    assert resumed.reader.model.config == uninterrupted.reader.model.config
    torch.testing.assert_close(
        *(load_file(run.directory / "model.safetensors") for run in (resumed, uninterrupted))
    )


@pytest.mark.parametrize(
    ("field", "cause"), [("digest", "weights of the rescorer"), ("source", "is missing")]
)
def test_changed_rescorer_is_refused_unless_it_is_turned_off(cascade, tmp_path, capsys, field, cause):
    directory = shutil.copytree(cascade.directory, tmp_path / "run")
    config = json.loads((directory / "config.json").read_bytes())
    config["rescorer"][field] += "0"
    (directory / "config.json").write_text(json.dumps(config))
    (data := tmp_path / "data.csv").write_text("question,context,answer\nWhat?,The code is word1.,word1\n")
    for command in (["ask", "What?", "--context", "The code is word1."], ["evaluate", "--data", str(data)]):
        assert main([*command, "--model", str(directory)]) == 2
        assert cause in capsys.readouterr().err
        assert main([*command, "--model", str(directory), "--no-rescore"]) == 0


def test_hub_model_scores_a_passage_the_same_among_others(rescorer):
    reader, texts = Reader.load(rescorer), [f"The code of room {index} is {index * 7}." for index in range(8)]
    (best,) = reader.answer("What is the code?", texts)
    assert reader.answer("What is the code?", texts[best.document])[0].score == pytest.approx(
        best.score, 0.05
    )


@pytest.mark.parametrize(("max_positions", "expected_window"), [(128, 64), (300, 172), (512, 384)])
def test_hub_model_reads_a_long_text_within_its_positions(
    tiny_encoder, tmp_path, max_positions, expected_window
):
    reader = Reader.load(save_transformer(tmp_path, tiny_encoder, max_position_embeddings=max_positions))
    assert reader.model.config.window == expected_window
    assert reader.answer("What is the code?", "It rained on the hills. " * 100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: Reader.load(model, rescore=True), "has no rescorer"),
        (lambda model: resolve_config(init=model, rescore=True), "has no rescorer"),
        (lambda model: resolve_config(rescore=True), "needs `init` or `rescorer`"),
        (lambda model: resolve_config(rescorer=model, rescore=False), "drop one"),
        (lambda model: create_rescorer_config("bundled"), "is a BiLSTM"),
    ],
)
def test_invalid_request_is_refused(rescorer, call, message):
    with pytest.raises(InputError, match=message):
        call(rescorer)


def test_stored_weight_outside_its_range_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        RescorerConfig(source="a", revision=None, digest="0", first_stage_weight=2)


def test_removing_the_answer_removes_every_sentence_that_holds_it():
    example = Example("1", "Who?", "Ada came. It rained. Then ADA left.", ("Ada",), ((0, 3),))
    assert remove_answer_sentences(example) == Example("1", "Who?", "It rained.", impossible=True)
    assert remove_answer_sentences(replace(example, context="Ada came.")) is None


def test_squad_alone_sets_the_mix_for_unseen_domains(cascade):
    model = load_model(str(cascade.directory), select_numerics("fp32"))
    squad = [replace(example, dataset="squad") for example in EXAMPLES[50:60]]
    # Labels that the first stage contradicts, which would lower its weight.
    others = [replace(example, answers=("Day",), spans=((0, 3),)) for example in EXAMPLES[60:70]]
    model.config = replace(model.config, rescorer=replace(model.config.rescorer, threshold=1.0))
    squad_only, selected, averaged = (
        fit_rescorer(model, examples, for_unseen_domains=flag).rescorer.first_stage_weight
        for examples, flag in ((squad, True), (squad + others, True), (squad + others, False))
    )
    assert selected == pytest.approx(squad_only, abs=1e-3) and averaged != pytest.approx(squad_only, abs=1e-2)
