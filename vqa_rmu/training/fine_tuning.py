"""Fine-tuning: fit the user's ratings, and preserve the base model's scores elsewhere."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from vqa_rmu.data.scales import Scale, rescale_values
from vqa_rmu.model.inference import STEADY_STEP_COUNT
from vqa_rmu.model.model import Model
from vqa_rmu.training.config import TrainingConfig
from vqa_rmu.training.network import QualityNetwork, fit_ridge_regression
from vqa_rmu.training.recipes import Recipe
from vqa_rmu.training.sequences import SequenceBatch
from vqa_rmu.training.trainer import TrainingSchedule

BATCH_SIZE = 32
ANCHOR_BATCH_SIZE = 64
LEARNING_RATE = 2e-3
MAX_EPOCH_COUNT = 60
SLOPE_PRIOR = 0.25
"""The prior on the score map's slope has the weight of one rating at this fraction of the scale
from the mean, so that a few ratings of similar videos cannot flatten the map."""
MIN_SLOPE = 0.25
"""Relative to the ratio of the two scales. It keeps the score map increasing."""
EQUIVALENT_RATING_COUNT = 40
"""Inside the rated range, the anchors have the weight of this many ratings."""
CAUSE_LOSS_WEIGHT = 0.05


class ScoreMap:
    """An increasing, piecewise linear map from the base model's scores to the user's scale.

    It is a regression line over the range of rated scores, joined to the ends of the scale.

    Args:
        scores: The base model's scores for the rated items.
        ratings: The ratings of those items.
        source: The base model's scale.
        target: The user's scale, in the units of `ratings`.
    """

    def __init__(self, scores: Tensor, ratings: Tensor, source: Scale, target: Scale) -> None:
        width = source[1] - source[0]
        ratio = (target[1] - target[0]) / width
        centered = scores - scores.mean()
        prior_weight = (SLOPE_PRIOR * width) ** 2
        slope = (centered @ ratings + prior_weight * ratio) / (centered @ centered + prior_weight)
        extremes = torch.stack(scores.aminmax())
        fitted = ratings.mean() + slope.clamp(min=MIN_SLOPE * ratio) * (extremes - scores.mean())
        self.rated_range = min_score, max_score = extremes.tolist()
        min_fitted, max_fitted = fitted.tolist()
        source_low, source_high = min(source[0], min_score), max(source[1], max_score)
        target_low = min(target[0], min_fitted - MIN_SLOPE * ratio * (min_score - source_low))
        target_high = max(target[1], max_fitted + MIN_SLOPE * ratio * (source_high - max_score))
        # Unclipped scores can leave the scale, where the slope is the ratio of the two scales.
        self._knots, self._values = zip(
            (source_low - width, target_low - ratio * width),
            (source_low, target_low),
            (min_score, min_fitted),
            (max_score, max_fitted),
            (source_high, target_high),
            (source_high + width, target_high + ratio * width),
            strict=True,
        )

    def __call__(self, scores: Tensor) -> Tensor:
        return scores.new_tensor(np.interp(scores.cpu().numpy(), self._knots, self._values))


class FineTuning(Recipe):
    """Trains every weight on the ratings or preferences, and on anchors that the base model labels.

    `scale` is the user's rating scale, in the units of `data.ratings`.
    """

    def __init__(
        self, data: SequenceBatch, config: TrainingConfig, base_model: Model, scale: Scale
    ) -> None:
        super().__init__(data)
        self.network = QualityNetwork.from_network(base_model.network).to(data.rows)
        self._teacher = QualityNetwork.from_network(base_model.network).to(data.rows)
        self._teacher.requires_grad_(False)
        # Normalized inputs have unit variance, so noise serves if the model stores no anchors.
        self._anchors = torch.randn(2048, data.rows.shape[1]).to(data.rows)
        if base_model.anchors.size:
            self._anchors = data.rows.new_tensor(base_model.anchors)
        sample = data.sample_without_replacement(512)
        scores = self._teacher(sample.pad_inputs(), sample.lengths)
        ratings = sample.ratings
        if data.pairs is not None:  # Preferences have no scale, so the base model's is kept.
            base_scores = scores.cpu().numpy()
            ratings = scores.new_tensor(rescale_values(base_scores, base_model.scale, scale))
        self._score_map = ScoreMap(scores, ratings, base_model.scale, scale)
        anchor_scores = self._teacher(*self._sample_anchors(len(sample)))
        self._rescale_output(torch.cat([scores, anchor_scores]))
        update_count = max(math.ceil(len(data) / BATCH_SIZE), 5)
        self.schedule = TrainingSchedule(
            config.epochs or self._limit_epoch_count(MAX_EPOCH_COUNT, update_count),
            update_count,
            LEARNING_RATE,
            early_stopping_epochs=15,
            has_relative_rate=True,
        )

    def compute_loss(self) -> Tensor:
        inputs, lengths = self._sample_anchors(ANCHOR_BATCH_SIZE)
        scores = self._teacher(inputs, lengths)
        min_score, max_score = self._score_map.rated_range
        in_range_weight = min(EQUIVALENT_RATING_COUNT / len(self.data), 1)
        weights = torch.where((scores > min_score) & (scores < max_score), in_range_weight, 1)
        errors = self.network(inputs, lengths) - self._score_map(scores)
        loss: Tensor = self._compute_rating_loss(BATCH_SIZE) + (weights * errors**2).mean()
        if self.network.cause is None:
            return loss
        student_logits, teacher_logits = (
            network.predict_causes(network.embed_inputs(torch, inputs[0]))
            for network in (self.network.as_network(), self._teacher.as_network())
        )
        return loss + CAUSE_LOSS_WEIGHT * mse_loss(student_logits, teacher_logits)

    @torch.no_grad()
    def _rescale_output(self, scores: Tensor) -> None:
        """Fold a linear approximation of the score map, fitted at `scores`, into the output."""
        linear_map = fit_ridge_regression(scores[:, None], self._score_map(scores))
        self.network.output.weight.mul_(linear_map.weight)
        self.network.output.bias.copy_(linear_map(self.network.output.bias))

    def _sample_anchors(self, count: int) -> tuple[Tensor, Tensor]:
        """Return the inputs and the lengths of `count` sequences of anchors.

        A quarter switch to a second anchor partway, which preserves the temporal pooling.
        """
        device = self._anchors.device
        first, second = self._anchors[torch.randint(len(self._anchors), (2, count), device=device)]
        switch_steps = torch.randint(1, 4 * STEADY_STEP_COUNT, (count, 1), device=device)
        steps = torch.arange(STEADY_STEP_COUNT, device=device)[:, None, None]
        inputs = torch.where(steps < switch_steps, first, second) + 0.1 * torch.randn_like(first)
        return inputs, torch.randint(1, STEADY_STEP_COUNT + 1, (count,), device=device)
