"""Pre-trains an RMU to pool each second's quality as the viewers of the QoE studies do.

The sequences are synthetic and model-labelled, by a `TemporalPoolingModel` fitted to those viewers.
"""

import numpy as np
import torch
from torch import Tensor

from vqa_rmu.model.network import Network
from vqa_rmu.training.pooling import create_scalar_cell, run_cell
from vqa_rmu.training.trainer import optimize_parameters, use_seed
from vqa_rmu.types import FloatArray
from weights.recipe.config import Config
from weights.recipe.quality.qoe import TemporalPoolingModel, fit_median_model

SCALE_CENTRE, QUALITY_RANGE = 3.0, (0.8, 5.1)
SEQUENCE_COUNT = 96


def draw_quality_sequences() -> FloatArray:
    """Return (steps, sequences) of steady quality with jumps, dips and drift. Some are constant."""
    rng = np.random.default_rng(int(torch.randint(1 << 31, ())))
    # The longest are rare and slow, but without them the score drifts over minutes.
    shape = rng.choice([12, 30, 90, 400], p=[0.57, 0.34, 0.07, 0.02]), SEQUENCE_COUNT
    jump_rate = rng.choice([0, 0.03, 0.1, 0.3], SEQUENCE_COUNT)
    jump_counts = (rng.random(shape) < jump_rate).cumsum(axis=0)
    indices = np.where(rng.random(SEQUENCE_COUNT) < 0.5, jump_counts % 2, jump_counts)
    quality = np.take_along_axis(rng.uniform(*QUALITY_RANGE, (shape[0] + 1, shape[1])), indices, 0)
    noise_sd = rng.choice([0, 0.1, 0.25], SEQUENCE_COUNT) * (jump_rate > 0)
    quality += noise_sd * (rng.standard_normal(shape) + 0.3 * rng.standard_normal(shape).cumsum(0))
    return quality.clip(*QUALITY_RANGE)


def compute_pooling_loss(
    scores: Tensor, quality: FloatArray, pooling: TemporalPoolingModel
) -> Tensor:
    """Return the RMS error. Constant sequences weigh most: they must score alike at any length."""
    errors = scores - scores.new_tensor(pooling.pool_quality(quality))
    return (
        (errors.square() * scores.new_tensor(1 + 4.0 * (np.ptp(quality, axis=0) == 0)))
        .mean()
        .sqrt()
    )


def pretrain_memory(config: Config) -> tuple[Network, TemporalPoolingModel]:
    """Return a network whose cell reads `quality - SCALE_CENTRE`, and the model that it follows."""
    settings, pooling = config.quality, fit_median_model()
    with use_seed(config.seed):
        module = create_scalar_cell("rmu", settings.hidden_size)
        module.output.bias.data += SCALE_CENTRE

        def compute_loss() -> Tensor:
            quality, network = draw_quality_sequences(), module.as_network()
            projections = network.project_inputs(
                torch.tensor(quality - SCALE_CENTRE).float()[..., None]
            )
            return compute_pooling_loss(run_cell(network, projections), quality, pooling)

        optimize_parameters(module.parameters(), compute_loss, settings.memory_schedule)
    return module.export_network(), pooling
