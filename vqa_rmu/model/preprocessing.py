"""Normalizes raw feature columns into network inputs."""

from dataclasses import dataclass

import numpy as np

from vqa_rmu.types import FloatArray


@dataclass(frozen=True)
class Normalizer:
    """Appends ratio columns, maps each input through a monotonic curve, then mixes the inputs.

    A curve is piecewise linear and constant beyond its end knots, which clamps outliers. NaN
    becomes 0, the neutral level.

    Attributes:
        columns: The names of the raw columns.
        ratios: The (numerator, denominator) column names of each appended input.
        knots: Non-decreasing raw values, (inputs, knots).
        levels: The curve's value at each knot, (inputs, knots).
        mixing: The matrix that mixes the inputs, (inputs, inputs).
    """

    columns: tuple[str, ...]
    ratios: tuple[tuple[str, str], ...]
    knots: FloatArray
    levels: FloatArray
    mixing: FloatArray

    def __call__(self, values: FloatArray) -> FloatArray:
        """Return the network inputs for `values`, which is (..., columns)."""
        return self.apply_curves(values) @ self.mixing

    def apply_curves(self, values: FloatArray) -> FloatArray:
        """Return the inputs before mixing."""
        inputs = np.moveaxis(append_ratios(values, self.columns, self.ratios), -1, 0)
        curves = zip(inputs, self.knots, self.levels, strict=True)
        levels: FloatArray = np.stack([np.interp(*curve) for curve in curves], axis=-1)
        return np.nan_to_num(levels)


def append_ratios(
    values: FloatArray, columns: tuple[str, ...], ratios: tuple[tuple[str, str], ...]
) -> FloatArray:
    """Return `values` with a column `numerator / |denominator|` for each pair in `ratios`."""
    numerators = values[..., [columns.index(name) for name, _ in ratios]]
    denominators = values[..., [columns.index(name) for _, name in ratios]]
    return np.concatenate([values, numerators / (np.abs(denominators) + 1e-9)], axis=-1)
