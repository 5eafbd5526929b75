"""The synthetic groups as tensors: their inputs and severities, and the pairs to compare."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vqa_rmu.model.preprocessing import Normalizer
from vqa_rmu.types import FloatArray
from weights.recipe.extraction import MOTION_COLUMNS, MOTION_SPREAD_COLUMNS
from weights.recipe.quality.inputs import SampleFeatures
from weights.recipe.synthesis.groups import SEVERITY_NAMES
from weights.recipe.synthesis.sources import SCREEN_KINDS

GROUP_SIZE = 8
SECOND_LONG_COLUMNS = (*MOTION_SPREAD_COLUMNS, "judder", "flicker_swing", "shake_wander")
"""Three frames are too few for these, so a short clip copies them from a real second."""
TEMPORAL_COLUMNS = (
    *(name for name in MOTION_COLUMNS if name != "edge_variation"),
    *(*SECOND_LONG_COLUMNS, "stillness_level"),
)
MIN_SOURCE_SCORES = {"web clip": 2.6, **dict.fromkeys(SCREEN_KINDS, 3.8)}
"""An undistorted source of any other kind is assumed to score 3.5 or more."""
OVERLAY_WEIGHT, RESIZE_WEIGHT = 2, 10
"""Of a clip and its captioned copy, and of one that scoring enlarges and a larger copy of it."""
SHARPENING, CORRUPTION = map(SEVERITY_NAMES.index, ("sharpening", "corruption"))
CORRUPTION_EXPONENT = 1.6


@dataclass(frozen=True)
class GroupSet:
    inputs: Tensor
    """(groups, GROUP_SIZE, inputs), normalised. The source is first."""
    severities: Tensor
    pairs: Tensor
    """(groups, GROUP_SIZE, GROUP_SIZE): the weight of comparing the two variants."""
    min_scores: Tensor
    """Of each source."""
    is_cosmetic: Tensor
    """(groups, GROUP_SIZE): whether the variant is its parent captioned, enlarged or re-encoded."""
    is_ladder: Tensor
    is_hard: Tensor

    def draw(self, count: int) -> "GroupSet":
        rows = torch.randint(len(self.inputs), (count,))
        return GroupSet(*(tensor[rows] for tensor in vars(self).values()))


class _GroupArrays:
    """One group, padded to GROUP_SIZE with copies of its source."""

    def __init__(self, group: list[SampleFeatures], normalizer: Normalizer) -> None:
        self.source, self._variant_count = group[0].sample, len(group)
        self._temporal = index_columns(normalizer, TEMPORAL_COLUMNS)
        self._second_long = index_columns(normalizer, SECOND_LONG_COLUMNS)
        self._factor = normalizer.columns.index("enlargement_factor")
        self._flicker = normalizer.columns.index("flicker_swing")
        padded = [*group, *group[:1] * GROUP_SIZE][:GROUP_SIZE]
        self.rows = np.array([item.rows[0] for item in padded])
        self.severities = _adjust_severities(np.array([i.sample.severities for i in padded]))
        has_overlay = np.array([item.sample.text_shares.any() for item in padded])
        self._is_enhancement = self.source.group_kind == "enhancement"
        self.is_cosmetic = has_overlay | [
            self._is_enhancement and i.sample.parent > 0 for i in padded
        ]
        self.pairs = np.zeros((GROUP_SIZE, GROUP_SIZE))
        for index, item in enumerate(group[1:], 1):
            pair = [index, item.sample.parent]
            self.pairs[index, list(item.sample.references)] = 1
            self.pairs[*pair] = OVERLAY_WEIGHT if has_overlay[index] else 1
            if np.ptp(self.rows[pair, self._factor]) and not np.ptp(self.severities[pair], 0).any():
                self.pairs[index, 0], self.pairs[*pair] = 1, RESIZE_WEIGHT

    def fill_temporal_columns(
        self, donor: list[SampleFeatures] | None, real_second: FloatArray, rng: np.random.Generator
    ) -> None:
        """Give a group of short clips the columns that need a whole second.

        They come from `real_second`, or from `donor`, which is a temporal group.
        """
        variate, factors = rng.random(), self.rows[:, self._factor]
        if factors[0] == 1 < factors.max() and not self._is_enhancement:
            # The factor itself must cost nothing, or enlarging a file would raise its score.
            self.rows[:, self._second_long] = real_second[self._second_long]
            self._copy_to_last(int(factors.argmax()), RESIZE_WEIGHT)
            self.rows[-1, self._factor] = 1
        elif donor and self.source.source_kind in SCREEN_KINDS and variate < 0.7:
            # A screen scrolls and changes in jumps, which is neither shake nor judder.
            self.rows[:, self._temporal] = donor[rng.choice([0, 1, 2, 2])].rows[0, self._temporal]
        elif donor and variate < 0.35:
            self._add_temporal_distortion(donor, rng)
        elif variate < 0.85:
            self.rows[:, self._second_long] = real_second[self._second_long]

    def _add_temporal_distortion(
        self, donor: list[SampleFeatures], rng: np.random.Generator
    ) -> None:
        """Make the last variant a copy of another, with a temporal distortion of `donor` added."""
        self.rows[:, self._temporal] = donor[0].rows[0, self._temporal]
        self._copy_to_last(rng.choice([0, int(rng.integers(self._variant_count))]), 1)
        distorted, flickering = donor[rng.integers(1, 4)], donor[-1]
        self.rows[-1, self._temporal] = distorted.rows[0, self._temporal]
        self.severities[-1] += distorted.sample.severities
        if distorted is not flickering and rng.random() < 0.3:
            self.rows[-1, self._flicker] = flickering.rows[0, self._flicker]
            self.severities[-1] += flickering.sample.severities

    def _copy_to_last(self, parent: int, pair_weight: float) -> None:
        self.rows[-1], self.severities[-1] = self.rows[parent], self.severities[parent]
        self.pairs[-1, parent] = pair_weight


def index_columns(normalizer: Normalizer, names: tuple[str, ...]) -> list[int]:
    return [normalizer.columns.index(name) for name in names]


def build_groups(
    groups: list[list[SampleFeatures]],
    normalizer: Normalizer,
    good_seconds: FloatArray,
    rng: np.random.Generator,
) -> GroupSet:
    """Return `groups` as tensors. `good_seconds` are rows of well-rated videos."""
    donors = [group for group in groups if group[0].sample.group_kind == "temporal"]
    examples = []
    for arrays in (_GroupArrays(group, normalizer) for group in groups):
        kind = arrays.source.group_kind
        if kind != "temporal":
            donor = donors[rng.integers(len(donors))] if donors else None
            arrays.fill_temporal_columns(donor, rng.choice(good_seconds), rng)
        min_score = 1 if kind == "ladder" else MIN_SOURCE_SCORES.get(arrays.source.source_kind, 3.5)
        examples.append(
            (
                arrays.rows,
                arrays.severities,
                arrays.pairs,
                min_score,
                arrays.is_cosmetic,
                kind == "ladder",
                kind == "hard",
            )
        )
    rows, *labels = map(np.array, zip(*examples, strict=True))
    inputs = np.concatenate(
        [normalizer(part).astype(np.float32) for part in np.array_split(rows, 16)]
    )
    return GroupSet(*(torch.tensor(each).float() for each in (inputs, *labels)))


def _adjust_severities(severities: FloatArray) -> FloatArray:
    # Mild sharpening looks like detail, and must not be a way to raise a score.
    sharpening = severities[:, SHARPENING]
    severities[:, SHARPENING] = sharpening.clip(0.2 * (sharpening > 0))
    # The network underrates corruption, which covers little of a frame.
    severities[:, CORRUPTION] = 1 - (1 - severities[:, CORRUPTION]) ** CORRUPTION_EXPONENT
    return severities
