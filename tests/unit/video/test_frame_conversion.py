"""Pixel formats, HDR tags, alpha and color matrices, checked against known code values."""

import av
import cv2
import numpy as np
import pytest
from media import create_natural_frames, create_raw_frame, to_video_frame, write_video
from video_helpers import encode_pq, read_frames

from vqa_rmu.video.convert import FrameConverter
from vqa_rmu.video.thumbnail import create_thumbnail

SIZE = (96, 64)
BT709_TO_PRIMARIES = {
    1: np.eye(3),
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}
LUMA_WEIGHTS = {1: (0.2126, 0.7152, 0.0722), 9: (0.2627, 0.678, 0.0593)}


def convert_frame(frame):
    return FrameConverter()(frame, 0)


def encode_ycbcr(signal, matrix):
    red_weight, _, blue_weight = weights = LUMA_WEIGHTS[matrix]
    y = signal @ weights
    return y, (signal[2] - y) / (2 - 2 * blue_weight), (signal[0] - y) / (2 - 2 * red_weight)


@pytest.mark.parametrize("pixel_format", ["v30xle", "vyu444", "xv30le", "uyvy422", "p010le"])
def test_untagged_packed_yuv_has_limited_range(pixel_format):
    original = to_video_frame(create_natural_frames(1, SIZE)[0])
    packed = original.reformat(format=pixel_format)
    packed.color_range = 0
    errors = convert_frame(packed).luma.astype(int) - convert_frame(original).luma
    assert np.abs(errors).max() <= 1


def test_yuv411_preserves_luma_and_approximates_chroma(tmp_path):
    frames = create_natural_frames(2)
    path = write_video(tmp_path / "a.nut", frames, codec="ffv1", pixel_format="yuv411p")
    errors = np.abs(read_frames(path)[0].to_i420() - frames[0].astype(int))
    assert errors[:360].max() == 0
    assert errors[360:].mean() < 1.5


@pytest.mark.parametrize(("primaries", "matrix"), [(9, 9), (12, 9), (12, 1), (1, 1)])
def test_hdr_conversion_uses_the_tagged_primaries_and_matrix(primaries, matrix):
    light = np.array([0.6, 0.1, 0.05])
    signal = encode_pq(np.dot(BT709_TO_PRIMARIES[primaries], light))
    codes = np.array(encode_ycbcr(signal, matrix)) * (876, 896, 896) + (64, 512, 512)
    planes = [np.full((32, 32), round(code), np.uint16) for code in codes]
    frame = create_raw_frame(planes, "yuv444p10le")
    frame.color_trc, frame.color_primaries, frame.colorspace = 16, primaries, matrix
    actual = [plane[0, 0] for plane in convert_frame(frame).get_chroma()]
    expected = 128 + 224 * np.array(encode_ycbcr(light ** (1 / 2.4), 1)[1:])
    assert actual == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.mkv", "ffv1", "yuva444p10le"),
        ("a.mov", "png", "rgba"),
        ("a.mov", "qtrle", "argb"),
    ],
)
def test_alpha_is_composited_over_black(tmp_path, name, codec, pixel_format):
    rgba = np.full((64, 96, 4), (200, 40, 90, 255), np.uint8)
    rgba[:, 32:64, 3], rgba[:, 64:, 3] = 128, 0
    frame = av.VideoFrame.from_ndarray(rgba, "rgba")
    path = write_video(tmp_path / name, [frame], codec=codec, pixel_format=pixel_format)
    actual = read_frames(path)[0].to_rgb(*SIZE)[32, [16, 48, 80]]
    assert actual == pytest.approx(np.array([(200, 40, 90), (100, 20, 45), (0, 0, 0)]), abs=4)


@pytest.mark.parametrize("alpha", [0, 255])
def test_rgb_with_constant_padding_is_opaque(alpha):
    rgb = to_video_frame(create_natural_frames(1, SIZE)[0]).to_ndarray(format="rgb24")
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], alpha, np.uint8)])
    actual = convert_frame(av.VideoFrame.from_ndarray(rgba, "rgba")).to_i420()
    expected = convert_frame(av.VideoFrame.from_ndarray(rgb, "rgb24")).to_i420()
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("matrix", "red_ycbcr"), [(1, (63, 102, 240)), (6, (81, 90, 240))])
def test_thumbnail_uses_the_tagged_color_matrix(tmp_path, matrix, red_ycbcr):
    def tag_stream(stream):
        stream.codec_context.colorspace = matrix

    planes = [
        np.full((side, side), level, np.uint8)
        for side, level in zip((64, 32, 32), red_ycbcr, strict=True)
    ]
    frame = create_raw_frame(planes, "yuv420p")
    frame.colorspace = matrix
    path = write_video(tmp_path / "a.mp4", [frame], configure_stream=tag_stream)
    jpeg = create_thumbnail(str(path), 0, 640)
    bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert bgr[32, 32].tolist() == pytest.approx([0, 0, 255], abs=4)
