"""Fits one FC -> RMU -> FC module, with its cause head, to all the losses."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from vqa_rmu.model.causes import CAUSES
from vqa_rmu.model.inference import STEADY_STEP_COUNT
from vqa_rmu.model.network import Network
from vqa_rmu.training.network import QualityNetwork
from vqa_rmu.training.pooling import run_cell
from vqa_rmu.training.trainer import optimize_parameters
from weights.recipe.config import QualityConfig
from weights.recipe.quality.batches import TrainingData
from weights.recipe.quality.losses import Objective
from weights.recipe.quality.memory import (
    SCALE_CENTRE,
    compute_pooling_loss,
    draw_quality_sequences,
)
from weights.recipe.quality.qoe import TemporalPoolingModel

OUTPUT_GAIN, MEAN_RATING = 0.97, 3.6
"""Shrinks scores toward the mean. In cross-validation, ratings rose by 0.95 per point of score."""


def fit_network(
    training_data: TrainingData,
    memory: Network,
    pooling: TemporalPoolingModel,
    settings: QualityConfig,
) -> tuple[QualityNetwork, Objective]:
    """Pre-train the first layer under mean pooling, join it to `memory`, and train the whole."""
    sizes = training_data.videos.inputs.shape[-1], settings.width, settings.hidden_size
    module = QualityNetwork("rmu", *sizes, has_gelu=True, cause_count=len(CAUSES))
    objective, head = Objective(training_data, settings.input_noise), nn.Linear(settings.width, 1)

    def sum_losses(losses: dict[str, Tensor]) -> Tensor:
        weights = dict(settings.loss_weights)
        return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()

    def score_by_mean(embedded: Tensor) -> Tensor:
        scores: Tensor = SCALE_CENTRE + head(embedded.mean(dim=0))[:, 0]
        return scores

    def compute_layer_loss() -> Tensor:
        return sum_losses(objective(module.as_network(), score_by_mean)[0])

    def compute_joint_loss() -> Tensor:
        network = module.as_network()
        losses, embedded = objective(network, partial(_score_by_cell, network))
        losses["pooling"] = _splice_clips(network, embedded.detach(), pooling)
        return sum_losses(losses)

    parameters = [*module.parameters(), *head.parameters()]
    optimize_parameters(
        parameters,
        compute_layer_loss,
        settings.layer_schedule,
        no_decay_parameters=objective.parameters(),
    )
    objective.requires_grad_(False)
    module.init_from_scalar_cell(head, memory)
    optimize_parameters(module.parameters(), compute_joint_loss, settings.joint_schedule)
    with torch.no_grad():
        module.output.weight.mul_(OUTPUT_GAIN)
        module.output.bias.mul_(OUTPUT_GAIN).add_((1 - OUTPUT_GAIN) * MEAN_RATING)
    return module, objective


def _score_by_cell(network: Network, embedded: Tensor) -> Tensor:
    """A single second stands for a steady clip."""
    projections = network.project_inputs(embedded)
    step_count = STEADY_STEP_COUNT if len(embedded) == 1 else len(embedded)
    return run_cell(network, projections.expand(step_count, -1, -1))[-1]


def _splice_clips(network: Network, embedded: Tensor, pooling: TemporalPoolingModel) -> Tensor:
    """Return the pooling loss on sequences of the clips whose own scores follow a random course."""
    with torch.no_grad():
        scores, order = _score_by_cell(network, embedded[None]).sort()
    ranks = np.searchsorted(scores.numpy(), draw_quality_sequences()).clip(max=len(scores) - 1)
    spliced = run_cell(network, network.project_inputs(embedded[order])[ranks])
    return compute_pooling_loss(spliced, scores.double().numpy()[ranks], pooling)
