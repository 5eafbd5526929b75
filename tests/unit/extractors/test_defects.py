"""The `defects` features, on constructed frames."""

import cv2
import numpy as np
import pytest
from media import create_natural_frames

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.defects import blocks, exposure, spectrum, texture
from vqa_rmu.video.frame import create_frame


def create_context(luma, chroma=None):
    return FrameContext(create_frame(luma, lambda: (chroma, chroma), 0))


def create_noise(sd, side):
    return np.random.default_rng(0).normal(128, sd, (side, side)).round().astype(np.uint8)


def test_grain_is_proportional_to_the_noise():
    values = texture.measure_texture(create_context(create_noise(5, 256)))
    # The filter's weights have norm 6, and a normal variable's mean magnitude is 0.8 SD.
    assert values[texture.COLUMNS.index("grain_full")] == pytest.approx(24, rel=0.03)


def test_spectrum_of_white_noise_is_flat_unless_upscaled():
    noise, chroma = create_noise(20, 400), np.full((200, 200), 128, np.uint8)

    def measure_bands(luma):
        values = spectrum.measure_spectrum(create_context(luma, chroma))
        return values[[name.startswith("middling") for name in spectrum.COLUMNS]]

    # Each band averages the power of a cosine and a sine, which share the variance on both axes.
    assert measure_bands(noise) == pytest.approx(np.log(20**2 / 4), abs=0.25)
    assert measure_bands(noise[:, ::-1]) == pytest.approx(measure_bands(noise), abs=0.01)
    upscaled = cv2.resize(noise[:200, :200], (400, 400), interpolation=cv2.INTER_LANCZOS4)
    bands = measure_bands(upscaled)
    assert bands[-1] < bands[0] - 5


def test_sparsity_is_detected_only_on_the_jpeg_grid():
    luma = create_natural_frames(1)[0][:360]
    decoded = cv2.imdecode(cv2.imencode(".jpg", luma, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 0)

    def measure_sparsity(plane):
        values = blocks.measure_block_sparsity(create_context(plane, luma))
        return values[blocks.COLUMNS.index("luma_block_high_sparsity")]

    assert measure_sparsity(decoded) > 0.1
    assert abs(measure_sparsity(decoded[:, 3:-1])) < 0.1
    assert measure_sparsity(decoded[3:-1]) == pytest.approx(measure_sparsity(decoded), rel=0.1)


def test_clipping_accumulates_pixels_at_the_extreme():
    ramp = np.tile(np.arange(200, dtype=np.uint8), (100, 1)).clip(max=150)
    lowest, highest, dark_fraction, bright_fraction = exposure.measure_extremes(
        create_context(ramp)
    )
    assert lowest == 0
    assert highest == 150
    assert dark_fraction == pytest.approx(5 / 200)
    assert bright_fraction == pytest.approx(54 / 200)
