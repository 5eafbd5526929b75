"""A file is scored as a player displays it, even if its metadata is unusual or wrong."""

import io
import struct
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from media import (
    LOSSLESS,
    blur_frames,
    create_natural_frames,
    map_planes,
    to_video_frame,
    write_video,
)
from video_helpers import (
    HEIGHT,
    HEVC,
    SIZE,
    WIDTH,
    create_frames,
    insert_sample_entry_box,
    score_video,
    summarize_score,
    write_edited_copy,
)

import vqa_rmu

START_CODE = b"\0\0\1"


@pytest.mark.parametrize(
    ("name", "encoding", "sei_header", "slice_headers"),
    [
        ("a.h264", {"options": {"threads": "1"}}, b"\x06", (b"\x65", b"\x41", b"\x01")),
        ("a.hevc", HEVC, b"\x4e\x01", (b"\x28", b"\x02", b"\x00")),
    ],
)
def test_sei_with_overstated_size_is_ignored(tmp_path, name, encoding, sei_header, slice_headers):
    def insert_invalid_sei(content):
        sei = START_CODE + sei_header + b"\x05\xff\xff\x02" + b"camera" * 5 + b"\x80"
        for header in slice_headers:
            content = content.replace(START_CODE + header, sei + START_CODE + header)
        return content

    path = write_video(tmp_path / name, create_frames(25), **encoding)
    assert summarize_score(write_edited_copy(path, insert_invalid_sei)) == summarize_score(path)


def exclude_headers_from_tag_sizes(content):
    content, offset = bytearray(content), 13
    while offset < len(content):
        payload_size = int.from_bytes(content[offset + 1 : offset + 4])
        offset += 15 + payload_size
        content[offset - 4 : offset] = payload_size.to_bytes(4)
    return content


def add_nginx_metadata(content):
    server_entry = b"\0\2By\2\0\x0aNGINX RTMP"
    payload_size = int.from_bytes(content[14:17])
    end_offset, new_size = 24 + payload_size, payload_size + len(server_entry)
    tag = b"\x12" + new_size.to_bytes(3) + content[17:42] + server_entry + content[42:end_offset]
    return content[:13] + tag + (new_size + 11).to_bytes(4) + content[end_offset + 4 :]


@pytest.mark.parametrize(
    ("edit", "format_name"),
    [(exclude_headers_from_tag_sizes, "flv"), (add_nginx_metadata, "live_flv")],
)
def test_flv_variant(tmp_path, edit, format_name):
    path = write_video(tmp_path / "a.flv", create_frames(25))
    edited_path = write_edited_copy(path, edit)
    assert summarize_score(edited_path) == summarize_score(path)
    with av.open(io.BytesIO(edited_path.read_bytes())) as container:
        assert container.format.name == format_name


def encode_jpeg(frame):
    return cv2.imencode(".jpg", cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_I420))[1].tobytes()


@pytest.mark.parametrize("attachment", ["gain map", "stereo view", "video"])
def test_only_the_first_image_of_a_photo_is_scored(tmp_path, small_clip, attachment):
    path = tmp_path / "a.jpg"
    path.write_bytes(encode_jpeg(create_frames(1)[0]))
    trailer = {
        "gain map": encode_jpeg(blur_frames(create_natural_frames(1, (160, 90)), 4)[0]),
        "stereo view": encode_jpeg(blur_frames(create_frames(1), 4)[0]),
        "video": small_clip.read_bytes(),
    }[attachment]
    edited_path = write_edited_copy(path, lambda content: content + trailer)
    assert summarize_score(edited_path) == summarize_score(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_moving_track_is_preferred_to_a_larger_default_still(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as output:
        still, moving = (output.add_stream("libx264", 25, {"preset": "veryfast"}) for _ in range(2))
        still.disposition = av.stream.Disposition.default
        tracks = [(still, (640, 360), 1), (moving, SIZE, 50)]
        for stream, size, _ in tracks:
            stream.codec_context.width, stream.codec_context.height = size
        for stream, size, frame_count in tracks:
            for frame in [*map(to_video_frame, create_natural_frames(frame_count, size)), None]:
                output.mux(stream.encode(frame))
    score = score_video(tmp_path / name)
    assert score.duration_s == 2
    assert score.width == WIDTH
    assert score.height == HEIGHT


def test_container_crop_depends_on_the_model_setting(tmp_path):
    frames = create_frames(25)
    padded_frames = map_planes(
        frames, lambda plane, subsampling: np.pad(plane, ((0, 60 // subsampling), (0, 0)))
    )
    plain_path = write_video(tmp_path / "plain.mov", frames, **LOSSLESS)
    padded_path = write_video(tmp_path / "padded.mov", padded_frames, **LOSSLESS)
    aperture_box = b"clap" + struct.pack(">8i", WIDTH, 1, HEIGHT, 1, 0, 1, -30, 1)
    path = write_edited_copy(
        padded_path, lambda content: insert_sample_entry_box(content, aperture_box)
    )
    assert summarize_score(path) == summarize_score(plain_path)

    model = vqa_rmu.load_model()
    model = replace(model, preprocessing=replace(model.preprocessing, as_displayed=False))
    assert summarize_score(path, model=model) == summarize_score(padded_path)
    assert vqa_rmu.features(path, "brisque")["height"][0] == HEIGHT + 60


@pytest.mark.parametrize(("width", "aspect_ratio"), [(320, "2/1"), (480, "4/3"), (720, "8/9")])
def test_non_square_pixels_are_scored_at_display_size(tmp_path, width, aspect_ratio):
    frames = create_natural_frames(50, (width, 360))
    options = {**LOSSLESS["options"], "x264-params": f"sar={aspect_ratio}"}
    score = score_video(write_video(tmp_path / "a.mp4", frames, options=options))
    displayed_frames = [
        to_video_frame(frame).reformat(640, 360, interpolation="BICUBIC") for frame in frames
    ]
    expected = score_video(write_video(tmp_path / "b.mp4", displayed_frames, **LOSSLESS))
    assert score.status == "ok"
    assert score.mos == pytest.approx(expected.mos, abs=0.08)
    assert score.duration_s == 2
    assert score.width == 640
    assert score.height == 360


@pytest.mark.parametrize("start_s", [0, 2.2])
def test_rotation_in_the_first_frame_applies_after_a_seek(tmp_path, start_s):
    options = {"g": "25", "preset": "veryfast"}
    plain_path = write_video(tmp_path / "a.mp4", create_frames(75), options=options)
    with av.open(str(plain_path)) as source, av.open(str(tmp_path / "b.mp4"), "w") as output:
        stream = output.add_stream_from_template(source.streams[0])
        rotation_filter = BitStreamFilterContext(
            "h264_metadata=display_orientation=insert:rotate=90", source.streams[0]
        )
        first_packet, *packets, _flush_packet = source.demux()
        for packet in [*rotation_filter.filter(first_packet), *packets]:
            packet.stream = stream
            output.mux(packet)
    score = score_video(tmp_path / "b.mp4", read=vqa_rmu.ReadOptions(start_s))
    assert score.width == HEIGHT
    assert score.height == WIDTH
