"""The perceptual hash of a video: 128 bits of its mean frame, as hexadecimal text.

Stored hashes are compared with new ones, so a change to this definition needs a new field.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vqa_rmu.analysis.result import ContentSample
from vqa_rmu.types import FloatArray

BIT_COUNT = 128
DIGIT_COUNT = BIT_COUNT // 4
MIN_CONTRAST = 0.5
"""In luma code values. A mean frame with less RMS contrast is flat, and has no hash."""


@dataclass(frozen=True)
class PerceptualHasher:
    """The sum of a video's spectra, which a stream accumulates in constant memory."""

    spectrum_sum: FloatArray | float = 0.0
    sample_count: int = 0

    def add_samples(self, samples: Sequence[ContentSample]) -> "PerceptualHasher":
        """Return a hasher that also covers `samples`."""
        added = np.sum([sample.spectrum for sample in samples], axis=0, dtype=float)
        return PerceptualHasher(self.spectrum_sum + added, self.sample_count + len(samples))

    def compute_phash(self) -> str | None:
        """Return the hash, or None if there are no samples or their mean is flat.

        Each bit is the sign of a fixed random projection. The signs of the coefficients themselves
        would be noise in a simple or symmetric image, most of whose coefficients are zero.
        """
        coefficients = np.ravel(self.spectrum_sum)[1:]
        if np.linalg.norm(coefficients) <= MIN_CONTRAST * self.sample_count:
            return None
        # The amplitude spectrum of a natural image falls as 1 / frequency.
        frequencies = np.hypot(*np.indices(np.shape(self.spectrum_sum))).ravel()[1:]
        projections = _create_projection(len(coefficients)) @ (coefficients * frequencies)
        return np.packbits(projections > 0).tobytes().hex()


@cache
def _create_projection(input_size: int) -> FloatArray:
    """Return `BIT_COUNT` orthogonal rows. NumPy's random streams may change between versions."""
    entries = np.frombuffer(hashlib.shake_128(b"phash").digest(BIT_COUNT * input_size), np.int8)
    basis, triangle = np.linalg.qr(entries.reshape(input_size, BIT_COUNT) + 0.5)
    return np.asarray((basis * np.sign(triangle.diagonal())).T)
