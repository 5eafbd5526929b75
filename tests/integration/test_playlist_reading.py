"""HLS and DASH as `compare` and `watch` read them: discontinuities, losses and reloads."""

import gzip
import re
from contextlib import closing
from itertools import pairwise
from threading import Event

import av
import numpy as np
import pytest
from stream_helpers import (
    Reply,
    create_playlist,
    decode_separately,
    encode_clip,
    encode_fragment,
    read_file,
    read_live_source,
    serve_routes,
)

from vqa_rmu import redact
from vqa_rmu.batch.temp_files import TempFileStore
from vqa_rmu.batch.versions import fetch_versions
from vqa_rmu.sources import dash
from vqa_rmu.sources.playlist import PlaylistUrlPolicy

DISCONTINUITY = "#EXT-X-DISCONTINUITY"


def read_renditions(url):
    """Read each rendition as `compare` does."""
    with closing(TempFileStore()) as store:
        jobs, _ = fetch_versions([url], store)
        assert [job.error_message for job in jobs] == [""] * len(jobs)
        results = [read_file(job.source_path) for job in jobs]
    for job, result in zip(jobs, results, strict=True):
        result.damage = job.damage + result.damage
    return results


def read_single_rendition(url):
    (result,) = read_renditions(url)
    return result


@pytest.fixture(params=[read_single_rendition, read_live_source], ids=["compare", "watch"])
def read_playlist(request):
    return request.param


@pytest.fixture
def server():
    with serve_routes({f"/{index}.ts": encode_clip(index) for index in range(8)}) as server:
        yield server


def decode_clips(directory, *indexes):
    return decode_separately(directory, *map(encode_clip, indexes))


def create_live_playlist(first, last, is_finished=False):
    """List segments `first` to `last`, with the shortest reload interval."""
    names = (f"{index}.ts" for index in range(first, last + 1))
    return create_playlist(*names, first_number=first, is_finished=is_finished, segment_s=0.2)


def test_timestamp_pid_codec_and_init_discontinuities(server, read_playlist, tmp_path):
    init, fragment = encode_fragment()
    small_init, small_fragment = encode_fragment(1, (64, 36))
    transport_clips = [
        encode_clip(),
        encode_clip(1, start_s=4),
        encode_clip(2, mpegts_start_pid="481"),
        encode_clip(3, codec="mpeg2video"),
    ]
    server.routes |= {f"/{index}.ts": clip for index, clip in enumerate(transport_clips)}
    server.routes |= {"/a.mp4": init, "/a.m4s": fragment}
    server.routes |= {"/b.mp4": small_init, "/b.m4s": small_fragment}
    server.routes["/a.m3u8"] = create_playlist(
        *(line for index in range(4) for line in (f"{index}.ts", DISCONTINUITY)),
        *('#EXT-X-MAP:URI="a.mp4"', "a.m4s", DISCONTINUITY, "a.m4s"),
        *('#EXT-X-MAP:URI="b.mp4"', "b.m4s"),
    )
    result = read_playlist(f"{server.url}/a.m3u8")
    clips = *transport_clips, init + fragment, init + fragment, small_init + small_fragment
    assert result.pixels == decode_separately(tmp_path, *clips)
    assert result.times_s == pytest.approx(np.arange(70) / 25, abs=0.002)
    assert result.damage == ""


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(status=404), "cannot fetch: HTTP 404"),
        (b"<html>Access denied</html>", "the segment's 26 bytes are not media data"),
        (b"", "the segment's 0 bytes are not media data"),
    ],
)
def test_missing_segment_is_reported(server, read_playlist, tmp_path, reply, cause):
    server.routes |= {"/1.ts": reply, "/a.m3u8": create_live_playlist(0, 2, is_finished=True)}
    result = read_playlist(f"{server.url}/a.m3u8")
    assert result.pixels == decode_clips(tmp_path, 0, 2)
    assert result.damage.startswith(f"1 of 3 segments are missing; {server.url}/1.ts: {cause}")


