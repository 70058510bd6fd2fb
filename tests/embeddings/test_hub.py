"""The real hub client, against a server on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from embeddings.hub import get_revision, require_model_file

COMMIT, CONTENT = "a" * 40, b"0123456789" * 100


class HubHandler(BaseHTTPRequestHandler):
    """The repository's name selects the behaviour."""

    def do_HEAD(self):
        name = self.path.split("/")[2]
        status, code = {
            "gated": (403, "GatedRepo"),
            "absent": (404, "RepoNotFound"),
            "pickled": (404, "EntryNotFound"),
            "proxied": (407, ""),
        }.get(name, (200, ""))
        self.send_headers(status, len(CONTENT), {"X-Error-Code": code} if code else {})

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.send_headers(206 if start else 200, len(CONTENT) - start, {})
        if "/flaky/" in self.path:  # Every response is cut off, after some progress.
            self.wfile.write(CONTENT[start : start + 400])

    def send_headers(self, status, length, headers):
        self.send_response(status)
        for name, value in {
            "Content-Length": length,
            "ETag": '"abc"',
            "X-Repo-Commit": COMMIT,
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def serve_hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 100)
        monkeypatch.setattr("huggingface_hub.file_download.time.sleep", lambda seconds: None)
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gated", "the repository is gated"),
        ("absent", "neither a directory nor a public model"),
        ("pickled", ".bin weights are not loaded"),
        ("proxied", "a proxy answered HTTP 407"),
        ("truncated", "the download was cut off"),
    ],
)
def test_each_failure_has_its_own_cause(name, cause):
    with pytest.raises(OSError, match=cause):
        require_model_file(f"owner/{name}", "model.safetensors")


def test_interrupted_download_resumes_and_then_works_offline(monkeypatch):
    path = require_model_file("owner/flaky", "model.safetensors")
    assert (path.read_bytes(), get_revision(path)) == (CONTENT, COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert require_model_file("owner/flaky", "model.safetensors", COMMIT) == path
    with pytest.raises(OSError, match="offline mode is on"):
        require_model_file("owner/flaky", "config.json")


def test_the_hub_is_reached_with_a_timeout_that_would_overflow(tmp_path):
    environment = {
        "HF_ENDPOINT": constants.HUGGINGFACE_CO_URL_TEMPLATE.partition("/{")[0],
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_ETAG_TIMEOUT": "1500000000",
    }
    code = "from embeddings.hub import find_model_file; print(find_model_file('owner/pickled', 'file'))"
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True)
    assert result.stdout.strip() == b"None", result.stderr
