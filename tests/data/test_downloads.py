import gzip
import hashlib
import io
import logging
import os
import socket
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from reader.data import downloads, names, transfer
from reader.data.downloads import Download, find_glove, require_nltk
from reader.data.loading import load_examples

ROW = b'{"id": "q", "question": "When?", "context": "At noon.", "answers": ["noon"]}'


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("READER_DATA", str(tmp_path / "own"))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(downloads, "get_download_directory", lambda: tmp_path / "downloads")
    monkeypatch.setattr(transfer, "RETRY_DELAYS_SECONDS", (0, 0))


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.server.bodies.get(self.path)
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.offsets.append(offset)
        if body is None or server.error_statuses:
            return self.send_error(server.error_statuses.pop(0) if server.error_statuses else 404)
        if offset >= len(body):
            return self.send_error(416)
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        if not server.accepts_ranges or self.headers.get("If-Range", etag) != etag:
            offset = 0
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", len(body) - offset)
        self.send_header("ETag", etag)
        self.end_headers()
        server.bodies |= server.updated_bodies
        self.wfile.write(body[offset:][: server.byte_limits.pop(0) if server.byte_limits else None])

    def do_CONNECT(self):
        self.send_error(403)


class FileServer(HTTPServer):
    """Serves files. Its next responses fail with `error_statuses`, or are cut off at `byte_limits`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), FileHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.updated_bodies, self.accepts_ranges = {}, {}, True
        self.offsets, self.byte_limits, self.error_statuses = [], [], []

    def add_file(self, body, path="/file"):
        self.bodies[path] = body
        return Download(self.url + path, hashlib.sha256(body).hexdigest())


@pytest.fixture
def server():
    with FileServer() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def unreachable_download():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))  # Bound but not listening, so connections are refused.
        yield Download(f"http://127.0.0.1:{port.getsockname()[1]}/file")


@pytest.fixture
def set_download(monkeypatch):
    return lambda name, download: monkeypatch.setitem(
        names.DATASET_FILES, name, (names.DATASET_FILES[name][0], download)
    )


def make_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, body in members.items():
            archive.writestr(name, body)
    return content.getvalue()


def list_installed_files(tmp_path):
    directory = tmp_path / "downloads"
    return sorted(
        path.relative_to(directory).as_posix()
        for path in directory.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    )


def test_a_name_is_downloaded_once(server, set_download, tmp_path):
    set_download("squad-dev", server.add_file(ROW))
    for _ in range(2):
        assert [(e.id, e.dataset) for e in load_examples(["squad-dev"])] == [("q", "squad-dev")]
    assert list_installed_files(tmp_path) == ["squad/dev-v1.1.json"]
    assert server.offsets == [0]


def test_downloading_changes_no_logger(server, set_download):
    def get_configurations():
        loggers = [logging.root, *logging.root.manager.loggerDict.values()]
        return {
            logger.name: (logger.level, list(logger.handlers))
            for logger in loggers
            if isinstance(logger, logging.Logger) and (logger.level or logger.handlers)
        }

    set_download("squad-dev", server.add_file(ROW))
    expected = get_configurations()
    load_examples("squad-dev")
    assert get_configurations() == expected


@pytest.mark.parametrize("accepts_ranges", [True, False])
def test_a_cut_off_download_resumes(server, set_download, accepts_ranges):
    set_download("squad-dev", server.add_file(ROW))
    server.error_statuses, server.byte_limits, server.accepts_ranges = [503], [10, 20, 30], accepts_ranges
    assert names.find_dataset("squad-dev").read_bytes() == ROW
    assert server.offsets == ([0, 0, 10, 30, 60] if accepts_ranges else [0, 0, 10, 20, 30])


def test_a_file_that_changed_between_attempts_is_downloaded_whole(server, set_download):
    set_download("squad-dev", server.add_file(b"x" * 99)._replace(sha256=None))
    server.byte_limits, server.updated_bodies = [10], {"/file": ROW}
    assert names.find_dataset("squad-dev").read_bytes() == ROW


def test_repeated_cut_offs_are_reported_and_the_next_call_resumes(server, set_download):
    set_download("squad-dev", server.add_file(ROW))
    server.byte_limits = [10, 0, 0]
    with pytest.raises(OSError, match=r"^cannot download \S+ \(the download was cut off\)[^\n]*$"):
        names.find_dataset("squad-dev")
    assert names.find_dataset("squad-dev").read_bytes() == ROW
    assert server.offsets == [0, 10, 10, 10]


def test_a_proxy_refusal_is_named(server, set_download, monkeypatch):
    monkeypatch.setenv("https_proxy", server.url)
    set_download("squad-dev", Download(server.url.replace("http:", "https:")))
    with pytest.raises(OSError, match=r"the proxy refused the connection with 403 Forbidden[^\n]*$"):
        load_examples("squad-dev")


def test_a_gzipped_copy_in_reader_data_needs_no_network(set_download, unreachable_download, tmp_path):
    set_download("squad-dev", unreachable_download)
    (tmp_path / "own/squad").mkdir(parents=True)
    (tmp_path / "own/squad/dev-v1.1.json.gz").write_bytes(gzip.compress(ROW))
    assert len(load_examples(["squad-dev"])) == 1


def test_a_wrong_checksum_keeps_nothing(server, set_download, tmp_path):
    set_download("squad-dev", server.add_file(ROW)._replace(sha256="0" * 64))
    with pytest.raises(OSError, match="checksum is wrong"):
        load_examples(["squad-dev"])
    assert list_installed_files(tmp_path) == []


def test_a_web_page_instead_of_the_data_is_not_kept(server, set_download, tmp_path):
    set_download("mrqa-squad-dev", server.add_file(b"<html>Sign in</html>")._replace(sha256=None))
    with pytest.raises(OSError, match="not the expected file"):
        load_examples(["mrqa-squad-dev"])
    assert list_installed_files(tmp_path) == []


def test_with_no_network_the_error_says_which_file_to_put_where(set_download, unreachable_download, tmp_path):
    set_download("squad-train", unreachable_download)
    with pytest.raises(OSError, match="no connection") as error:
        load_examples(["squad-train"])
    assert unreachable_download.url in str(error.value)
    assert str(tmp_path / "own/squad/train-v1.1.json") in str(error.value)


def test_one_archive_supplies_every_robustqa_split(server, monkeypatch):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name in ("oodomain_val/race", "oodomain_val/duorc", "oodomain_val/._race", "indomain_val/squad"):
            member = tarfile.TarInfo(f"datasets/{name}")
            member.size = len(ROW)
            archive.addfile(member, io.BytesIO(ROW))
    monkeypatch.setattr(names, "ROBUSTQA", server.add_file(content.getvalue()))
    examples = load_examples(["robustqa-ood-val", "robustqa-in-val"])
    assert [example.dataset for example in examples] == ["duorc", "race", "squad"]


def test_glove_keeps_only_the_file_that_it_needs(server, monkeypatch, tmp_path):
    archive = make_zip({"glove.6B.50d.txt": "the 0.5", "glove.6B.300d.txt": "the 0.3"})
    monkeypatch.setattr(downloads, "GLOVE", server.add_file(archive))
    assert find_glove().read_text() == find_glove().read_text() == "the 0.3"
    assert list_installed_files(tmp_path) == ["glove/glove.6B.300d.txt"]


def test_nltk_finds_what_was_downloaded_for_it(server, monkeypatch):
    import nltk

    download = server.add_file(make_zip({"wordnet/english": "the\n"}), "/corpora/wordnet.zip")
    monkeypatch.setattr(downloads, "NLTK_URL", download.url.removesuffix("/corpora/wordnet.zip"))
    monkeypatch.setattr(nltk.data, "path", [])
    require_nltk("wordnet")
    require_nltk("wordnet")
    with nltk.data.find("corpora/wordnet/english").open() as words:
        assert words.read() == b"the\n"
    with pytest.raises(OSError, match=r"404.*unpack averaged_\w+ from it to .*own/nltk_data/taggers/"):
        require_nltk("averaged_perceptron_tagger_eng")
