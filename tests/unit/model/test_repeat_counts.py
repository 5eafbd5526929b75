"""Prediction from run-length encoded feature rows, which long timestamp gaps produce."""

import numpy as np
import pytest

import vqa_rmu
from vqa_rmu.model.inference import Predictor


def test_repeat_counts_are_equivalent_to_repeated_rows():
    model = vqa_rmu.load_model()
    predictor, repeat_counts = Predictor(model), np.array([1, 2000, 3, 40])
    rows = model.normalizer.knots[: len(model.columns), [5, 25, 10, 20]].T
    actual = predictor.predict_sequence(rows, repeat_counts)
    expected = predictor.predict_sequence(rows.repeat(repeat_counts, axis=0))
    assert actual.appraisal == pytest.approx(expected.appraisal, abs=1e-4)
    assert actual.quality.repeat(repeat_counts) == pytest.approx(expected.quality)
