import shutil
from pathlib import Path

import numpy as np
import pytest

from reader.retrieval.corpus import MemoryCorpus
from reader.retrieval.index.corpus import open_index
from reader.retrieval.index.update import update_index


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("format-1-index/passages-*")), ids=lambda path: path.name
)
def directory(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "index")


def test_it_answers_without_its_sources(directory, shared_reader):
    (answer,) = shared_reader.answer("Who designed the bridge?", shared_reader.open_index(directory))
    location = Path(answer.file).name, answer.line, answer.section
    assert (answer.text, *location) == ("Marta Lindqvist", "guide.md", 5, "Town guide > Bridge")


def test_passage_format_is_raised_whenever_passages_terms_or_vectors_change(directory):
    stored = open_index(directory)
    expected = MemoryCorpus(list(stored.documents))
    assert list(stored.passages) == expected.passages
    np.testing.assert_allclose(stored.vectors, expected.vectors, atol=1e-5)
    stored_bm25, expected_bm25 = stored.bm25._bm25, expected.bm25._bm25  # Term ids differ between processes.
    assert stored_bm25.vocab_dict.keys() == expected_bm25.vocab_dict.keys()
    assert sorted(stored_bm25.scores["data"]) == pytest.approx(sorted(expected_bm25.scores["data"]))


def test_it_can_be_updated(directory, tmp_path):
    (tmp_path / "quay.txt").write_text("The quay is shut.")
    update_index([tmp_path / "quay.txt"], directory)
    assert [document.text for document in open_index(directory).documents] == ["The quay is shut."]
