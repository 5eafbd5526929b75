"""The selection of sampled frames and the assignment of TLVQM windows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.sampling import FrameSampler
from vqa_rmu.video.frame import create_frame

LUMA = np.zeros((2, 2), np.uint8)


def schedule_frames(times_s, fps):
    sampler = FrameSampler(fps)
    frames = (create_frame(LUMA, None, time_s) for time_s in times_s)
    contexts = [sampler.add_frame(FrameContext(frame), False) for frame in frames]
    return [*contexts[1:], sampler.finish()]


@pytest.mark.parametrize("fps", [15, 23.976, 24, 25, 29.5, 29.97, 30, 50, 59.94])
def test_short_clip_follows_the_published_schedule(fps):
    rate = int(fps + 0.5)
    contexts = schedule_frames(np.arange(5 * rate) / fps, fps)
    sampled_indices = [index for index, context in enumerate(contexts) if context.is_sampled]
    assert sampled_indices[:5] == [rate // 2 - 1 + second * rate for second in range(5)]
    expected_windows = [index // (rate // 2 * 2) for index in range(5 * rate)]
    assert [context.window for context in contexts] == expected_windows


@given(st.lists(st.floats(0.004, 2.5), min_size=1, max_size=200), st.floats(0.5, 240))
def test_each_second_with_a_frame_has_one_sampled_frame(intervals_s, fps):
    contexts = schedule_frames(np.cumsum(intervals_s), fps)
    sampled_seconds = [context.second for context in contexts if context.is_sampled]
    assert sampled_seconds == sorted({context.second for context in contexts})
    assert max(abs(context.window - context.second) for context in contexts) <= 1


def test_windows_do_not_drift_in_a_long_video():
    assert schedule_frames(np.arange(25 * 600) / 25, 25)[-1].window == 599
