"""Decides whether two scores differ by more than the model's noise."""

from typing import Literal

TIE_MARGIN_FRACTION = 0.11 / 4
"""About three times the mean change in `default` from a harmless edit, over the scale's range."""


def get_tie_margin(scale: tuple[float, float]) -> float:
    """Return the largest difference on `scale` that is a tie.

    >>> get_tie_margin((1, 5)), get_tie_margin((0, 100))
    (0.11, 2.75)
    """
    return round(TIE_MARGIN_FRACTION * (scale[1] - scale[0]), 6)


def classify_difference(difference: float, tie_margin: float) -> Literal[-1, 0, 1]:
    """Return the sign of `difference`, or 0 if it is within `tie_margin`, inclusive.

    >>> [classify_difference(value, 0.11) for value in (-0.2, 3.12 - 3.01, 0.111)]
    [-1, 0, 1]
    """
    if round(abs(difference), 6) <= tie_margin:
        return 0
    return 1 if difference > 0 else -1
