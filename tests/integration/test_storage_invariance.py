"""The same frames get the same score, regardless of how they are stored."""

import av
import numpy as np
import pytest
from media import (
    LOSSLESS,
    UnseekableFile,
    create_flat_frames,
    create_natural_frames,
    create_raw_frame,
    map_planes,
    split_planes,
    to_video_frame,
    write_video,
)
from video_helpers import (
    HEIGHT,
    SIZE,
    WIDTH,
    create_frames,
    encode_pq,
    read_frames,
    score_video,
)

import vqa_rmu

ROUNDING_TOLERANCE, LOSSY_TOLERANCE = 0.05, 0.15
"""In MOS."""
PQ, HLG = 16, 18
BT709_TO_BT2020 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The score of `create_frames()`, stored losslessly."""
    path = tmp_path_factory.mktemp("reference") / "a.mp4"
    return score_video(write_video(path, create_frames(), **LOSSLESS))


@pytest.fixture(scope="module")
def native_reference(tmp_path_factory):
    """As `reference`, at 360p. Scoring would enlarge smaller frames, and their rounding errors."""
    path = tmp_path_factory.mktemp("native_reference") / "a.mp4"
    return score_video(write_video(path, create_natural_frames(), **LOSSLESS))


def assert_same_score(path, expected, tolerance=0):
    """Score `path`, compare it with the `expected` score, and return it."""
    score = score_video(path)
    assert score.status == "ok"
    assert score.message == ""
    assert score.mos == pytest.approx(expected.mos, abs=tolerance)
    return score


@pytest.mark.parametrize(
    ("quarter_turns", "is_mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True)]
)
def test_rotation_tag(tmp_path, reference, quarter_turns, is_mirrored):
    def rotate_plane(plane, _):
        return np.rot90(plane[:, ::-1] if is_mirrored else plane, -quarter_turns)

    def tag_stream(stream):
        stream.set_display_rotation(90 * quarter_turns, is_mirrored)

    frames = map_planes(create_frames(), rotate_plane)
    path = write_video(tmp_path / "a.mp4", frames, configure_stream=tag_stream, **LOSSLESS)
    assert assert_same_score(path, reference).width == WIDTH
    np.testing.assert_array_equal(read_frames(path)[0].to_i420(), create_frames(1)[0])


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
def test_bit_depth(tmp_path, reference, bit_depth):
    frames = [
        create_raw_frame(
            split_planes(frame.astype(np.uint16) << bit_depth - 8), f"yuv420p{bit_depth}le"
        )
        for frame in create_frames()
    ]
    assert_same_score(write_video(tmp_path / "a.mkv", frames, codec="ffv1"), reference)


def test_full_range(tmp_path, reference):
    def expand_range(plane, subsampling):
        is_luma = subsampling == 1
        samples = (plane - 16.0) * 255 / 219 if is_luma else 128 + (plane - 128.0) * 255 / 224
        return samples.round().clip(0, 255).astype(np.uint8)

    frames = [
        create_raw_frame(split_planes(frame), "yuvj420p")
        for frame in map_planes(create_frames(), expand_range)
    ]
    path = write_video(tmp_path / "a.mp4", frames, **LOSSLESS)
    assert_same_score(path, reference, ROUNDING_TOLERANCE)


@pytest.mark.parametrize(
    ("pixel_format", "codec", "name", "tolerance"),
    [
        ("yuv422p", "ffv1", "a.nut", ROUNDING_TOLERANCE),
        ("yuv444p", "ffv1", "a.nut", ROUNDING_TOLERANCE),
        ("yuva420p", "ffv1", "a.nut", ROUNDING_TOLERANCE),
        ("uyvy422", "rawvideo", "a.nut", ROUNDING_TOLERANCE),
        ("nv12", "rawvideo", "a.nut", ROUNDING_TOLERANCE),
        ("bgr0", "ffv1", "a.nut", LOSSY_TOLERANCE),
        ("rgba", "png", "a.nut", LOSSY_TOLERANCE),
        ("gbrp10le", "ffv1", "a.nut", LOSSY_TOLERANCE),
        ("bgr24", "rawvideo", "a.avi", LOSSY_TOLERANCE),
    ],
)
def test_pixel_format(tmp_path, native_reference, pixel_format, codec, name, tolerance):
    options = {"compression_level": "0"} if codec == "png" else None
    path = write_video(
        tmp_path / name,
        create_natural_frames(),
        codec=codec,
        options=options,
        pixel_format=pixel_format,
    )
    assert_same_score(path, native_reference, tolerance)


@pytest.mark.parametrize("suffix", ["mkv", "mov", "ts", "m2ts", "avi", "flv", "nut", "h264"])
def test_container(tmp_path, reference, suffix):
    path = write_video(tmp_path / f"a.{suffix}", create_frames(), **LOSSLESS)
    score = assert_same_score(path, reference)
    assert score.duration_s == 2
    assert score.fps == 25
    assert len(score.timeline) == 2


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_nonzero_start_timestamp(tmp_path, reference, suffix):
    timestamps_s = [500 + index / 25 for index in range(50)]
    path = tmp_path / f"a.{suffix}"
    write_video(path, create_frames(), timestamps_s=timestamps_s, **LOSSLESS)
    score = assert_same_score(path, reference)
    assert score.duration_s == 2
    assert score.timeline[0].t == 0


def test_edit_list_hides_frames(tmp_path, reference):
    frames = create_frames(90)[-10:] + create_frames()
    timestamps_s = [(index - 10) / 25 for index in range(60)]
    path = write_video(tmp_path / "a.mp4", frames, timestamps_s=timestamps_s, **LOSSLESS)
    assert assert_same_score(path, reference).duration_s == 2


@pytest.mark.parametrize("container", ["matroska", "avi", "flv"])
def test_file_muxed_without_seeking(tmp_path, reference, container):
    write_video(UnseekableFile(tmp_path / "a"), create_frames(), format=container, **LOSSLESS)
    assert assert_same_score(tmp_path / "a", reference).duration_s == 2


@pytest.mark.parametrize("declared_ms", [400, 90_000])
def test_wrong_declared_duration(tmp_path, reference, declared_ms):
    def encode_duration_element(duration_ms):
        return b"\x44\x89\x88" + np.array(duration_ms, ">f8").tobytes()

    path = write_video(tmp_path / "a.mkv", create_frames(), **LOSSLESS)
    content, original_element = path.read_bytes(), encode_duration_element(2000)
    assert original_element in content
    path.write_bytes(content.replace(original_element, encode_duration_element(declared_ms)))
    assert assert_same_score(path, reference).duration_s == 2
    assert score_video(path, read=vqa_rmu.ReadOptions(fast=True)).duration_s == 2


def test_understated_frame_count_and_non_utf8_tag(tmp_path, reference):
    def set_title(stream):
        stream.container.metadata["title"] = "caf??"

    path = write_video(tmp_path / "a.avi", create_frames(), configure_stream=set_title, **LOSSLESS)
    content = bytearray(path.read_bytes().replace(b"caf??", b"caf\xe9\xff"))
    for offset in (content.index(b"avih") + 24, content.index(b"strh") + 40):
        assert content[offset] == 50
        content[offset] = 10
    path.write_bytes(content)
    assert assert_same_score(path, reference).duration_s == 2


def add_bars(frames, top, bottom, left, right):
    padding = np.array([[top, bottom], [left, right]])

    def pad_plane(plane, subsampling):
        black_level = 16 if subsampling == 1 else 128
        return np.pad(plane, padding // subsampling, constant_values=black_level)

    return map_planes(frames, pad_plane)


@pytest.fixture(scope="module")
def lossy_reference(tmp_path_factory):
    return score_video(write_video(tmp_path_factory.mktemp("lossy") / "a.mp4", create_frames()))


@pytest.mark.parametrize("bars", [(30, 30, 0, 0), (0, 0, 46, 46), (18, 18, 26, 26), (0, 60, 0, 0)])
def test_black_bars(tmp_path, reference, lossy_reference, bars):
    frames = add_bars(create_frames(), *bars)
    lossless_path = write_video(tmp_path / "a.mp4", frames, **LOSSLESS)
    assert_same_score(lossless_path, reference)
    assert_same_score(write_video(tmp_path / "b.mp4", frames), lossy_reference, LOSSY_TOLERANCE)
    assert vqa_rmu.features(lossless_path, "brisque")["height"][0] == HEIGHT + sum(bars[:2])


@pytest.mark.parametrize(
    ("leading_count", "trailing_count", "level"),
    [(25, 24, 16), (37, 0, 16), (0, 45, 235), (8, 0, 90)],
)
def test_short_blank_ends_are_exempt(tmp_path, reference, leading_count, trailing_count, level):
    frames = [
        *create_flat_frames(leading_count, level, SIZE),
        *create_frames(),
        *create_flat_frames(trailing_count, level, SIZE),
    ]
    score = assert_same_score(write_video(tmp_path / "a.mp4", frames, **LOSSLESS), reference)
    assert len(score.timeline) == np.ceil(len(frames) / 25)


def test_five_blank_seconds_at_each_end_of_a_long_video_are_exempt(tmp_path):
    frames, blank_frames = create_frames(110), create_flat_frames(50, 16, SIZE)
    plain_path = write_video(tmp_path / "a.mp4", frames, fps=10, **LOSSLESS)
    padded_frames = blank_frames + frames + blank_frames
    padded_path = write_video(tmp_path / "b.mp4", padded_frames, fps=10, **LOSSLESS)
    assert score_video(padded_path).mos == score_video(plain_path).mos


@pytest.mark.parametrize("fast", [False, True])
def test_long_blank_is_penalized_and_reported(tmp_path, fast):
    frames = create_frames(25) + create_flat_frames(600, size=SIZE)
    timestamps_s = [*np.arange(25) / 25, *range(1, 601)]
    path = write_video(tmp_path / "a.mp4", frames, timestamps_s=timestamps_s, **LOSSLESS)
    score = score_video(path, read=vqa_rmu.ReadOptions(fast=fast))
    assert score.mos < 1.1
    assert "blank" in score.message
    assert score.causes[0].name == "blank picture"


def test_blank_in_the_middle_is_the_worst_interval(tmp_path, reference):
    frames = create_frames() + create_flat_frames(125, size=SIZE) + create_frames()
    score = score_video(write_video(tmp_path / "a.mp4", frames, **LOSSLESS))
    assert score.worst.start_s == 2
    assert score.worst.end_s == 7
    assert score.mos < reference.mos - 0.8


def encode_hlg(light):
    scene_light = (light * 0.203) ** (1 / 1.2)
    highlights = 0.17883277 * np.log(np.maximum(12 * scene_light - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene_light <= 1 / 12, np.sqrt(3 * scene_light), highlights)


def convert_to_hdr(frame, transfer):
    """Return an I420 `frame` as 10-bit BT.2020 with the `transfer` function PQ or HLG."""
    rgb = to_video_frame(frame).to_ndarray(format="rgb48le").astype(np.float32) / 65535
    light = rgb**2.4 @ BT709_TO_BT2020.T.astype(np.float32)
    signal = encode_pq(light) if transfer == PQ else encode_hlg(light)
    y = signal @ [0.2627, 0.678, 0.0593]
    cb, cr = (signal[..., 2] - y) / 1.8814, (signal[..., 0] - y) / 1.4746
    planes = 64 + 876 * y, 512 + 896 * cb, 512 + 896 * cr
    hdr_frame = create_raw_frame(np.rint(planes).astype(np.uint16), "yuv444p10le")
    hdr_frame.color_trc = transfer
    return hdr_frame


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_is_tone_mapped_to_sdr(tmp_path, native_reference, transfer):
    def tag_stream(stream):
        stream.codec_context.color_trc = transfer

    path = write_video(
        tmp_path / "a.mp4",
        [convert_to_hdr(frame, transfer) for frame in create_natural_frames()],
        codec="libx265",
        options={"x265-params": "log-level=none", "crf": "4", "preset": "ultrafast"},
        configure_stream=tag_stream,
    )
    assert_same_score(path, native_reference, LOSSY_TOLERANCE)
    errors = read_frames(path)[0].to_i420() - create_natural_frames(1)[0].astype(int)
    assert np.abs(errors).mean() < 4


def test_largest_track_is_scored(tmp_path, reference):
    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        streams = {size: output.add_stream("ffv1", 25) for size in ((128, 72), SIZE)}
        for size, stream in streams.items():
            stream.codec_context.width, stream.codec_context.height = size
        for size, stream in streams.items():
            for frame in [*map(to_video_frame, create_natural_frames(50, size)), None]:
                output.mux(stream.encode(frame))
    assert_same_score(tmp_path / "a.mkv", reference)
