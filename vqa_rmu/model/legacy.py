"""Support for the model formats of earlier releases, so that stored models keep their scores.

Format 1 has no checksum, and a single `trim` flag for all frame preprocessing. Formats 1 and 2
predict causes with a separate network; format 2 needs no other upgrade.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vqa_rmu.model.model import Model
from vqa_rmu.model.network import gelu
from vqa_rmu.types import FloatArray

_TRIM_KEYS = ("cut_bars", "skip_blanks", "landscape", "thin_motion", "whole_seconds")
"""The stored preprocessing keys that the `trim` flag of format 1 controls."""
_DAMPING_THRESHOLD = 0.62
"""Format 2 lowers the cause logits of a row that scores above this fraction of the scale."""
_DAMPING_SLOPE = 30.0


def upgrade_format_1_header(
    header: Mapping[str, Any], tensors: Mapping[str, FloatArray]
) -> dict[str, Any]:
    """Return a format 1 `header` with the keys of the current format added.

    Raises:
        ValueError: The file is corrupt.
    """
    # This tensor is stored last, so it reveals a zeroed file tail in the absence of a checksum.
    if (tensors["normaliser/mixing"].diagonal() < 1e-9).any():
        raise ValueError("tensor 'normaliser/mixing' has a zero on its diagonal")
    if not isinstance(trim := header["trim"], bool):
        raise ValueError(f"invalid header value trim={trim!r:.60}")
    return {
        **header,
        "frames": dict.fromkeys(_TRIM_KEYS, trim),
        "reads": "video" if header["feature_sets"] else "traces",
        "mirrored": False,
        "follows_account": False,
    }


def compute_format_2_cause_logits(
    model: Model, inputs: FloatArray, quality: FloatArray
) -> FloatArray:
    """Run the separate cause network on normalized `inputs`, damped by each row's `quality`."""
    weights = model.legacy_cause_weights
    low, high = model.scale
    hidden = gelu(np, inputs @ weights["hidden.weight"] + weights["hidden.bias"])
    damping = _DAMPING_SLOPE * ((quality - low) / (high - low) - _DAMPING_THRESHOLD).clip(min=0)
    logits: FloatArray = hidden @ weights["output.weight"] + weights["output.bias"]
    return np.asarray(logits - damping[:, None])