def test_truncated_fragment_does_not_affect_later_segments(server, read_playlist):
    init, fragment = encode_fragment()
    server.routes |= {"/a.mp4": init, "/truncated.m4s": fragment[:-99], "/a.m4s": fragment}
    server.routes["/a.m3u8"] = create_playlist('#EXT-X-MAP:URI="a.mp4"', "truncated.m4s", "a.m4s")
    result = read_playlist(f"{server.url}/a.m3u8")
    assert len(result.pixels) == 10
    assert result.damage.endswith("truncated.m4s: the segment is truncated")


def test_variables_rendition_reports_and_an_undeclared_audio_variant(
    server, read_playlist, tmp_path
):
    with av.open(str(tmp_path / "audio.ts"), "w") as file:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000), np.int16), layout="stereo")
        silence.rate = 32000
        file.mux(file.add_stream("mp2", 32000).encode(silence))
    server.routes |= {
        "/master.m3u8": b'#EXTM3U\n#EXT-X-DEFINE:QUERYPARAM="id"\n#EXT-X-DEFINE:NAME="e",VALUE="ts"'
        b"\n#EXT-X-STREAM-INF:BANDWIDTH=9\naudio.m3u8\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{$id}.m3u8",
        "/audio.m3u8": create_playlist("audio.ts"),
        "/audio.ts": (tmp_path / "audio.ts").read_bytes(),
        "/video.m3u8": create_playlist(
            '#EXT-X-DEFINE:IMPORT="e"', "0.{$e}", '#EXT-X-RENDITION-REPORT:URI="audio.m3u8"'
        ),
    }
    assert read_playlist(f"{server.url}/master.m3u8?id=video").pixels == decode_clips(tmp_path, 0)


def test_gzip_playlist_without_a_suffix_sets_a_cookie(server, read_playlist, tmp_path):
    def require_cookie(request):
        return encode_clip() if request.headers["Cookie"] == "session=7" else Reply(status=403)

    headers = {
        "Content-Type": "application/vnd.apple.mpegurl",
        "Content-Encoding": "gzip",
        "Set-Cookie": "session=7",
    }
    playlist = Reply(gzip.compress(create_playlist("0.ts")), headers=headers)
    server.routes |= {"/play": playlist, "/0.ts": require_cookie}
    assert read_playlist(f"{server.url}/play").pixels == decode_clips(tmp_path, 0)
    assert [request.path for request in server.requests] == ["/play", "/0.ts"]


def test_playlist_and_segments_share_one_connection(server, read_playlist):
    server.routes["/a.m3u8"] = create_live_playlist(0, 3, is_finished=True)
    read_playlist(f"{server.url}/a.m3u8")
    assert len({request.port for request in server.requests}) == 1


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_byte_ranges(server, read_playlist, tmp_path, supports_ranges):
    clips = [encode_clip(index) for index in range(3)]
    data, sizes = b"".join(clips), [len(clip) for clip in clips]

    def send_range(request):
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        return Reply(data[first : last + 1], 206, {"Content-Range": f"bytes {first}-{last}/*"})

    server.routes["/all.ts"] = send_range if supports_ranges else data
    server.routes["/a.m3u8"] = create_playlist(
        f"#EXT-X-BYTERANGE:{sizes[1]}@{sizes[0]}",
        "all.ts",
        f"#EXT-X-BYTERANGE:{sizes[2]}",
        "all.ts",
    )
    assert read_playlist(f"{server.url}/a.m3u8").pixels == decode_clips(tmp_path, 1, 2)
    assert len(server.requests) == (3 if supports_ranges else 2)


def test_reload_interval_is_the_target_duration_or_half_if_unchanged(server):
    first = create_playlist("#EXT-X-TARGETDURATION:1", "0.ts", is_finished=False)
    server.routes["/a.m3u8"] = [first, first, first + b"#EXTINF:0.4,\n1.ts", create_playlist()]
    read_live_source(f"{server.url}/a.m3u8")
    times_s = [request.time_s for request in server.requests if request.path == "/a.m3u8"]
    after_load, after_repeat, after_change = (
        later - earlier for earlier, later in pairwise(times_s)
    )
    assert after_load >= 1
    assert after_repeat >= 0.5
    assert after_change >= 0.8  # Measured from when the client began the request.


