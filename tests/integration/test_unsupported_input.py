"""Input that cannot be scored is rejected with an error that names the file and the cause."""

import json
import os
import resource
import socket
import tarfile
import zipfile
from functools import partial

import av
import cv2
import numpy as np
import pytest
from media import create_flat_frames, create_natural_frames, to_video_frame, write_video
from video_helpers import (
    HEVC,
    SIZE,
    TINY_SIZE,
    create_frames,
    create_silence,
    insert_sample_entry_box,
    score_video,
)

import vqa_rmu
from vqa_rmu import VideoError
from vqa_rmu.extractors.warm_up import compile_kernels


def write_encrypted_mp4(path, **muxer_options):
    muxer_options |= {
        "encryption_scheme": "cenc-aes-ctr",
        "encryption_key": "ab" * 16,
        "encryption_kid": "cd" * 16,
    }
    frames = create_natural_frames(50, TINY_SIZE)
    return write_video(path, frames, options={"g": "10"}, container_options=muxer_options)


def write_unopenable_encrypted_mp4(path):
    """FFmpeg rejects a track whose `tenc` box has an IV size that it does not support."""
    content = bytearray(write_encrypted_mp4(path).read_bytes())
    content[content.index(b"tenc") + 11] = 5
    path.write_bytes(content)


def write_scrambled_mpegts(path):
    packets = np.fromfile(write_video(path, create_frames(10)), np.uint8).reshape(-1, 188)
    packets[3:, 3] |= 0x80
    packets[3:, 4:] ^= np.random.default_rng(0).integers(256, size=184, dtype=np.uint8)
    packets.tofile(path)


def write_dolby_vision(path, profile=5, compatibility=0):
    record = bytes([1, 0, profile << 1, 0b00001101, compatibility << 4]) + bytes(19)
    content = write_video(path, create_frames(10), **HEVC).read_bytes()
    path.write_bytes(insert_sample_entry_box(content, b"dvcC" + record))
    return path


def write_tar(path):
    with tarfile.open(path, "w") as archive:
        archive.add(write_video(path.with_name("member.ts"), create_frames(10)), "member.ts")


def write_zip(path, member_name):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(write_video(path.with_name("member.ts"), create_frames(10)), member_name)


def write_audio_with_cover_art(path):
    with av.open(str(path), "w") as output:
        audio, cover = output.add_stream("flac", 8000), output.add_stream("mjpeg")
        cover.codec_context.width, cover.codec_context.height = SIZE
        cover.codec_context.pix_fmt = "yuvj420p"
        cover.disposition = av.stream.Disposition.attached_pic
        output.mux(cover.encode(to_video_frame(create_frames(1)[0])) + cover.encode())
        output.mux(audio.encode(create_silence(8000, 8000)) + audio.encode())


