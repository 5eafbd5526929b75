"""Training data as tensors, and random batches of it with their labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vqa_rmu.extractors import brisque
from vqa_rmu.model.causes import CAUSES
from vqa_rmu.model.preprocessing import Normalizer
from vqa_rmu.training.gaussian_process import GaussianProcess, jitter_rows
from vqa_rmu.types import FloatArray
from weights.recipe import data
from weights.recipe.extraction import SYNTHETIC
from weights.recipe.quality.inputs import TABLE_GAIN, SampleFeatures, Studies, load_table_items
from weights.recipe.quality.variants import TEMPORAL_COLUMNS, GroupSet, build_groups, index_columns
from weights.recipe.synthesis.groups import SEVERITY_NAMES

CLIP_SECONDS = 5
CAUSE_INDICES = [
    SEVERITY_NAMES.index(c.replace(" or freezing", "").replace(" ", "_")) for c in CAUSES
]
RARE_CAUSES = ("colour", "corruption", "banding", "flicker", "combing")
"""No rated video or photograph is taken to have these."""
TABLE_ROW_COPIES = 30
BRISQUE_INPUTS = slice(1, 1 + len(brisque.COLUMNS))
TEACHER_BRISQUE_GAIN = 0.3
"""BRISQUE adds little beside the vision inputs, and any sharp overlay changes it."""


@dataclass(frozen=True)
class RatedSet:
    inputs: Tensor
    """(items, seconds, inputs), normalised."""
    ratings: Tensor
    causes: Tensor
    """(items, causes): 0 for a cause that is known to be absent, and otherwise NaN."""

    def draw(self, count: int) -> "RatedSet":
        rows = torch.randint(len(self.ratings), (count,))
        return RatedSet(self.inputs[rows], self.ratings[rows], self.causes[rows])


class VideoTeacher:
    """Labels random mixtures of the rated videos with a Gaussian process on their mean inputs.

    Fitted to the videos themselves, the network overfits, and ranks unseen ones worse.
    """

    def __init__(self, videos: RatedSet) -> None:
        self._means = videos.inputs.mean(dim=1)
        self._deviations = videos.inputs - self._means[:, None]
        self._gains = torch.ones(self._means.shape[1])
        self._gains[BRISQUE_INPUTS] = TEACHER_BRISQUE_GAIN
        self._process = GaussianProcess(self._means * self._gains, videos.ratings)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Return the inputs, (count, seconds, inputs), and the model-made ratings of a batch."""
        # Wider than `jitter_rows`: with so few videos, unseen ones lie far from any of them.
        base, first, second = self._means[torch.randint(len(self._means), (3, count))]
        means = base + 0.5 * torch.randn(count, 1) * (first - second)
        means += 0.6 * torch.rand(count, 1) * torch.randn_like(base)
        deviations = self._deviations[torch.randint(len(self._means), (count,))]
        return means[:, None] + deviations, self._process(means * self._gains)


@dataclass(frozen=True)
class TrainingData:
    videos: RatedSet
    video_teacher: VideoTeacher
    video_table_scores: Tensor
    """What the rated tables predict for each video, from the columns that they share with it."""
    held_pairs: Tensor
    """(clips, 2, inputs): a second as it is, and with the temporal columns of a static frame."""
    tables: RatedSet
    photographs: list[RatedSet]
    groups: GroupSet


def build_training_data(studies: Studies, normalizer: Normalizer, fold: int | None) -> TrainingData:
    """`fold`, if given, is left out of the rated videos, tables and LIVE In the Wild."""
    rng = np.random.default_rng(0)

    def select_items(study: str) -> list[SampleFeatures]:
        items = [item for (item,) in studies[study]]
        is_split = study in data.PIXEL_STUDIES[:2]
        return [item for item in items if not is_split or data.get_fold(item.sample.name) != fold]

    videos = select_items(data.PIXEL_STUDIES[0])
    median = np.median([item.sample.rating for item in videos])
    good_seconds = np.vstack([item.rows for item in videos if item.sample.rating >= median])
    photographs = []
    for items in map(select_items, data.PIXEL_STUDIES[1:]):
        # As it is, and as a frame of a video that moves as a well-rated one does.
        rows = np.tile([item.rows[0] for item in items], (2, 1))
        moving, columns = rows[len(items) :], index_columns(normalizer, TEMPORAL_COLUMNS)
        moving[:, columns] = rng.choice(good_seconds, len(items))[:, columns]
        photographs.append(
            _label_rated(normalizer, rows[:, None], [i.sample.rating for i in items] * 2)
        )
    clips = [item.rows[np.arange(CLIP_SECONDS) * len(item.rows) // CLIP_SECONDS] for item in videos]
    rated = _label_rated(normalizer, np.array(clips), [item.sample.rating for item in videos])
    tables, table_scores = _augment_tables(normalizer, fold, rated.inputs.mean(dim=1))
    groups = build_groups(studies[SYNTHETIC], normalizer, good_seconds, rng)
    moving = np.array([*(c[0] for c in clips), *(g[0].rows[0] for g in studies[SYNTHETIC])], float)
    held, columns = moving.copy(), index_columns(normalizer, TEMPORAL_COLUMNS)
    held[:, columns] = studies[data.PIXEL_STUDIES[1]][0][0].rows[0, columns]
    held_inputs = torch.tensor(np.stack([normalizer(moving), normalizer(held)], axis=1)).float()
    return TrainingData(
        rated, VideoTeacher(rated), table_scores, held_inputs, tables, photographs, groups
    )


def _augment_tables(
    normalizer: Normalizer, fold: int | None, videos: Tensor
) -> tuple[RatedSet, Tensor]:
    """Return jittered rows that a Gaussian process labels, as the default recipe of `train` does.

    Fitted to the rows themselves, the network ranks unseen ones 0.02 of SROCC worse.
    The second result is the process's prediction for each row of `videos`.
    """
    items = [item for item in load_table_items() if data.get_fold(item.name) != fold]
    inputs = normalizer(np.vstack([item.rows.select_columns(normalizer.columns) for item in items]))
    is_present = np.asarray(inputs.any(axis=0))
    rows = torch.tensor(inputs[:, is_present] / TABLE_GAIN).float()
    ratings = rows.new_tensor([data.TO_COMMON_SCALE[item.content](item.mos) for item in items])
    jittered = jitter_rows(rows, TABLE_ROW_COPIES * len(rows))
    padded = torch.zeros(len(jittered), 1, len(is_present))
    padded[:, 0, torch.tensor(is_present)] = TABLE_GAIN * jittered
    process = GaussianProcess(rows, ratings)
    tables = RatedSet(padded, process(jittered), torch.empty(len(jittered), 0))
    return tables, process(videos[:, torch.tensor(is_present)] / TABLE_GAIN)


def _label_rated(normalizer: Normalizer, rows: FloatArray, ratings: list[float]) -> RatedSet:
    is_good = np.array(ratings) >= np.median(ratings)
    causes = np.where(is_good[:, None] | np.isin(CAUSES, RARE_CAUSES), 0, np.nan)
    return RatedSet(*(torch.tensor(each).float() for each in (normalizer(rows), ratings, causes)))
