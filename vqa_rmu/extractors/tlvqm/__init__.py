"""TLVQM (Korhonen, 2019): 45 motion features, and 30 spatial features of one frame per second."""

from collections.abc import Callable, Sequence, Set
from functools import partial

import numpy as np

from vqa_rmu.extractors.base import FeatureExtractor, FeatureGroup
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.imaging.statistics import compute_correlation, compute_sample_sd
from vqa_rmu.extractors.tlvqm.motion import DETAIL_NAMES, MOTION_NAMES, measure_triple
from vqa_rmu.extractors.windows import Triple, WindowExtractor, stack_results
from vqa_rmu.types import FloatArray

MOTION_COLUMNS = (
    *MOTION_NAMES,
    *(f"{name}_sd" for name in MOTION_NAMES),
    "motion_detail_correlation",
)
SPATIAL_COLUMNS = (
    *("gradient_mean", "gradient_spread", "gradient_centre_offset", "gradient_radial_spread"),
    *("bright_area", "bright_region_size", "dark_area", "dark_region_size"),
    *("speckle_density", "speckle_strength", "speckle_strength_spread"),
    *("grid_strength", "grid_period", "grid_peak_count", "tone_darkness", "tone_lightness"),
    *("chroma_level", "chroma_spread"),
    *("spectrum_mirroring", "spectrum_high_ratio", "spectrum_axis_balance"),
    *("edge_persistence_long", "edge_persistence_mid", "edge_persistence_short"),
    *("edge_crest_distance", "edge_trough_distance", "crisp_tile_share", "soft_tile_share"),
    *("crisp_tile_contrast", "soft_tile_contrast"),
)
COLUMNS = MOTION_COLUMNS + SPATIAL_COLUMNS
_COLUMNS_NEEDING_DETAIL = {
    *DETAIL_NAMES,
    *(f"{name}_sd" for name in DETAIL_NAMES),
    "motion_detail_correlation",
    *SPATIAL_COLUMNS,
}


def _pool_motion(values: FloatArray) -> FloatArray:
    detail_ratios = values[:, MOTION_NAMES.index("fine_detail_ratio")]
    correlation = compute_correlation(values[:, 0], detail_ratios)
    published = values[:, : len(MOTION_NAMES)]
    return np.concatenate([published.mean(axis=0), compute_sample_sd(published), [correlation]])


def _pool_motion_only(triples: Sequence[Triple]) -> FloatArray:
    return np.concatenate([_pool_motion(stack_results(triples)), np.zeros(len(SPATIAL_COLUMNS))])


class _RepresentativeFramePooler:
    """Pools the motion features, and measures the middle frame of the most typical triple.

    Triples that are close to the previous window's selection are excluded.
    """

    def __init__(self) -> None:
        self._triples_since_selection = 5

    def __call__(self, triples: Sequence[Triple]) -> Callable[[], FloatArray]:
        # Imported here because its dependencies load slowly.
        from vqa_rmu.extractors.tlvqm.spatial import measure_spatial_features

        values = stack_results(triples)
        first = max(min(5, len(triples) - 2) - self._triples_since_selection, 0)
        distances = np.abs(values[first:] - values[first:].mean(axis=0)).sum(axis=1)
        selected = first + int(distances.argmin())
        self._triples_since_selection = len(triples) - 1 - selected
        frames = [triples[selected].middle_frame]

        def compute_row() -> FloatArray:
            frame = frames.pop()  # Releases the frame: the future keeps this closure alive.
            assert frame is not None
            spatial_values = measure_spatial_features(FrameContext(frame))
            return np.concatenate([_pool_motion(values), spatial_values])

        return compute_row


def _create_extractor(requested: Set[str], executor: BoundedExecutor) -> FeatureExtractor:
    with_detail = not requested.isdisjoint(_COLUMNS_NEEDING_DETAIL)
    measure = partial(measure_triple, with_detail=with_detail)
    if requested.isdisjoint(SPATIAL_COLUMNS):
        return WindowExtractor(
            measure, _pool_motion_only, executor, allow_skipping=True, luma_only=not with_detail
        )
    return WindowExtractor(measure, _RepresentativeFramePooler(), executor, keep_frames=True)


GROUPS = (FeatureGroup(COLUMNS, _create_extractor),)
