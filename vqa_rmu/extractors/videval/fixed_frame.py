"""Six TLVQM spatial features as VIDEVAL publishes them: on fixed frames, with no gradient mask."""

from collections.abc import Set
from functools import partial

import numpy as np

from vqa_rmu.extractors.base import FeatureExtractor, FeatureGroup, SampledFrameExtractor
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.imaging.color import compute_rgb, convert_rgb_to_lab
from vqa_rmu.extractors.tlvqm.activity import compute_activity, compute_mean_and_sd
from vqa_rmu.extractors.tlvqm.persistence import measure_edge_persistence
from vqa_rmu.types import FloatArray

COLUMNS = (
    *("fixed_gradient_mean", "fixed_gradient_spread", "fixed_chroma_level"),
    *("fixed_edge_persistence_long", "fixed_edge_persistence_short", "fixed_soft_tile_contrast"),
)


def _measure_frame(context: FrameContext, *, with_persistence: bool) -> FloatArray:
    """The last three columns take half of the time, and are 0 unless `with_persistence` is set."""
    activity = compute_activity(convert_rgb_to_lab(compute_rgb(context)))
    long = short = soft_contrast = 0.0
    if with_persistence:
        long, _, short, *_, soft_contrast = measure_edge_persistence(activity.gradient)
    mean, sd = compute_mean_and_sd(activity.gradient)
    return np.array([mean, sd, activity.chroma_level, long, short, soft_contrast])


def _create_extractor(requested: Set[str], executor: BoundedExecutor) -> FeatureExtractor:
    measure = partial(_measure_frame, with_persistence=not requested.isdisjoint(COLUMNS[3:]))
    return SampledFrameExtractor(measure, executor)


FEATURE_GROUP = FeatureGroup(COLUMNS, _create_extractor)
