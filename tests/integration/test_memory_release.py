"""A finished video must free its frames at once: a batch rarely runs a full garbage collection."""

import gc
from contextlib import suppress
from dataclasses import replace

import av
import pytest
from media import create_natural_frames, write_video

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.options import ReadOptions
from vqa_rmu.video.reader import VideoReader


def count_frame_holders():
    holder_types = (Frame, av.VideoFrame, VideoReader, FeaturePipeline)
    return sum(type(each) in holder_types for each in gc.get_objects())


@pytest.mark.parametrize("thread_count", [1, 2])
@pytest.mark.parametrize("case", ["whole", "interval", "damaged", "past the end", "all of tlvqm"])
def test_an_analysis_leaves_no_frames_in_reference_cycles(tmp_path, case, thread_count):
    write_video(path := tmp_path / "clip.mp4", create_natural_frames(40))
    if case == "damaged":
        content = bytearray(path.read_bytes())
        content[len(content) // 2 : len(content) // 2 + 400] = bytes(400)
        path.write_bytes(content)
    reads = {
        "interval": ReadOptions(start_s=0.2, duration_s=0.5),
        "past the end": ReadOptions(start_s=60),
    }
    config = vqa_rmu.load_model().create_analysis_config(reads.get(case))
    if case == "all of tlvqm":
        config = replace(config, feature_sets=("tlvqm",), columns=None)

    def analyze_clip():
        with suppress(vqa_rmu.VideoError):
            analyze_video(str(path), config, thread_count)

    analyze_clip()  # Compiling a kernel leaves cycles of its own.
    gc.collect()
    gc.disable()
    try:
        initial_count = count_frame_holders()
        analyze_clip()
        assert count_frame_holders() == initial_count
    finally:
        gc.enable()
