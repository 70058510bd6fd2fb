from collections import Counter
from copy import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.cache import DiskCache
from embeddings.hub import DISTILBERT
from embeddings.numerics import select_numerics
from embeddings.tokenization import SubwordTokenizer
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.inference.schema import PredictionRequest
from reader.models.windows import WindowSplitter
from reader.training import distillation
from reader.training.config import TrainingConfig
from reader.training.dataset import TrainingDataset
from reader.training.negatives import HardNegativeSampler
from reader.training.presets import resolve_config
from reader.training.splits import load_splits


@pytest.fixture(scope="module")
def tokenizer():
    return SubwordTokenizer.load_pretrained(DISTILBERT)


def create_requests(tokenizer, examples, size=384, overlap=128):
    window_splitter = WindowSplitter(tokenizer, size, overlap)
    questions = window_splitter.encode_questions(example.question for example in examples)
    passages = window_splitter.split_passages(example.context for example in examples)
    return [PredictionRequest(questions[example.question], passages[example.context]) for example in examples]


def build_targets(tokenizer, context, answer, **windows):
    start = context.index(answer)
    examples = [Example("q", "What?", context, (answer,), ((start, start + len(answer)),))]
    dataset = TrainingDataset(examples, create_requests(tokenizer, examples, **windows))
    spans = [(instance.passage.offsets, *instance.positions[0]) for instance in dataset.positives]
    return {context[offsets[first, 0] : offsets[last, 1]] for offsets, first, last in spans}, dataset


@pytest.mark.parametrize(
    ("context", "answer", "target", "inexact"),
    [
        ("The shelf is 40cm deep.", "40", "40cm", 1),
        ("Noon", "Noon", "Noon", 0),
        ("\n\n 🚲 In İstanbul's cafe\u0301 now", "İstanbul's cafe\u0301", "İstanbul's cafe\u0301", 0),
        ("It rose 3.5% in the U.S. today", "3.5% in the U.S.", "3.5% in the U.S.", 0),
        ("filler " * 900 + "at noon today", "at noon", "at noon", 0),
    ],
    ids=["part of a word", "one token", "unicode", "numbers", "past token 512"],
)
def test_targets_cover_the_answer(tokenizer, context, answer, target, inexact):
    texts, dataset = build_targets(tokenizer, context, answer)
    assert (texts, dataset.inexact_count) == ({target}, inexact)


@given(before=st.integers(0, 80), after=st.integers(0, 80))
def test_answer_is_a_whole_target_wherever_the_edges_fall(tokenizer, before, after):
    context = "a " * before + "red tram line" + " b" * after
    texts, dataset = build_targets(tokenizer, context, "red tram line", size=20, overlap=4)
    assert texts == {"red tram line"}
    for batch in dataset.create_batches(TrainingConfig(), 0):
        for instance in batch:
            window_text = context[instance.passage.offsets[1, 0] : instance.passage.offsets[-2, 1]]
            assert ("tram" in window_text) == (instance.positions[0, 0] > 0)


def test_window_that_repeats_the_answer_is_never_a_negative(tokenizer):
    _, dataset = build_targets(tokenizer, "at noon " + "a " * 20 + "at noon", "noon", size=20, overlap=4)
    (batch,) = dataset.create_batches(TrainingConfig(), 0)
    assert [instance.positions.tolist() for instance in batch] == [[[2, 2]]]


def test_each_epoch_trains_on_every_question_once_in_a_new_order(tokenizer, sample):
    examples = load_examples([sample / "train.json"])
    dataset, config = (
        TrainingDataset(examples, create_requests(tokenizer, examples)),
        TrainingConfig(batch_size=16),
    )
    first, second = (
        [instance for batch in dataset.create_batches(config, epoch) for instance in batch]
        for epoch in (0, 1)
    )
    answered = [[instance for instance in epoch if instance.positions.any()] for epoch in (first, second)]
    assert Counter(answered[0]) == Counter(answered[1]) == Counter(dataset.positives)
    assert answered[0] != answered[1]
    assert len(first) == 220


