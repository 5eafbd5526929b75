"""V-BLIINDS (Saad, Bovik and Charrier, 2014): NIQE, and statistics of frame differences."""

from collections.abc import Sequence, Set
from itertools import pairwise

import numpy as np

from vqa_rmu.extractors.base import FeatureExtractor, FeatureGroup, create_sampled_frame_group
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.vbliinds import niqe, temporal
from vqa_rmu.extractors.windows import Triple, WindowExtractor, stack_results
from vqa_rmu.types import FloatArray


def _measure_triple(*triple: FrameContext) -> FloatArray:
    return np.array([temporal.measure_pair(a.luma, b.luma) for a, b in pairwise(triple)])


def _pool_triples(triples: Sequence[Triple]) -> FloatArray:
    return temporal.pool_pairs(np.concatenate(stack_results(triples)))


def _create_temporal_extractor(_: Set[str], executor: BoundedExecutor) -> FeatureExtractor:
    return WindowExtractor(_measure_triple, _pool_triples, executor)


COLUMNS = niqe.COLUMNS + temporal.COLUMNS
GROUPS = (
    create_sampled_frame_group(niqe.COLUMNS, niqe.measure_niqe),
    FeatureGroup(temporal.COLUMNS, _create_temporal_extractor),
)
