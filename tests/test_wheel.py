import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_trains_evaluates_and_answers_outside_the_checkout(tmp_path, sample):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 16e6
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel], check=True)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    assert run(sys.executable, "-c", "import reader; print(reader.__file__)").startswith(
        str(tmp_path / "site")
    )
    command = tmp_path / "site" / "bin" / "reader"
    asked = run(
        command, "ask", "When does the depot open?", "--context", "The depot opens at noon.", "--json"
    )
    assert "noon" in json.loads(asked)[0]["text"]
    run(command, "train", "--layer", "1", "--train", sample / "dev.json", "--epochs", "1", "--out", "run")
    scored = run(
        command,
        "evaluate",
        "--model",
        "bundled",
        "--against",
        "run",
        "--data",
        sample / "dev.json",
        "--report",
        "r.html",
        "--json",
    )
    assert json.loads(scored)["f1"] > 75
