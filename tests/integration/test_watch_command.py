"""`watch`, on files and on real-time senders on loopback."""

import itertools
import json
import os
import signal
import socket
import struct
import subprocess
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import av
import pytest
from media import blur_frames, create_natural_frames, to_video_frame, write_video
from process_helpers import COMMAND, wait_until

import vqa_rmu
from vqa_rmu.api import load_predictor
from vqa_rmu.scoring.causes import FREEZE_CAUSE
from vqa_rmu.scoring.gates import Gates
from vqa_rmu.scoring.monitor import Notice, StreamMonitor
from vqa_rmu.scoring.stream import LiveSecond, StreamScorer

X264_OPTIONS = {"crf": "20", "preset": "ultrafast", "tune": "zerolatency", "g": "10"}
FPS = 25
SMALL_SIZE = (320, 180)
DATAGRAM_BYTES = 1316


@pytest.fixture(scope="module")
def watch_source(small_clip):
    """Return a function that runs a monitor, with `send` on another thread."""
    predictor = load_predictor("default", "cpu")
    vqa_rmu.score(small_clip)  # Loads the kernels, which would otherwise delay the first second.

    def run_monitor(source, send=lambda: None, timeout_s=None, duration_s=None, require=()):
        def send_until_disconnected():
            with suppress(OSError, av.FFmpegError):
                send()

        read, gates = vqa_rmu.ReadOptions(duration_s=duration_s), Gates.parse(require, ())
        monitor = StreamMonitor(str(source), predictor, read, gates, threading.Event(), timeout_s)
        threading.Thread(target=send_until_disconnected, daemon=True).start()
        *events, score = monitor.iter_events()
        seconds = [event for event in events if isinstance(event, LiveSecond)]
        return SimpleNamespace(
            score=score,
            seconds=seconds,
            times_s=[second.t for second in seconds],
            frozen_times_s=[
                second.t
                for second in seconds
                if any(cause.name == FREEZE_CAUSE for cause in second.causes)
            ],
            notices=[event.text for event in events if isinstance(event, Notice)],
        )

    return run_monitor


def find_free_port(socket_type=socket.SOCK_STREAM):
    with socket.socket(type=socket_type) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def send_in_real_time(target, frames, container_format, first_pts=0, **options):
    with av.open(
        target, "w", format=container_format, container_options=options, buffer_size=DATAGRAM_BYTES
    ) as container:
        stream, start_s = container.add_stream("libx264", FPS, X264_OPTIONS), time.monotonic()
        stream.cctx.height, stream.cctx.width = len(frames[0]) * 2 // 3, frames[0].shape[1]
        for index, frame in enumerate(map(to_video_frame, frames)):
            time.sleep(max(start_s + index / FPS - time.monotonic(), 0))
            frame.pts = first_pts + index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def split_datagrams(data):
    return [data[start : start + DATAGRAM_BYTES] for start in range(0, len(data), DATAGRAM_BYTES)]


def write_stream(path, frames):
    return write_video(path, frames, options=X264_OPTIONS)


def test_a_finished_stream_scores_as_its_file_and_raises_its_alarms(cli, tmp_path):
    frames = create_natural_frames(150)
    frames[25:75] = blur_frames(frames[25:75], 4)
    path = write_stream(tmp_path / "a.ts", frames)
    options = "--format", "jsonl", "--fail-on", "blur"
    result = cli("watch", "-", *options, expected_status=1, input=path.read_bytes())
    *events, record = map(json.loads, result.stdout.splitlines())
    expected = vqa_rmu.score(path)
    for name in ("t", "quality", "appraisal"):
        values = [event[name] for event in events if "t" in event]
        expected_values = [getattr(point, name) for point in expected.timeline]
        assert values == pytest.approx(expected_values, abs=0.005), name
    assert record["mos"] == expected.mos
    assert record["status"] == "ok"
    assert record["duration_s"] == 6
    alarms = [event for event in events if event.get("event") == "alarm"]
    assert [alarm["state"] for alarm in alarms] == ["start", "end"]
    assert [alarm["at_s"] for alarm in alarms] == [1, 3]
    assert "0:01  Fault starts: blur" in cli("watch", path, "--duration", 2).stdout


def test_a_terminal_shows_a_scrolling_timeline(tmp_path):
    path = write_stream(tmp_path / "a.ts", create_natural_frames(50, SMALL_SIZE))
    controller, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
    output = b""
    with (
        subprocess.Popen([*COMMAND, "watch", path], stdout=terminal, env=environment) as process,
        suppress(OSError),  # Linux raises EIO once the terminal is closed.
    ):
        os.close(terminal)
        while chunk := os.read(controller, 4096):
            output += chunk
    os.close(controller)
    assert process.returncode == 0
    assert b"0:01  quality" in output
    assert b"\x1b[2K" in output  # Erases a line.
    assert b"MOS" in output


