"""HTTP on urllib3: pooled connections, proxies, redirects, cookies and URL credentials."""

import os
import string
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException, HTTPResponse
from http.cookiejar import CookieJar
from typing import Any, cast
from urllib.parse import SplitResult, quote, unquote_to_bytes, urljoin, urlsplit
from urllib.request import Request, getproxies, proxy_bypass

from urllib3 import BaseHTTPResponse, PoolManager, ProxyManager, exceptions
from urllib3.connection import HTTPConnection, HTTPSConnection

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.urls import is_http

SOCKET_TIMEOUT_S = 20
MAX_REDIRECTS = 10
MAX_REDIRECT_BODY_BYTES = 1 << 16
CHUNK_BYTES = 1 << 18
TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
DEFAULT_PORTS = {"http": 80, "https": 443}


class HttpError(VideoError):
    """A failed request. `code` is the response status, or 0 if there was no response."""

    def __init__(
        self, message: str, code: int = 0, is_transient: bool = False, retry_after: str = ""
    ) -> None:
        super().__init__(message)
        self.code, self.is_transient, self.retry_after = code, is_transient, retry_after


@dataclass(frozen=True)
class Response:
    """A response whose body has not been read."""

    url: str
    """The URL after redirects, with the original credentials if they apply to it."""
    raw: BaseHTTPResponse

    @property
    def content_length(self) -> int | None:
        length = self.raw.headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None

    @property
    def is_chunked(self) -> bool:
        return "chunked" in self.raw.headers.get("Transfer-Encoding", "").lower()

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the decoded body as it arrives. Raise HttpError if it is truncated."""
        with _translate_errors():
            while chunk := self.raw.read1(CHUNK_BYTES, decode_content=True):
                yield chunk


class HttpSession:
    """The cookies of one input. Connections are shared by all sessions of a process."""

    def __init__(self) -> None:
        self._cookies = CookieJar()

    @contextmanager
    def request(
        self, url: str, method: str = "GET", headers: Mapping[str, str] | None = None
    ) -> Iterator[Response]:
        """Send a request, and follow redirects. Credentials in `url` become Basic authentication.

        Yields:
            A 2xx response with its body unread.

        Raises:
            HttpError: The connection failed, a redirect is invalid, or the status is not 2xx.
        """
        with _translate_errors():
            response = self._follow_redirects(url, method, headers or {})
        raw = response.raw
        try:
            if raw.status >= 300:
                message = f"cannot fetch: HTTP {raw.status} {raw.reason}"
                retry_after = raw.headers.get("Retry-After", "")
                raise HttpError(message, raw.status, raw.status in TRANSIENT_STATUSES, retry_after)
            yield response
            if method == "HEAD":
                raw.drain_conn()
        finally:
            _release_connection(raw)

    def _follow_redirects(self, url: str, method: str, headers: Mapping[str, str]) -> Response:
        first_url = url
        for _ in range(MAX_REDIRECTS + 1):
            raw = self._send_request(url, method, headers)
            if not (location := raw.get_redirect_location()):
                return Response(url, raw)
            raw.read(MAX_REDIRECT_BODY_BYTES)
            _release_connection(raw)
            location = quote(location, safe=string.punctuation, encoding="latin-1")
            url = forward_credentials(first_url, urljoin(_strip_credentials(url), location))
            if not is_http(url):
                scheme = urlsplit(url).scheme
                raise HttpError(f"cannot fetch: the redirect is not to an HTTP URL ({scheme=})")
        raise HttpError(f"cannot fetch: more than {MAX_REDIRECTS} redirects")

    def _send_request(self, url: str, method: str, headers: Mapping[str, str]) -> BaseHTTPResponse:
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        # Escape only what cannot be sent, because a signature covers the exact URL.
        target = url.partition("://")[2].removeprefix(parts.netloc).partition("#")[0]
        target = "/" + quote(target, safe=string.punctuation).removeprefix("/")
        cookie_request = Request(origin + target)
        self._cookies.add_cookie_header(cookie_request)
        all_headers = {
            "User-Agent": "vqa-rmu",
            **dict(cookie_request.header_items()),
            **_build_auth_header("Authorization", parts),
            **headers,
        }
        proxy_url = _find_proxy(parts)
        pool = _get_pool_manager(proxy_url, os.getpid()).connection_from_url(origin)
        pool.ConnectionCls = _TlsConnection if pool.scheme == "https" else _Connection
        if proxy_url and parts.scheme == "http":
            target = origin + target
        raw = pool.urlopen(
            method,
            f"/{target.encode().hex()}",
            headers=all_headers,
            retries=False,
            redirect=False,
            assert_same_host=False,
            timeout=SOCKET_TIMEOUT_S,
            preload_content=False,
        )
        self._cookies.extract_cookies(cast(HTTPResponse, raw), cookie_request)
        return raw


def forward_credentials(source_url: str, target_url: str) -> str:
    """Return `target_url`, with the credentials of `source_url` if they may be sent there.

    They may go to the same origin, or from HTTP to HTTPS on the same host.

    >>> forward_credentials("http://ann:pw@example.org/a", "https://example.org/b")
    'https://ann:pw@example.org/b'
    >>> forward_credentials("https://ann:pw@example.org/a", "http://example.org/b")
    'http://example.org/b'
    """
    source, target = urlsplit(source_url), urlsplit(target_url)
    if source.username is None or target.username is not None:
        return target_url
    endpoints = {
        (url.scheme, url.port or DEFAULT_PORTS.get(url.scheme)) for url in (source, target)
    }
    is_upgrade = (source.scheme, target.scheme) == ("http", "https")
    if source.hostname != target.hostname or not (len(endpoints) == 1 or is_upgrade):
        return target_url
    return target_url.replace("://", f"://{source.netloc.rpartition('@')[0]}@", 1)


class _Connection(HTTPConnection):
    """Takes its request target in hexadecimal.

    urllib3 rewrites the percent escapes of any other target, which invalidates URL signatures.
    """

    def request(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        super().request(method, bytes.fromhex(url.removeprefix("/")).decode(), *args, **kwargs)


class _TlsConnection(_Connection, HTTPSConnection):
    """The HTTPS counterpart of `_Connection`."""


@cache
def _get_pool_manager(proxy_url: str, process_id: int) -> PoolManager:
    """Return a shared pool. `process_id` keys the cache, so a forked child reuses no socket."""
    if not proxy_url:
        return PoolManager()
    auth_header = _build_auth_header("Proxy-Authorization", urlsplit(proxy_url))
    return ProxyManager(_strip_credentials(proxy_url), proxy_headers=auth_header)


def _find_proxy(url: SplitResult) -> str:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.rpartition("@")[2]):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _build_auth_header(name: str, url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return {name: f"Basic {b64encode(credentials).decode()}"}


def _strip_credentials(url: str) -> str:
    userinfo, separator, _ = urlsplit(url).netloc.rpartition("@")
    return url.replace(userinfo + separator, "", 1)


def _release_connection(raw: BaseHTTPResponse) -> None:
    """Close an unfinished response. A fully read one has already returned its open connection."""
    raw.close()
    raw.release_conn()


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except ValueError:  # Its message may quote a password.
        raise HttpError("cannot fetch: invalid URL") from None
    except (exceptions.HTTPError, HTTPException, OSError) as error:
        is_transient = "CERTIFICATE_VERIFY_FAILED" not in str(error)
        raise HttpError(f"cannot fetch: {_describe_error(error)}", 0, is_transient) from None


def _describe_error(error: BaseException) -> str:
    if isinstance(error, exceptions.ProtocolError):
        return "the connection closed before the response was complete"
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: {getattr(error, 'strerror', None) or error}"
