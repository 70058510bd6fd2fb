from pathlib import Path

import pytest

from reader.retrieval.index import update
from reader.retrieval.index.corpus import open_index


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    """A directory of three documents, in the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("notes/town").mkdir(parents=True)
    Path("notes/bakery.txt").write_text("The bakery sells rye loaves.")
    Path("notes/ferry.txt").write_text("The ferry leaves at seven.")
    Path("notes/town/bridge.md").write_text("# Bridge\n\nIt was designed by Marta Lindqvist.\n")
    return Path("notes")


@pytest.fixture(autouse=True)
def silence_bm25s(caplog):
    """bm25s sets its own logger to DEBUG."""
    caplog.handler.setLevel("INFO")


@pytest.fixture
def run_update(monkeypatch):
    """Updates the index `stored`, and returns the names of the files that were opened."""
    read_file, names = update.read_file, []
    monkeypatch.setattr(update, "read_file", lambda file: names.append(file.name) or read_file(file))

    def update_stored_index(*paths):
        names.clear()
        update.update_index([Path(path) for path in paths or ["notes"]], Path("stored"))
        return names.copy()

    return update_stored_index


@pytest.fixture
def list_indexed():
    """Returns the names of the files in an index."""

    def list_file_names(directory="stored"):
        return [Path(document.name).name for document in open_index(Path(directory)).documents]

    return list_file_names
