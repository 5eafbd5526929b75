"""Scoring HTTP URLs, against servers on loopback."""

import base64
import json
import os
import socket
import time
from itertools import repeat
from threading import Event

import pytest
from media import blur_frames, create_natural_frames, write_video
from process_helpers import start_score_process, wait_until
from stream_helpers import Reply, create_static_reply, serve_routes

import vqa_rmu


@pytest.fixture
def server():
    with serve_routes({}) as server:
        yield server


@pytest.fixture
def stalled_reply():
    """A response that sends part of its body, and then nothing until the test ends."""
    has_test_ended = Event()

    def iter_body():
        yield bytes(1000)
        has_test_ended.wait()

    yield Reply(iter_body(), headers={"Content-Length": 2000}, framing="close")
    has_test_ended.set()


def iter_slowly(content, duration_s):
    chunk_count = round(duration_s / 0.1)
    chunk_size = len(content) // chunk_count + 1
    for offset in range(0, len(content), chunk_size):
        time.sleep(0.1)
        yield content[offset : offset + chunk_size]


def test_url_is_sent_verbatim_and_downloaded_once(server, clip):
    path, query = "/a%2Fb/../c.mp4", "?sig=a%2Fb%3d+~&range=1::2&list[]=x"
    content = clip.read_bytes()
    # Corruption makes the analyzer decode the file twice.
    server.routes[path] = content[:60_000] + bytes(3000) + content[63_000:]
    url = server.url.replace("//", "//ann:p%40ss@") + path + query
    assert vqa_rmu.score(url).status == "partial"
    assert [request.method for request in server.requests] == ["GET"]
    assert server.requests[0].target == path + query
    expected_authorization = f"Basic {base64.b64encode(b'ann:p@ss').decode()}"
    assert server.requests[0].headers["Authorization"] == expected_authorization


def test_ipv6_host(small_clip):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("IPv6 loopback is not available")
    with serve_routes({"/a.mp4": small_clip.read_bytes()}, is_ipv6=True) as server:
        assert vqa_rmu.score(f"{server.url}/a.mp4").mos == vqa_rmu.score(small_clip).mos


@pytest.mark.usefixtures("worker_processes")
def test_slow_stalled_and_endless_downloads(cli, server, small_clip, stalled_reply, monkeypatch):
    content = small_clip.read_bytes()
    monkeypatch.setenv("VQA_RMU_MAX_DOWNLOAD_GB", str(1.05 * len(content) / 1e9))
    slow_body = iter_slowly(content, duration_s=2.5)
    server.routes |= {
        "/slow": Reply(slow_body, headers={"Content-Length": len(content)}, framing="close"),
        "/stalled": stalled_reply,
        "/endless": Reply(repeat(content), framing="close"),
    }
    urls = [server.url + path for path in server.routes]
    result = cli("score", *urls, "--format", "json", "--jobs", 1, "--timeout", 2, expected_status=3)
    slow, stalled, endless = json.loads(result.stdout)
    assert slow["status"] == "ok"
    assert stalled["message"] == "cannot fetch: no data for 2 s"
    assert "exceeds the limit" in endless["message"]


def test_sigterm_leaves_no_temporary_file(server, stalled_reply, tmp_path):
    server.routes["/a.mp4"] = stalled_reply
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    process = start_score_process(tmp_path, f"{server.url}/a.mp4", env=environment)
    wait_until(lambda: server.requests)
    process.terminate()
    assert process.wait(30) == 143
    assert list(tmp_path.iterdir()) == []


def test_resume_revalidates_a_url(cli, server, tmp_path):
    frames = create_natural_frames(6)
    sharp = write_video(tmp_path / "sharp.mp4", frames)
    blurred = write_video(tmp_path / "blurred.mp4", blur_frames(frames, 5))
    command = "score", f"{server.url}/a.mp4?token=1", "-o", "a.csv", "--resume", "--min-mos", 3
    server.routes["/a.mp4"] = create_static_reply(sharp.read_bytes())
    cli(*command)
    cli(*command)
    assert [request.method for request in server.requests] == ["GET", "HEAD"]
    server.routes["/a.mp4"] = create_static_reply(blurred.read_bytes())
    cli(*command, expected_status=1)
