import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from reader import InputError
from reader.commands import main
from reader.retrieval.index import update
from reader.retrieval.index.corpus import open_index
from reader.retrieval.index.update import update_index

NAMES = ["bakery.txt", "ferry.txt", "bridge.md"]


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_an_update_reads_only_added_and_changed_files_and_drops_deleted_ones(notes, run_update, list_indexed):
    assert run_update() == NAMES
    assert run_update() == []
    status = (notes / "ferry.txt").stat()
    (notes / "ferry.txt").write_text("The ferry leaves at eight.")  # The same size and, below, mtime.
    os.utime(notes / "ferry.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    (notes / "bakery.txt").unlink()
    (notes / "mill.txt").write_text("The mill grinds oats.")
    assert run_update() == ["ferry.txt", "mill.txt"]
    assert list_indexed() == ["ferry.txt", "mill.txt", "bridge.md"]
    assert open_index(Path("stored")).documents[0].text == "The ferry leaves at eight."


def test_a_moved_collection_is_not_parsed_again(notes, run_update):
    run_update()
    assert update_index([notes.rename("moved")], Path("stored")).parsed_count == 0
    assert open_index(Path("stored")).documents[0].name == str(Path("moved/bakery.txt"))


def test_deleted_and_replaced_text_leaves_no_bytes(notes, run_update):
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfghjkmnpqrtvwxz", k=12)) for _ in range(150)]  # Each is its own stem.
    for word in words:  # Of many sizes, so that b-tree pages split and merge.
        (notes / f"{word}.txt").write_text(f"The code is {word[::-1]}. " * rng.choice([1, 3, 20, 300]))
    run_update()
    corpus, content = open_index(Path("stored")), Path("stored/index.sqlite").read_bytes()
    # An open snapshot, such as a server's, must not keep old bytes on disk.
    byte_patterns = {
        Path(document.name).stem: [corpus.vectors[start].tobytes()]
        for document, start in zip(corpus.documents, corpus.passage_starts, strict=False)
    }
    for word in words:
        byte_patterns[word].append(word[::-1].encode())
    assert all(byte_patterns[word][1] in content for word in words)
    assert sum(byte_patterns[word][0][:32] in content for word in words) > 140  # A few cross a page boundary.

    for word in words[:50]:
        (notes / f"{word}.txt").unlink()
        byte_patterns[word].append(word.encode())
    for word in words[50:100]:
        (notes / f"{word}.txt").write_text("The code was withdrawn.")
    run_update()
    content = b"".join(read_files("stored").values())
    assert [
        word for word in words if any(pattern[:32] in content for pattern in byte_patterns[word])
    ] == words[100:]


def test_a_killed_update_leaves_the_last_state_and_is_resumed(notes, run_update, list_indexed):
    run_update()
    (notes / "bakery.txt").unlink()
    for name in ("mill", "quay", "well"):
        (notes / f"{name}.txt").write_text(f"The {name} has code {name}zzq. " * 200)
    # Killed within the transaction of the third file, after SQLite has overwritten pages of the database.
    program = """if True:
        import os, signal
        from reader.commands import main
        from reader.retrieval.index import database, update

        def write_fields(self, key, items, write_fields=database.IndexDatabase._write_fields):
            self._connection.execute("PRAGMA cache_size = 1")
            write_fields(self, key, items := list(items))
            if b"wellzzq" in items[1][1]:
                os.kill(os.getpid(), signal.SIGKILL)

        update.COMMIT_INTERVAL_SECONDS, database.IndexDatabase._write_fields = 0, write_fields
        main(["index", "notes", "--out", "stored"])"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert Path("stored/index.sqlite-journal").stat().st_mode & 0o777 == 0o600
    assert list_indexed() == NAMES

    (notes / "quay.txt").unlink()
    assert update_index([notes], Path("stored")).parsed_count == 1
    assert list_indexed() == ["ferry.txt", "mill.txt", "well.txt", "bridge.md"]
    assert b"quayzzq" not in b"".join(read_files("stored").values())


def test_an_interrupted_first_build_is_reported_and_resumed(notes, monkeypatch, list_indexed):
    def read_or_interrupt(file):
        if file.name == "bridge.md":
            raise KeyboardInterrupt
        return file.read_bytes()

    with monkeypatch.context() as patch:
        patch.setattr(update, "read_file", read_or_interrupt)
        assert main(["index", "notes", "--out", "stored"]) == 130
    with pytest.raises(InputError, match="has not finished"):
        list_indexed()
    assert update_index([notes], Path("stored")).parsed_count == 1


def test_during_an_update_queries_see_the_last_state_and_a_second_update_waits(
    notes, run_update, list_indexed, monkeypatch
):
    run_update()
    snapshot = open_index(Path("stored"))
    (notes / "bakery.txt").unlink()
    (notes / "mill.txt").write_text("The mill grinds oats.")
    is_paused, resume_event, is_waiting = threading.Event(), threading.Event(), threading.Event()

    def pause_update(*_, **__):  # Called after the new entries are committed.
        is_paused.set()
        assert resume_event.wait(60)

    monkeypatch.setattr(update, "report_problems", pause_update)
    monkeypatch.setattr("reader.retrieval.index.database.logger.info", lambda *_: is_waiting.set())
    with ThreadPoolExecutor() as executor:
        try:
            first = executor.submit(update_index, [notes], Path("stored"))
            assert is_paused.wait(60)
            second = executor.submit(update_index, [notes], Path("stored"))
            assert is_waiting.wait(60)
            assert list_indexed() == NAMES
        finally:
            resume_event.set()
    assert (first.result().parsed_count, second.result().parsed_count) == (1, 0)
    assert list_indexed() == ["ferry.txt", "mill.txt", "bridge.md"]
    assert "rye" in snapshot.documents[0].text


@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_the_index(exists, run_update):
    umask = os.umask(0)
    try:
        if exists:
            Path("stored").mkdir()
        run_update()
    finally:
        os.umask(umask)
    assert Path("stored").stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in read_files("stored")} == {0o600}


@pytest.mark.parametrize("output", ["notes", "notes/ferry.txt", ".", "database", "text"])
def test_an_output_that_is_not_an_index_is_left_as_it_is(output, capsys):
    for directory in ("database", "text"):
        Path(directory).mkdir()
    Path("text/index.sqlite").write_text("A list of things to do.")
    with closing(sqlite3.connect("database/index.sqlite")) as connection:
        connection.execute("CREATE TABLE blobs (name)")
    expected = read_files("."), Path(output).stat().st_mode
    assert main(["index", "notes", "--out", output]) == 2
    assert "is not an index" in capsys.readouterr().err
    assert (read_files("."), Path(output).stat().st_mode) == expected


@pytest.mark.parametrize("output", ["notes/stored", "notes/.stored"])
def test_an_index_inside_its_source_is_not_indexed(output, notes, list_indexed, caplog):
    for _ in range(2):
        update_index([notes], Path(output))
    assert list_indexed(output) == NAMES
    assert not caplog.text


@pytest.mark.parametrize("leaves_mount_point", [False, True])
@pytest.mark.parametrize("paths", [[], ["notes", "mill.txt"]])
def test_a_missing_source_changes_nothing(paths, leaves_mount_point, notes, run_update, list_indexed, capsys):
    Path("mill.txt").write_text("The mill grinds oats.")
    run_update("notes", "mill.txt")
    shutil.rmtree(notes)
    if leaves_mount_point:
        notes.mkdir()
    assert main(["index", *paths, "--out", "stored"]) == 2
    assert "nothing was changed" in capsys.readouterr().err
    assert list_indexed() == [*NAMES, "mill.txt"]


def test_a_source_that_vanishes_during_an_update_changes_nothing(
    notes, run_update, list_indexed, monkeypatch
):
    run_update()
    (notes / "abbey.txt").write_text("The abbey is shut.")

    def read_and_unmount(file):
        if file.name == "abbey.txt":
            notes.rename("unmounted")
            notes.mkdir()
        raise InputError(f"{file} cannot be read")

    monkeypatch.setattr(update, "read_file", read_and_unmount)
    with pytest.raises(InputError, match="nothing was changed"):
        update_index([notes], Path("stored"))
    assert list_indexed() == NAMES


def test_a_path_that_is_no_longer_given_is_dropped_with_a_warning(run_update, list_indexed, caplog):
    run_update()
    run_update("notes/town")
    assert list_indexed() == ["bridge.md"]
    assert "not in the given paths: 2 removed" in caplog.text


def test_every_update_names_what_it_skips_and_a_named_bad_file_is_refused(notes, run_update, caplog):
    (notes / "blank.txt").write_text("")
    (notes / "broken.docx").write_text("Not an archive.")
    (notes / "photo.png").write_bytes(b"\x89PNG")
    for _ in range(2):
        caplog.clear()
        run_update()
        assert all(name in caplog.text for name in ("blank.txt", "broken.docx", "photo.png"))
    caplog.clear()
    open_index(Path("stored"))
    assert not caplog.text
    with pytest.raises(InputError, match="cannot be parsed"):
        run_update("notes/broken.docx")


def test_a_terminal_shows_progress_and_a_summary(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(["index", "notes", "--out", "stored"]) == 0
    output = capsys.readouterr().err
    assert "3/3" in output
    assert "documents 3, passages 3; files parsed 3, removed 0" in output