def test_expired_segments_are_reported_as_missing(server, tmp_path):
    server.routes["/a.m3u8"] = [create_live_playlist(0, 1), create_live_playlist(4, 5, True)]
    result = read_live_source(f"{server.url}/a.m3u8")
    assert result.pixels == decode_clips(tmp_path, 0, 1, 4, 5)
    assert result.damage.startswith("2 of 6 segments are missing; segment 2 left the live window")


@pytest.mark.parametrize(
    "stale_windows", [[(0, 1), (0, 1)], [(4, 5), (5, 6)]], ids=["before-join", "lagging"]
)
def test_stale_playlist_is_ignored(server, tmp_path, stale_windows):
    stale = [create_live_playlist(*window) for window in stale_windows]
    server.routes["/a.m3u8"] = [
        create_live_playlist(5, 7),
        *stale,
        create_live_playlist(5, 7, True),
    ]
    result = read_live_source(f"{server.url}/a.m3u8")
    assert result.pixels == decode_clips(tmp_path, 5, 6, 7)
    assert result.damage == ""


def test_packager_restart_is_followed(server, tmp_path):
    windows = (6, 7), (0, 0), (0, 1), (2, 2, True)
    server.routes["/a.m3u8"] = [create_live_playlist(*window) for window in windows]
    result = read_live_source(f"{server.url}/a.m3u8")
    assert result.pixels == decode_clips(tmp_path, 6, 7, 0, 1, 2)
    assert result.damage == ""


def test_persistent_reload_failure_is_reported(server):
    stop = Event()
    forbidden = Reply(status=403)
    server.routes["/a.m3u8"] = [
        create_live_playlist(0, 1),
        forbidden,
        lambda _: stop.set() or forbidden,
    ]
    damage = read_live_source(f"{server.url}/a.m3u8", stop).damage
    assert damage == "the playlist could not be reloaded: cannot fetch: HTTP 403 Forbidden"


def test_reload_failure_without_missing_segments_is_not_reported(server):
    replies = [create_live_playlist(0, 1), Reply(status=503), create_live_playlist(0, 2, True)]
    server.routes["/a.m3u8"] = replies
    assert read_live_source(f"{server.url}/a.m3u8").damage == ""


def create_manifest(duration_s=2.0, period="", template="", adaptation_sets="", identifier="v"):
    return (
        f'<MPD mediaPresentationDuration="PT{duration_s}S"><Period {period}>'
        f'<AdaptationSet id="video" mimeType="video/mp4"><Representation id="{identifier}">'
        f'<SegmentTemplate duration="2" initialization="a.mp4" media="$Number$.m4s" {template}/>'
        f"</Representation></AdaptationSet>{adaptation_sets}</Period></MPD>"
    )


TRICK_MODE_SET = (
    '<AdaptationSet mimeType="video/mp4"><Representation id="trick"/>'
    '<EssentialProperty schemeIdUri="http://dashif.org/guidelines/trickmode"/></AdaptationSet>'
)


@pytest.mark.parametrize(
    ("manifest", "is_complete"),
    [
        (create_manifest(9, template='endNumber="1"'), True),
        (create_manifest(8, period='start="PT6S"'), True),
        (create_manifest(2.032), True),
        (create_manifest(adaptation_sets=TRICK_MODE_SET), True),
        (create_manifest(3), False),
        (create_manifest(2.032, template='endNumber="2"'), False),
    ],
    ids=["end-number", "period-start", "longer-audio", "trick-mode", "missing", "declared"],
)
def test_required_dash_segments(server, manifest, is_complete):
    init, fragment = encode_fragment()
    server.routes |= {"/a.mpd": manifest.encode(), "/a.mp4": init, "/1.m4s": fragment}
    damage = read_single_rendition(f"{server.url}/a.mpd").damage
    assert damage.partition(";")[0] == ("" if is_complete else "1 of 2 segments are missing")


@pytest.mark.parametrize("identifier", ["720p", "video=400000"])
@pytest.mark.parametrize("url", ["http://h/a.mpd", "http://h/a.mpd?token=SECRET"])
def test_redaction_keeps_the_representation_id(url, identifier):
    (rendition,) = dash.list_renditions(
        create_manifest(identifier=identifier), url, PlaylistUrlPolicy(url)
    )
    redacted = redact(rendition.name)
    assert redacted.split("#")[:2] == [url.replace("SECRET", "***"), identifier]
