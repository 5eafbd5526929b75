"""The causes that a record can name, and their selection from logits."""

from collections.abc import Iterable

import numpy as np

from vqa_rmu.model.causes import CAUSES
from vqa_rmu.scoring.record import Cause
from vqa_rmu.types import FloatArray

BLANK_CAUSE = "blank picture"
FREEZE_CAUSE = "judder or freezing"
CAUSE_NAMES = (*CAUSES, BLANK_CAUSE)
"""The causes that a model may predict, and the one that only event detection finds."""


def select_causes(logits: FloatArray, weights: FloatArray | None = None) -> tuple[Cause, ...]:
    """Return the causes whose mean probability is at least 0.5, highest mean logit first.

    Args:
        logits: One row per segment or second, and one column for each of `CAUSE_NAMES`.
        weights: The weight of each row. By default they are equal.
    """
    confidences = np.average(0.5 + 0.5 * np.tanh(logits / 2), axis=0, weights=weights)
    order = np.argsort(-np.average(logits, axis=0, weights=weights))
    return tuple(
        Cause(CAUSE_NAMES[index], round(float(confidences[index]), 2))
        for index in order
        if confidences[index] >= 0.5
    )


def merge_causes(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    """Return one cause per name, at its first position and with its last confidence."""
    return tuple({cause.name: cause for cause in causes}.values())
