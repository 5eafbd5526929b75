"""The `presentation` feature set: judder, flicker, shake, stillness and upscaling."""

import numpy as np

from vqa_rmu.extractors.base import create_sampled_frame_group
from vqa_rmu.extractors.presentation import judder, steadiness

COLUMNS = ("judder", *steadiness.COLUMNS, "enlargement_factor")
GROUPS = (
    judder.FEATURE_GROUP,
    steadiness.FEATURE_GROUP,
    create_sampled_frame_group(
        ["enlargement_factor"], lambda context: np.array([context.enlargement])
    ),
)
