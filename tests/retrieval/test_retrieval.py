import importlib
import json
from copy import replace

import numpy as np
import pytest
import torch

from embeddings.numerics import select_numerics
from embeddings.pretrained import load_pretrained
from reader import Reader
from reader.asking.checks import DEFAULT_SHORTLIST_SIZE
from reader.asking.selection import Query, select_passages
from reader.documents.loading import parse_document
from reader.documents.schema import Document
from reader.models.model import Model
from reader.retrieval import dense
from reader.retrieval.corpus import MemoryCorpus
from reader.retrieval.models import RERANKER_MODEL
from reader.retrieval.reranker import load_reranker
from reader.retrieval.retriever import create_shortlist, rerank_until_confident

QUESTION = "How many visitors came in 2012?"
VISITORS = "Year,Visitors\n" + "".join(f"{1980 + index},{700 + 13 * index}\n" for index in range(40))
LIGHTHOUSE = "The lighthouse was built by Oda Brandt."


@pytest.fixture(scope="module")
def documents(shared_reader):
    return shared_reader.prepare([LIGHTHOUSE, parse_document("visitors.csv", VISITORS.encode())], lazy=True)


def test_the_shortlist_finds_synonyms_and_rare_terms_within_the_searched_range():
    texts = ["Rye bread is sold daily.", "The physician sees patients.", "Part QX7 fits.", "Part QX9 fits."]
    corpus = MemoryCorpus([Document(text) for text in texts])
    assert create_shortlist(corpus, range(4), "Where is the doctor?", 1) == [1]
    assert create_shortlist(corpus, range(4), "Does QX9 fit?", 2) == [3, 2]
    assert create_shortlist(corpus, range(2, 3), "Does QX9 fit?", 2) == [2]


def test_the_reranker_agrees_with_transformers(shared_reader):
    name, revision = RERANKER_MODEL
    model = load_pretrained("AutoModelForSequenceClassification", name, torch.float32, revision)
    tokenizer = RERANKER_MODEL.load_tokenizer()
    question, texts, expected = "Who built the lighthouse?", [LIGHTHOUSE, "Rye bread."], []
    for text in texts:
        pair = tokenizer.encode(question, text)
        expected.append(
            model(torch.tensor([pair.ids]), token_type_ids=torch.tensor([pair.type_ids])).logits.item()
        )
    assert load_reranker(select_numerics("fp32")).score_passages(question, texts) == pytest.approx(
        expected, abs=0.01
    )
    fast_logits = load_reranker(shared_reader.model.numerics).score_passages(question, texts)
    assert fast_logits == pytest.approx(expected, abs=0.5)


def test_the_reranker_reads_past_its_window(shared_reader):
    texts = ["rain " * 450 + LIGHTHOUSE, "rain " * 20]
    relevant_logit, irrelevant_logit = load_reranker(shared_reader.model.numerics).score_passages(
        "Who built the lighthouse?", texts
    )
    assert relevant_logit > irrelevant_logit + 5


@pytest.mark.parametrize(("relevant_index", "expected_count"), [(0, 8), (9, 16)])
def test_reranking_stops_after_a_relevant_passage(shared_reader, relevant_index, expected_count):
    corpus = MemoryCorpus(
        [Document(LIGHTHOUSE if index == relevant_index else "Rye.") for index in range(30)]
    )
    logits = rerank_until_confident(
        corpus, range(30), "Who built the lighthouse?", shared_reader.model.numerics
    )
    assert (len(logits), max(logits, key=logits.get)) == (expected_count, relevant_index)


def test_top_k_reads_more_passages_and_keeps_the_first_answer(shared_reader, documents):
    (best,), answers = (shared_reader.answer(QUESTION, documents, top_k) for top_k in (1, 10))
    assert (best.text, best.line) == ("1116", 34)
    assert (answers[0].start, answers[0].score) == (best.start, pytest.approx(best.score, abs=0.01))
    assert len({answer.line for answer in answers}) > 4
    assert answers == sorted(answers, key=lambda answer: -answer.score)


@pytest.mark.parametrize("rescore", [True, False])
def test_a_row_that_the_table_lacks_scores_low(shared_reader, documents, rescore):
    model = shared_reader.model
    config = model.config if rescore else replace(model.config, rescorer=None)
    reader = Reader(Model(config, model.network, model.numerics))
    prepared = reader.open_corpus(documents.corpus)
    assert reader.answer("How many visitors came in 2031?", prepared, min_score=0.5) == []
    assert reader.answer("Who built the lighthouse?", prepared, min_score=0.5)[0].text == "Oda Brandt"


def test_a_question_in_another_script_gets_all_of_bm25s_shortlist(shared_reader):
    prepared = shared_reader.prepare([*["Хлеб свежий."] * 9, "Мост новый."], lazy=True)
    (selection,) = select_passages(Query("Где мост?", prepared), shortlist=6, top_k=1)
    assert (selection.passage_indices, selection.hits) == ([9, 0, 1, 2, 3, 4], ())


def test_no_retrieval_runs_for_at_most_shortlist_passages(shared_reader):
    prepared = shared_reader.prepare(["Rye.", LIGHTHOUSE])
    assert shared_reader.answer("Who built the lighthouse?", prepared, shortlist=2)[0].document == 1
    assert not {"bm25", "vectors"} & vars(prepared.corpus).keys()


def test_without_the_retrieval_models_only_retrieval_fails_offline(shared_reader, monkeypatch):
    shared_reader.answer("Who built the lighthouse?", LIGHTHOUSE)  # Loads the rescorer.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(dense, "DENSE_MODEL", dense.DENSE_MODEL._replace(name="example/uncached"))
    monkeypatch.setattr(dense, "_load_dense_model", dense._load_dense_model.__wrapped__)
    prepared = shared_reader.prepare([*["Rye."] * DEFAULT_SHORTLIST_SIZE, LIGHTHOUSE])
    assert shared_reader.answer("Who built the lighthouse?", prepared, shortlist=None)[0].text == "Oda Brandt"
    with pytest.raises(OSError, match=r"'example/uncached'.*offline.*reader download.*--read-all"):
        shared_reader.answer("Who built the lighthouse?", prepared)


@pytest.fixture
def fit_script(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    return importlib.import_module("scripts.fit_retrieval")


def test_fitting_recovers_the_weights_that_generated_the_labels(fit_script):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(size=(4000, 2)), np.ones(4000)])
    labels = rng.logistic(size=4000) < inputs @ [1.5, -0.5, 0.3]
    weights = fit_script.fit_logistic(inputs, labels, np.ones(4000), prior=np.zeros(3))
    assert weights == pytest.approx([1.5, -0.5, 0.3], abs=0.12)


def test_fitting_gives_every_stored_weight(fit_script, shared_reader, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "visitors.csv").write_text(VISITORS)
    rows = [(QUESTION, ["1116"]), ("How many visitors came in 2031?", [])]
    lines = (json.dumps({"question": text, "kind": "table", "answers": answers}) for text, answers in rows)
    (tmp_path / "questions.jsonl").write_text("\n".join(lines))
    records = fit_script.collect_records(shared_reader, tmp_path)
    assert shared_reader.model.config.rescorer
    for stage, stored in json.loads(fit_script.WEIGHTS_PATH.read_bytes()).items():
        weights = fit_script.fit_weights(records[stage])
        (text, score), (_, unanswerable_score) = (
            fit_script.predict_answer(record, weights) for record in records[stage]
        )
        assert (list(weights), text) == (list(stored), "1116")
        assert score > 0.5 > unanswerable_score