def write_mp4_without_index(path):
    write_video(path, create_frames(10))
    os.truncate(path, path.read_bytes().rindex(b"moov") // 2)


def assert_rejected(path, cause_pattern):
    with pytest.raises(VideoError, match=f"{path.name}: .*{cause_pattern}"):
        score_video(path)


@pytest.mark.parametrize(
    ("name", "content", "cause_pattern"),
    [
        ("empty.mp4", b"", "empty"),
        ("text.mp4", b"hello\n" * 500, "not a video"),
        ("notes.txt", b"hello\n" * 500, "not a video"),
        ("noise.mkv", np.random.default_rng(0).bytes(99_999), "not a video"),
        ("noise.ts", np.random.default_rng(1).bytes(9600), "encrypted"),
        ("a.m3u8", b"#EXTM3U\n#EXTINF:1,\na.ts\n", "playlist.*compare"),
        ("a.mpd", b'<?xml version="1.0"?>\n<MPD/>', "playlist.*compare"),
        ("a.csv", "video,mos\ncafé.mp4,3\n".encode(), "a spreadsheet"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_non_video_content_is_rejected(tmp_path, name, content, cause_pattern):
    (tmp_path / name).write_bytes(content)
    assert_rejected(tmp_path / name, cause_pattern)


@pytest.mark.parametrize(
    ("name", "write_file", "cause_pattern"),
    [
        ("absent.mp4", lambda path: None, "no such file"),
        ("cenc.mp4", write_encrypted_mp4, "encrypted"),
        ("fragments.mp4", partial(write_encrypted_mp4, movflags="frag_keyframe"), "encrypted"),
        ("unopenable.mp4", write_unopenable_encrypted_mp4, "encrypted"),
        ("scrambled.ts", write_scrambled_mpegts, "encrypted"),
        ("dolby.mp4", write_dolby_vision, "Dolby Vision profile 5"),
        ("a.tar", write_tar, "an archive"),
        ("a.zip", partial(write_zip, member_name="a.ts"), "an archive"),
        ("a.xlsx", partial(write_zip, member_name="[Content_Types].xml"), "a spreadsheet"),
        ("song.flac", write_audio_with_cover_art, "cover art"),
        ("no_index.mp4", write_mp4_without_index, "truncated"),
        (
            "black.mp4",
            partial(write_video, frames=create_flat_frames(30, 16, SIZE)),
            "black or flat",
        ),
    ],
)
def test_unsupported_file_is_rejected(tmp_path, name, write_file, cause_pattern):
    write_file(tmp_path / name)
    assert_rejected(tmp_path / name, cause_pattern)


@pytest.mark.parametrize(
    ("name", "frame_count", "size", "timing", "cause_pattern"),
    [
        ("small.mp4", 3, (16, 16), {}, "16x16 is below the limit"),
        ("fast.mp4", 600, (64, 36), {"fps": 2000}, "2000 fps exceeds the limit"),
        ("long.mkv", 2, SIZE, {"timestamps_s": [0, 200_000]}, "exceeds the limit of 48 hours"),
    ],
)
def test_video_outside_the_limits_is_rejected(
    tmp_path, name, frame_count, size, timing, cause_pattern
):
    write_video(tmp_path / name, create_natural_frames(frame_count, size), **timing)
    assert_rejected(tmp_path / name, cause_pattern)


def test_dolby_vision_with_a_compatible_base_layer_is_scored(tmp_path):
    path = write_dolby_vision(tmp_path / "a.mp4", profile=8, compatibility=2)
    assert score_video(path).status == "ok"


def test_huge_frames_are_rejected_within_memory_and_cpu_limits(tmp_path, cli):
    def limit_resources():
        resource.setrlimit(resource.RLIMIT_DATA, (600 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 C420\nFRAME\n" + bytes(9999))
    cv2.imwrite(str(tmp_path / "b.png"), np.zeros((12_000, 12_000), np.uint8))
    compile_kernels(vqa_rmu.load_model().create_analysis_config())  # Outside the CPU limit.
    result = cli(
        "score", "a.y4m", "b.png", "--format", "json", expected_status=3, preexec_fn=limit_resources
    )
    y4m_record, png_record = json.loads(result.stdout)
    assert "limit of 50 megapixels" in y4m_record["message"]
    assert "limit of 50 megapixels" in png_record["message"]


def test_local_file_opens_no_other_file_or_url(tmp_path, cli):
    write_video(tmp_path / "real.ts", create_frames(10))
    cv2.imwrite(str(tmp_path / "frame1.png"), create_frames(1)[0])
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist_template = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        contents_by_name = {
            "local.m3u8": playlist_template.format("real.ts"),
            "remote.m3u8": playlist_template.format(url),
            "remote.mp4": playlist_template.format(url),
            "list.mp4": "ffconcat version 1.0\nfile real.ts\n",
            "frame%d.png": "x",
            "concat:real.ts": "x",
        }
        for name, content in contents_by_name.items():
            (tmp_path / name).write_text(content)
        result = cli("score", *contents_by_name, "--format", "json", expected_status=3)
        statuses = [record["status"] for record in json.loads(result.stdout)]
        assert statuses == ["error"] * len(contents_by_name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
