"""One method's result on one dataset, and paired comparisons between methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from vqa_rmu.data.dataset import Dataset, Mask
from vqa_rmu.data.splits import TEST_FRACTION
from vqa_rmu.evaluation.metrics import (
    METRIC_NAMES,
    bootstrap_metrics,
    compute_bootstrap_p_value,
    compute_corrected_t_p_value,
    compute_metrics,
)
from vqa_rmu.types import FloatArray, IntArray

History = Sequence[Mapping[str, float]]
"""The training and validation metrics of each epoch."""


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """The accuracy of one method on one dataset. Instances are hashed by identity.

    Attributes:
        dataset_name: The DATA argument.
        method: The name of the model, metric column, cell or baseline.
        features: A description of the method's inputs.
        item_count: The number of test items; if not `is_pooled`, that of the smallest split.
        metrics: The value of each of `METRIC_NAMES`.
        metric_samples: The metrics of each bootstrap resample, or of each repeated split.
        is_pooled: Whether `metrics` is computed over all predictions, or is the splits' median.
        item_names: The item of each prediction.
        split_numbers: The 1-based split of each prediction.
        predicted: The predictions, in the direction of the original ratings.
        ratings: The original ratings.
        history: The learning curves of the first split, for a trained network.
    """

    dataset_name: str
    method: str
    features: str
    item_count: int
    metrics: dict[str, float]
    metric_samples: list[dict[str, float]]
    is_pooled: bool
    item_names: list[str]
    split_numbers: IntArray
    predicted: FloatArray
    ratings: FloatArray
    history: History = ()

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
    ) -> "EvaluationResult":
        """Evaluate one array of `predictions` for each of `test_masks`.

        A single split is always pooled. `seed` determines the bootstrap resamples.
        """
        indices = np.concatenate([np.flatnonzero(mask) for mask in test_masks])
        predicted, ratings = np.concatenate(predictions), dataset.mos[indices]
        split_sizes = [len(scores) for scores in predictions]
        is_pooled = is_pooled or len(test_masks) == 1
        if is_pooled:
            metrics = compute_metrics(predicted, ratings)
            samples = bootstrap_metrics(predicted, ratings, dataset.content_indices[indices], seed)
        else:
            pairs = zip(predictions, test_masks, strict=True)
            samples = [compute_metrics(scores, dataset.mos[mask]) for scores, mask in pairs]
            metrics = {
                name: float(np.median([sample[name] for sample in samples]))
                for name in METRIC_NAMES
            }
        return cls(
            dataset_name=dataset.name,
            method=method,
            features=describe_features(dataset),
            item_count=len(indices) if is_pooled else min(split_sizes),
            metrics=metrics,
            metric_samples=samples,
            is_pooled=is_pooled,
            item_names=[dataset.items[index].name for index in indices],
            split_numbers=np.arange(1, len(test_masks) + 1).repeat(split_sizes),
            predicted=dataset.mirror_scores(predicted),
            ratings=dataset.mirror_scores(ratings),
        )

    def get_samples(self, metric: str) -> FloatArray:
        """Return the value of `metric` in each resample or split."""
        return np.array([sample[metric] for sample in self.metric_samples])

    def compute_interval(self, metric: str) -> list[float]:
        """Return the central 95% interval of `metric` over the resamples or splits."""
        return [float(bound) for bound in np.quantile(self.get_samples(metric), (0.025, 0.975))]

    def compute_std(self, metric: str) -> float:
        """Return the standard deviation of `metric` over the resamples or splits."""
        return float(self.get_samples(metric).std(ddof=1))

    def compute_p_value(self, other: "EvaluationResult", metric: str) -> float:
        """Return the two-sided p-value of the difference from `other`, on the same items."""
        first, second = (
            np.copysign(1, result.metrics[metric]) * result.get_samples(metric)
            for result in (self, other)
        )
        if self.is_pooled:
            difference = abs(self.metrics[metric]) - abs(other.metrics[metric])
            return compute_bootstrap_p_value(difference, first - second)
        return compute_corrected_t_p_value(first - second, TEST_FRACTION)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `eval --format json` prints it."""
        stds = None if self.is_pooled else {name: self.compute_std(name) for name in METRIC_NAMES}
        return {
            "data": self.dataset_name,
            "method": self.method,
            "features": self.features,
            "n": self.item_count,
            **self.metrics,
            "intervals": {name: self.compute_interval(name) for name in METRIC_NAMES},
            "spread": stds,
        }


@dataclass(frozen=True)
class PairedComparison:
    """Two results on the same items.

    Correlations are compared by magnitude, so a lower-is-better metric is not penalized.
    """

    first: EvaluationResult
    second: EvaluationResult

    def compute_difference(self, metric: str) -> float:
        """Return the first result's `metric` minus the second's."""
        return abs(self.first.metrics[metric]) - abs(self.second.metrics[metric])

    def compute_p_value(self, metric: str) -> float:
        """Return the two-sided p-value of `compute_difference(metric)`."""
        return self.first.compute_p_value(self.second, metric)


def list_comparisons(results: Sequence[EvaluationResult]) -> list[PairedComparison]:
    """Pair every two results on the same dataset, which always have the same test items."""
    return [
        PairedComparison(first, second)
        for first, second in combinations(results, 2)
        if first.dataset_name == second.dataset_name
    ]


def describe_features(dataset: Dataset) -> str:
    """Return the feature sets of `dataset`, or else its columns or their count."""
    if dataset.feature_sets:
        return ",".join(dataset.feature_sets)
    column_count = len(dataset.columns)
    return ",".join(dataset.columns) if column_count <= 3 else f"{column_count} columns"
