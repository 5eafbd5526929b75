"""`--display` scores a video as it is shown at a given size."""

import json

import av
import pytest
from media import create_natural_frames, write_video

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video


def test_a_display_size_is_equivalent_to_scaling_the_file(cli, tmp_path):
    frames = create_natural_frames(30, (426, 240))
    small_path = write_video(tmp_path / "small.mp4", frames, options={"crf": "30"})
    with av.open(small_path) as container:
        scaled_frames = [
            frame.reformat(960, 540, interpolation="BICUBIC") for frame in container.decode(video=0)
        ]
    lossless_options = {"qp": "0", "preset": "ultrafast"}
    scaled_path = write_video(tmp_path / "scaled.mp4", scaled_frames, options=lossless_options)

    (record,) = json.loads(cli("score", small_path, "--display", "540p", "--format", "json").stdout)
    assert record["mos"] == pytest.approx(vqa_rmu.score(scaled_path).mos, abs=0.1)
    assert record["height"] == 240
    assert record["read"] == "display 540"


@pytest.mark.parametrize(
    ("size", "expected_width", "expected_height"),
    [((426, 240), 1280, 720), ((480, 854), 720, 1280), ((420, 240), 1260, 720)],
)
def test_rounded_frame_sizes_scale_to_the_same_display(
    tmp_path, size, expected_width, expected_height
):
    config = vqa_rmu.load_model().create_analysis_config(vqa_rmu.ReadOptions(display=720))
    path = write_video(tmp_path / "a.mp4", create_natural_frames(3, size))
    features = analyze_video(str(path), config).features
    assert features["width"][0] == expected_width
    assert features["height"][0] == expected_height
