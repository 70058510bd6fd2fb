"""Files of a pretrained model, from a local directory or the Hugging Face hub."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants as hub_constants
lazy import httpx2
lazy from huggingface_hub import errors as hub_errors

from embeddings.digests import get_cached_digest
from embeddings.errors import InputError, MissingFileError

DISTILBERT = "distilbert/distilbert-base-uncased"
WEIGHTS_FILE = "model.safetensors"
MAX_TIMEOUT_SECONDS = 1_000_000

# The client overflows at 2**31 ms when it opens a connection, and mirrors set $HF_HUB_ETAG_TIMEOUT past that.
hub_constants.HF_HUB_ETAG_TIMEOUT = min(hub_constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)


def resolve_encoder_source(name: str) -> str:
    return DISTILBERT if name == "distilbert" else name


def find_model_file(name: str, filename: str, revision: str | None = None) -> Path | None:
    """Return the path of one of a model's files, or None if the model has no such file."""
    if Path(name).is_dir():
        path = Path(name, filename)
        return path if path.is_file() else None
    try:
        # A cached file is used without a request, which keeps start-up short and features stable.
        if cached := huggingface_hub.try_to_load_from_cache(name, filename, revision=revision):
            return Path(cached) if isinstance(cached, str) else None
        return Path(huggingface_hub.hf_hub_download(name, filename, revision=revision))
    except hub_errors.RemoteEntryNotFoundError, hub_errors.HFValidationError:
        return None
    except (OSError, httpx2.HTTPError) as error:
        raise _describe_download_error(error, name, filename) from error


def require_model_file(name: str, filename: str, revision: str | None = None) -> Path:
    if path := find_model_file(name, filename, revision):
        return path
    if filename == WEIGHTS_FILE:
        raise MissingFileError(
            f"'{name}' has no {filename}, and .bin weights are not loaded because they can run code; "
            "save the model to a directory with transformers' save_pretrained, and name that directory"
        )
    raise MissingFileError(f"found no {filename} for '{name}'; name a model's directory or hub id")


def prefetch_weights_digest(name: str, revision: str | None) -> None:
    """Hash a hub model's cached weights in a thread. Any error is left for the loading to report."""

    find_cached_file = huggingface_hub.try_to_load_from_cache  # Imports its module in the calling thread.

    def compute_digest() -> None:
        with suppress(OSError, ValueError):
            path = find_cached_file(name, WEIGHTS_FILE, revision=revision)
            if isinstance(path, str):
                get_cached_digest(Path(path))

    threading.Thread(target=compute_digest, daemon=True).start()


def load_recorded_revision[T](load: Callable[[str | None], T], revision: str | None) -> T:
    """Return `load(revision)`, or `load(None)` if that revision is unavailable.

    A mirror or an offline cache may have the same weights under another revision. The caller checks them.
    """
    try:
        return load(revision)
    except OSError:
        if not revision:
            raise
        return load(None)


def download_snapshot(name: str, revision: str | None, token: str | bool | None) -> Path:
    """Return the cache directory with the configuration, tokenizer and safetensors weights of `revision`."""
    try:
        return Path(
            huggingface_hub.snapshot_download(
                name,
                revision=revision,
                token=token,
                allow_patterns=["*.json", "*.txt", "*.model", "model*.safetensors"],
                ignore_patterns="*/*",
            )
        )
    except hub_errors.HFValidationError as error:
        raise MissingFileError(f"'{name}' is neither a directory nor a hub id; check the name") from error
    except (OSError, httpx2.HTTPError) as error:
        raise _describe_download_error(error, name, "the files") from error


def get_revision(path: Path) -> str | None:
    """Return the commit of a file in the hub's cache, or None for a file elsewhere."""
    return path.parent.name if path.parent.parent.name == "snapshots" else None


def _describe_download_error(error: Exception, name: str, filename: str) -> Exception:
    root = (error.__cause__ or error) if isinstance(error, hub_errors.LocalEntryNotFoundError) else error
    match root:
        case hub_errors.GatedRepoError():
            cause = "the repository is gated; accept its terms on the hub and run hf auth login"
        case hub_errors.RepositoryNotFoundError() | hub_errors.RevisionNotFoundError():
            return MissingFileError(
                f"'{name}' is neither a directory nor a public model or revision on the Hugging Face hub; "
                "check the name"
            )
        case hub_errors.OfflineModeIsEnabled():
            cause = "offline mode is on and the file is not cached; unset HF_HUB_OFFLINE"
        case hub_errors.HfHubHTTPError():
            cause = (
                f"the hub or a proxy answered HTTP {root.response.status_code}; check the name and the proxy"
            )
        case httpx2.ProxyError():
            cause = f"the proxy refused the connection ({root}); check HTTPS_PROXY"
        case httpx2.RemoteProtocolError() | httpx2.ReadError() | httpx2.ReadTimeout():
            cause = "the download was cut off repeatedly; check the network and run the command again"
        case httpx2.HTTPError():
            cause = f"no connection ({root}); check the network"
        case _:
            cause = str(root).partition("\n")[0]
    return OSError(f"cannot download {filename} of '{name}': {cause}")


@contextmanager
def report_damaged_file(path: Path | str) -> Iterator[None]:
    """Name `path` in any parsing error of the block. tokenizers raises a bare `Exception`."""
    try:
        yield
    except OSError, MemoryError, InputError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(
            f"{path} is damaged or does not fit its model ({cause}); copy or download it again"
        ) from error


def read_hub_config(name: str, revision: str | None = None) -> dict[str, Any]:
    path = require_model_file(name, "config.json", revision)
    with report_damaged_file(path):
        return dict(json.loads(path.read_bytes()))
