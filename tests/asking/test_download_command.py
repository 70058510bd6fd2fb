import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub

from reader.asking.checks import DEFAULT_SHORTLIST_SIZE
from reader.commands import main
from reader.retrieval.dense import _load_dense_model
from reader.retrieval.reranker import load_reranker


def test_the_downloaded_files_suffice_for_retrieval_and_reading_offline(tmp_path, monkeypatch):
    find_cached, requests = huggingface_hub.try_to_load_from_cache, set()

    def record_request(name, filename, revision):
        requests.add((name, filename, revision))
        return find_cached(name, filename, revision=revision)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", record_request)
    _load_dense_model.cache_clear()
    load_reranker.cache_clear()
    assert main(["download"]) == 0

    # A second hub cache with only the requested files, which spares downloading them again.
    cache, offline_cache = Path(huggingface_hub.constants.HF_HUB_CACHE), tmp_path / "hub"
    for name, filename, revision in requests:
        repository = f"models--{name.replace('/', '--')}"
        for metadata in ("refs", ".no_exist"):
            if (source := cache / repository / metadata).exists():
                shutil.copytree(source, offline_cache / repository / metadata, dirs_exist_ok=True)
        if isinstance(cached := find_cached(name, filename, revision=revision), str):
            link = offline_cache / Path(cached).relative_to(cache)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(Path(cached).resolve())

    (tmp_path / "notes").mkdir()
    for number in range(DEFAULT_SHORTLIST_SIZE):
        (tmp_path / f"notes/{number}.txt").write_text(f"Crate {number} holds apples.")
    (tmp_path / "notes/bridge.txt").write_text("The bridge was designed by Marta Lindqvist.")
    program = """if True:
        from reader.commands import main
        main(["index", "notes", "--out", "stored"])
        main(["ask", "Who designed the bridge?", "--index", "stored", "--json"])"""
    environment = os.environ | {"HF_HUB_CACHE": str(offline_cache), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, cwd=tmp_path, env=environment
    )
    assert result.stdout, result.stderr
    assert json.loads(result.stdout)[0]["text"] == "Marta Lindqvist"
