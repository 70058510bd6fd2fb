"""The public datasets that can be loaded by name."""

import tarfile
from pathlib import Path

from embeddings.errors import MissingFileError
from reader.data.downloads import Download, find_local_path, install_download

_SQUAD_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
_MRQA_URL = "https://s3.us-east-2.amazonaws.com/mrqa/release/v2"
# With `confirm`, Drive sends a large file itself instead of a page that warns about its size.
ROBUSTQA = Download(
    "https://drive.usercontent.google.com/download?id=1Fv2d30hY-2niU7t61ktnMsi_HUXS6-Qx"
    "&export=download&confirm=t"
)
DATASET_FILES: dict[str, tuple[str, Download | None]] = {
    "squad-train": (
        "squad/train-v1.1.json",
        Download(
            f"{_SQUAD_URL}/train-v1.1.json",
            "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
        ),
    ),
    "squad-dev": (
        "squad/dev-v1.1.json",
        Download(
            f"{_SQUAD_URL}/dev-v1.1.json", "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"
        ),
    ),
    "squad-addonesent": ("squad/addonesent.json", None),
    "mrqa-squad-dev": ("mrqa/dev/SQuAD.jsonl.gz", Download(f"{_MRQA_URL}/dev/SQuAD.jsonl.gz")),
    "mrqa-newsqa-dev": ("mrqa/dev/NewsQA.jsonl.gz", Download(f"{_MRQA_URL}/dev/NewsQA.jsonl.gz")),
    "squad2-train": (
        "more/squad2-train.json",
        Download(
            f"{_SQUAD_URL}/train-v2.0.json",
            "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
        ),
    ),
    "squad2-dev": (
        "more/squad2-dev.json",
        Download(
            f"{_SQUAD_URL}/dev-v2.0.json", "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8"
        ),
    ),
}
# Their authors publish other formats, so users convert them to SQuAD's. docs/data.md has the sources.
DATASET_FILES |= {
    name: (f"more/{name}.json", None)
    for name in (
        *("squad2rebuilt-train", "tydiqa-train", "tydiqa-dev", "nqabstain-train", "nqopen-test"),
        *("tweetqa-train", "tweetqa-dev", "fairytaleqa-train", "fairytaleqa-dev", "qamr-dev"),
        *("sleepqa-dev", "tatqa-dev", "covidqa-test"),
    )
}
ROBUSTQA_DIRECTORIES = {
    "robustqa-in-train": "robustqa/indomain_train",
    "robustqa-in-val": "robustqa/indomain_val",
    "robustqa-ood-train": "robustqa/oodomain_train",
    "robustqa-ood-val": "robustqa/oodomain_val",
    "robustqa-ood-test": "robustqa/oodomain_test",
}
DATASET_NAMES = (*DATASET_FILES, *ROBUSTQA_DIRECTORIES)
HELD_OUT_DATASETS = tuple(
    name for name in DATASET_NAMES if not name.endswith("-train") and name != "qamr-dev"
)


def find_dataset(name: str) -> Path:
    """Return the file or directory of one of `DATASET_NAMES`, downloading it if necessary."""
    if relative_path := ROBUSTQA_DIRECTORIES.get(name):
        return find_local_path(relative_path) or install_download(ROBUSTQA, relative_path, _extract_robustqa)
    relative_path, download = DATASET_FILES[name]
    uncompressed_path = relative_path.removesuffix(".gz")
    if path := find_local_path(uncompressed_path, f"{uncompressed_path}.gz"):
        return path
    if download is None:
        raise MissingFileError(f"{name} cannot be downloaded; put it at $READER_DATA/{relative_path}")
    return install_download(download, relative_path)


def _extract_robustqa(archive_path: Path, directory: Path) -> dict[str, Path]:
    """Extract every split, since one archive holds them all."""
    with tarfile.open(archive_path, "r:gz") as archive:
        archive.extractall(directory, filter="data")
    return {
        relative_path: path
        for relative_path in ROBUSTQA_DIRECTORIES.values()
        for path in directory.rglob(Path(relative_path).name)
    }
