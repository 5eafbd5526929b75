"""`compare` on files, and on real HLS and DASH ladders."""

import csv
import json
import shutil

import av
import pytest
from media import blur_frames, create_natural_frames, to_video_frame, write_video

import vqa_rmu

RENDITIONS = {
    "good": ((640, 360), 20),
    "low_bitrate": ((640, 360), 44),
    "inefficient": ((256, 144), 6),
}
"""The frame size and the CRF of each rendition."""
FRAME_COUNT = 30


def create_x264_options(crf):
    return {"crf": str(crf), "preset": "veryfast", "g": "10", "sc_threshold": "0"}


def write_rendition(path, size, crf, **options):
    frames = create_natural_frames(FRAME_COUNT, size)
    return write_video(path, frames, options=create_x264_options(crf), **options)


def write_hls_ladder(directory, **muxer_options):
    lines = ["#EXTM3U", '#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="mp4a.40.2"', "audio.m3u8"]
    options = {"hls_time": "0.4", "hls_playlist_type": "vod", **muxer_options}
    for name, (size, crf) in RENDITIONS.items():
        (directory / name).mkdir(parents=True)
        write_rendition(directory / name / "a.m3u8", size, crf, container_options=options)
        lines += ["#EXT-X-STREAM-INF:BANDWIDTH=1", f"{name}/a.m3u8"]
    (directory / "master.m3u8").write_text("\n".join(lines))
    return directory / "master.m3u8"


def write_dash_ladder(directory, **muxer_options):
    directory.mkdir()
    options = {"seg_duration": "0.4", **muxer_options}
    with av.open(str(directory / "a.mpd"), "w", container_options=options) as container:
        streams = []
        for size, crf in RENDITIONS.values():
            stream = container.add_stream("libx264", 25, create_x264_options(crf))
            stream.cctx.width, stream.cctx.height = size
            streams.append((stream, create_natural_frames(FRAME_COUNT, size)))
        for index in range(FRAME_COUNT):
            for stream, frames in streams:
                container.mux(stream.encode(to_video_frame(frames[index])))
        for stream, _ in streams:
            container.mux(stream.encode())
    return directory / "a.mpd"


def run_compare(cli, *arguments, expected_status=0):
    result = cli("compare", *arguments, "--format", "json", expected_status=expected_status)
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def rendition_file_scores(tmp_path_factory):
    """The MOS of each rendition when it is an MP4 file, best first."""
    directory, read = tmp_path_factory.mktemp("renditions"), vqa_rmu.ReadOptions(display=360)
    paths = [write_rendition(directory / f"{name}.mp4", *spec) for name, spec in RENDITIONS.items()]
    return sorted((vqa_rmu.score(path, read=read).mos for path in paths), reverse=True)


def test_versions_are_ranked_and_their_difference_is_located(cli, tmp_path):
    frames = create_natural_frames(100)
    write_video(tmp_path / "clean.mp4", frames)
    frames[50:75] = blur_frames(frames[50:75], 4)
    write_video(tmp_path / "blurred.mp4", frames)

    comparison = run_compare(cli, "blurred.mp4", "clean.mp4", "--plot", "a.png")
    assert [record["path"] for record in comparison["ranking"]] == ["clean.mp4", "blurred.mp4"]
    expected_kbps = (tmp_path / "clean.mp4").stat().st_size * 8 / 1000 / 4
    assert comparison["ranking"][0]["bitrate_kbps"] == pytest.approx(expected_kbps, abs=0.1)
    (difference,) = comparison["differences"]
    assert difference["start_s"] == 2
    assert difference["end_s"] == 3
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "0:02-0:03  #1 beats #2" in cli("compare", "blurred.mp4", "clean.mp4").stdout


def test_the_exit_status_is_1_if_no_version_reaches_min_mos(cli, small_clip, tmp_path):
    shutil.copy(small_clip, tmp_path / "b.mp4")
    result = cli("compare", small_clip, "b.mp4", "--min-mos", 4.99, expected_status=1)
    assert "No version reaches 4.99" in result.stdout


@pytest.mark.parametrize(
    ("write_ladder", "muxer_options"),
    [
        (write_hls_ladder, {}),
        (write_hls_ladder, {"hls_segment_type": "fmp4", "hls_flags": "single_file"}),
        (write_dash_ladder, {}),
        (write_dash_ladder, {"single_file": "1"}),
    ],
)
def test_each_rendition_scores_as_its_file(
    cli, tmp_path, rendition_file_scores, write_ladder, muxer_options
):
    playlist_path = write_ladder(tmp_path / "ladder", **muxer_options)
    comparison = run_compare(cli, playlist_path, "--min-mos", 3)
    ranking = comparison["ranking"]
    assert [record["mos"] for record in ranking] == pytest.approx(rendition_file_scores, abs=0.02)
    assert [record["duration_s"] for record in ranking] == pytest.approx([1.2] * 3)
    assert comparison["display"] == 360
    assert comparison["choice"] == ranking[0]["path"]
    (inefficient_record,) = (record for record in ranking if record["height"] == 144)
    assert inefficient_record["efficient"] is False
    assert inefficient_record["matched_by"] == ranking[0]["path"]


def test_a_remote_ladder_reports_bad_renditions_without_credentials(cli, tmp_path, http_server):
    write_hls_ladder(tmp_path / "hls")
    (tmp_path / "hls" / "low_bitrate" / "a1.ts").unlink()
    encrypted_path = tmp_path / "hls" / "inefficient" / "a.m3u8"
    key_tag = '#EXT-X-KEY:METHOD=AES-128,URI="k"\n'
    encrypted_path.write_text(encrypted_path.read_text().replace("#EXTINF", f"{key_tag}#EXTINF", 1))

    url = f"http://ann:secret@{http_server}/moved.m3u8?token=secret"
    result = cli("compare", url, "--format", "csv", "--report", "a.html", expected_status=3)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [row["status"] for row in rows] == ["ok", "partial", "error"]
    assert "1 of 3 segments are missing" in rows[1]["message"]
    assert "encrypted" in rows[2]["message"]
    for output in (result.stdout, result.stderr, (tmp_path / "a.html").read_text()):
        assert "secret" not in output


def test_a_playlist_cannot_read_outside_its_directory(cli, tmp_path, http_server, small_clip):
    (playlist_directory := tmp_path / "in").mkdir()
    outside_path = shutil.copy(small_clip, tmp_path / "outside.mp4")
    (playlist_directory / "link.mp4").symlink_to(outside_path)
    absolute_uris = [outside_path, f"file://{outside_path}"]
    relative_uris = ["../outside.mp4", "%2e%2e/outside.mp4", "link.mp4"]
    segment_uris = {
        "local": [*absolute_uris, *relative_uris, f"http://{http_server}/outside.mp4"],
        "remote": absolute_uris,
    }
    for name, uris in segment_uris.items():
        entries = "".join(f"#EXTINF:2,\n{uri}\n" for uri in uris)
        (playlist_directory / f"{name}.m3u8").write_text(f"#EXTM3U\n{entries}#EXT-X-ENDLIST\n")

    playlists = "in/local.m3u8", f"http://{http_server}/in/remote.m3u8"
    ranking = run_compare(cli, *playlists, expected_status=3)["ranking"]
    assert len(ranking) == 2
    for record in ranking:
        assert "no segment could be read" in record["message"]
    assert "compare" in cli("score", "in/local.m3u8", expected_status=3).stdout
