import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from copy import replace
from pathlib import Path

import numpy as np
import pytest

from reader import InputError
from reader.documents.loading import read_documents
from reader.retrieval.corpus import MemoryCorpus
from reader.retrieval.index import records
from reader.retrieval.index.corpus import open_index
from reader.retrieval.index.update import update_index

QUESTIONS = ["Who designed the bridge?", "When does the ferry leave?", "What does crate 7 hold?"]


def test_an_updated_index_gives_the_answers_of_prepare(notes, run_update, shared_reader):
    run_update()
    (notes / "bakery.txt").unlink()
    (notes / "blank.txt").write_text("")
    (notes / "town/ferry.txt").write_bytes((notes / "ferry.txt").read_bytes())
    for number in range(8):
        (notes / f"crate-{number}.txt").write_text(f"Crate {number} holds {number + 20} apples.")
    run_update()
    indexed, prepared = shared_reader.open_index("stored"), shared_reader.prepare(notes)
    assert indexed.texts == prepared.texts
    for shortlist in (3, None):
        answers, expected = (
            shared_reader.answer_many([(question, documents) for question in QUESTIONS], 2, 0, shortlist)
            for documents in (indexed, prepared)
        )
        assert answers == [
            [replace(answer, score=pytest.approx(answer.score, abs=1e-3)) for answer in row]
            for row in expected
        ]


def test_every_stored_value_equals_the_computed_one(notes, run_update):
    (notes / "prices.csv").write_text("Item,Price\nRye,3\nOats,\n")
    (notes / "page.html").write_text("<title>Quay</title><ul><li>One \u2028🚲</ul><pre>a\r\nb</pre>", "utf-8")
    if sys.platform == "linux":
        (notes / os.fsdecode(b"caf\xe9.txt")).write_text("The name of this file is not UTF-8.")
    run_update()
    stored, expected = open_index(Path("stored")), MemoryCorpus(read_documents([notes]))
    assert list(stored.documents) == expected.documents
    assert (stored.passages[:], stored.passage_starts) == (expected.passages, expected.passage_starts)
    assert np.array_equal(stored.vectors, expected.vectors)
    assert np.array_equal(*(corpus.bm25.compute_scores("rye ferry") for corpus in (stored, expected)))


def test_opening_warns_of_changed_added_and_missing_sources_but_not_touched_ones(notes, run_update, caplog):
    run_update()
    os.utime(notes / "ferry.txt", (0, 0))
    open_index(Path("stored"))
    assert not caplog.text
    (notes / "ferry.txt").write_text("The ferry leaves at eight.")
    (notes / "bakery.txt").rename(notes / "mill.txt")
    assert "seven" in open_index(Path("stored")).documents[1].text
    (message,) = caplog.messages
    for kind, name in (("changed", "ferry.txt"), ("added", "mill.txt"), ("missing", "bakery.txt")):
        assert f"1 {kind} ({str(notes / name)!r})" in message


def test_asking_warns_once_of_a_source_that_changed_after_opening(notes, run_update, shared_reader, caplog):
    run_update()
    documents = shared_reader.open_index("stored")
    (notes / "ferry.txt").write_text("The ferry is cancelled.")
    for _ in range(2):
        assert "seven" in shared_reader.answer(QUESTIONS[1], documents)[0].text
    (message,) = caplog.messages
    assert "ferry.txt" in message


def test_relative_paths_hold_in_another_working_directory(notes, run_update, monkeypatch, caplog):
    run_update()
    monkeypatch.chdir(notes / "town")
    directory = Path("../../stored")
    assert Path(open_index(directory).documents[0].name).samefile("../bakery.txt")
    assert not caplog.text
    assert update_index([], directory) == (3, 3, 0, 0)
    assert update_index([Path("..")], directory) == (3, 3, 0, 0)


def test_another_passage_format_opens_without_the_sources(notes, run_update, monkeypatch, caplog):
    run_update()
    expected = open_index(Path("stored")).passages[:]
    monkeypatch.setattr(records, "PASSAGE_FORMAT", records.PASSAGE_FORMAT + 1)
    monkeypatch.setattr("reader.documents.passages.Passage.parse_json", None)
    notes.rename("moved")
    assert open_index(Path("stored")).passages == expected
    assert "passages of another release" in caplog.text


def test_another_retrieval_model_is_refused_by_name_until_an_update(run_update, list_indexed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(records, "DENSE_MODEL", records.DENSE_MODEL._replace(name="example/older"))
        run_update()
    with pytest.raises(InputError, match=f"'example/older'.*{records.DENSE_MODEL.name}.*--out stored"):
        list_indexed()
    assert run_update() == list_indexed()


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 99", "has format 99"),
        ("UPDATE blobs SET data = zeroblob(length(data)) WHERE field = 'vectors'", "is damaged"),
        ("DELETE FROM blobs WHERE field = 'passages'", "is damaged"),
        # A view is the only code that a database could make a query run.
        ("ALTER TABLE blobs RENAME TO other; CREATE VIEW blobs AS SELECT * FROM other", "is damaged"),
    ],
)
def test_a_newer_or_damaged_index_is_refused(statement, cause, run_update, list_indexed):
    run_update()
    with closing(sqlite3.connect("stored/index.sqlite")) as connection:
        connection.executescript(statement)
    with pytest.raises(InputError, match=cause):
        list_indexed()


def test_a_schema_or_key_that_is_not_utf_8_is_reported_as_damage(run_update):
    run_update()
    path = Path("stored/index.sqlite")
    content, key = path.read_bytes(), open_index(Path("stored")).manifest.keys[0].encode()
    for original in (b"CREATE TABLE", key):
        path.write_bytes(content.replace(original, original[:-1] + b"\xff"))
        with pytest.raises(InputError, match="is damaged"):
            run_update()


def test_a_b_tree_entry_that_points_to_another_document_is_reported_as_damage(run_update):
    run_update()
    path = Path("stored/index.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT key, rowid FROM blobs WHERE field = 'document' ORDER BY rowid"
        (key, row_id), (_, other_row_id), _ = connection.execute(query)
    entry = f"{key}document".encode()
    path.write_bytes(path.read_bytes().replace(entry + bytes([row_id]), entry + bytes([other_row_id])))
    with pytest.raises(InputError, match="is damaged"):
        open_index(Path("stored"))


def test_opening_unpickles_nothing_imports_no_torch_and_writes_nothing(run_update):
    run_update()
    program = """if True:
        import pathlib, sys
        from reader.retrieval.index.corpus import open_index

        sys.addaudithook(lambda event, _: event.startswith(("pickle.", "sqlite3.load_ext")) and print(event))
        corpus = open_index(pathlib.Path("stored"))
        print(len(list(corpus.documents)), len(list(corpus.passages)), "torch" in sys.modules)"""
    expected = Path("stored/index.sqlite").read_bytes()
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True).stdout.split()
        == b"3 3 False".split()
    )
    assert Path("stored/index.sqlite").read_bytes() == expected


def test_a_text_without_passages_is_indexed_as_prepare_reads_it(run_update, list_indexed):
    Path("agenda.txt").write_text("When does the quay open?")
    run_update("agenda.txt")
    assert list_indexed() == ["agenda.txt"]
