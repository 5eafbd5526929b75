"""Prediction intervals and percentile ranks for a model's scores."""

from dataclasses import dataclass

import numpy as np

from vqa_rmu.types import FloatArray


@dataclass(frozen=True)
class Calibration:
    """Statistics of the training data that put a score in context.

    Attributes:
        half_width: Half the width of the 90% prediction interval for in-distribution inputs.
        precision: Inverse covariance of the training inputs, scaled so that 90% of them have a
            Mahalanobis distance of at most 1.
        rating_quantiles: Evenly spaced quantiles of the training ratings.
    """

    half_width: float
    precision: FloatArray
    rating_quantiles: FloatArray

    def compute_half_width(self, inputs: FloatArray) -> float:
        """Return the interval's half-width for a sequence of normalized rows.

        It grows from `half_width` to twice that as the mean row leaves the training distribution.
        """
        mean_row = inputs.mean(axis=0)
        distance = np.sqrt(max(mean_row @ self.precision @ mean_row, 0))
        return self.half_width * float(1 + np.tanh(max(distance - 1, 0) / 2))

    def compute_percentile(self, mos: float) -> float:
        """Return the percentile rank of `mos` among the training ratings, from 0 to 100."""
        percentiles = np.linspace(0, 100, len(self.rating_quantiles))
        return float(np.interp(mos, self.rating_quantiles, percentiles))
