"""HTTP downloads from loopback servers: redirects, TLS, proxies and retries."""

import io
import os
from base64 import b64encode

import pytest
from stream_helpers import Reply, create_tls_context, serve_routes

from vqa_rmu.errors import VideoError
from vqa_rmu.sources import download

AUTHORIZATION = f"Basic {b64encode(b'ann:SECRET').decode()}"


def download_bytes(url):
    """Return the body and the URL after redirects."""
    final_url = download.download_url(url, file := io.BytesIO()).final_url
    return file.getvalue(), final_url


def create_redirect(location):
    return Reply(status=302, headers={"Location": location})


@pytest.mark.parametrize(
    ("source", "target", "is_forwarded"),
    [
        ("https", "http", False),
        ("http", "https", True),
        ("http", "http", True),
        ("http", "other port", False),
    ],
)
def test_credentials_after_a_redirect(tmp_path, monkeypatch, source, target, is_forwarded):
    tls_context = create_tls_context(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    routes = {"/b": lambda request: request.headers.get("Authorization", "none").encode()}
    with (
        serve_routes(routes) as server,
        serve_routes(routes, tls_context) as tls_server,
        serve_routes(routes) as other_server,
    ):
        urls = {"http": server.url, "https": tls_server.url, "other port": other_server.url}
        routes["/a"] = create_redirect(f"{urls[target]}/b")
        body, final_url = download_bytes(urls[source].replace("//", "//ann:SECRET@") + "/a")
    assert body.decode() == (AUTHORIZATION if is_forwarded else "none")
    assert ("SECRET" in final_url) == is_forwarded


def test_untrusted_certificate_is_rejected_before_any_request(tmp_path):
    with serve_routes({"/a": b"a"}, create_tls_context(tmp_path / "ca.pem")) as server:
        with pytest.raises(VideoError, match="CERTIFICATE_VERIFY_FAILED"):
            download_bytes(f"{server.url}/a")
        assert server.requests == []


@pytest.mark.parametrize(
    ("location", "message"), [("/a", "more than 10 redirects"), ("file:///a", "not to an HTTP URL")]
)
def test_invalid_redirect_is_rejected(location, message):
    with (
        serve_routes({"/a": create_redirect(location)}) as server,
        pytest.raises(VideoError, match=message),
    ):
        download_bytes(f"{server.url}/a")


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "all_proxy"])
def test_proxy_variables_apply(monkeypatch, variable):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with (
        serve_routes({"/b": b"direct"}) as server,
        serve_routes({f"{server.url}/a": b"proxied"}) as proxy,
    ):
        monkeypatch.setenv(variable, proxy.url)
        assert download_bytes(f"{server.url}/a")[0] == b"proxied"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert download_bytes(f"{server.url}/b")[0] == b"direct"
    assert [request.target for request in proxy.requests] == [f"{server.url}/a"]
    assert [request.target for request in server.requests] == ["/b"]


def test_transient_errors_are_retried(monkeypatch):
    monkeypatch.setattr(download, "RETRY_DELAYS_S", (0.1, 0, 0, 0))
    replies = [Reply(status=503), Reply(b"a truncated body", is_truncated=True), b"complete"]
    with serve_routes({"/a": replies}) as server:
        assert download_bytes(f"{server.url}/a")[0] == b"complete"
    assert len(server.requests) == 3


def test_permanent_error_is_not_retried():
    with serve_routes({}) as server, pytest.raises(VideoError, match="404"):
        download_bytes(f"{server.url}/a")
    assert len(server.requests) == 1
