"""VIDEVAL (Tu et al., 2021): 60 features selected from five earlier sets."""

from collections.abc import Sequence, Set

from vqa_rmu.extractors import brisque, tlvqm
from vqa_rmu.extractors.base import FeatureExtractor, FeatureGroup, create_sampled_frame_group
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.imaging.statistics import compute_sample_sd
from vqa_rmu.extractors.videval import fixed_frame, spatial
from vqa_rmu.extractors.windows import Triple, WindowExtractor, stack_results
from vqa_rmu.types import FloatArray

VARIATION_COLUMNS = tuple(f"{name}_sd" for name in spatial.VARIATION_NAMES)
COLUMNS = (
    *("full_vertical_left_variance", "half_horizontal_left_variance", "half_diagonal_shape"),
    *(*spatial.GMLOG_COLUMNS, *spatial.EDGE_COLUMNS, *spatial.LUMA_COLUMNS),
    *(*spatial.CHROMA_COLUMNS, *spatial.SHORT_CONE_COLUMNS),
    *("motion_amount", "coherent_speed_spread", "edge_variation", "acceleration_mean"),
    "frame_change",
    *VARIATION_COLUMNS,
    *("coherent_speed_spread_sd", "vertical_drift_sd", "still_area_change_spread_sd"),
    *fixed_frame.COLUMNS,
)


def _pool_variation(triples: Sequence[Triple]) -> FloatArray:
    return compute_sample_sd(stack_results(triples))


def _create_variation_extractor(_: Set[str], executor: BoundedExecutor) -> FeatureExtractor:
    return WindowExtractor(spatial.measure_variation_inputs, _pool_variation, executor)


GROUPS = (
    *brisque.GROUPS,
    *tlvqm.GROUPS,
    fixed_frame.FEATURE_GROUP,
    create_sampled_frame_group(spatial.GMLOG_COLUMNS, spatial.measure_gmlog),
    create_sampled_frame_group(spatial.EDGE_COLUMNS, spatial.measure_edges),
    create_sampled_frame_group(spatial.LUMA_COLUMNS, spatial.measure_luma),
    create_sampled_frame_group(spatial.CHROMA_COLUMNS, spatial.measure_chroma),
    create_sampled_frame_group(spatial.SHORT_CONE_COLUMNS, spatial.measure_short_cone),
    FeatureGroup(VARIATION_COLUMNS, _create_variation_extractor),
)
