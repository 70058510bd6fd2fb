import json
import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from reader import Reader, evaluate_reader
from reader.data.loading import load_examples

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.skipif(torch.cuda.is_available(), reason="compares with one process on the CPU")
def test_two_processes_share_the_work_resume_and_match_one(train, tmp_path, tiny_encoder, sample):
    # 50 questions make 7 batches of 7 and one of 1, which leaves a process with an empty shard.
    flags = f"--embedding {tiny_encoder} --epochs 2 --batch-size 7 --keep last"
    flags += " --dropout 0 --negatives 0 --numerics fp32"
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    data = ["--train", sample / "dev.json", "--dev", sample / "dev.json", "--out", tmp_path / "two"]
    command = [
        sys.executable,
        *launcher.split(),
        Path(__file__).with_name("two_processes.py"),
        *flags.split(),
        *data,
    ]
    environment = os.environ | {"SHARD_LOG": str(tmp_path / "seen"), "READER_CACHE": str(tmp_path / "cache")}

    def read_shards():
        return [(tmp_path / f"seen.{rank}").read_text().splitlines() for rank in (0, 1)]

    # Step 8 opens the second epoch, just after a checkpoint.
    subprocess.run(command, env=environment | {"STOP_AT": "9"}, timeout=200, check=False)
    assert not (tmp_path / "two" / "result.json").exists()
    for rank in 0, 1:
        (tmp_path / f"seen.{rank}").unlink()
    subprocess.run(command, env=environment, timeout=200, check=True)
    first, second = read_shards()
    assert min(len(first), len(second)) > 15
    assert list(Counter(first + second).values()) == [1] * 50

    train(*flags.split(), out="one")
    one, two = (load_file(tmp_path / out / "model.safetensors") for out in ("one", "two"))
    assert max((one[name] - two[name]).abs().mean() for name in one) < 1e-4
    losses = [
        [epoch["loss"] for epoch in json.loads((tmp_path / out / "result.json").read_text())["epochs"]]
        for out in ("one", "two")
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


@needs_cuda
@pytest.mark.parametrize(
    "flags",
    [
        "--embedding {encoder} --depth 2",
        "--embedding random+{encoder} --layer 1 2",
        "--embedding {encoder} --recipe paper --learning-rate 0.004",
        "--embedding random",
        "--embedding {encoder} --architecture transformer --learning-rate 0.005",
    ],
)
def test_model_trained_on_cuda_answers_alike_on_the_cpu(train, tmp_path, sample, tiny_encoder, flags):
    flags = flags.format(encoder=tiny_encoder)
    assert train(*flags.split(), "--epochs", 20, "--batch-size", 10, "--keep", "last") == 0
    result = json.loads((tmp_path / "run" / "result.json").read_text())
    assert result["device"] == torch.cuda.get_device_name()
    assert result["f1"] > 50
    on_gpu = json.loads((tmp_path / "run" / "predictions-last.json").read_text())
    on_cpu = Reader.load(tmp_path / "run", numerics="fp32", device="cpu").predict(
        load_examples([sample / "dev.json"])
    )
    assert sum(on_cpu[key].text == text for key, text in on_gpu.items()) >= 47


@needs_cuda
def test_one_process_can_train_on_each_device(train, tmp_path):
    state = torch.cuda.get_rng_state()
    for device in ("cuda", "cpu"):
        assert train("--embedding", "random", "--device", device, out=device) == 0
        hardware = json.loads((tmp_path / device / "result.json").read_text())["device"]
        assert (hardware == torch.cuda.get_device_name()) == (device == "cuda")
    assert torch.equal(torch.cuda.get_rng_state(), state)


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="int8 needs AVX2")
@pytest.mark.parametrize("has_encoder", [False, True])
def test_results_report_int8_only_with_an_encoder(train, tmp_path, sample, tiny_encoder, has_encoder):
    embedding = f"random+{tiny_encoder}" if has_encoder else "random"
    assert train("--embedding", embedding, "--hidden", 8, "--numerics", "int8", "--device", "cpu") == 0
    reader = Reader.load(tmp_path / "run", numerics="int8", device="cpu")
    unquantized_name = {torch.float32: "fp32", torch.bfloat16: "bf16"}[reader.model.numerics.dtype]
    expected = "int8" if has_encoder else unquantized_name
    assert json.loads((tmp_path / "run" / "result.json").read_text())["numerics"] == expected
    assert evaluate_reader(reader, sample / "dev.json")["numerics"] == expected
