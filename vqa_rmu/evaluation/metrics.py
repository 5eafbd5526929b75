"""Accuracy metrics of predictions against ratings, and significance tests of their differences."""

import numpy as np
from scipy import optimize, special, stats

from vqa_rmu.types import FloatArray, IntArray

METRIC_NAMES = ("plcc", "plcc_fitted", "srocc", "krocc", "rmse", "rmse_fitted")
RESAMPLE_COUNT = 500
MIN_BOOTSTRAP_GROUP_COUNT = 10


def compute_pearson(first: FloatArray, second: FloatArray) -> float:
    """Return Pearson's correlation, or 0 if either array is constant.

    >>> round(compute_pearson(np.array([1.0, 2, 3]), np.array([2.0, 4, 6])), 6)
    1.0
    """
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0


def fit_logistic(predicted: FloatArray, ratings: FloatArray) -> FloatArray:
    """Return `predicted` mapped by the four-parameter logistic that best fits `ratings` (VQEG)."""
    z = (predicted - predicted.mean()) / (predicted.std() or 1)

    def evaluate_curve(parameters: FloatArray) -> FloatArray:
        # The two asymptotes enter linearly, so only the slope and the offset are optimized.
        slope, offset = parameters
        basis = np.column_stack([special.expit(slope * z + offset), np.ones_like(z)])
        return np.asarray(basis @ np.linalg.lstsq(basis, ratings)[0])

    solution = optimize.least_squares(
        lambda parameters: evaluate_curve(parameters) - ratings, [0.5, 0.0], max_nfev=60
    )
    return evaluate_curve(solution.x)


def compute_metrics(
    predicted: FloatArray, ratings: FloatArray, fitted: FloatArray | None = None
) -> dict[str, float]:
    """Return each of `METRIC_NAMES`. `fitted` defaults to `fit_logistic(predicted, ratings)`."""
    fitted = fit_logistic(predicted, ratings) if fitted is None else fitted
    has_variance = np.ptp(predicted) and np.ptp(ratings)
    return {
        "plcc": compute_pearson(predicted, ratings),
        "plcc_fitted": compute_pearson(fitted, ratings),
        "srocc": compute_pearson(stats.rankdata(predicted), stats.rankdata(ratings)),
        "krocc": float(stats.kendalltau(predicted, ratings).statistic) if has_variance else 0.0,
        "rmse": float(np.sqrt(np.mean((predicted - ratings) ** 2))),
        "rmse_fitted": float(np.sqrt(np.mean((fitted - ratings) ** 2))),
    }


def bootstrap_metrics(
    predicted: FloatArray, ratings: FloatArray, groups: IntArray, seed: int
) -> list[dict[str, float]]:
    """Return the metrics of each of `RESAMPLE_COUNT` bootstrap resamples.

    Whole `groups` are resampled if there are enough of them, and otherwise single items. The
    resamples depend only on `groups` and `seed`, so the results of two methods are paired.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    if groups.max() + 1 < MIN_BOOTSTRAP_GROUP_COUNT:
        groups = np.arange(len(ratings))
    rng, group_count = np.random.default_rng(seed), groups.max() + 1
    fitted, samples = fit_logistic(predicted, ratings), []
    for _ in range(RESAMPLE_COUNT):
        counts = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
        indices = np.arange(len(ratings)).repeat(counts[groups])
        samples.append(compute_metrics(predicted[indices], ratings[indices], fitted[indices]))
    return samples


def compute_bootstrap_p_value(difference: float, resampled_differences: FloatArray) -> float:
    """Return the two-sided p-value of `difference`, from its bootstrap standard error."""
    standard_error = max(resampled_differences.std(ddof=1), 1e-12)
    return float(2 * stats.norm.sf(abs(difference) / standard_error))


def compute_corrected_t_p_value(differences: FloatArray, test_fraction: float) -> float:
    """Return the two-sided p-value of paired `differences` over repeated random splits.

    The splits share data, so this is Nadeau and Bengio's t-test, which corrects the variance.
    """
    count = len(differences)
    correction = np.sqrt(1 / count + test_fraction / (1 - test_fraction))
    standard_error = max(differences.std(ddof=1) * correction, 1e-12)
    return float(2 * stats.t.sf(abs(differences.mean()) / standard_error, count - 1))
