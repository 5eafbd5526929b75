"""Discontinuities inside one file or byte stream: new PIDs, codecs and initialization segments."""

import io
import json
import os
from contextlib import contextmanager
from itertools import pairwise
from threading import Thread

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import create_natural_frames, to_video_frame, write_video
from stream_helpers import (
    CLIP_SIZE,
    decode_separately,
    encode_clip,
    encode_fragment,
    read_file,
    read_live_source,
)
from video_helpers import create_silence, score_video, score_with_minimal_model, write_edited_copy

import vqa_rmu
from vqa_rmu.sources.sections import split_file, split_stream
from vqa_rmu.sources.source import Source

NEW_PID = {"mpegts_start_pid": "481"}
NEW_PROGRAM = {"mpegts_service_id": "7", "mpegts_pmt_start_pid": "4000", **NEW_PID}
CLIP_FACTORIES = {
    "pid": lambda: [encode_clip(), encode_clip(3, **NEW_PID), encode_clip(1)],
    "program": lambda: [encode_clip(), encode_clip(3, **NEW_PROGRAM)],
    "codec": lambda: [encode_clip(), encode_clip(1, codec="mpeg2video")],
    "m2ts": lambda: [
        encode_clip(codec=codec, mpegts_m2ts_mode="1") for codec in ("libx264", "mpeg2video")
    ],
    "init": lambda: [b"".join(encode_fragment(0, size)) for size in (CLIP_SIZE, (64, 36))],
}


@contextmanager
def open_fifo(path, data):
    os.mkfifo(path)
    (writer := Thread(target=path.write_bytes, args=(data,), daemon=True)).start()
    yield path
    writer.join(30)


def split_bytes(data):
    sections = split_file(Source("", io.BytesIO(data), len(data), ""))
    return [section.read(0, section.size) for section in sections]


@pytest.mark.parametrize("change", CLIP_FACTORIES)
@pytest.mark.parametrize("is_pipe", [False, True])
def test_all_sections_are_decoded_onto_one_timeline(tmp_path, change, is_pipe):
    clips = CLIP_FACTORIES[change]()
    if is_pipe:
        with open_fifo(tmp_path / "pipe", b"".join(clips)) as pipe:
            result = read_live_source(pipe)
    else:
        (tmp_path / "joined").write_bytes(b"".join(clips))
        result = read_file(tmp_path / "joined")
    assert result.pixels == decode_separately(tmp_path, *clips)
    assert result.times_s == pytest.approx(np.arange(10 * len(clips)) / 25, abs=0.002)
    assert result.damage == ""


@given(st.sampled_from(list(CLIP_FACTORIES)), st.lists(st.integers(1, 20_000), max_size=40))
def test_split_stream_matches_split_file_for_any_chunking(change, offsets):
    clips = CLIP_FACTORIES[change]()
    data = b"".join(clips)
    table_offsets = [len(clips[0]) + offset % 600 for offset in offsets]  # In the second clip.
    offsets = sorted({0, len(data), *offsets, *table_offsets})
    chunks = (data[start:end] for start, end in pairwise(offsets))
    sections = [source.file.read() for source in split_stream(chunks)]
    assert sections == split_bytes(data)
    assert len(sections) == len(clips)


@given(st.integers(0, 10**6))
def test_corruption_creates_no_section(seed):
    rng = np.random.default_rng(seed)
    data = np.frombuffer(encode_clip() + encode_clip(1), np.uint8).copy()
    tables_offset = len(encode_clip()) + 2 * 188
    data[tables_offset + rng.integers(30, size=2)] = rng.integers(256, size=2)
    data[rng.integers(len(data), size=20)] = rng.integers(256, size=20)
    assert split_bytes(data.tobytes()) == [data.tobytes()]


def test_new_pid_is_found_after_lost_synchronization():
    data = encode_clip()[:-50] + encode_clip(1, **NEW_PID)
    assert len(split_bytes(data)) == 2


def test_start_time_counts_across_sections(tmp_path):
    (tmp_path / "a.ts").write_bytes(b"".join(CLIP_FACTORIES["pid"]()))
    score = score_video(tmp_path / "a.ts", read=vqa_rmu.ReadOptions(start_s=0.6))
    assert score.duration_s == pytest.approx(0.6)


def test_unreadable_section_is_reported(tmp_path):
    header, fragment = encode_fragment()
    bad_header = header.replace(b"moov", b"junk")
    (tmp_path / "a.mp4").write_bytes(header + fragment + bad_header + fragment + header + fragment)
    result = read_file(tmp_path / "a.mp4")
    assert len(result.pixels) == 20
    assert result.damage.startswith("1 of its sections could not be read")


@pytest.mark.parametrize("change", ["pid", "init"])
def test_pipe_that_ends_inside_a_packet_is_truncated(tmp_path, change):
    with open_fifo(tmp_path / "pipe", CLIP_FACTORIES[change]()[0][:-20]) as pipe:
        assert "truncated" in read_live_source(pipe).damage


def test_frame_size_changes_midway(tmp_path):
    path = tmp_path / "joined.ts"
    clips = (
        write_video(tmp_path / "clip.ts", create_natural_frames(50, size)).read_bytes()
        for size in ((640, 360), (256, 144))
    )
    path.write_bytes(b"".join(clips))
    score = score_video(path)
    assert score.status == "ok"
    assert score.duration_s == 4
    assert score.worst.start_s == 2
    assert vqa_rmu.features(path, "brisque")["width"].tolist() == [640, 640, 256, 256]


def test_transport_stream_gains_an_audio_track(tmp_path):
    first_path = write_video(tmp_path / "a.ts", create_natural_frames(800, CLIP_SIZE))
    second_path = tmp_path / "b.ts"
    with av.open(str(first_path)) as source, av.open(str(second_path), "w") as output:
        video = output.add_stream_from_template(source.streams[0])
        audio = output.add_stream("mp2", 32000)
        output.mux(audio.encode(create_silence(32000, 32000)))
        for packet in list(source.demux())[:25]:
            packet.stream = video
            output.mux(packet)
    path = write_edited_copy(first_path, lambda content: content + second_path.read_bytes())
    score = score_with_minimal_model(path)
    assert score.status == "ok"
    assert score.duration_s == pytest.approx(33, abs=0.2)


def test_watch_matches_score_when_audio_precedes_the_first_frame(cli, tmp_path):
    path = tmp_path / "a.ts"
    with av.open(str(path), "w", container_options={"max_interleave_delta": "1"}) as output:
        video, audio = output.add_stream("libx264", 30), output.add_stream("mp2", 32000)
        video.codec_context.width, video.codec_context.height = CLIP_SIZE
        silence = create_silence(80_000, 32000)
        silence.pts = 0
        output.mux(audio.encode(silence))
        for index, frame in enumerate(map(to_video_frame, create_natural_frames(30, CLIP_SIZE))):
            frame.pts = 45 + index
            output.mux(video.encode(frame))
        output.mux(video.encode())
    expected = score_video(path)
    with open_fifo(tmp_path / "pipe", path.read_bytes()) as pipe:
        record = json.loads(cli("watch", pipe, "--format", "jsonl").stdout.splitlines()[-1])
    assert record["fps"] == 30
    assert record["mos"] == expected.mos
    assert record["blank_s"] == expected.blank_s
    assert expected.blank_s == pytest.approx(1.5, abs=0.1)
