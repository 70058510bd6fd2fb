import os
import sqlite3
import weakref
from contextlib import closing
from copy import replace
from itertools import combinations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from embeddings.cache import FEATURES_FILE
from embeddings.words import find_word_spans
from reader import InputError, Reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.evaluation.metrics import compute_scores

DEPOT = (
    "The Harrow Lane tram depot opened in 1911 and employs 1,000 people. Its fares rose by 3.5% last year."
)
QUESTION = "When did the Harrow Lane tram depot open?"


@pytest.fixture(scope="module")
def reader(shared_reader):
    return shared_reader


@pytest.fixture(scope="module")
def examples(sample):
    return load_examples([sample / "train.json", sample / "dev.json"])


@pytest.fixture(scope="module")
def passages(examples):
    return list(dict.fromkeys(example.context for example in examples))


@pytest.mark.parametrize(
    ("question", "context", "expected"),
    [
        (QUESTION, DEPOT, "1911"),
        ("How many people does the depot employ?", DEPOT, "1,000"),
        ("By how much did fares rise?", DEPOT, "3.5%"),
        ("Where was the tram built?", "🚲🚲 The tram was built in İstanbul\u00a0in 1950.", "İstanbul"),
        ("When?", "Noon", "Noon"),
    ],
)
def test_answers_are_the_contexts_own_characters(reader, question, context, expected):
    (answer,) = reader.answer(question, context)
    assert answer.text == context[answer.start : answer.end] == expected
    assert expected in answer.sentence


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["U.S.", "東京", "cafe\u0301", "co\u00adop", "\u00a0", " ", "\n", "🚲", "3.5%"])
        | st.text(max_size=5)
    )
)
def test_any_text_gives_spans_on_word_boundaries(reader, parts):
    text = "".join(parts)
    words = find_word_spans(text, split_clitics=True)
    for answer in reader.answer("What is it?", text, top_k=4):
        assert answer.text == text[answer.start : answer.end]
        assert answer.start in words[:, 0]
        assert answer.end in words[:, 1]
        assert 0 <= answer.score <= 1


def test_top_k_is_distinct_ordered_and_starts_with_the_top_one(reader, passages):
    text = " ".join([*passages[:4], DEPOT, *passages[4:8]])
    assert len(reader.prepare(text).get_windows([0])[0]) > 1
    answers = reader.answer(QUESTION, text, top_k=10)
    assert len(answers) == 10
    assert all(answer.text.strip(".,") for answer in answers)
    assert answers[:1] == reader.answer(QUESTION, text)
    assert answers == sorted(answers, key=lambda answer: -answer.score)
    assert all(
        first.end <= second.start or second.end <= first.start for first, second in combinations(answers, 2)
    )


@pytest.mark.parametrize("shortlist", [None, 32])
def test_the_relevant_passage_ranks_first_among_fifty(reader, passages, shortlist):
    (answer,) = reader.answer(QUESTION, [*passages[:37], DEPOT, *passages[37:]], shortlist=shortlist)
    assert (answer.text, answer.document) == ("1911", 37)


def test_an_unanswerable_question_scores_low(reader):
    assert reader.answer("Who composed the opera Carmen?", DEPOT, min_score=0.5) == []
    assert reader.answer(QUESTION, DEPOT, min_score=0.5)


def test_blank_documents_keep_their_indices_and_a_blank_question_is_refused(reader):
    assert reader.answer(QUESTION, ["", " \n", DEPOT])[0].document == 2
    assert reader.answer(QUESTION, ["", "\u200b"]) == reader.answer(QUESTION, []) == []
    assert reader.answer(QUESTION, reader.prepare(["", "\u200b"])) == []
    with pytest.raises(ValueError, match="blank"):
        reader.answer(" ", DEPOT)


