"""An HTTP download that retries and resumes."""

import logging
import time
from http import HTTPStatus
from pathlib import Path

from tqdm import tqdm
lazy import httpx2

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
# The delays before consecutive retries. An attempt that extends the file resets the retry count.
RETRY_DELAYS_SECONDS = (1, 2, 4, 8)
_RETRIED_STATUSES = (416, 429, 500, 502, 503, 504)


class DownloadError(OSError):
    """A failed download. The message is its cause."""


def fetch_url(url: str, path: Path) -> None:
    """Download `url` to `path`, resuming after the bytes that `path` already has."""
    path.touch()
    # Byte ranges refer to the encoded content, so the server must not compress it.
    headers = {"Accept-Encoding": "identity"}
    retry_count, max_size = 0, path.stat().st_size
    try:
        client = httpx2.Client(follow_redirects=True, timeout=TIMEOUT_SECONDS)
    except (ValueError, ImportError, httpx2.InvalidURL) as error:
        raise DownloadError(f"the proxy setting is unusable: {error}") from error
    with client:
        while True:
            try:
                return _append_response(client, url, path, headers)
            except httpx2.HTTPError as error:
                cause, is_transient = _classify_error(error, is_retry=retry_count > 0)
                if path.stat().st_size > max_size:
                    retry_count, max_size = 0, path.stat().st_size
                if not is_transient or retry_count == len(RETRY_DELAYS_SECONDS):
                    raise DownloadError(cause) from error
            logger.info("Retrying from byte %s, because %s", f"{path.stat().st_size:,}", cause)
            time.sleep(RETRY_DELAYS_SECONDS[retry_count])
            retry_count += 1


def _append_response(client: httpx2.Client, url: str, path: Path, headers: dict[str, str]) -> None:
    """Request the rest of `path`. `headers` gains If-Range, so that a changed file is sent whole."""
    offset = path.stat().st_size
    with client.stream(
        "GET", url, headers=headers | ({"Range": f"bytes={offset}-"} if offset else {})
    ) as response:
        if response.status_code == HTTPStatus.RANGE_NOT_SATISFIABLE:
            path.write_bytes(b"")
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            offset = 0
        if validator := response.headers.get("ETag") or response.headers.get("Last-Modified"):
            headers["If-Range"] = validator
        length = response.headers.get("Content-Length")
        total = offset + int(length) if length else None
        with (
            path.open("ab" if offset else "wb") as file,
            tqdm(
                initial=offset, total=total, unit="B", unit_scale=True, leave=False, disable=None
            ) as progress,
        ):
            for chunk in response.iter_bytes():
                progress.update(file.write(chunk))


def _classify_error(error: httpx2.HTTPError, *, is_retry: bool) -> tuple[str, bool]:
    """Return the cause of `error`, and whether another attempt may succeed."""
    match error:
        case httpx2.ProxyError():
            return f"the proxy refused the connection with {error}", False
        case httpx2.HTTPStatusError(response=response):
            status = response.status_code
            return (
                f"the server or a proxy answered HTTP {status} {response.reason_phrase}",
                status in _RETRIED_STATUSES,
            )
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            # An offline machine fails at once; a connection that was lost may recover.
            return f"no connection: {error}", is_retry
        case httpx2.RemoteProtocolError() | httpx2.NetworkError() | httpx2.TimeoutException():
            return "the download was cut off", True
    return str(error), False
