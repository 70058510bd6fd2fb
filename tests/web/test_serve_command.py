import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

from reader.commands import main
from reader.retrieval.index.update import update_index
from reader.web.batching import QuestionBatcher
from reader.web.service import AnswerService

BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
QUESTION = "Who designed the bridge?"


def send_request(port, path, body=None, content_type="application/json"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, {"Content-Type": content_type})
        return json.load(connection.getresponse())


def ask_question(port, question=QUESTION, **fields):
    return send_request(port, "/api/v1/ask", {"question": question, **fields})["answers"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("notes")
    (path / "bakery.txt").write_text("The bakery sells rye loaves.")
    (path / "town.md").write_text(f"# Town\n\n{BRIDGE}")
    return path


@pytest.fixture(scope="module")
def port(run_server, directory):
    with run_server(directory) as server_port:
        yield server_port


def test_the_command_listens_on_loopback_and_stops_on_ctrl_c(model_name, request):
    # A shell's background job ignores SIGINT, and the server would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    command = [sys.executable, "-m", "reader", "serve", "--port", "0", "--model", model_name]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, ExitStack() as stack:
        stack.callback(server.kill)
        address = urlsplit(next(line for line in server.stderr if line.startswith("Open ")).split()[1])
        assert address.hostname == "127.0.0.1"
        assert ask_question(address.port, documents=[BRIDGE])[0]["text"] == "Marta Lindqvist"
        server.send_signal(signal.SIGINT)
        assert (server.wait(60), server.stderr.read()) == (0, "")


def test_the_served_directory_answers_unless_a_request_has_documents(port, directory):
    (answer,) = ask_question(port)
    assert (answer["text"], answer["file"]) == ("Marta Lindqvist", str(directory / "town.md"))
    assert (answer["line"], answer["section"]) == (3, "Town")
    assert ask_question(port, documents=["Ada Okafor designed the bridge."])[0]["text"] == "Ada Okafor"
    assert ask_question(port, documents=[]) == []


def test_stalled_uploads_do_not_block_other_clients(port):
    with ExitStack() as stack:
        for _ in range(110):
            connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", port)))
            connection.request("POST", "/api/v1/ask", b"{", {"Content-Length": "1000"})
        assert ask_question(port)[0]["text"] == "Marta Lindqvist"


def test_32_clients_share_a_batch_and_health_responds_meanwhile(port, reader, monkeypatch, wait_until):
    futures, submit_question = [], QuestionBatcher.submit_question

    def record_submission(*arguments):
        futures.append(future := submit_question(*arguments))
        return future

    monkeypatch.setattr(QuestionBatcher, "submit_question", record_submission)
    reader.blocked_questions = {"What is blocked?"}
    with ThreadPoolExecutor(33) as executor:
        executor.submit(ask_question, port, "What is blocked?")
        wait_until(lambda: reader.batches)
        responses = executor.map(ask_question, [port] * 32)
        wait_until(lambda: len(futures) == 33)
        assert send_request(port, "/health") == {"status": "ok"}
        reader.blocked_questions.clear()
        assert [answers[0]["text"] for answers in responses] == ["Marta Lindqvist"] * 32
    assert list(map(len, reader.batches)) == [1, 32]


def test_no_file_is_written_even_for_large_bodies(port, tmp_path, monkeypatch):
    monkeypatch.setenv("READER_CACHE", str(tmp_path / "cache"))
    # Temporary files have no name to find, so their creation is recorded.
    monkeypatch.setattr(tempfile, "TemporaryFile", Mock(wraps=tempfile.TemporaryFile))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("reader.web.page.EXCERPT_RADIUS", 2**22)
    text = BRIDGE + " " * 2**21

    assert ask_question(port, documents=[text])[0]["text"] == "Marta Lindqvist"
    upload_id = send_request(port, "/api/page/upload?name=a.txt", text, "application/octet-stream")["id"]
    body = {"question": QUESTION, "uploads": [upload_id], "use_collection": True}
    assert send_request(port, "/api/page/ask", body)["answers"]
    quotation = {"upload": upload_id, "document": 0, "start": 0, "before": "", "text": "", "after": ""}
    assert send_request(port, "/api/page/excerpt", quotation)["after"] == text

    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    tempfile.TemporaryFile.assert_not_called()


def test_a_served_index_follows_its_updates(run_server, reader, tmp_path, monkeypatch):
    file, index = tmp_path / "town.txt", tmp_path / "index"
    file.write_text(BRIDGE)
    update_index([file], index)
    monkeypatch.setattr(reader, "open_index", Mock(wraps=reader.open_index))
    with run_server("--index", index) as port:
        body = {"question": QUESTION, "uploads": [], "use_collection": True}
        answer = send_request(port, "/api/page/ask", body)["answers"][0]
        quotation = {key: answer[key] for key in ("upload", "document", "start", "before", "text", "after")}
        excerpt = send_request(port, "/api/page/excerpt", quotation)
        assert excerpt["before"] + answer["text"] + excerpt["after"] == BRIDGE
        assert (ask_question(port)[0]["text"], reader.open_index.call_count) == ("Marta Lindqvist", 1)

        file.write_text("The bridge was designed by Ada Okafor.")
        update_index([file], index)
        assert [ask_question(port)[0]["text"] for _ in range(2)] == ["Ada Okafor"] * 2
        assert reader.open_index.call_count == 2
        assert "have changed" in send_request(port, "/api/page/excerpt", quotation)["error"]

        shutil.rmtree(index)
        assert "is not an index" in send_request(port, "/api/v1/ask", {"question": QUESTION})["error"]
        assert send_request(port, "/api/page/configuration")["collection"] == {"name": str(index)}
        update_index([file], index)
        assert ask_question(port)[0]["text"] == "Ada Okafor"


def test_a_model_that_cannot_load_is_reported_at_start_up(reader, monkeypatch):
    monkeypatch.setattr("reader.retrieval.retriever.load_reranker", Mock(side_effect=OSError("offline")))
    with closing(AnswerService(reader, shortlist=None)) as service:
        service.warm_up()  # Reading every passage needs no retrieval model.
    with closing(AnswerService(reader, shortlist=8)) as service, pytest.raises(OSError, match="offline"):
        service.warm_up()


@pytest.mark.parametrize("flags", [[], ["--index"]])
def test_a_missing_path_is_one_line_before_the_model_loads(flags, tmp_path, capsys):
    assert main(["serve", *flags, str(tmp_path / "absent-notes"), "--port", "0", "--model", "./absent"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "absent-notes" in line


def test_a_port_in_use_is_one_line_before_the_model_loads(capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert main(["serve", "--port", str(port), "--model", "./absent"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"127.0.0.1:{port}" in line
    assert "--port" in line


def test_a_host_that_cannot_be_encoded_is_one_line(capsys):
    assert main(["serve", "--host", "é" * 70, "--port", "0"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "--host" in line


def test_a_missing_extra_gives_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "waitress", None)
    assert main(["serve"]) == 2
    assert 'pip install ".[serve]"' in capsys.readouterr().err
