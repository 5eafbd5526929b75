"""Selects a `--min-mos` threshold from accepted and rejected examples, and estimates its errors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vqa_rmu.data.dataset import Mask, index_contents
from vqa_rmu.data.splits import split_into_folds
from vqa_rmu.errors import DataError
from vqa_rmu.evaluation.proportions import Estimate, estimate_auc, estimate_rate
from vqa_rmu.types import FloatArray, IntArray

MOS_DECIMALS = 3
"""A record's `mos` is rounded to this many decimals before a gate compares it."""
FOLD_COUNT = 10
REPEAT_COUNT = 10
VARIANCE_INFLATION = 1.5
"""The threshold varies between folds. Without this factor, 95% intervals cover about 90%."""
MIN_CLASS_SIZE = 2
MIN_RELIABLE_CLASS_SIZE = 10


@dataclass(frozen=True)
class Example:
    """A labeled video with the `mos` of its record. `content` is its source content, or ""."""

    video: str
    mos: float
    is_accepted: bool
    content: str = ""


@dataclass(frozen=True)
class GateCalibration:
    """A threshold that is fitted to all of `examples`, and its expected accuracy on other videos.

    Attributes:
        examples: The labeled videos.
        threshold: A video passes if `mos >= threshold`.
        max_false_reject: The limit that `threshold` was selected under, if any.
        auc: The probability that an accepted video scores higher than a rejected one.
        false_accept_rate: The cross-validated fraction of rejected videos that pass.
        false_reject_rate: The cross-validated fraction of accepted videos that fail.
    """

    examples: Sequence[Example]
    threshold: float
    max_false_reject: float | None
    auc: Estimate
    false_accept_rate: Estimate
    false_reject_rate: Estimate

    @property
    def accepted_count(self) -> int:
        """The number of examples that are labeled as accepted."""
        return sum(example.is_accepted for example in self.examples)

    @property
    def rejected_count(self) -> int:
        """The number of examples that are labeled as rejected."""
        return len(self.examples) - self.accepted_count

    def is_passed(self, example: Example) -> bool:
        """Return the gate's decision on `example`."""
        return example.mos >= self.threshold

    def list_mistakes(self) -> list[Example]:
        """Return the examples that the gate misclassifies, farthest from `threshold` first."""
        mistakes = (each for each in self.examples if self.is_passed(each) != each.is_accepted)
        return sorted(mistakes, key=lambda example: -abs(example.mos - self.threshold))

    def iter_warnings(self) -> Iterator[str]:
        """Yield each reason not to rely on `threshold`."""
        accepted_count, limit = self.accepted_count, self.max_false_reject
        if min(accepted_count, self.rejected_count) < MIN_RELIABLE_CLASS_SIZE:
            yield (
                f"There are too few examples for a reliable threshold: {accepted_count} accepted "
                f"and {self.rejected_count} rejected; label at least {MIN_RELIABLE_CLASS_SIZE} "
                "of each."
            )
        if limit and _count_allowed_false_rejects(limit, accepted_count) < 0:
            yield (
                f"There are too few accepted examples for --max-false-reject {limit:g}: it needs "
                f"at least {math.ceil(round(1 / limit, 9)) - 1}, got {accepted_count}."
            )
        if self.auc.low <= 0.5:
            yield (
                "The scores do not separate these examples better than chance "
                f"(AUC {self.auc.value:.2f}); check the labels, add examples, or train a model."
            )


def calibrate_gate(
    examples: Sequence[Example], max_false_reject: float | None = None
) -> GateCalibration:
    """Select a threshold as `select_threshold` does, and cross-validate that selection.

    Raises:
        DataError: Either class has fewer than `MIN_CLASS_SIZE` examples.
    """
    scores = np.array([example.mos for example in examples])
    is_accepted = np.array([example.is_accepted for example in examples], bool)
    accepted_count, rejected_count = int(is_accepted.sum()), int((~is_accepted).sum())
    if min(accepted_count, rejected_count) < MIN_CLASS_SIZE:
        raise DataError(
            f"too few examples: calibration needs at least {MIN_CLASS_SIZE} accepted and "
            f"{MIN_CLASS_SIZE} rejected videos, got {accepted_count} and {rejected_count}"
        )
    groups = index_contents([example.content for example in examples])
    if groups.max() == 0:
        groups = np.arange(len(examples))
    pass_rates = _cross_validate(scores, is_accepted, groups, max_false_reject)
    return GateCalibration(
        examples,
        select_threshold(scores, is_accepted, max_false_reject),
        max_false_reject,
        estimate_auc(scores[is_accepted], scores[~is_accepted]),
        estimate_rate(float(pass_rates[~is_accepted].mean()), rejected_count / VARIANCE_INFLATION),
        estimate_rate(
            float((1 - pass_rates[is_accepted]).mean()), accepted_count / VARIANCE_INFLATION
        ),
    )


def select_threshold(
    scores: FloatArray, is_accepted: Mask, max_false_reject: float | None = None
) -> float:
    """Return the threshold that minimizes the sum of the two error rates.

    With `max_false_reject`, it minimizes the false accepts within that limit instead. It lies
    midway between two adjacent `scores`, and has `MOS_DECIMALS` decimals like them.

    >>> select_threshold(np.array([2.0, 2.5, 3.5, 4.0]), np.array([False, False, True, True]))
    3.0
    """
    # Integers, so that rounding cannot move a threshold across a score.
    units = np.rint(scores * 10**MOS_DECIMALS).astype(int)
    accepted, rejected = np.sort(units[is_accepted]), np.sort(units[~is_accepted])
    levels = np.unique(units)
    candidates = np.append(levels[0], (levels[:-1] + levels[1:] + 1) // 2)
    false_rejects = np.searchsorted(accepted, candidates)
    false_accepts = len(rejected) - np.searchsorted(rejected, candidates)
    if max_false_reject is None:
        costs = false_rejects * max(len(rejected), 1) + false_accepts * max(len(accepted), 1)
    else:
        allowed_count = max(_count_allowed_false_rejects(max_false_reject, len(accepted)), 0)
        costs = false_accepts * (len(accepted) + 1) + false_rejects
        costs = costs[false_rejects <= allowed_count]  # A prefix: `false_rejects` is ascending.
    best_indices = np.flatnonzero(costs == costs.min())
    return float(candidates[best_indices[(len(best_indices) - 1) // 2]] / 10**MOS_DECIMALS)


def _count_allowed_false_rejects(max_rate: float, accepted_count: int) -> int:
    """Return the most false rejects that keep the expected rate on new videos within `max_rate`.

    A threshold that fails k of n examples fails at most (k + 1) / (n + 1) of new videos, on
    average. The result is -1 if even k = 0 exceeds `max_rate`.
    """
    return math.floor(round(max_rate * (accepted_count + 1), 9)) - 1


def _cross_validate(
    scores: FloatArray, is_accepted: Mask, groups: IntArray, max_false_reject: float | None
) -> FloatArray:
    """Return how often each example passes a threshold that was selected without its group."""
    pass_counts = np.zeros(len(scores))
    for seed in range(REPEAT_COUNT):
        for test_mask in split_into_folds(groups, FOLD_COUNT, seed):
            training = scores[~test_mask], is_accepted[~test_mask]
            threshold = select_threshold(*training, max_false_reject)
            pass_counts[test_mask] += scores[test_mask] >= threshold
    return pass_counts / REPEAT_COUNT
