import os
import subprocess
import sys

import pytest

from embeddings.errors import InputError
from reader.documents.limits import MAX_BYTES
from reader.documents.loading import read_documents

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def write_files(directory, contents):
    for name, data in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)


def write_sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def read_texts(*paths):
    return [document.text for document in read_documents(paths)]


def test_a_directory_is_read_in_order_in_every_format(tmp_path, make_docx, caplog):
    write_files(tmp_path, {"b.HTML": b"<p>2", "a.md": b"1", "old/README": b"4"})
    write_files(tmp_path, {"c.docx": make_docx(("Normal", "3"))})
    assert read_texts(tmp_path) == ["1", "2", "3", "4"]
    assert caplog.messages == []


def test_each_skipped_entry_is_named_with_its_reason(tmp_path, caplog):
    write_files(tmp_path, dict.fromkeys(["a.txt", ".notes.txt", ".git/log.txt", "run.py", "old.doc"], b"1"))
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert read_texts(tmp_path) == ["1"]
    expected = {
        ".notes.txt": "hidden",
        ".git": "hidden",
        "run.py": "unsupported extension",
        "old.doc": "save it as .docx",
        "loop": "link to a directory",
        "pipe": "special file",
    }
    for name, reason in expected.items():
        (message,) = (message for message in caplog.messages if repr(str(tmp_path / name)) in message)
        assert reason in message


def test_a_named_file_is_read_once_whatever_its_name(tmp_path, caplog):
    write_files(tmp_path, {".plan": b"1", "a.log": b"2", "b.txt": b"3"})
    assert read_texts(tmp_path / ".plan", tmp_path / "a.log", tmp_path, tmp_path / "b.txt") == ["1", "2", "3"]
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("latin.txt", b"caf\xe9", "not UTF-8 at byte 3; save it"),
        ("photo.png", PNG, "is an image; run OCR"),
        ("photo", PNG, "is binary data"),
        ("truncated.pdf", b"%PDF-1.4\n1 0 obj", "is damaged"),
        ("truncated.docx", b"PK\x03\x04", "cannot be parsed as a Word document"),
        ("truncated.xlsx", b"PK\x03\x04", "cannot be parsed as an Excel workbook"),
    ],
)
def test_a_bad_file_is_an_error_if_named_and_a_warning_in_a_directory(tmp_path, caplog, name, data, cause):
    write_files(tmp_path, {name: data})
    with pytest.raises(InputError, match=cause):
        read_documents([tmp_path])

    write_files(tmp_path, {"good.txt": b"noon"})
    with pytest.raises(InputError, match=cause):
        read_documents([tmp_path / "good.txt", tmp_path / name])
    assert read_texts(tmp_path) == ["noon"]
    (message,) = caplog.messages
    assert name in message
    assert cause in message


@pytest.mark.parametrize("name", ["empty.txt", "empty.pdf"])
def test_an_empty_file_is_named_and_keeps_its_index(tmp_path, caplog, name):
    write_files(tmp_path, {name: b"", "good.txt": b"noon"})
    with pytest.raises(InputError, match="is empty"):
        read_documents([tmp_path / name])
    assert read_texts(tmp_path) == ["", "noon"]
    assert f"{name}' is empty" in caplog.text


def test_an_oversized_file_is_skipped_and_an_oversized_total_is_an_error(tmp_path, caplog):
    write_files(tmp_path, {"good.txt": b"noon"})
    write_sparse_file(tmp_path / "a.txt", MAX_BYTES + 1)
    assert read_texts(tmp_path) == ["noon"]
    assert "a.txt' exceeds the limit of 100 MB" in caplog.text

    for name in ("a.txt", "b.txt"):
        write_sparse_file(tmp_path / name, MAX_BYTES // 2 + 1)
    with pytest.raises(InputError, match="the documents exceed the limit of 100 MB"):
        read_documents([tmp_path])


def test_plain_text_imports_no_parsing_library_and_no_torch():
    libraries = {"torch", "docutils", "mammoth", "markdown_it", "pypdfium2", "python_calamine", "selectolax"}
    program = (
        "import sys; from reader.asking.files import extract_text; extract_text('a.txt', b'noon');"
        "print(*sys.modules)"
    )
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert libraries.isdisjoint(output.split())


def test_a_link_adds_its_file_once_and_a_cyclic_link_is_skipped(tmp_path, caplog):
    write_files(tmp_path, {"notes/a.txt": b"1", "notes/b/a.txt": b"3", "notes/c/a.txt": b"4", "z.txt": b"2"})
    for link, target in {"alias": "notes", "notes/d.txt": "a.txt", "notes/e.txt": "../z.txt"}.items():
        (tmp_path / link).symlink_to(target)
    (tmp_path / "notes/cycle.txt").symlink_to("cycle.txt")
    assert read_texts(tmp_path / "alias", tmp_path / "notes/b/a.txt") == ["1", "2", "3", "4"]
    assert "cycle.txt" in caplog.text
