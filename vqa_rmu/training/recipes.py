"""The base class of training recipes, and the paper's recipe."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from vqa_rmu.training.config import TrainingConfig
from vqa_rmu.training.network import MAX_BPTT_STEPS, QualityNetwork
from vqa_rmu.training.ranking import compute_ranking_loss
from vqa_rmu.training.sequences import SequenceBatch
from vqa_rmu.training.trainer import TrainingSchedule

STEP_BUDGET = 60_000
"""Limits updates times sequence steps, so that long sequences also train in minutes."""


class Recipe(ABC):
    """An initialized network, a loss function and a schedule for the training `data`."""

    network: QualityNetwork
    schedule: TrainingSchedule
    leave_one_out_errors: Tensor | None = None
    """The error on each standardized rating, if the recipe gets these at no extra cost."""

    def __init__(self, data: SequenceBatch) -> None:
        self.data = data

    @abstractmethod
    def compute_loss(self) -> Tensor:
        """Return the loss on a new random batch."""

    def _prepare_inputs(self, batch: SequenceBatch) -> Tensor:
        return batch.pad_inputs()

    def _compute_rating_loss(self, batch_size: int, dropout: float = 0.0) -> Tensor:
        """Return the MSE of `batch_size` ratings, or the ranking loss of as many preferences."""
        if (pairs := self.data.pairs) is not None:
            indices = pairs[torch.randint(len(pairs), (batch_size,), device=pairs.device)]
            batch = self.data[indices.flatten()]
            scores = self.network(self._prepare_inputs(batch), batch.lengths, dropout)
            return compute_ranking_loss(scores.view(-1, 2))
        batch = self.data.sample_without_replacement(batch_size)
        return mse_loss(self.network(batch.pad_inputs(), batch.lengths, dropout), batch.ratings)

    def _limit_epoch_count(
        self, max_epoch_count: int, updates_per_epoch: int, step_budget: int = STEP_BUDGET
    ) -> int:
        """Return the number of epochs that fit in `step_budget`, from 2 to `max_epoch_count`."""
        step_count = min(int(self.data.lengths.max()), MAX_BPTT_STEPS)
        return max(min(max_epoch_count, step_budget // (updates_per_epoch * step_count)), 2)


class PaperRecipe(Recipe):
    """A linear first layer with dropout, and MSE on the final state at a constant learning rate."""

    BATCH_SIZE = 16
    LEARNING_RATE = 3e-4
    DROPOUT = 0.5
    MAX_EPOCH_COUNT = 400

    def __init__(self, data: SequenceBatch, config: TrainingConfig) -> None:
        super().__init__(data)
        hidden_size = config.hidden or (1 if data.is_trace else 32)
        width = config.width or (hidden_size if data.is_trace else 128)
        self.network = QualityNetwork(
            config.cell, data.rows.shape[1], width, hidden_size, has_gelu=False
        )
        if hidden_size == width == 1:
            self.network.init_paper_weights(config.minus)
        self.network.to(data.rows)
        update_count = math.ceil(len(data) / self.BATCH_SIZE)
        step_budget = STEP_BUDGET * (3 if data.is_trace else 8)
        self.schedule = TrainingSchedule(
            config.epochs
            or self._limit_epoch_count(self.MAX_EPOCH_COUNT, update_count, step_budget),
            update_count,
            self.LEARNING_RATE,
            has_cosine_decay=False,
            early_stopping_epochs=max(600 // update_count, 10),
        )

    def compute_loss(self) -> Tensor:
        return self._compute_rating_loss(self.BATCH_SIZE, self.DROPOUT)
