"""Pretrains a cell to pool a sequence of scalar scores."""

import torch
from torch import Tensor

from vqa_rmu.model.network import Network
from vqa_rmu.training.network import QualityNetwork
from vqa_rmu.training.trainer import TrainingSchedule, optimize_parameters

SEQUENCE_COUNT = 96
MEAN_LEARNING_RATE = 3e-2
SCORE_STD, MAX_WITHIN_CLIP_STD = 1.2, 0.7
"""Of the synthetic scores, in standard deviations of the ratings."""


def run_cell(network: Network, projections: Tensor) -> Tensor:
    """Return the score after each step of `projections`, which is (steps, ..., gates)."""
    states = network.unroll_cell(torch, projections)
    scores: Tensor = network.predict_scores(torch.stack([state[0] for state in states]))
    return scores


def create_scalar_cell(cell: str, hidden_size: int) -> QualityNetwork:
    """Return a module whose cell has one input. Its first layer is not used."""
    module = QualityNetwork(cell, 1, 1, hidden_size, has_gelu=False)
    module.b.data[:hidden_size].normal_(0, 0.3)  # Biases let some units count the steps.
    return module


def pretrain_running_mean(
    cell: str, hidden_size: int, step_count: int, update_count: int
) -> Network:
    """Return a scalar cell that outputs the mean of its inputs so far, for `step_count` steps.

    No fixed linear filter does so at every length: one that suits a single step overweights the
    last step of a longer sequence.
    """
    module = create_scalar_cell(cell, hidden_size)
    lengths = torch.arange(1, step_count + 1)[:, None]

    def compute_loss() -> Tensor:
        deviations = torch.rand(SEQUENCE_COUNT) * torch.randn(step_count, SEQUENCE_COUNT)
        scores = SCORE_STD * torch.randn(SEQUENCE_COUNT) + MAX_WITHIN_CLIP_STD * deviations
        network = module.as_network()
        pooled = run_cell(network, network.project_inputs(scores[..., None]))
        return (pooled - scores.cumsum(0) / lengths).square().mean()

    schedule = TrainingSchedule(1, update_count, MEAN_LEARNING_RATE)
    optimize_parameters(module.parameters(), compute_loss, schedule)
    return module.export_network()
