"""Runs the code of `peers/` in an environment of its own, which it creates with uv on first use.

ONNX Runtime has no build for Python 3.15, and the product depends on none of the peers' libraries.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

import torch
from measuring import CACHE_DIRECTORY, Measurement

from embeddings.hub import WEIGHTS_FILE, require_model_file
from reader.data.loading import load_examples

PEER = "deepset/tinyroberta-squad2"
BACKENDS = [
    *("onnxruntime-int8", "onnxruntime-fp32", "openvino-static-int8", "openvino-dynamic-int8"),
    *("onnxruntime-int8-2-streams", "openvino-static-int8-2-streams", "openvino-float", "torch-fp32"),
    *(["torch-bf16"] if torch.cpu.get_capabilities().get("avx512_bf16") else []),
]
PEERS_DIRECTORY = Path(__file__).parent / "peers"
_PYTHON_VERSION = "3.14"
_TELEMETRY_OPT_OUTS = {
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
_CALIBRATION_QUESTION_COUNT = 32


def create_environment() -> Path:
    """Install `peers/requirements.txt` unless that has been done, and return the interpreter."""
    directory, requirements = CACHE_DIRECTORY / "environment", PEERS_DIRECTORY / "requirements.txt"
    python = directory / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    installed = directory / requirements.name
    if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
        for arguments in (
            ["venv", "--no-project", "--allow-existing", "--python", _PYTHON_VERSION, directory],
            ["pip", "install", "--python", python, "--requirements", requirements],
        ):
            subprocess.run([sys.executable, "-m", "uv", *arguments], check=True)
        requirements.copy(installed)
    return python


class PeerProcess:
    """An instance of a class of `peers/`, in a subprocess with as many threads as torch has here."""

    def __init__(self, module_name: str, class_name: str, **keywords: Any) -> None:
        python = create_environment()
        self._log_path = CACHE_DIRECTORY / f"{module_name}.log"
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [python, PEERS_DIRECTORY / "worker.py", module_name, class_name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | _TELEMETRY_OPT_OUTS | {"OMP_NUM_THREADS": str(torch.get_num_threads())},
            )
        self._send_message(keywords)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.communicate()

    def call_method(self, name: str, *arguments: Any) -> Measurement:
        """The subprocess times the call, so that the times exclude the transfer."""
        try:
            self._send_message((name, arguments))
            return Measurement(*pickle.load(self._process.stdout))
        except EOFError, BrokenPipeError:
            sys.exit(f"the peer's process ended during {name}; its traceback is in {self._log_path}")

    def _send_message(self, message: object) -> None:
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()


def download_peer() -> Path:
    """Return the peer's directory in the hub's cache, whose name is its revision."""
    paths = [require_model_file(PEER, name) for name in ("config.json", "tokenizer.json", WEIGHTS_FILE)]
    return paths[0].parent


def start_transformer(layer_count: int | None = None) -> PeerProcess:
    """Serve `peers.transformer.Transformer` for the peer, or for its lowest `layer_count` layers."""
    examples = load_examples([PEERS_DIRECTORY.parents[1] / "data" / "train.json"])
    model_directory = download_peer()
    step = len(examples) // _CALIBRATION_QUESTION_COUNT
    return PeerProcess(
        "transformer",
        "Transformer",
        model_directory=str(model_directory),
        layer_count=layer_count,
        export_directory=str(CACHE_DIRECTORY / "exports" / f"{model_directory.name}-{layer_count or 'all'}"),
        thread_count=torch.get_num_threads(),
        has_vnni=any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni", "dot")),
        calibration_pairs=[(example.question, example.context) for example in examples[::step]],
    )
