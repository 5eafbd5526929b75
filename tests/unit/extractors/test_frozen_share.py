"""The `frozen_share` column, on which stored models were trained."""

import numpy as np
import pytest

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.presentation.judder import JudderExtractor
from vqa_rmu.video.frame import create_frame

FPS = 25
PHASES = np.random.default_rng(0).uniform(0, 7, (64, 1)) + np.arange(512) / 20
DITHER = np.random.default_rng(1).random(PHASES.shape)
STEADY_SPEEDS = [1.0] * 30


def create_pan(speeds):
    return [120 + 40 * np.sin(PHASES + position / 10) for position in np.cumsum(speeds)]


def create_fade(source, target):
    return [source] * 40 + [source + weight * (target - source) for weight in np.linspace(0, 1, 30)]


def append_local_motion(images):
    appended = [images[-1].copy() for _ in range(2 * FPS)]
    for index, image in enumerate(appended):
        image[:8, :16] += 15 * (index % 2)
    return images + appended


def append_exposure_ramp(images):
    return images + [images[-1] + 2.5 * step for step in range(1, 9)]


def measure_frozen_time(images):
    """Return the sum of `frozen_share` when the last image is held for two more seconds."""
    extractor, images = JudderExtractor(), images + images[-1:] * 2 * FPS
    for index, luma in enumerate(images):
        frame = create_frame((luma + DITHER).astype(np.uint8), None, index / FPS)
        extractor.add_frame(FrameContext(frame, time_s=frame.time_s, index=index))
    seconds = range(len(images) // FPS + 1)
    return sum(extractor.pop_row(second, is_last=False)[1] for second in seconds)


ABRUPT_STOP_SPEEDS = {
    "constant speed": STEADY_SPEEDS,
    "encoder refinement after the stop": [*STEADY_SPEEDS, 0.25, 0.22, 0.22],
    "slow motion long after fast motion": [8] * 30 + STEADY_SPEEDS * 5,
}
NATURAL_STOPS = {
    "deceleration": lambda: create_pan([*STEADY_SPEEDS, 0.85, 0.68, 0.5, 0.36, 0.27, 0.22]),
    "decayed motion": lambda: create_pan([8] * 30 + [*np.geomspace(8, 1, 25)] + [1] * 9),
    "cross-fade to a slide": lambda: create_fade(*create_pan([0, 20])),
    "fade from black": lambda: create_fade(np.full_like(PHASES, 16), *create_pan([0])),
    "continuing local motion": lambda: append_local_motion(create_pan(STEADY_SPEEDS)),
    "exposure adjustment after motion": lambda: append_exposure_ramp(create_pan(STEADY_SPEEDS)),
}


@pytest.mark.parametrize("case", ABRUPT_STOP_SPEEDS)
def test_abrupt_stop_is_frozen(case):
    assert measure_frozen_time(create_pan(ABRUPT_STOP_SPEEDS[case])) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("case", NATURAL_STOPS)
def test_natural_stop_is_not_frozen(case):
    assert measure_frozen_time(NATURAL_STOPS[case]()) == 0
