"""`watch` on HTTP bodies and TLS, and its final record."""

import json
import socket
import ssl
import time
from contextlib import suppress
from threading import Event

import pytest
from stream_helpers import (
    Reply,
    create_playlist,
    create_tls_context,
    decode_separately,
    encode_clip,
    read_live_source,
    serve_routes,
)

from vqa_rmu.scoring import monitor
from vqa_rmu.scoring.stream import StreamScorer
from vqa_rmu.video.live import create_live_source
from vqa_rmu.video.live_receiver import FrameReceiver


def run_watch(cli, *arguments, expected_status=0):
    """Return the final record and standard error."""
    result = cli("watch", *arguments, "--format", "jsonl", expected_status=expected_status)
    return json.loads(result.stdout.splitlines()[-1]), result.stderr


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_complete_response_is_read_once(tmp_path, framing):
    with serve_routes({"/a": Reply(encode_clip(), framing=framing)}) as server:
        result = read_live_source(f"{server.url}/a")
    assert result.pixels == decode_separately(tmp_path, encode_clip())
    assert result.damage == ""


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_truncated_body_gives_a_partial_record(cli, framing):
    with serve_routes({"/a": Reply(encode_clip(), framing=framing, is_truncated=True)}) as server:
        record, _ = run_watch(cli, f"{server.url}/a", expected_status=3)
    assert record["message"].startswith(
        "the file is truncated: cannot fetch: the connection closed"
    )
    assert record["duration_s"] == 0.4


def test_bitrate_includes_every_connection(tmp_path):
    clips = encode_clip(size=(192, 108)), encode_clip(1)
    replies = [Reply(clips[0], framing="close"), Reply(clips[1], framing="chunked")]
    with serve_routes({"/a": replies, "/0": clips[0], "/1": clips[1]}) as server:
        combined, first, second = (read_live_source(f"{server.url}/{name}") for name in "a01")
    assert combined.pixels == first.pixels + second.pixels
    assert combined.video_kbps == pytest.approx((first.video_kbps + second.video_kbps) / 2)


@pytest.mark.parametrize("path", ["/length", "/chunked", "/a.m3u8"])
def test_finite_source_drops_no_frames_when_scoring_lags(cli, monkeypatch, path):
    add_frame = StreamScorer.add_frame

    def add_frame_slowly(stream, frame, end_s):
        time.sleep(0.5 * (0 < frame.time_s < 0.07))
        return add_frame(stream, frame, end_s)

    monkeypatch.setattr(StreamScorer, "add_frame", add_frame_slowly)
    monkeypatch.setattr(monitor, "MAX_LAG_S", 0.1)
    data = b"".join(map(encode_clip, range(4)))
    routes = {"/length": data, "/chunked": Reply(data, framing="chunked")}
    with serve_routes(routes | {"/a.m3u8": create_playlist("length")}) as server:
        record, _ = run_watch(cli, server.url + path)
    assert record["looked_at_s"] == 1.6


def test_failed_reload_is_reported_once_and_fails_the_run(cli):
    playlists = [create_playlist("0.ts", "1.ts", "2.ts", is_finished=False), Reply(status=403)]
    routes = {f"/{index}.ts": encode_clip(index) for index in range(3)}
    with serve_routes(routes | {"/a.m3u8": playlists}) as server:
        record, stderr = run_watch(cli, f"{server.url}/a.m3u8", "--timeout", 2, expected_status=3)
    assert stderr.count("HTTP 403") == 1
    assert "HTTP 403" in record["message"]


def test_gates_apply_after_a_resolution_change(cli, tmp_path):
    sizes = [(96, 54)] * 3 + [(64, 36)] * 3
    clips = (encode_clip(index, size=size) for index, size in enumerate(sizes))
    (tmp_path / "a.ts").write_bytes(b"".join(clips))
    record, _ = run_watch(cli, "a.ts", "--require", "height>=54", expected_status=1)
    assert record["failed"] == ["height>=54: is 36, 18 under, at 0:01"]


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
@pytest.mark.parametrize("is_trusted", [True, False])
def test_tls_uses_the_system_ca_file(tmp_path, monkeypatch, scheme, is_trusted):
    context = create_tls_context(tmp_path / "server.pem")
    create_tls_context(tmp_path / "other.pem")
    # Only the reported path changes, so the TLS library cannot find the file on its own.
    ca_file = tmp_path / ("server.pem" if is_trusted else "other.pem")
    paths = ssl.get_default_verify_paths()._replace(cafile=str(ca_file))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    stop, received = Event(), b""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        FrameReceiver(
            create_live_source(f"{scheme}://localhost:{server.getsockname()[1]}/live/a", stop), stop
        )
        connection = server.accept()[0]
        stop.set()
        connection.settimeout(30)
        with suppress(OSError), context.wrap_socket(connection, server_side=True) as tls:
            received = tls.recv(1)
    assert bool(received) == is_trusted
