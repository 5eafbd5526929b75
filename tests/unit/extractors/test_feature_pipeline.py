"""The feature pipeline, on constructed frames."""

import weakref
from functools import partial

import numpy as np
import pytest

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.errors import ModelError
from vqa_rmu.extractors.brisque import compute_brisque
from vqa_rmu.extractors.config import PreprocessingConfig
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.video.frame import create_frame


def test_on_sample_receives_the_enlarged_frame_that_each_row_measures():
    config = AnalysisConfig(("brisque",), preprocessing=PreprocessingConfig(enlarge_small=True))
    samples, chroma = [], np.full((90, 160), 128, np.uint8)
    pipeline = FeaturePipeline(config, 4, BoundedExecutor(), on_sample=samples.append)
    for index, luma in enumerate(np.random.default_rng(0).integers(16, 235, (8, 180, 320), "u1")):
        pipeline.add_frame(create_frame(luma, lambda: (chroma, chroma), index / 4))
    pipeline.finish(2.0)
    assert [context.second for context in samples] == [0, 1]
    for context, row in zip(samples, pipeline.rows, strict=True):
        assert context.frame.luma.shape == (360, 640)
        np.testing.assert_array_equal(row[3:], compute_brisque(context))


def test_column_outside_the_feature_sets_is_rejected():
    config = AnalysisConfig(("brisque",), ("motion_amount",))
    with pytest.raises(ModelError, match=r"'motion_amount'.*brisque"):
        FeaturePipeline(config, 25, BoundedExecutor())


def test_drop_chroma_releases_the_decoded_planes():
    luma, chroma = np.zeros((32, 32), np.uint8), np.zeros((16, 16), np.uint8)
    reference, planes = weakref.ref(chroma), (chroma, chroma)
    frame = create_frame(luma, partial(tuple, planes), 0, get_coded_chroma=partial(tuple, planes))
    gray = FrameContext(frame).drop_chroma()
    del chroma, planes, frame
    assert reference() is None
    assert gray.drop_chroma() is gray
