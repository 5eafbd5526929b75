"""Stage 2: trains the vision network on rated photographs and synthetic distortions.

No rated video takes part, nor any clip made from one, so that the next stage sees its features as
they are on new video.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from vqa_rmu.extractors.vision.head import (
    Standardizer,
    VisionColumns,
    VisionHead,
    pool_stages,
)
from vqa_rmu.extractors.vision.vision2 import EMBEDDING_SIZE
from vqa_rmu.training.network import fit_ridge_regression
from vqa_rmu.training.trainer import optimize_parameters, use_seed
from weights.recipe.config import Config, VisionConfig
from weights.recipe.extraction import Sample
from weights.recipe.shards import log_progress, read_shard, write_shards
from weights.recipe.vision.examples import (
    STUDIES,
    Examples,
    draw_photographs,
    draw_synthetic,
    load_photographs,
    load_synthetic,
)
from weights.recipe.vision.export import export_network

RATING_WEIGHT, TEXT_WEIGHT, REGIONAL_WEIGHT = 2.0, 5.0, 2.0


def run_vision_training(config: Config) -> None:
    write_shards(1, {_get_path(config): partial(_train_seeded, config)})
    export_network(read_shard(_get_path(config)), config.output_directory)


@torch.no_grad()
def compute_columns(config: Config, samples: Sequence[Sample]) -> list[Tensor]:
    """Return the trained network's columns for each second of each sample."""
    columns = read_shard(_get_path(config))
    return [
        columns(
            torch.tensor(sample.regions).float(), torch.tensor(sample.handcrafted[:, 0]).float()
        )
        for sample in samples
    ]


def train_columns(config: Config) -> VisionColumns:
    settings, head = config.vision, VisionHead(config.vision.dropout)
    sets = [load_synthetic(config), *(load_photographs(config, study) for study in STUDIES)]
    line = _fit_quality_line(sets[1])
    sample = torch.cat([each.regions[torch.randperm(len(each.regions))[:700]] for each in sets])
    standardizer = Standardizer(sample.float())
    for chunk in (chunk for each in sets for chunk in each.regions.split(256)):
        chunk[:] = standardizer(chunk.float())
    # BIQ2021's ratings are a learned line of the quality output, which is on KonIQ-10k's scale.
    slope, offset = (torch.tensor(value, requires_grad=True) for value in (1.0, 0.0))

    def compute_batch_loss(batch: Examples, regional: Tensor, *, is_mapped: bool = False) -> Tensor:
        # One mask of channels for all of a frame's regions, which pooling cannot average away.
        mask = torch.dropout(torch.ones_like(batch.regions[:, :1]), settings.input_dropout, True)
        outputs, regional_logits, _ = head(batch.regions.mul_(mask), batch.short_sides)
        quality = outputs[:, 0] * slope + offset if is_mapped else outputs[:, 0]
        errors: Tensor = (quality - batch.ratings.nan_to_num()) * batch.ratings.isfinite()
        fidelity = (1 - batch.severities).prod(dim=1)
        targets = [fidelity, batch.is_screen, batch.severities, batch.fault_shares]
        regional_loss: Tensor = TEXT_WEIGHT * _sum_cross_entropy(
            regional_logits[..., 0], batch.text_shares
        )
        regional_loss += REGIONAL_WEIGHT * _sum_cross_entropy(regional_logits[..., 1:], regional)
        frame_loss = _sum_cross_entropy(outputs[:, 1:], torch.column_stack(targets))
        return (
            frame_loss + regional_loss / regional.shape[1] + RATING_WEIGHT * errors.square().sum()
        )

    def compute_loss() -> Tensor:
        sizes = settings.batch_sizes
        loss = compute_batch_loss(*draw_synthetic(sets[0], sizes[0], settings.splice_share))
        loss += compute_batch_loss(*draw_photographs(sets[1], sizes[1]))
        loss += compute_batch_loss(*draw_photographs(sets[2], sizes[2]), is_mapped=True)
        return loss / sum(sizes)

    optimize_parameters(
        head.parameters(),
        compute_loss,
        settings.schedule,
        lambda: log_progress("vision: epoch done"),
        no_decay_parameters=[slope, offset],
    )
    columns = VisionColumns(standardizer, head, line).eval()
    _fit_embedding(columns, sets)
    with use_seed(config.seed):
        fit_text_layers(columns.text, sets[0], sets[1], settings)
    return columns


def fit_text_layers(
    layers: nn.Sequential, synthetic: Examples, photographs: Examples, settings: VisionConfig
) -> None:
    """Fit each region's share of overlaid text. The examples' regions are standardized already."""
    for layer in (layers[0], layers[-1]):
        cast(nn.Linear, layer).reset_parameters()
    text_areas = synthetic.text_shares.mean(dim=1)
    groups = [
        (synthetic, (text_areas > 0).nonzero()[:, 0], 16),
        (synthetic, (text_areas == 0).nonzero()[:, 0], 4),
        (photographs, torch.arange(len(photographs.regions)), 16),
    ]

    def compute_loss() -> Tensor:
        batches = [
            examples.select(rows[torch.randint(len(rows), (count,))])
            for examples, rows, count in groups
            if len(rows)
        ]
        regions = torch.cat([batch.regions for batch in batches])
        mask = torch.dropout(torch.ones_like(regions[:, :1]), settings.text_dropout, True)
        targets = torch.cat([batch.text_shares for batch in batches])
        return compute_masked_cross_entropy(layers(regions * mask)[..., 0], targets).mean()

    optimize_parameters(layers.parameters(), compute_loss, settings.text_schedule)


def compute_masked_cross_entropy(
    logits: Tensor, targets: Tensor, positive_weights: Tensor | None = None
) -> Tensor:
    """Return the binary cross-entropy of each logit, or 0 where its target is NaN."""
    known = targets.nan_to_num().expand_as(logits)
    losses = binary_cross_entropy_with_logits(
        logits, known, reduction="none", pos_weight=positive_weights
    )
    return losses * targets.isfinite()


def _sum_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return compute_masked_cross_entropy(logits, targets).sum()


def _get_path(config: Config) -> Path:
    return config.work_directory / "vision" / "columns"


def _train_seeded(config: Config) -> VisionColumns:
    with use_seed(config.seed):
        return train_columns(config)


@torch.no_grad()
def _fit_quality_line(photographs: Examples) -> nn.Linear:
    pooled = torch.cat([pool_stages(chunk.float()) for chunk in photographs.regions.split(256)])
    sd = pooled.std(dim=0) + 1e-6
    # Noise on the inputs is a ridge penalty, here of a tenth of each input's variance.
    inputs = (pooled / sd).repeat(4, 1)
    line = fit_ridge_regression(
        inputs + 0.3 * torch.randn_like(inputs), photographs.ratings.repeat(4)
    )
    line.weight /= sd
    return line


@torch.no_grad()
def _fit_embedding(columns: VisionColumns, sets: Sequence[Examples]) -> None:
    """Set the embedding to the principal components of the last hidden layer."""
    hidden = torch.cat(
        [columns.head(each.regions[:2000].float(), each.short_sides[:2000])[2] for each in sets]
    )
    components = torch.linalg.eigh(hidden.T.cov()).eigenvectors.flip(1)[:, :EMBEDDING_SIZE]
    columns.embedding.weight[:] = components.T
    columns.embedding.bias[:] = -hidden.mean(dim=0) @ components