def test_hard_negative_never_holds_the_answer(tokenizer):
    contexts = ["The depot opens at noon.", "The depot shuts at NOON.", "The depot is red.", "Cats purr."]
    examples = [Example("0", "When does the depot open?", contexts[0], ("noon",), ((19, 23),))]
    examples += [Example(text, text, text, (text,), ((0, len(text)),)) for text in contexts[1:]]
    found = create_requests(tokenizer, examples)
    chosen = {
        pair.question: pair.passage
        for pair in HardNegativeSampler(examples, found).sample_pairs(1, Random(0))
    }
    assert chosen[found[0].question] is found[2].windows[0]


def test_soft_targets_are_mixed_in_and_cached(tokenizer, tmp_path, monkeypatch):
    context = "Rain fell all day. " * 100 + "The depot opens at noon."
    examples = [
        Example(
            "q", "When does the depot open?", context, ("Rain",), ((len(context) - 43, len(context) - 39),)
        ),
        Example("none", "Who runs it?", "The depot opens at noon.", impossible=True),
    ]
    arguments = (
        "distilbert/distilbert-base-uncased-distilled-squad",
        "",
        examples,
        select_numerics(),
        DiskCache(tmp_path / "cache", 10**8),
    )
    soft_targets = distillation.compute_soft_targets(*arguments)
    (instance,) = TrainingDataset(examples, create_requests(tokenizer, examples), soft_targets).positives
    ends = [context[slice(*instance.passage.offsets[end])] for end in instance.positions[:2, 1]]
    assert ends == ["Rain", "noon"]
    assert instance.weights.sum(0).tolist() == pytest.approx([1, 1])
    assert instance.weights[1, 1] > 0.2
    monkeypatch.delattr(distillation, "load_model")
    assert (distillation.compute_soft_targets(*arguments)[0] == soft_targets[0]).all()


def test_only_training_questions_are_augmented(sample, nltk_data):
    data = load_splits(resolve_config(train=(str(sample / "train.json"),), syn_prob=1.0))
    assert any(example.original for example in data.train)
    assert data.dev
    assert not any(example.original for example in data.dev)
    assert not {example.context for example in data.dev} & {example.context for example in data.train}


def test_limit_is_the_same_for_every_seed_and_leaves_dev_whole(real_data):
    first, second = (load_splits(resolve_config(limit=6000, seed=seed)) for seed in (0, 1))
    assert first == second
    assert 6000 <= len(first.train) + len(first.calibration) < 6030
    assert len(first.dev) == 10_570
    assert first.calibration
    assert not {example.context for example in first.calibration} & {
        example.context for example in first.train
    }


@pytest.mark.parametrize(("word_count", "expected"), [(2, 30), (40, 40), (200, 128)])
def test_max_answer_tokens_follows_the_answers_up_to_a_cap(tokenizer, word_count, expected):
    answer = " ".join(["tram"] * word_count)
    assert build_targets(tokenizer, f"See {answer}.", answer)[1].estimate_max_answer_tokens() == expected


@pytest.mark.parametrize(("sample_variants", "expected_count"), [(True, 1), (False, 3)])
def test_epoch_has_one_form_of_each_example_or_all_forms(tokenizer, sample_variants, expected_count):
    context = "a " * 30 + "noon"
    original = Example("q", "When?", context, ("noon",), ((60, 64),))
    variants = [
        replace(original, id=question, question=question, original="q") for question in ("At?", "Time?")
    ]
    examples = [original, *variants, replace(original, id="plain", question="Which hour?")]
    requests = create_requests(tokenizer, examples, size=20, overlap=2)
    dataset = TrainingDataset(examples, requests, sample_variants=sample_variants)
    seen = set()
    for epoch in range(20):
        (batch,) = dataset.create_batches(TrainingConfig(negatives=0), epoch)
        counts = Counter(instance.question for instance in batch)
        assert list(counts.values()) == [2] * (expected_count + 1)  # One window with the answer, one without.
        assert requests[-1].question in counts
        seen |= counts.keys()
    assert len(seen) == 4
