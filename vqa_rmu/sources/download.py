"""Downloads URLs: HTTP with urllib3, and every other scheme with fsspec."""

import math
import os
import time
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple, TypeVar

from vqa_rmu.errors import UsageError, VideoError
from vqa_rmu.sources.http import HttpError, HttpSession, Response
from vqa_rmu.sources.urls import is_http

MAX_DOWNLOAD_GB = 20
DOWNLOAD_LIMIT_VARIABLE = "VQA_RMU_MAX_DOWNLOAD_GB"
RETRY_DELAYS_S = (0.5, 1, 2, 4)
MAX_RETRY_DELAY_S = 20
HEARTBEAT_INTERVAL_S = 0.25
Result = TypeVar("Result")


class Download(NamedTuple):
    """Metadata of a completed download."""

    version: str
    """As `fetch_version` returns it."""
    final_url: str
    """The URL after redirects."""


def download_url(
    url: str,
    target: BinaryIO,
    on_data: Callable[[], None] = lambda: None,
    session: HttpSession | None = None,
) -> Download:
    """Download `url` into `target`, retrying transient HTTP errors.

    Args:
        url: An HTTP URL, or one of any scheme that fsspec supports.
        target: A seekable file. It needs a file descriptor unless `url` is HTTP.
        on_data: Heartbeat, called as data arrives and while waiting to retry.
        session: The cookies to use. Defaults to a new session.

    Raises:
        VideoError: The download failed or exceeded the size limit.
        UsageError: The size limit in the environment is not a number.
    """
    limit_gb = get_download_limit_gb()
    http_session = session or HttpSession()

    def on_size(size: int) -> None:
        on_data()
        check_download_size(size, limit_gb)

    def download_once() -> Download:
        with http_session.request(url) as response:
            copy_response(response, target, on_size)
            return Download(_get_http_version(response), response.url)

    try:
        if is_http(url):
            return call_with_retries(download_once, on_data)
        return _download_object(url, target, on_size)
    except VideoError:
        raise
    except Exception as error:  # Each fsspec backend has its own exception classes.
        raise VideoError(f"cannot fetch: {_describe_error(error)}") from None


def fetch_version(url: str) -> str:
    """Return a string that changes with the content of `url`, without downloading it.

    Returns:
        The size and the ETag or modification time, or "" if the server reports neither of those.

    Raises:
        Exception: `HttpError`, or any exception of the fsspec backend.
    """
    if not is_http(url):
        return _fetch_object_version(*_open_filesystem(url))
    session = HttpSession()
    try:
        with session.request(url, "HEAD") as response:
            return _get_http_version(response)
    except HttpError as error:
        if not error.code:
            raise
    with session.request(url) as response:  # A URL signature is often valid only for GET.
        return _get_http_version(response)


def list_objects(url: str, *, is_pattern: bool) -> list[str]:
    """List an object store recursively.

    Args:
        url: A directory, or a glob pattern if `is_pattern`.

    Returns:
        The sorted object URLs. Empty if `url` is a single object or cannot be listed.
    """
    try:
        filesystem, path = _open_filesystem(url)
        if filesystem.isfile(path) and not url.endswith("/"):
            return []
        matches = (
            filesystem.glob(path, detail=True) if is_pattern else {path: {"type": "directory"}}
        )
        keys = set[str]()
        for key, info in matches.items():
            keys.update(filesystem.find(key) if info["type"] == "directory" else [key])
    except Exception:  # Each fsspec backend has its own exception classes.
        return []
    scheme = url.partition("://")[0]
    return [f"{scheme}://{key}" for key in sorted(keys)]


def get_download_limit_gb() -> float:
    """Return the size limit of one input. Raise UsageError if its override is not a number."""
    value = os.environ.get(DOWNLOAD_LIMIT_VARIABLE) or MAX_DOWNLOAD_GB
    try:
        return float(value)
    except ValueError:
        raise UsageError(f"{DOWNLOAD_LIMIT_VARIABLE} must be a number, got {value!r}") from None


def check_download_size(size: int, limit_gb: float) -> None:
    """Raise VideoError if `size`, in bytes, exceeds `limit_gb`."""
    if size > limit_gb * 1e9:
        raise VideoError(
            f"the download ({size:,} bytes or more) exceeds the limit of {limit_gb:g} GB; "
            f"set {DOWNLOAD_LIMIT_VARIABLE}"
        )


def call_with_retries(
    send_request: Callable[[], Result], on_wait: Callable[[], None] = lambda: None
) -> Result:
    """Call `send_request`, and retry a transient `HttpError` after each of `RETRY_DELAYS_S`.

    A `Retry-After` header overrides the delay. `on_wait` is a heartbeat during each delay.
    """
    for delay_s in RETRY_DELAYS_S:
        try:
            return send_request()
        except HttpError as error:
            if not error.is_transient:
                raise
            if error.retry_after.isdecimal():
                delay_s = min(int(error.retry_after), MAX_RETRY_DELAY_S)
        for _ in range(math.ceil(delay_s / HEARTBEAT_INTERVAL_S)):
            on_wait()
            time.sleep(HEARTBEAT_INTERVAL_S)
    return send_request()


def copy_response(response: Response, target: BinaryIO, on_size: Callable[[int], None]) -> None:
    """Replace the content of `target` with the body of `response`.

    `on_size` receives the declared size, and then the size so far. It may raise to abort the copy.
    """
    target.truncate(target.seek(0))
    on_size(response.content_length or 0)
    for chunk in response.iter_chunks():
        target.write(chunk)
        on_size(target.tell())


def _get_http_version(response: Response) -> str:
    headers = response.raw.headers
    validator = headers.get("ETag") or headers.get("Last-Modified")
    return f"{headers.get('Content-Length')} {validator}" if validator else ""


def _open_filesystem(url: str) -> tuple[Any, str]:
    """Return the fsspec filesystem of `url`, and the path within it."""
    try:
        import fsspec
    except ImportError as error:
        scheme = url.partition("://")[0]
        raise VideoError(f"the URL scheme '{scheme}' requires the 'cluster' extra") from error
    filesystem, path = fsspec.url_to_fs(url)
    filesystem.invalidate_cache()  # A long-lived worker must see objects that were added since.
    return filesystem, path


def _download_object(url: str, target: BinaryIO, on_size: Callable[[int], None]) -> Download:
    filesystem, path = _open_filesystem(url)
    from fsspec.callbacks import Callback

    version = _fetch_object_version(filesystem, path)
    callback = Callback(hooks={"progress": lambda size, copied: on_size(max(size or 0, copied))})
    # A multipart download in s3fs reports progress only every 50 MiB.
    options = {"max_concurrency": 1} if "s3" in filesystem.protocol else {}
    filesystem.get_file(path, f"/dev/fd/{target.fileno()}", callback=callback, **options)
    return Download(version, url)


def _fetch_object_version(filesystem: Any, path: str) -> str:
    info = {key.lower(): value for key, value in filesystem.info(path).items()}
    if info.get("type") == "directory":
        raise VideoError("no video found in the remote directory")
    validators = map(info.get, ("etag", "mtime", "lastmodified", "last_modified"))
    validator = next(filter(None, validators), None)
    return f"{info.get('size')} {validator}" if validator else ""


def _describe_error(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file"
    if isinstance(error, UnicodeError):  # Its message may quote a password.
        return "invalid URL"
    return f"{type(error).__name__}: {getattr(error, 'strerror', None) or error}"
