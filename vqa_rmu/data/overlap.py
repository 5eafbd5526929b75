"""Detects overlap between a dataset and a model's training data, from digests in the model.

Names alone are not enough: many studies have a `1.mp4`, and files get renamed.
"""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from vqa_rmu.data.dataset import Dataset, Mask
from vqa_rmu.model.model import Model
from vqa_rmu.types import IntArray


def compute_training_digests(
    datasets: Sequence[Dataset], columns: Sequence[str], base_model: Model | None
) -> dict[str, Any]:
    """Return the entries of `Model.about` that identify the training data.

    Args:
        datasets: The training data, before merging.
        columns: The model's input columns.
        base_model: The model that was fine-tuned, whose digests are included.
    """
    digests = np.concatenate([_hash_items(dataset, columns) for dataset in datasets])
    new_digests = {
        "seen": [],  # The name digests of model format 1.
        "seen_names": digests[:, 0].tolist(),
        "seen_items": digests[:, 1:].ravel().tolist(),
    }
    inherited = base_model.about if base_model else {}
    entries: dict[str, Any] = {
        key: sorted({*values, *inherited.get(key, ())}) for key, values in new_digests.items()
    }
    if video_column := datasets[0].video_column:
        entries["video_column"] = video_column
    return entries


def find_training_items(model: Model, dataset: Dataset) -> Mask:
    """Return a mask of the items that `model` was trained on, matched by inputs or by name."""
    digests = _hash_items(dataset, model.columns)
    has_name = np.isin(digests[:, 0], model.about.get("seen_names", ()))
    has_rating, has_inputs = np.isin(digests[:, 1:], model.about.get("seen_items", ())).T
    has_rating &= ~np.isnan(dataset.mos)  # Preferences have no rating to confirm a name with.
    # Names count only if the ratings or the inputs confirm at least half of the shared names.
    is_same_study = 2 * (has_name & (has_rating | has_inputs)).sum() >= has_name.sum()
    has_format_1_name = np.isin(digests[:, 0], model.about.get("seen", ()))
    return np.asarray(has_inputs | (has_name & is_same_study) | has_format_1_name)


def _hash_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=6).digest())


def _hash_items(dataset: Dataset, columns: Sequence[str]) -> IntArray:
    """Return (items, 3): digests of each item's name, of its name and rating, and of its inputs."""
    digests = []
    ratings = dataset.mirror_scores(dataset.mos).tolist()
    sequences = dataset.get_sequences(columns)
    for item, rating, sequence in zip(dataset.items, ratings, sequences, strict=True):
        name = PurePath(item.name).stem.encode(errors="replace")
        rows = np.nan_to_num(sequence)
        summary = np.array([rows.mean(axis=0), *rows[[0, len(rows) // 2, -1]]])
        mantissa, exponent = np.frexp(summary)
        # Rounded to 14 bits, because an exported table has fewer digits than the features.
        inputs = np.array([np.rint(mantissa * 2**14), exponent], "<i4").tobytes()
        # Fewer than three distinct non-integer values can collide by chance.
        if len(np.unique(summary[summary % 1 != 0])) < 3:
            inputs += name
        digests.append(
            (zlib.crc32(name), _hash_bytes(name + b" %.2f" % rating), _hash_bytes(inputs))
        )
    return np.array(digests).reshape(-1, 3)
