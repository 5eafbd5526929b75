"""VIDEVAL's single-frame features."""

import numpy as np
from media import create_natural_frames, split_planes

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.videval.spatial import measure_edges
from vqa_rmu.video.frame import create_frame


def test_edge_features_do_not_depend_on_memory_alignment():
    luma = split_planes(create_natural_frames(1, (500, 500))[0])[0]
    padding, results = [], set()
    for size in np.random.default_rng(0).integers(100, 100_000, 12):
        padding.append(np.empty(size, np.uint8))
        frame = create_frame(luma[:150, :150].copy(), None, 0)
        results.add(tuple(measure_edges(FrameContext(frame))))
    assert len(results) == 1
