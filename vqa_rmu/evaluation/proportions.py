"""Confidence intervals of rates, which remain valid at 0 and at 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vqa_rmu.types import FloatArray

Z_95 = 1.959964
_CANDIDATE_RATES = np.linspace(0, 1, 10_001)


@dataclass(frozen=True)
class Estimate:
    """A value from 0 to 1, with the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float


def estimate_rate(rate: float, sample_size: float) -> Estimate:
    """Return `rate` with its Wilson interval.

    >>> round(estimate_rate(0, 10).high, 2)
    0.28
    """
    return _invert_score_test(rate, lambda rates: rates * (1 - rates) / sample_size)


def estimate_auc(positives: FloatArray, negatives: FloatArray) -> Estimate:
    """Return the probability that a positive's score exceeds a negative's; a tie counts half.

    The interval is Newcombe's: a score interval with Hanley and McNeil's variance.
    """
    negatives, pair_count = np.sort(negatives), len(positives) * len(negatives)
    ranks = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    mean_count = (len(positives) + len(negatives)) / 2

    def compute_variance(auc: FloatArray) -> FloatArray:
        correlation = (1 - auc) / (2 - auc) + auc / (1 + auc)
        return auc * (1 - auc) * (1 + (mean_count - 1) * correlation) / pair_count

    return _invert_score_test(float(ranks.sum() / (2 * pair_count)), compute_variance)


def _invert_score_test(
    value: float, compute_variance: Callable[[FloatArray], FloatArray]
) -> Estimate:
    """Return `value` with the range of true values that a two-sided z-test would not reject."""
    is_retained = (_CANDIDATE_RATES - value) ** 2 <= Z_95**2 * compute_variance(_CANDIDATE_RATES)
    retained = np.append(_CANDIDATE_RATES[is_retained].round(4), value)
    return Estimate(value, float(retained.min()), float(retained.max()))
