"""The basic behaviour of the bundled models, on inputs that need no rated data."""

import av
import cv2
import numpy as np
import pytest
from ffmpeg_distortions import create_encoder, create_filter
from media import create_natural_frames, write_video

import vqa_rmu

FRAME_COUNT = 8
DISTORTIONS = {
    "blur": create_filter("gblur=sigma=5"),
    "compression": create_encoder("libx264", 44),
    "noise": create_filter("noise=alls=70:allf=t"),
    "exposure": create_filter("lutyuv=y=16+(val-16)/8"),
    "colour": create_filter("lutyuv=u=0:v=0"),
}


@pytest.fixture(scope="module")
def clean_score(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "a.mp4"
    return vqa_rmu.score(write_video(path, create_natural_frames(FRAME_COUNT)))


def test_clean_video_passes_the_gate_without_a_cause(clean_score):
    assert clean_score.mos > 3
    assert clean_score.causes == ()


@pytest.mark.parametrize("cause", DISTORTIONS)
def test_severe_distortion_fails_the_gate_and_is_named(tmp_path, clean_score, cause):
    frames = DISTORTIONS[cause](create_natural_frames(FRAME_COUNT))
    score = vqa_rmu.score(write_video(tmp_path / "a.mp4", frames))
    assert score.mos < 2.6
    assert score.mos < clean_score.mos - 0.8
    assert cause in [each.name for each in score.causes]


def test_title_slide_scores_high_and_static_noise_low(tmp_path):
    slide = np.full((1080, 1280), 128, np.uint8)
    slide[:720] = 235
    cv2.putText(
        slide, "Any questions?", (420, 370), cv2.FONT_HERSHEY_DUPLEX, 1.8, 16, 2, cv2.LINE_AA
    )
    score = vqa_rmu.score(write_video(tmp_path / "a.mp4", [slide] * 10))
    assert score.mos >= 3
    assert score.causes == ()
    assert score.motion == 0
    static = np.random.default_rng(0).integers(0, 256, (6, 360, 640, 1), np.uint8).repeat(3, axis=3)
    rgb = [av.VideoFrame.from_ndarray(frame, "rgb24") for frame in static]
    assert vqa_rmu.score(write_video(tmp_path / "b.mp4", rgb, pixel_format="yuv420p")).mos < 2
