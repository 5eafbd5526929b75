"""Detection of shot boundaries, and measurement of motion and chroma."""

import pytest
from media import create_flat_frames, create_natural_frames
from scenes import (
    FAST_ENCODER_OPTIONS,
    SIZE,
    analyze_scene,
    create_black,
    create_pan,
    cross_fade,
    encode_scene,
    repeat_frames,
)

from vqa_rmu.detection.frame_stats import FrameStatsRecorder
from vqa_rmu.video.reader import open_video


def test_fade_through_black_starts_a_shot_and_a_flash_does_not(tmp_path):
    first, second = create_pan(60), create_pan(60, scene=1)
    flash = create_flat_frames(5, 235, SIZE)
    fade = cross_fade(first[40:], create_black(20)) + cross_fade(create_black(20), second[:20])
    path = encode_scene(tmp_path, first[:20] + flash + first[25:40] + fade + second[20:])
    assert analyze_scene(path).events.cuts_s == pytest.approx([2.4], abs=0.1)


@pytest.mark.parametrize(
    ("size", "fps", "repeat_count"), [((960, 540), 25, 1), (SIZE, 50, 1), (SIZE, 12.5, 2)]
)
def test_motion_is_independent_of_resolution_and_frame_rate(tmp_path, size, fps, repeat_count):
    speed, duration_s = 0.37, 2
    pan = create_pan(round(duration_s * fps), speed=speed * size[1] / fps, size=size)
    path = encode_scene(tmp_path, repeat_frames(pan, repeat_count), fps=fps * repeat_count)
    distance = analyze_scene(path).events.displacements[:, 1].sum()
    assert distance / duration_s == pytest.approx(speed, rel=0.25)


@pytest.mark.parametrize("pixel_format", ["yuv420p10le", "yuv444p"])
def test_chroma_statistics_are_independent_of_pixel_format(tmp_path, pixel_format):
    def read_chroma(**arguments):
        path = encode_scene(tmp_path, create_natural_frames(2), FAST_ENCODER_OPTIONS, **arguments)
        with open_video(str(path)) as reader:
            frame = next(iter(reader.iter_frames()))
            return FrameStatsRecorder(extended=True).add_frame(frame).chroma

    assert read_chroma(pixel_format=pixel_format) == pytest.approx(read_chroma(), abs=1)