def test_batching_and_preparing_do_not_change_an_answer(reader, examples, passages):
    pairs = [(example.question, example.context) for example in examples[::10]]
    batch_results = reader.answer_many(
        [*pairs, ("Which is the " + "very " * 40 + "oldest?", " ".join(passages[:9]))]
    )
    for (question, context), (batched,) in zip(pairs, batch_results, strict=False):
        for (single,) in reader.answer(question, context), reader.answer(question, reader.prepare(context)):
            assert (single.start, single.end) == (batched.start, batched.end)
            assert single.score == pytest.approx(batched.score, abs=0.02)


def test_questions_can_share_one_generator_of_texts(reader):
    texts = (text for text in ["Cats purr.", DEPOT])
    assert [
        answers[0].document for answers in reader.answer_many([(QUESTION, texts), (QUESTION, texts)])
    ] == [1, 1]


def test_only_documents_prepared_with_cache_are_written_to_disk(reader, tmp_path, monkeypatch):
    monkeypatch.setenv("READER_CACHE", str(tmp_path))
    texts = ["Cats purr.", reader.prepare(DEPOT, cache=True), reader.prepare("Dogs bark.")]
    answers = reader.answer_many([(QUESTION, documents) for documents in texts])
    assert [answer.sentence[:4] for (answer,) in answers] == ["Cats", "The ", "Dogs"]
    with closing(sqlite3.connect(tmp_path / FEATURES_FILE)) as cache:
        sizes = cache.execute("SELECT length(data) FROM features").fetchall()
    assert sizes == [(reader.prepare(DEPOT).get_windows([0])[0][0].features.nbytes,)]


def test_documents_belong_to_the_reader_that_prepared_them(reader):
    state = torch.get_rng_state()
    with pytest.raises(ValueError, match="another reader"):
        Reader.load().answer(QUESTION, reader.prepare(DEPOT))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_hub_model_reads_past_its_maximum_sequence_length(passages):
    hub_reader = Reader.load("distilbert/distilbert-base-uncased-distilled-squad")
    assert hub_reader.answer(QUESTION, " ".join([*passages[:8], DEPOT]))[0].text == "1911"


def test_bundled_model_reads_real_squad(reader, real_data):
    examples = [example for index, example in enumerate(load_examples(["squad-dev"])) if index % 200 < 6]
    assert (
        compute_scores(examples, {key: answer.text for key, answer in reader.predict(examples).items()}).f1
        > 83
    )


def test_reading_every_passage_keeps_only_one_chunk_of_features(reader, passages, monkeypatch):
    """Every feature array is tracked with a weak reference, and the live ones are counted at each batch."""
    monkeypatch.setattr("reader.inference.predictor._EMBEDDING_CHUNK_BATCHES", 1)
    monkeypatch.setattr("reader.inference.predictor._MAX_BATCH_PAIRS", 2)
    embedding, references, live_counts = reader.model.network.embedding, [], []
    compute_features = embedding.compute_features

    def track_features(sequences, cache):
        features = compute_features(sequences, cache)
        references.extend(map(weakref.ref, features))
        live_counts.append(sum(reference() is not None for reference in references))
        return features

    monkeypatch.setattr(embedding, "compute_features", track_features)
    (answer,) = reader.answer(QUESTION, documents=[*passages[:19], DEPOT], shortlist=None)
    assert (answer.text, len(references)) == ("1911", 21)
    assert max(live_counts) <= 5


def test_lazy_documents_embed_only_what_is_read_and_keep_it(reader, passages):
    documents = reader.prepare([*passages[:5], DEPOT], lazy=True)
    assert reader.answer(QUESTION, documents, shortlist=1)[0].text == "1911"
    assert list(documents.memory.windows) == [5]


def test_lazy_documents_evict_the_least_recently_read_passage(reader, monkeypatch):
    texts = ["Cats purr.", "Cats purr!", "Cats purr?"]
    monkeypatch.setattr(
        "reader.asking.api.MAX_RESIDENT_TOKENS", 2 * len(reader.prepare(texts).get_windows([0])[0][0])
    )
    documents = reader.prepare(texts, lazy=True)
    for index in (0, 1, 0, 2):
        documents.get_windows([index])
    assert list(documents.memory.windows) == [0, 2]


