"""The teacher of the default recipe."""

import pytest
import torch
from studies import compute_relative_rmse

from vqa_rmu.training import gaussian_process
from vqa_rmu.training.trainer import use_seed


def test_rows_beyond_the_inducing_points_improve_the_fit(monkeypatch):
    monkeypatch.setattr(gaussian_process, "MAX_INDUCING_POINTS", 40)
    monkeypatch.setattr(gaussian_process, "MAX_TUNING_ROWS", 200)
    with use_seed(0):
        inputs = torch.randn(4000, 2)
        expected = inputs[:, 0].tanh()
        process = gaussian_process.GaussianProcess(inputs, expected + torch.randn(4000))

    # A fit to 40 rows alone gives 0.6.
    assert compute_relative_rmse(process(inputs).numpy(), expected.numpy()) < 0.15
    assert float(process.leave_one_out_errors.std()) == pytest.approx(1, abs=0.05)
