"""A set of rated sequences, independent of the files that they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vqa_rmu.data.scales import Scale, describe_rescaling, is_same_scale, rescale_values
from vqa_rmu.data.series import NoteCallback
from vqa_rmu.errors import DataError
from vqa_rmu.extractors.config import PUBLISHED_PREPROCESSING, PreprocessingConfig
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.model.model import InputKind
from vqa_rmu.types import FloatArray, IntArray

Mask = NDArray[np.bool_]
"""One flag for each item of a dataset."""


@dataclass(frozen=True)
class RatedItem:
    """One video or trace with its rating.

    Attributes:
        name: The video's name or relative path.
        mos: The rating, mirrored if `Dataset.is_mirrored`; NaN if the labels are preferences.
        content: The source content, or "". A split never separates items of the same content.
        rows: The input columns over time.
        label_id: `Label.label_id`, which identifies the item whichever columns were loaded.
    """

    name: str
    mos: float
    content: str
    rows: FeatureTable
    label_id: int = 0


@dataclass(frozen=True)
class Dataset:
    """Rated items, and the settings that a model trained on them inherits.

    Attributes:
        items: The rated videos or traces.
        input_kind: The kind of data in the items' rows.
        columns: The inputs of a model trained on this dataset.
        scale: The rating scale.
        feature_sets: The feature sets that supply `columns`.
        preprocessing: The frame preprocessing that the features were extracted with.
        step_s: The duration of one row.
        is_mirrored: Whether lower ratings were better. Each `mos` is then `low + high - rating`.
        source_paths: Every file that was read, starting with the DATA argument.
        video_column: The value of `--video-column`, for a custom table or traces.
        pairs: If the labels are preferences, the indices of each one's better and worse item.
    """

    items: tuple[RatedItem, ...]
    input_kind: InputKind
    columns: tuple[str, ...]
    scale: Scale
    feature_sets: tuple[str, ...] = ()
    preprocessing: PreprocessingConfig = PUBLISHED_PREPROCESSING
    step_s: float = 1.0
    is_mirrored: bool = False
    source_paths: tuple[str, ...] = ()
    video_column: str | None = None
    pairs: IntArray | None = None

    def __len__(self) -> int:
        return len(self.items)

    @property
    def name(self) -> str:
        """The DATA argument that it was loaded from."""
        return self.source_paths[0]

    @property
    def mos(self) -> FloatArray:
        """The rating of each item."""
        return np.array([item.mos for item in self.items])

    @property
    def content_indices(self) -> IntArray:
        """A consecutive index for each item's content. An item without a content has its own."""
        return index_contents([item.content for item in self.items])

    def get_pairs(self, mask: Mask | None = None) -> IntArray:
        """Return the rows of `pairs` whose two items are in `mask`; empty for ratings."""
        pairs = np.empty((0, 2), int) if self.pairs is None else self.pairs
        return pairs if mask is None else pairs[mask[pairs].all(axis=1)]

    def get_sequences(self, columns: Sequence[str] | None = None) -> list[FloatArray]:
        """Return each item's values of `columns` (default: `self.columns`), NaN where absent."""
        return [item.rows.select_columns(columns or self.columns) for item in self.items]

    def select_items(self, mask: Mask) -> "Dataset":
        """Return a copy with only the items in `mask`, and the preferences among them."""
        items = tuple(self.items[index] for index in np.flatnonzero(mask))
        pairs = None if self.pairs is None else (mask.cumsum() - 1)[self.get_pairs(mask)]
        return replace(self, items=items, pairs=pairs)

    def mirror_scores(self, scores: FloatArray) -> FloatArray:
        """Convert between the original ratings' direction and higher-is-better, either way."""
        return sum(self.scale) - scores if self.is_mirrored else scores

    def replace_ratings(self, ratings: FloatArray) -> "Dataset":
        """Return a copy whose items have the given `ratings`."""
        pairs = zip(self.items, ratings.tolist(), strict=True)
        return replace(self, items=tuple(replace(item, mos=mos) for item, mos in pairs))


def index_contents(contents: Sequence[str]) -> IntArray:
    """Return a consecutive index for each distinct content. Each "" has its own index."""
    keys = [content or index for index, content in enumerate(contents)]
    indices: dict[str | int, int] = {}
    return np.array([indices.setdefault(key, len(indices)) for key in keys])


def merge_datasets(datasets: Sequence[Dataset], note: NoteCallback) -> Dataset:
    """Concatenate `datasets` on the first one's scale, and report each conversion to `note`.

    Raises:
        DataError: The datasets differ in `input_kind` or `step_s`.
    """
    first = datasets[0]
    same_scales = [each.scale for each in datasets if is_same_scale(each.scale, first.scale)]
    scale = min(low for low, _ in same_scales), max(high for _, high in same_scales)
    items: list[RatedItem] = []
    pairs = []
    for dataset in datasets:
        if (dataset.input_kind, dataset.step_s) != (first.input_kind, first.step_s):
            raise DataError(
                f"{dataset.name} ({dataset.input_kind}, step_s={dataset.step_s:g}) is not the same "
                f"kind of data as {first.name} ({first.input_kind}, step_s={first.step_s:g})"
            )
        if dataset.scale not in same_scales:
            note(f"{dataset.name}: ratings are {describe_rescaling(dataset.scale, scale)}")
            dataset = dataset.replace_ratings(rescale_values(dataset.mos, dataset.scale, scale))
        pairs.append(dataset.get_pairs() + len(items))
        items += dataset.items
    return replace(
        first,
        items=tuple(items),
        columns=tuple(dict.fromkeys(name for each in datasets for name in each.columns)),
        feature_sets=tuple(dict.fromkeys(name for each in datasets for name in each.feature_sets)),
        scale=scale,
        pairs=None if first.pairs is None else np.concatenate(pairs),
    )
