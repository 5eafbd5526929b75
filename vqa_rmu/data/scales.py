"""Infers, compares and converts rating scales."""

from vqa_rmu.types import FloatArray

Scale = tuple[float, float]
STANDARD_SCALES = ((0, 1), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))


def infer_scale(ratings: FloatArray) -> Scale:
    """Return the narrowest standard scale that contains `ratings`, or their range with a margin.

    >>> import numpy as np
    >>> infer_scale(np.array([0.5, 7.5]))
    (0, 10)
    """
    min_rating, max_rating = float(ratings.min()), float(ratings.max())
    for low, high in STANDARD_SCALES:
        if low <= min_rating and max_rating <= high:
            return low, high
    margin = 0.15 * (max_rating - min_rating) or 1
    return round(min_rating - margin, 3), round(max_rating + margin, 3)


def is_same_scale(first: Scale, second: Scale) -> bool:
    """Return whether ratings on the two scales are comparable without conversion.

    A standard scale is identified by its maximum, because few datasets reach the minimum. Other
    scales must overlap by more than a third of the wider one.
    """
    if first in STANDARD_SCALES or second in STANDARD_SCALES:
        return first[1] == second[1]
    overlap = min(first[1], second[1]) - max(first[0], second[0])
    return overlap > max(first[1] - first[0], second[1] - second[0]) / 3


def rescale_values(values: FloatArray, source: Scale, target: Scale) -> FloatArray:
    """Map `values` linearly from the `source` scale to the `target` scale."""
    return target[0] + (values - source[0]) * (target[1] - target[0]) / (source[1] - source[0])


def describe_rescaling(source: Scale, target: Scale) -> str:
    """Return the wording that messages use for `rescale_values`.

    >>> describe_rescaling((1, 5), (0, 100))
    'mapped linearly from 1-5 to 0-100'
    """
    return "mapped linearly from {:g}-{:g} to {:g}-{:g}".format(*source, *target)
