import subprocess
import sys

import pytest

from reader.retrieval.bm25 import BM25Index

PASSAGES = [
    "What a day it was, and who would have thought it?",
    "The bakery sells rye loaves.",
    "Volunteers repaired the bridges in spring.",
    "The café in İstanbul has a ﬁreplace.",
    "仓库中午开门。",
    "Мост построен весной.",
    "?!",
    "Platform 6 is closed.",
    "Platform 7 is closed.",
]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who repairs a bridge?", 2),
        ("Which cafe?", 3),
        ("What is in istanbul?", 3),
        ("Where is the fireplace?", 3),
        ("仓库几点开门", 4),
        ("Где мост?", 5),
        ("Is platform 7 open?", 8),
    ],
)
def test_the_matching_passage_ranks_first(question, expected):
    assert BM25Index(PASSAGES).compute_scores(question).argmax() == expected


@pytest.mark.parametrize("question", ["Who is it?", "zeppelin", "???", ""])
def test_a_question_that_matches_nothing_scores_zero(question):
    assert not BM25Index(PASSAGES).compute_scores(question).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("passages", [[], ["...", "the"], ["", "rye"], PASSAGES])
def test_a_saved_index_gives_each_passage_the_same_score_without_output(passages, capsys):
    index = BM25Index(passages)
    scores = BM25Index.parse_bytes(index.serialize_bytes()).compute_scores("Which bakery?")
    assert scores.shape == (len(passages),)
    assert scores.tolist() == index.compute_scores("Which bakery?").tolist()
    assert capsys.readouterr() == ("", "")


def test_retrieval_imports_neither_torch_nor_nltk():
    program = (
        "import sys; from reader.retrieval.bm25 import BM25Index; BM25Index(['rye']);"
        "sys.exit('torch' in sys.modules or 'nltk' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