def test_paths_and_texts_mix_and_one_document_can_be_selected(reader, tmp_path):
    (tmp_path / "trams.md").write_text(f"# Trams\n\n{DEPOT}")
    documents = reader.prepare([str(tmp_path), "", tmp_path])
    assert documents.texts == (str(tmp_path), "", f"# Trams\n\n{DEPOT}")
    (answer,) = reader.answer(QUESTION, documents)
    assert documents.texts[answer.document][answer.start : answer.end] == answer.text == "1911"
    assert (answer.file, answer.page, answer.line, answer.section) == (
        str(tmp_path / "trams.md"),
        None,
        3,
        "Trams",
    )
    selected = [reader.answer(QUESTION, documents.select_document(index)) for index in range(3)]
    assert [[answer.document for answer in answers] for answers in selected] == [[0], [], [2]]


def test_labels_never_change_a_prediction(reader):
    questions = {"answerable": QUESTION, "unanswerable": "Who composed the opera Carmen?"}
    unlabelled = [Example(key, question, DEPOT) for key, question in questions.items()]
    labelled = [replace(unlabelled[0], answers=("1911",)), replace(unlabelled[1], impossible=True)]
    for min_score, abstentions in (0.0, [False, False]), (0.5, [False, True]):
        answers = reader.predict(labelled, min_score)
        assert answers == reader.predict(unlabelled, min_score)
        assert [not answer.text for answer in answers.values()] == abstentions


def test_max_answer_tokens_bounds_the_span():
    question, context = "What opened in 1911?", DEPOT
    assert len(Reader.load().answer(question, context)[0].text.split()) > 2
    assert len(Reader.load(max_answer_tokens=2).answer(question, context)[0].text.split()) <= 2


def test_attention_covers_each_token_once_and_finds_the_matching_word(reader):
    passage_tokens, question_tokens, weights = reader.compute_attention(QUESTION, "rain " * 400 + DEPOT)
    assert passage_tokens.count("rain") == 400
    assert weights.shape == (len(passage_tokens), len(question_tokens))
    assert weights.sum(1) == pytest.approx(1)
    assert question_tokens[weights[passage_tokens.index("depot")].argmax()] == "depot"


def test_attention_rejects_a_context_that_is_not_a_str(reader, tmp_path):
    for context in (tmp_path / "depot.txt", [DEPOT], None):
        with pytest.raises(InputError, match=f"`context` is {type(context).__name__}; pass"):
            reader.compute_attention(QUESTION, context)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="counts the entries of /dev/fd")  # noqa: PTH112
def test_cached_documents_hold_no_file_descriptor(reader):
    initial_count = len(os.listdir("/dev/fd"))  # noqa: PTH208
    documents = [reader.prepare(DEPOT, cache=True) for _ in range(50)]
    assert reader.answer(QUESTION, documents[0])
    assert len(os.listdir("/dev/fd")) <= initial_count  # noqa: PTH208


def test_unwritable_cache_does_not_prevent_answers(reader, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Unlike a mode, this stops root too.
    monkeypatch.setenv("READER_CACHE", str(tmp_path / "file" / "cache"))
    assert reader.answer(QUESTION, reader.prepare(DEPOT, cache=True))[0].text == "1911"
    assert reader.predict([Example("q", QUESTION, DEPOT)])["q"].text == "1911"


@pytest.mark.parametrize("options", [{"device": "tpu"}, {"device": "cuda:99"}, {"numerics": "fp8"}], ids=str)
def test_bad_option_names_its_parameter(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
        Reader.load(**options)


@pytest.mark.parametrize(
    "options", [{"top_k": 2.0}, {"top_k": None}, {"min_score": "0.5"}, {"shortlist": 1.5}], ids=str
)
def test_an_option_of_the_wrong_type_names_its_parameter(reader, options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}` must be"):
        reader.answer(QUESTION, DEPOT, **options)
