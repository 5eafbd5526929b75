"""The pairwise accuracy of scores against A/B preferences, with its interval and paired test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import stats

from vqa_rmu.data.dataset import Dataset, Mask
from vqa_rmu.evaluation.metrics import METRIC_NAMES, MIN_BOOTSTRAP_GROUP_COUNT
from vqa_rmu.evaluation.proportions import estimate_rate
from vqa_rmu.evaluation.results import EvaluationResult, describe_features
from vqa_rmu.types import FloatArray, IntArray


def compute_outcomes(scores: FloatArray) -> FloatArray:
    """Return 1, 0.5 or 0 for each row of (better, worse) `scores`: correct, tied or wrong."""
    return np.asarray((np.sign(scores[:, 0] - scores[:, 1]) + 1) / 2)


def compute_mean_variance(values: FloatArray, pair_groups: IntArray) -> float:
    """Return the variance of the mean of `values`, of which there is one for each pair.

    Pairs that share a group may be correlated, so this is the dyadic cluster-robust estimate. It
    is never less than the estimate for independent pairs.

    Args:
        values: One value for each pair.
        pair_groups: The group of each pair's two items, (pairs, 2).
    """
    residuals = values - values.mean()
    first, second = np.sort(pair_groups).T
    spans_groups = first != second
    group_sums = np.bincount(
        np.append(first, second[spans_groups]), np.append(residuals, residuals[spans_groups])
    )
    # Pairs that share both of their groups are counted twice in `group_sums`.
    dyads = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    dyad_sums = np.bincount(dyads, residuals * spans_groups)
    clustered = group_sums @ group_sums - dyad_sums @ dyad_sums
    return float(max(clustered, residuals @ residuals) / len(values) ** 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class PreferenceResult(EvaluationResult):
    """A result whose only metric is "accuracy", and whose `item_count` counts preferences.

    It is always pooled. A preference that several splits test counts once, with its mean outcome.

    Attributes:
        pairs: The indices in `predicted` of the two items of each preference of each split.
        outcomes: The mean outcome of each tested preference.
        pair_groups: The contents of the two items of each of those; with few contents, the items.
    """

    pairs: IntArray
    outcomes: FloatArray
    pair_groups: IntArray

    @classmethod
    def from_predictions(
        cls,
        method: str,
        dataset: Dataset,
        test_masks: Sequence[Mask],
        predictions: Sequence[FloatArray],
        seed: int,
        *,
        is_pooled: bool,
    ) -> "PreferenceResult":
        """Evaluate `predictions` on the preferences whose two items are in one of `test_masks`."""
        all_pairs, masks = dataset.get_pairs(), np.array(test_masks)
        split_indices, item_indices = np.nonzero(masks)
        prediction_indices = masks.cumsum().reshape(masks.shape) - 1
        pair_splits, pair_indices = np.nonzero(masks[:, all_pairs].all(axis=2))
        pairs = prediction_indices[pair_splits[:, None], all_pairs[pair_indices]]
        predicted = np.concatenate(predictions)
        tested, inverse, counts = np.unique(pair_indices, return_inverse=True, return_counts=True)
        outcomes = np.bincount(inverse, compute_outcomes(predicted[pairs])) / counts
        pair_groups = dataset.content_indices[all_pairs[tested]]
        if len(np.unique(pair_groups)) < MIN_BOOTSTRAP_GROUP_COUNT:
            pair_groups = all_pairs[tested]
        return cls(
            dataset_name=dataset.name,
            method=method,
            features=describe_features(dataset),
            item_count=len(tested),
            metrics={"accuracy": float(outcomes.mean())},
            metric_samples=[],
            is_pooled=True,
            item_names=[dataset.items[index].name for index in item_indices],
            split_numbers=split_indices + 1,
            predicted=predicted,
            ratings=dataset.mos[item_indices],
            pairs=pairs,
            outcomes=outcomes,
            pair_groups=pair_groups,
        )

    def compute_interval(self, metric: str) -> list[float]:
        """Return the 95% Wilson interval, for the effective number of independent pairs."""
        accuracy = self.metrics[metric]
        if variance := compute_mean_variance(self.outcomes, self.pair_groups):
            sample_size = accuracy * (1 - accuracy) / variance
        else:  # Constant outcomes do not show the correlation, so each group counts in one pair.
            sample_size = len(np.unique(self.pair_groups)) / 2
        estimate = estimate_rate(accuracy, min(sample_size, self.item_count))
        return [estimate.low, estimate.high]

    def compute_p_value(self, other: EvaluationResult, metric: str) -> float:
        """Return the two-sided p-value of the difference in accuracy from `other`."""
        differences = self.outcomes - cast(PreferenceResult, other).outcomes
        standard_error = max(compute_mean_variance(differences, self.pair_groups) ** 0.5, 1e-12)
        degrees_of_freedom = min(len(np.unique(self.pair_groups)), self.item_count) - 1
        statistic = abs(differences.mean()) / standard_error
        return float(2 * stats.t.sf(statistic, max(degrees_of_freedom, 1)))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `eval --format json` prints it. The metrics of ratings are null."""
        return {
            "data": self.dataset_name,
            "method": self.method,
            "features": self.features,
            "n": self.item_count,
            **dict.fromkeys(METRIC_NAMES),
            **self.metrics,
            "intervals": {"accuracy": self.compute_interval("accuracy")},
            "spread": None,
        }