def test_an_idle_pipe_is_a_stall_and_sigint_gives_the_record(tmp_path):
    content = write_stream(tmp_path / "a.ts", create_natural_frames(60)).read_bytes()
    command = [*COMMAND, "watch", "-", "--format", "jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(content)
        process.stdin.flush()
        events = map(json.loads, process.stdout)
        assert next(event for event in events if event.get("name") == FREEZE_CAUSE)["at_s"] == 2
        process.send_signal(signal.SIGINT)
        *_, record = events
        assert process.wait() == 0
    assert record["status"] == "ok"
    assert record["frozen_s"] == pytest.approx(record["duration_s"] - 2.4, abs=0.2)


def test_udp_with_loss_an_outage_a_new_size_and_new_timestamps(watch_source):
    port, datagram_numbers = find_free_port(socket.SOCK_DGRAM), itertools.count(1)
    frames_before, frames_after = create_natural_frames(70), create_natural_frames(90, (480, 360))

    def write_with_loss(data):
        for datagram in split_datagrams(data):
            if next(datagram_numbers) % 200 != 150:
                sender.sendto(datagram, ("127.0.0.1", port))

    def send():
        target = SimpleNamespace(write=write_with_loss)
        send_in_real_time(target, frames_before, "mpegts")
        time.sleep(2.5)
        send_in_real_time(target, frames_after, "mpegts", first_pts=90_000)

    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        result = watch_source(f"udp://127.0.0.1:{port}", send, timeout_s=20, duration_s=7)
    assert result.times_s[:7] == list(range(7))
    assert 3 in result.frozen_times_s
    assert 6 not in result.frozen_times_s
    assert result.score.status == "partial"
    assert result.score.frozen_s == pytest.approx(2.5, abs=1.3)


def test_rtmp_reconnects_and_redacts_its_url(watch_source):
    url = f"rtmp://127.0.0.1:{find_free_port()}/live/a"
    connections = create_natural_frames(40, (160, 90)), create_natural_frames(60, (96, 54))

    def send():
        for frames in connections:
            send_in_real_time(url, frames, "flv", listen="1")

    score = watch_source(f"{url}?key=secret", send, timeout_s=6, require="width==160").score
    assert score.status == "ok"
    # The first connection has 1.6 s of frames, and the second 2.4 s.
    assert score.duration_s - score.frozen_s == pytest.approx(4, abs=0.3)
    assert score.failed[0].startswith("width==160: is 96")
    assert "secret" not in str(score)


def serve_rtsp(server, frames):
    """Answer one client, and send it MPEG-TS in RTP, interleaved in the RTSP connection."""
    description = b"v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:track\r\n"
    with server.accept()[0] as connection, connection.makefile("rb") as requests:
        request, sequence_numbers = [b""], itertools.count()
        while not request[0].startswith(b"PLAY"):
            request = list(iter(requests.readline, b"\r\n"))
            body = description if request[0].startswith(b"DESCRIBE") else b""
            echoed = b"".join(line for line in request if line.startswith((b"CSeq", b"Transport")))
            template = b"RTSP/1.0 200 OK\r\n%bSession: 1\r\nContent-Length: %d\r\n\r\n"
            connection.sendall(template % (echoed, len(body)) + body)

        def write_rtp(data):
            for payload in split_datagrams(data):
                packet = struct.pack(">BBHII", 0x80, 33, next(sequence_numbers), 0, 1) + payload
                connection.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)

        send_in_real_time(SimpleNamespace(write=write_rtp), frames, "mpegts")


def test_rtsp(watch_source):
    frames = create_natural_frames(75, SMALL_SIZE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"rtsp://127.0.0.1:{server.getsockname()[1]}/a"
        result = watch_source(url, lambda: serve_rtsp(server, frames), timeout_s=20, duration_s=2)
    assert result.times_s == [0, 1]
    assert result.score.status == "ok"


def test_live_hls_is_followed_to_its_end(watch_source, tmp_path, http_server):
    playlist, frames = tmp_path / "a.m3u8", create_natural_frames(75, SMALL_SIZE)
    options = {"hls_time": "0.4", "hls_list_size": "0", "hls_flags": "temp_file"}
    arguments = str(playlist), frames, "hls"
    threading.Thread(target=send_in_real_time, args=arguments, kwargs=options).start()
    wait_until(playlist.exists)
    result = watch_source(f"http://{http_server}/a.m3u8")
    assert result.score.status == "ok"
    assert result.score.frozen_s == 0
    assert result.frozen_times_s == []
    assert result.score.duration_s in (3, 2.6, 2.2)  # It may join one or two segments late.
    assert watch_source(f"http://{http_server}/a0.ts").score.duration_s == 0.4


def test_lag_causes_a_skip_and_not_a_stall(watch_source, tmp_path, monkeypatch):
    content = write_stream(tmp_path / "a.ts", create_natural_frames(135)).read_bytes()
    add_frame, has_finished = StreamScorer.add_frame, threading.Event()
    os.mkfifo(pipe := tmp_path / "pipe")

    def add_frame_slowly(scorer, frame, end_s):
        if end_s < 1.2:
            time.sleep(0.1)
        return add_frame(scorer, frame, end_s)

    def send_and_stay_open():  # A closed pipe is a finite source, whose frames are never skipped.
        with pipe.open("wb", buffering=0) as file:
            file.write(content)
            has_finished.wait(60)

    monkeypatch.setattr(StreamScorer, "add_frame", add_frame_slowly)
    result = watch_source(pipe, send_and_stay_open, duration_s=5)
    has_finished.set()
    assert "skipping" in " ".join(result.notices)
    assert result.times_s == list(range(5))
    assert result.frozen_times_s == []
    assert any(second.skipped for second in result.seconds)
    assert result.score.frozen_s == 0
    assert result.score.looked_at_s < result.score.duration_s - 1


def test_an_unsupported_protocol_is_a_usage_error(cli):
    assert "cannot watch" in cli("watch", "concat://a", expected_status=2).stderr


def test_a_missing_file_gives_an_error_record(cli):
    assert "no such file" in cli("watch", "absent.ts", expected_status=3).stdout


def test_a_refused_connection_gives_an_error_record_without_credentials(cli):
    url = f"rtsp://ann:secret@127.0.0.1:{find_free_port()}/a"
    result = cli("watch", url, "--timeout", 1, expected_status=3)
    assert "cannot connect" in result.stdout
    assert "secret" not in result.stdout + result.stderr
