"""Fits a model's statistics of its training data: the input normalizer and the calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from vqa_rmu.model.calibration import Calibration
from vqa_rmu.model.preprocessing import Normalizer, append_ratios
from vqa_rmu.types import FloatArray

INTERVAL_COVERAGE = 0.9
KNOT_COUNT = 33
WHITENING_EXPONENT = 0.25
"""Each principal axis is divided by its variance to this power; 0.5 would whiten fully."""
MAX_WHITENED_INPUT_COUNT = 200
"""With more inputs the exponent falls in proportion, as their minor axes are mostly noise."""
RATIO_COLUMNS = (
    *((f"full_{name}", f"half_{name}") for name in ("shape", "variance")),
    *(
        (f"{scale}_{neighbor}_left_variance", f"{scale}_{neighbor}_right_variance")
        for scale in ("full", "half")
        for neighbor in ("horizontal", "vertical", "diagonal", "antidiagonal")
    ),
)
"""BRISQUE's columns are so correlated that their ratios, which indicate blur, are hard to learn."""


def fit_rank_normalizer(columns: Sequence[str], rows: FloatArray) -> Normalizer:
    """Fit a quantile transform to normal scores, followed by partial whitening.

    This suits video features, which are heavy-tailed and highly correlated.
    """
    columns = tuple(columns)
    ratios = tuple(pair for pair in RATIO_COLUMNS if set(pair) <= set(columns))
    curves = [_fit_quantile_curve(column) for column in append_ratios(rows, columns, ratios).T]
    knots, levels = (np.stack(part) for part in zip(*curves, strict=True))
    unmixed = Normalizer(columns, ratios, knots, levels, np.eye(len(knots)))
    return replace(unmixed, mixing=_fit_whitening_matrix(unmixed.apply_curves(rows)))


def fit_linear_normalizer(
    columns: Sequence[str], rows: FloatArray, *, standardize: bool = True
) -> Normalizer:
    """Clip each column at 10 standard deviations and, if `standardize`, convert it to z-scores."""
    masked = np.ma.masked_invalid(rows)
    mean, std = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)
    z_limits = np.array([-10.0, 10.0])
    knots = mean[:, None] + z_limits * np.where(std > 0, std, 1)[:, None]
    levels = z_limits * (std > 0)[:, None] if standardize else knots
    return Normalizer(tuple(columns), (), knots, levels, np.eye(len(columns)))


def fit_calibration(inputs: FloatArray, ratings: FloatArray, errors: FloatArray) -> Calibration:
    """Fit the prediction interval and the percentile ranks.

    Args:
        inputs: One normalized row for each training item.
        ratings: The training ratings.
        errors: Prediction errors on held-out ratings.
    """
    moments = inputs.T @ inputs / len(inputs)
    precision = np.linalg.inv(moments + (0.05 + len(moments) / len(inputs)) * np.eye(len(moments)))
    precision /= np.quantile(((inputs @ precision) * inputs).sum(axis=1), 0.9) or 1
    # The split-conformal quantile, which is the largest error if there are few.
    rank = min(int(np.ceil(INTERVAL_COVERAGE * (len(errors) + 1))), len(errors))
    half_width = float(np.sort(np.abs(errors))[rank - 1])
    return Calibration(half_width, precision, np.quantile(ratings, np.linspace(0, 1, 101)))


def _fit_quantile_curve(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `KNOT_COUNT` quantiles and their normal scores.

    Tied quantiles share one knot, and the last knot is repeated to fill the arrays.
    """
    values = np.sort(values[~np.isnan(values)])
    if len(values) == 0 or values[0] == values[-1]:
        return np.arange(KNOT_COUNT, dtype=float), np.zeros(KNOT_COUNT)
    probabilities = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, KNOT_COUNT))
    knots = np.unique(np.quantile(values, probabilities, method="nearest"))
    rank_sums = np.searchsorted(values, knots) + np.searchsorted(values, knots, side="right")
    levels = ndtri(rank_sums / (2 * len(values)))
    padding = (0, KNOT_COUNT - len(knots))
    return np.pad(knots, padding, "edge"), np.pad(levels, padding, "edge")


def _fit_whitening_matrix(levels: FloatArray) -> FloatArray:
    variances, axes = np.linalg.eigh(levels.T @ levels / len(levels))
    # With few rows most axes are noise, and a higher floor keeps them from being amplified.
    variance_floor = 0.02 + levels.shape[1] / len(levels)
    exponent = WHITENING_EXPONENT * min(MAX_WHITENED_INPUT_COUNT / levels.shape[1], 1)
    matrix = axes * (variances.clip(0) + variance_floor) ** -exponent @ axes.T
    return np.asarray(matrix / (np.sqrt(np.mean((levels @ matrix) ** 2)) or 1))
