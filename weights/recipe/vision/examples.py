"""The vision network's training examples and their targets. NaN marks a target that is unknown."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from vqa_rmu.extractors.vision.head import FAULT_SHARE_COUNT
from vqa_rmu.extractors.vision.vision2 import DISTORTIONS, GRID_SIZE
from weights.recipe import data
from weights.recipe.config import Config
from weights.recipe.extraction import SYNTHETIC, Sample, load_groups
from weights.recipe.synthesis.sources import SCREEN_KINDS

STUDIES = ("koniq_10k", "biq2021")
ABSENT_FROM_PHOTOGRAPHS = ("colour", "corruption", "banding", "combing", "other_distortion")
IS_LOCAL = torch.tensor([name in ("corruption", "combing") for name in DISTORTIONS])
"""These spoil a frame however small the part that they cover."""
LOCAL_SEVERITY = 0.8
RESERVED_GROUP_INTERVAL = 8


@dataclass(frozen=True)
class Examples:
    regions: Tensor
    short_sides: Tensor
    ratings: Tensor
    is_screen: Tensor
    severities: Tensor
    fault_shares: Tensor
    text_shares: Tensor
    """(examples, regions)."""
    sources: Tensor
    """The row of the undistorted source, if it differs by one distortion at most; or else -1."""

    def select(self, rows: Tensor) -> "Examples":
        return Examples(*(tensor[rows].float() for tensor in vars(self).values()))


def is_training_sample(sample: Sample) -> bool:
    """Return whether this synthetic sample is trained on. The next stage needs unseen ones."""
    is_reserved = int(sample.name) % RESERVED_GROUP_INTERVAL == 1
    return (
        not is_reserved
        and sample.group_kind != "enhancement"
        and sample.source_kind != "rated clip"
    )


def load_synthetic(config: Config) -> Examples:
    samples: list[Sample] = []
    sources = []
    for group in (g for g in load_groups(config, SYNTHETIC) if is_training_sample(g[0])):
        for index, sample in enumerate(group):
            is_single = (
                sample.parent == 0 and np.count_nonzero(sample.severities[: len(DISTORTIONS)]) == 1
            )
            sources.append(len(samples) if is_single or index == 0 else -1)
        samples += group
    is_screen = np.array([sample.source_kind in SCREEN_KINDS for sample in samples])
    text_shares = np.array([sample.text_shares for sample in samples])
    text_shares[is_screen] = np.nan  # A screen is full of text, with or without an overlay.
    severities = [sample.severities[: len(DISTORTIONS)] for sample in samples]
    unknown = np.full((len(samples), FAULT_SHARE_COUNT), np.nan)
    return _stack(samples, unknown[:, 0], is_screen, severities, unknown, text_shares, sources)


def load_photographs(config: Config, study: str) -> Examples:
    groups = load_groups(config, study)
    samples = [s for (s,) in groups if data.get_fold(s.name) != data.VALIDATION_FOLD]
    ratings = np.array([sample.rating for sample in samples])
    if study != STUDIES[0]:  # Roughly KonIQ-10k's scale; training learns the rest of the map.
        ratings = 3.2 + 0.55 * (ratings - ratings.mean()) / ratings.std()
    # What people rated well has no distortion, whatever its light or subject.
    is_known = (ratings > np.median(ratings))[:, None] | np.isin(
        DISTORTIONS, ABSENT_FROM_PHOTOGRAPHS
    )
    with (data.get_data_directory() / "rated-lists/koniq_10k.csv").open() as file:
        shares = {name: values for name, _, *values in csv.reader(file)}
    fault_shares = [shares.get(sample.name, [np.nan] * FAULT_SHARE_COUNT) for sample in samples]
    zeros, text_shares = np.zeros(len(samples)), [sample.text_shares for sample in samples]
    severities = np.where(is_known, 0, np.nan)
    return _stack(samples, ratings, zeros, severities, fault_shares, text_shares, zeros - 1)


def draw_synthetic(examples: Examples, count: int, splice_share: float) -> tuple[Examples, Tensor]:
    """Return a batch, and the severities of each of its regions.

    A region is distorted as far as its statistics differ from the source's. Splicing in a band of
    the source's regions gives a partly distorted frame, at no cost in synthesis.
    """
    batch = examples.select(torch.randint(len(examples.regions), (count,)))
    has_source, sources = batch.sources >= 0, examples.regions[batch.sources.long()].float()
    distances = (batch.regions - sources).norm(dim=2)
    extent = (2 * distances / distances.amax(dim=1, keepdim=True).clamp(min=1e-6) - 0.5).clamp(0, 1)
    positions = torch.arange(GRID_SIZE**2)
    lines = torch.where(torch.rand(count, 1) < 0.5, positions // GRID_SIZE, positions % GRID_SIZE)
    in_band = (lines < torch.randint(1, GRID_SIZE, (count, 1))) ^ (torch.rand(count, 1) < 0.5)
    is_restored = in_band & (has_source & (torch.rand(count) < splice_share))[:, None]
    batch.regions[is_restored] = sources[is_restored]
    share = 1 - (extent * is_restored).sum(1, keepdim=True) / extent.sum(1, keepdim=True).clamp(
        min=1e-6
    )
    peaks = torch.where(
        IS_LOCAL, (3 * batch.severities).clamp(max=LOCAL_SEVERITY), batch.severities
    )
    regional = (extent * ~is_restored)[..., None] * peaks[:, None]
    regional[(peaks[:, None] > 0).expand_as(regional) & ~has_source[:, None, None]] = torch.nan
    severities = batch.severities * share.clamp(min=0) ** torch.where(IS_LOCAL, 0.3, 1)
    return replace(batch, severities=severities), regional


def draw_photographs(examples: Examples, count: int) -> tuple[Examples, Tensor]:
    """As `draw_synthetic`. A good photograph may be blurred or dark in places."""
    batch = examples.select(torch.randint(len(examples.regions), (count,)))
    known = torch.where(torch.tensor(np.isin(DISTORTIONS, ABSENT_FROM_PHOTOGRAPHS)), 0, torch.nan)
    return batch, known.expand(count, GRID_SIZE**2, -1)


def _stack(samples: Sequence[Sample], *targets: object) -> Examples:
    regions = torch.from_numpy(np.stack([sample.regions[0] for sample in samples]))
    short_sides = [sample.handcrafted[0, 0] for sample in samples]
    return Examples(
        regions, *(torch.tensor(np.array(v, float)).float() for v in (short_sides, *targets))
    )
