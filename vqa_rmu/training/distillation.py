"""The default recipe: a teacher is fitted to the ratings, and labels augmented sequences.

The first layer is pretrained to score a single step. The cell is initialized to average
that score. The whole network then trains on the teacher's sequences and the rated ones together.
For preferences, the ratings are latent scores, and the loss includes the ranking loss.
"""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pad

from vqa_rmu.training.config import TrainingConfig
from vqa_rmu.training.gaussian_process import GaussianProcess, jitter_rows
from vqa_rmu.training.network import QualityNetwork, fit_ridge_regression
from vqa_rmu.training.pooling import pretrain_running_mean
from vqa_rmu.training.recipes import Recipe
from vqa_rmu.training.sequences import SequenceBatch
from vqa_rmu.training.trainer import TrainingSchedule, optimize_parameters

BATCH_SIZE = 128
HIDDEN_SIZE = 16
LEARNING_RATE = 2e-3
PAIR_BATCH_SIZE = 32
RANKING_LOSS_WEIGHT = 0.1


class Distillation(Recipe):
    """The student's side of distillation. A subclass supplies the teacher and the augmentation.

    Each batch has `rated_count` rated sequences; the rest are labeled by the teacher.
    """

    WIDTH: int
    PRETRAINING_UPDATE_COUNT: int
    MAX_EPOCH_COUNT: int
    TIME_CONSTANT_RATIO: float
    """The longest initial time constant, relative to the longest sequence."""

    def __init__(self, data: SequenceBatch, config: TrainingConfig, rated_count: int) -> None:
        super().__init__(data)
        self._rated_count = rated_count
        width, hidden_size = config.width or self.WIDTH, config.hidden or HIDDEN_SIZE
        self.network = QualityNetwork(
            config.cell, data.rows.shape[1], width, hidden_size, has_gelu=True
        ).to(data.rows)
        self._init_cell(self._pretrain_first_layer())
        update_count = max(len(data) // BATCH_SIZE, 20)
        self.schedule = TrainingSchedule(
            config.epochs or self._limit_epoch_count(self.MAX_EPOCH_COUNT, update_count),
            update_count,
            LEARNING_RATE,
            early_stopping_epochs=10,
            has_relative_rate=True,
        )

    def compute_loss(self) -> Tensor:
        hidden, targets = self._sample_hidden_states(batch_count=1)
        loss = mse_loss(self.network.output(hidden)[:, 0], targets)
        if self.data.pairs is None:
            return loss
        return loss + RANKING_LOSS_WEIGHT * self._compute_rating_loss(PAIR_BATCH_SIZE)

    @abstractmethod
    def _label_rows(self, rows: Tensor) -> Tensor:
        """Return the teacher's score for a constant sequence of each row."""

    @abstractmethod
    def _augment_batch(self, batch: SequenceBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return augmented inputs, their lengths, and the teacher's scores for them."""

    @torch.no_grad()
    def _init_cell(self, head: nn.Linear) -> None:
        """Initialize the cell and the output layer to pool the score that `head` gives a step."""
        max_time_constant = self.TIME_CONSTANT_RATIO * int(self.data.lengths.max())
        self.network.init_moving_averages(head, max_time_constant)
        self.network.output = fit_ridge_regression(*self._sample_hidden_states(batch_count=4))

    def _sample_hidden_states(self, batch_count: int) -> tuple[Tensor, Tensor]:
        """Return the final hidden states and the targets of random rated and augmented inputs."""
        rated = self.data.sample_with_replacement(batch_count * self._rated_count)
        sources = self.data.sample_with_replacement(batch_count * BATCH_SIZE - len(rated))
        augmented_inputs, augmented_lengths, teacher_scores = self._augment_batch(sources)
        parts = self._prepare_inputs(rated), augmented_inputs
        step_count = max(map(len, parts))
        inputs = torch.cat(
            [pad(part, (0, 0, 0, 0, 0, step_count - len(part))) for part in parts], 1
        )
        lengths = torch.cat([rated.lengths, augmented_lengths])
        targets = torch.cat([rated.ratings, teacher_scores])
        return self.network.compute_final_hidden(inputs, lengths), targets

    def _pretrain_first_layer(self) -> nn.Linear:
        """Train the first layer on the teacher's row labels, and return its temporary head."""
        head = nn.Linear(self.network.input.out_features, 1).to(self.data.rows)
        # The exact GELU is within 0.0005 of the network's approximation, and up to 5x faster.
        layers = nn.Sequential(self.network.input, nn.GELU(), head)
        update_count = max(self.PRETRAINING_UPDATE_COUNT, len(self.data) // 10)
        inputs = jitter_rows(self.data.compute_means(), 40 * update_count)
        labels = self._label_rows(inputs)

        def compute_loss() -> Tensor:
            indices = torch.randint(len(inputs), (256,), device=inputs.device)
            return mse_loss(layers(inputs[indices])[:, 0], labels[indices])

        schedule = TrainingSchedule(1, update_count, 8e-3, weight_decay=0.05)
        optimize_parameters(layers.parameters(), compute_loss, schedule)
        return head


class FeatureDistillation(Distillation):
    """For many inputs with little temporal structure: a Gaussian process on each video's mean."""

    WIDTH = 192
    PRETRAINING_UPDATE_COUNT = 1500
    MAX_EPOCH_COUNT = 15
    TIME_CONSTANT_RATIO = 0.4  # Short, so that the state converges within a clip.
    WITHIN_CLIP_STD = 0.25
    """The typical deviation of a second's inputs from its clip's mean. It is added to single-row
    clips, because the RMU's max would be biased by variation that it had not been trained on."""
    MAX_RUNNING_MEAN_STEPS = 32
    """A cell learns a running mean of this many steps quickly. Longer clips use moving averages."""

    def __init__(self, data: SequenceBatch, config: TrainingConfig) -> None:
        self._means = data.compute_means()
        self._teacher = GaussianProcess(self._means, data.ratings)
        self.leave_one_out_errors = self._teacher.leave_one_out_errors
        super().__init__(data, config, rated_count=min(max(len(data) // 100, 2), 96))

    def _label_rows(self, rows: Tensor) -> Tensor:
        return self._teacher(rows)

    def _init_cell(self, head: nn.Linear) -> None:
        row_count, network = int(self.data.row_counts.max()), self.network
        if not 1 < row_count <= self.MAX_RUNNING_MEAN_STEPS:
            super()._init_cell(head)
            return
        # Steps past the longest clip keep the score of a longer video from drifting.
        step_count, update_count = row_count + 10, self.PRETRAINING_UPDATE_COUNT // 4
        scalar_cell = pretrain_running_mean(network.cell, len(network.W), step_count, update_count)
        network.init_from_scalar_cell(head, scalar_cell)

    def _prepare_inputs(self, batch: SequenceBatch) -> Tensor:
        inputs = batch.pad_inputs()
        noise_std = self.WITHIN_CLIP_STD * (batch.row_counts == 1)[:, None]
        return inputs + noise_std * torch.randn_like(inputs)

    def _augment_batch(self, batch: SequenceBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Truncate each sequence at random, and shift it to a jittered mean."""
        inputs = self._prepare_inputs(batch)
        new_means = jitter_rows(self._means, len(batch))
        random_lengths = (batch.lengths * 1.4 * torch.rand_like(batch.ratings) + 1).long()
        lengths = random_lengths.minimum(batch.lengths)
        shifted = inputs + new_means - _compute_weighted_means(inputs, lengths)
        return shifted, lengths, self._teacher(new_means)


class TraceDistillation(Distillation):
    """For few inputs with rich temporal structure: ridge regression on recency-weighted means."""

    WIDTH = 16
    PRETRAINING_UPDATE_COUNT = 200
    MAX_EPOCH_COUNT = 20
    TIME_CONSTANT_RATIO = 2.0
    RECENCIES = (0.0, 2.0, 5.0)

    def __init__(self, data: SequenceBatch, config: TrainingConfig) -> None:
        self._median_length = data.lengths.median()
        summaries = self._summarize_sequences(data.pad_inputs(), data.lengths)
        self._teacher = fit_ridge_regression(summaries, data.ratings).requires_grad_(False)
        # Below about 100 ratings, the teacher's residuals are mostly noise, so ratings count less.
        super().__init__(data, config, rated_count=min(max(len(data) - 70, 40), 96))

    def _label_rows(self, rows: Tensor) -> Tensor:
        return self._teacher.forward(pad(rows.repeat(1, len(self.RECENCIES)), (0, 1)))[:, 0]

    def _augment_batch(self, batch: SequenceBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Stretch each sequence in time by up to about 20%, and mix it with another."""
        stretch = (0.4 * torch.rand_like(batch.ratings) - 0.2).exp()
        lengths = (batch.lengths * stretch).long() + 1
        base = batch.pad_inputs(lengths)
        other = batch.sample_without_replacement(len(batch)).pad_inputs(lengths)
        inputs = base + 0.3 * torch.randn_like(stretch)[:, None] * (other - base)
        return inputs, lengths, self._teacher(self._summarize_sequences(inputs, lengths))[:, 0]

    def _summarize_sequences(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Return the teacher's inputs. They include the length, since stalls extend a session."""
        means = [_compute_weighted_means(inputs, lengths, recency) for recency in self.RECENCIES]
        return torch.column_stack([*means, (lengths / self._median_length).log()])


def _compute_weighted_means(inputs: Tensor, lengths: Tensor, recency: float = 0.0) -> Tensor:
    """Average over time. `recency` is the log ratio of the last step's weight to the first's."""
    position = (torch.arange(len(inputs), device=inputs.device)[:, None] + 0.5) / lengths
    weights = (recency * position.clamp(max=1)).exp() * (position < 1)
    return torch.einsum("tb,tbi->bi", weights / weights.sum(dim=0), inputs)
