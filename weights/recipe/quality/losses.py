"""The losses of a quality network, on one random batch of each kind of data."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from vqa_rmu.model.network import Network
from weights.recipe.quality.batches import BRISQUE_INPUTS, RatedSet, TrainingData
from weights.recipe.quality.causes import compute_cross_entropy, compute_naming_losses
from weights.recipe.quality.variants import GroupSet

VIDEO_COUNT, TABLE_COUNT, PHOTOGRAPH_COUNT, GROUP_COUNT = 64, 160, 32, 40
HELD_COUNT, HELD_NOISE, HELD_MARGIN = 32, 0.3, 0.03
"""A static frame is no fault, so it must not score below the same frame in motion."""
VARIANT_NOISE = 0.1
"""Of the input noise, added to each variant alone, so that differences are regularised too."""
BRISQUE_NOISE_GAIN = 5
"""Overlays and re-encoding change BRISQUE, so variants must not be told apart by it alone."""
COSMETIC_DROP = 0.35
"""The target loss from a cosmetic edit of a fully distorted clip. At 0, unseen clips gain."""
MAX_SYNTHETIC_SCORE = 4.8
MARGIN_RANGE = (1.0, 1.35)
"""A distortion should cost between these multiples of its model-made severity."""

ScoreFunction = Callable[[Tensor], Tensor]
"""Takes the first layer's output, (seconds, items, width), to each item's score."""


class ScaleMap(nn.Module):
    """One study's ratings as a line of the score. The line is learned."""

    def __init__(self, ratings: Tensor, centre: float, spread: float) -> None:
        super().__init__()
        self.rating_sd, self.rating_mean = torch.std_mean(ratings)
        self.centre = nn.Parameter(torch.tensor(centre))
        self.log_spread = nn.Parameter(torch.tensor(spread).log())

    def convert_ratings(self, ratings: Tensor) -> Tensor:
        """Return `ratings` on the common scale."""
        return self.centre + self.log_spread.exp() * (ratings - self.rating_mean) / self.rating_sd

    def forward(self, scores: Tensor, ratings: Tensor) -> Tensor:
        """Return the mean squared error. The line cannot lower it by flattening the ratings."""
        errors = (scores - self.convert_ratings(ratings)) / self.log_spread.exp()
        return (errors * self.log_spread.exp().detach()).square().mean()


class Objective(nn.Module):
    def __init__(self, training_data: TrainingData, input_noise: float) -> None:
        super().__init__()
        self._data, self._input_noise = training_data, input_noise
        self.video_map = ScaleMap(training_data.videos.ratings, 3.7, 0.7)
        self.photograph_maps = nn.ModuleList(
            ScaleMap(study.ratings, 3.4, 0.8) for study in training_data.photographs
        )

    def forward(self, network: Network, score: ScoreFunction) -> tuple[dict[str, Tensor], Tensor]:
        """Return each loss by name, and the first layer's output for the synthetic clips."""

        def embed(inputs: Tensor, noise_sd: float = self._input_noise) -> Tensor:
            # An item's seconds, or a group's variants, share their noise, or it would average out.
            noisy = inputs + noise_sd * torch.randn_like(inputs[:, :1])
            embedded: Tensor = network.embed_inputs(torch, noisy)
            return embedded.transpose(0, 1)

        def compute_false_alarm_loss(embedded: Tensor, batch: RatedSet) -> Tensor:
            return compute_cross_entropy(network.predict_causes(embedded), batch.causes).mean()

        videos, tables = (
            self._data.videos.draw(VIDEO_COUNT // 2),
            self._data.tables.draw(TABLE_COUNT),
        )
        mixtures, ratings = self._data.video_teacher.draw(VIDEO_COUNT)
        targets = self.video_map.convert_ratings(ratings).detach()
        losses = {
            "video": (score(embed(mixtures, 0)) - targets).square().mean(),
            "scale": self.video_map(self._data.video_table_scores, self._data.videos.ratings),
            "table": (score(embed(tables.inputs, 0)) - tables.ratings).square().mean(),
            "false alarm": compute_false_alarm_loss(embed(videos.inputs), videos),
            "photograph": torch.zeros(()),
        }
        for study, scale_map in zip(self._data.photographs, self.photograph_maps, strict=True):
            batch, share = study.draw(PHOTOGRAPH_COUNT), 1 / len(self.photograph_maps)
            embedded = embed(batch.inputs)
            losses["photograph"] += share * scale_map(score(embedded), batch.ratings)
            losses["false alarm"] += share * compute_false_alarm_loss(embedded, batch) / 2
        pairs = self._data.held_pairs[torch.randint(len(self._data.held_pairs), (HELD_COUNT,))]
        moving, held = score(embed(pairs, HELD_NOISE).flatten(0, 1)[None]).chunk(2)
        losses["stillness"] = relu(moving - held + HELD_MARGIN).mean()
        groups = self._data.groups.draw(GROUP_COUNT)
        noise = VARIANT_NOISE * self._input_noise * torch.randn_like(groups.inputs)
        noise[..., BRISQUE_INPUTS] *= BRISQUE_NOISE_GAIN
        variants = embed(groups.inputs + noise).transpose(0, 1)
        scores = score(variants.flatten(0, 1)[None]).view(GROUP_COUNT, -1)
        losses["cause"] = compute_naming_losses(
            network.predict_causes(variants), groups.severities
        ).mean()
        return losses | _compute_pair_losses(scores, groups), variants.flatten(0, 1)


def _compute_pair_losses(scores: Tensor, groups: GroupSet) -> dict[str, Tensor]:
    """Rank each pair by a margin, or pull it together if one is a harmless edit of the other."""
    retained = (1 - groups.severities).prod(dim=2)
    source_range = (scores[:, :1, None].detach() - 1).clamp(1, 4)
    margins = source_range * (retained[:, None] - retained[:, :, None])
    # Both are signed so that a positive value is the expected direction.
    drops = (scores[:, None] - scores[:, :, None]) * torch.where(margins < 0, -1, 1)
    is_edit = (groups.severities[:, None] == groups.severities[:, :, None]).all(dim=3)
    too_small = relu(MARGIN_RANGE[0] * margins.abs() - drops)
    too_large = relu(drops - MARGIN_RANGE[1] * margins.abs() - 0.05)
    cosmetic_drops = (COSMETIC_DROP * groups.is_cosmetic * (1 - retained))[:, :, None]
    ranked, edited = groups.pairs * ~is_edit, groups.pairs * is_edit
    out_of_range = relu(groups.min_scores - scores[:, 0]).square() + relu(
        scores - MAX_SYNTHETIC_SCORE
    ).square().mean(1)
    return {
        "ranking": (ranked * (too_small**2 + too_large**2 / 2 + 0.7 * relu(0.04 - drops))).sum()
        / ranked.sum().clamp(min=1),
        "consistency": (edited * ((drops - cosmetic_drops) ** 2 + 0.01).sqrt()).sum()
        / edited.sum().clamp(min=1)
        / 4,
        "source": out_of_range.mean(),
    }
