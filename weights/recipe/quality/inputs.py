"""The raw input rows of everything that a quality network trains on, and their normaliser."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.linalg import block_diag

from vqa_rmu.data.dataset import RatedItem
from vqa_rmu.data.loader import DatasetLoader
from vqa_rmu.extractors import backbone, presentation, vision
from vqa_rmu.extractors.vision.vision2 import NAMED_OUTPUTS
from vqa_rmu.model.preprocessing import Normalizer
from vqa_rmu.training.normalization import KNOT_COUNT, fit_rank_normalizer
from vqa_rmu.types import FloatArray
from weights.recipe import data
from weights.recipe.config import Config
from weights.recipe.extraction import (
    HANDCRAFTED_COLUMNS,
    SHARD_SIZES,
    SYNTHETIC,
    TABLE_COLUMNS,
    Sample,
    load_groups,
)
from weights.recipe.projection import load_components
from weights.recipe.vision.examples import STUDIES, is_training_sample
from weights.recipe.vision.train import compute_columns

COLUMNS = {
    "default": (*HANDCRAFTED_COLUMNS, *vision.COLUMNS),
    "accurate": (*HANDCRAFTED_COLUMNS, *vision.COLUMNS, *backbone.COLUMNS),
}
UNSEEN_REPEATS = 2
TABLE_GAIN, NAMED_GAIN, BACKBONE_GAIN = 2.0, 3.0, 1.4
"""Training adds the same noise to every input, so a larger one is trusted more."""


@dataclass(frozen=True)
class SampleFeatures:
    sample: Sample
    """Without its pixels and region statistics."""
    rows: FloatArray
    """(seconds, columns)."""


Studies = dict[str, list[list[SampleFeatures]]]


@cache
def load_table_items() -> list[RatedItem]:
    """Return the rated tables' rows as published, each with its study as its `content`.

    The 13 whose pixels are available are left out, so that they can test the whole path.
    """
    directory = data.get_data_directory()
    with_pixels = {path.stem for path in (directory / "rated-clips").glob("*.mp4")}
    return [
        replace(item, content=study)
        for study in data.TO_COMMON_SCALE
        for item in DatasetLoader()
        .load_datasets([directory / "rated-tables" / f"{study}.csv"])[0]
        .items
        if item.name not in with_pixels
    ]


def measure_studies(config: Config) -> Studies:
    """Return the `default` columns of every sample."""
    studies = {}
    for study in SHARD_SIZES:
        groups = load_groups(config, study)
        samples = [sample for group in groups for sample in group]
        measured = (
            SampleFeatures(
                replace(sample, regions=np.empty(0), backbone_images=[]),
                np.hstack([sample.handcrafted, columns.numpy()]).astype(np.float32),
            )
            for sample, columns in zip(samples, compute_columns(config, samples), strict=True)
        )
        studies[study] = [[next(measured) for _ in group] for group in groups]
    return studies


def add_backbone_columns(config: Config, studies: Studies) -> Studies:
    """Return `studies` with the `accurate` columns.

    A second that the backbone did not see takes the values of the nearest one that it did. For a
    whole sample they are predicted from the other columns, by ridge regression.
    """
    items = [item for groups in studies.values() for group in groups for item in group]
    components = [each for study in studies for each in load_components(config, study)]
    pairs = zip(items, components, strict=True)
    known = [(item.rows[second], row) for item, each in pairs for second, row in each.items()]
    inputs, targets = (np.array(part, float) for part in zip(*known, strict=True))
    mean, sd = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    inputs = (inputs - mean) / sd
    weights = np.linalg.solve(inputs.T @ inputs + 30 * np.eye(len(mean)), inputs.T @ targets)

    def extend_rows(item: SampleFeatures, measured: dict[int, FloatArray]) -> SampleFeatures:
        added = ((item.rows - mean) / sd).clip(-6, 6) @ weights
        for second in range(len(added) * bool(measured)):
            added[second] = measured[min(measured, key=lambda other: abs(other - second))]
        return replace(item, rows=np.hstack([item.rows, added]).astype(np.float32))

    extended = map(extend_rows, items, components)
    return {
        study: [[next(extended) for _ in group] for group in groups]
        for study, groups in studies.items()
    }


def select_unseen_samples(studies: Studies) -> Studies:
    """Drop the photographs that the vision network trained on, and repeat the groups it did not.

    Its outputs are closer to the labels on its own training data than they will be in use.
    """
    selected = {
        study: [
            g for g in studies[study] if data.get_fold(g[0].sample.name) == data.VALIDATION_FOLD
        ]
        for study in STUDIES
    }
    unseen = [g for g in studies[SYNTHETIC] if not is_training_sample(g[0].sample)]
    return studies | selected | {SYNTHETIC: studies[SYNTHETIC] + unseen * UNSEEN_REPEATS}


def fit_normalizer(columns: Sequence[str], studies: Studies, tables: FloatArray) -> Normalizer:
    """Rank and partly whiten the tables' columns, and standardise the others.

    The last input is 1 if the vision columns are present and, like any absent value, 0 if not.
    """
    rng, split = np.random.default_rng(0), len(TABLE_COLUMNS)
    by_study = [np.vstack([item.rows for g in groups for item in g]) for groups in studies.values()]
    rows = np.vstack([rng.permutation(each)[:3000] for each in by_study]).astype(float)
    ranks = fit_rank_normalizer(TABLE_COLUMNS, np.vstack([tables[:, :split], rows[::2, :split]]))
    others, names = rows[:, split:], np.array(columns[split:])
    mean, sd = others.mean(axis=0), others.std(axis=0) + 1e-9
    # The principal components keep their relative sizes.
    is_component = np.isin(names, backbone.COLUMNS)
    unit = np.where(is_component, np.sqrt(sd * sd[is_component].sum() / len(backbone.COLUMNS)), sd)
    steps = np.linspace(-12, 12, KNOT_COUNT)
    knots, levels = mean[:, None] + sd[:, None] * steps, (sd / unit)[:, None] * steps
    levels[: len(presentation.COLUMNS) + len(NAMED_OUTPUTS)] *= NAMED_GAIN
    levels[names == "vision2_text_area"] = 0  # Read for the record, and not for the score.
    levels[is_component] *= BACKBONE_GAIN
    # Ratios come after all the columns, so the tables' block is in two parts.
    count = len(columns) + len(ranks.ratios) + 1
    order = np.r_[:split, len(columns) : count - 1, split : len(columns), count - 1].argsort()
    mixing = block_diag(TABLE_GAIN * ranks.mixing, np.eye(len(names) + 1))
    return Normalizer(
        tuple(columns),
        (*ranks.ratios, (vision.COLUMNS[0],) * 2),
        np.vstack([ranks.knots, knots, steps])[order],
        np.vstack([ranks.levels, levels, np.full(KNOT_COUNT, NAMED_GAIN)])[order],
        mixing[np.ix_(order, order)],
    )
