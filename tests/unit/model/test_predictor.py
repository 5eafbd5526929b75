"""Running a model on feature rows."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from vqa_rmu import load_model
from vqa_rmu.model.inference import CHUNK_ROW_COUNT, Predictor
from vqa_rmu.model.network import Network


def create_random_rows(model, row_count):
    """Return raw rows whose values are random knots of the model's normalizer."""
    knots = model.normalizer.knots[: len(model.columns)]
    indices = np.random.default_rng(0).integers(knots.shape[1], size=(row_count, len(knots)))
    return knots[np.arange(len(knots)), indices]


def test_mos_of_a_moving_average_weights_all_steps_equally():
    model = replace(load_model(), horizon_steps=10)
    quality = np.random.default_rng(0).uniform(1, 5, 200)
    appraisal = [quality[0]]
    for step, value in enumerate(quality[1:], 2):
        appraisal.append(appraisal[-1] + (value - appraisal[-1]) / min(step, 10))

    assert model.compute_mos(np.array(appraisal)) == pytest.approx(quality.mean())
    assert model.compute_mos(np.array(appraisal[:7])) == pytest.approx(appraisal[6])


def test_cause_logits_come_from_a_single_pass_of_the_first_layer():
    model = load_model()
    inputs = model.normalizer(create_random_rows(model, CHUNK_ROW_COUNT + 10))
    expected = model.network.predict_causes(model.network.embed_inputs(np, inputs))

    with patch.object(
        Network, "embed_inputs", autospec=True, side_effect=Network.embed_inputs
    ) as embed_inputs:
        encoded = Predictor(model).encode_rows(inputs)

    assert sum(len(call.args[-1]) for call in embed_inputs.call_args_list) == len(inputs)
    np.testing.assert_allclose(encoded.cause_logits, expected, atol=1e-9)
