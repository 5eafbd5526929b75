"""The feature sets against published values. These tests need the rated data."""

import csv

import numpy as np
import pytest
from media import DATA_DIRECTORY, requires_data

import vqa_rmu
from vqa_rmu.extractors import registry

pytestmark = requires_data
CLIP_DIRECTORY = DATA_DIRECTORY / "rated-clips"


def read_published_table(name):
    with (DATA_DIRECTORY / "rated-tables" / name).open() as file:
        return {row["video"].removesuffix(".mp4"): row for row in csv.DictReader(file)}


def compute_errors_in_sd(path, sets, published_row, sds):
    """Return the absolute error of each column's mean over the clip, in units of `sds`."""
    columns, errors = vqa_rmu.features(path, sets), {}
    fps = round(columns["fps"][0])
    window_count = ((8 * fps - 4) // 2 - 1) // (fps // 2)
    for numbered_name, sd in sds.items():
        name = registry.resolve_column_name(numbered_name)
        # The other columns are means over the sampled frames.
        is_windowed = "tlvqm_01" <= numbered_name <= "videval_54"
        if name in columns and published_row[numbered_name]:
            mean = columns[name][: window_count if is_windowed else None].mean()
            errors[numbered_name] = abs(mean - float(published_row[numbered_name])) / sd
    return errors


def test_tlvqm_matches_matlab():
    table = read_published_table("tlvqm_reference.csv")
    sds = {name: float(sd) for name, sd in table.pop("sd").items() if name != "video"}
    for video, row in table.items():
        errors = compute_errors_in_sd(CLIP_DIRECTORY / f"{video}.mp4", "tlvqm", row, sds)
        assert len(errors) == 75
        assert max(errors.values()) < 0.01


@pytest.mark.parametrize("clip_step", [3, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_brisque_and_videval_match_the_rated_table(clip_step):
    table = read_published_table("konvid_1k.csv")
    names = [name for name in next(iter(table.values())) if name.startswith(("brisque", "videval"))]
    sds = {name: np.nanstd([float(row[name] or "nan") for row in table.values()]) for name in names}
    paths = sorted(CLIP_DIRECTORY.glob("*.mp4"))[::clip_step]
    by_clip = [
        compute_errors_in_sd(path, "brisque,videval", table[path.stem], sds) for path in paths
    ]
    errors = np.array([[clip.get(name, np.nan) for name in names] for clip in by_clip])
    assert errors.shape == (len(range(0, 13, clip_step)), 96)
    # These are measured on one frame per second, and in the table on fifteen.
    subsampled = np.s_[36:66]
    assert np.nanmean(errors[:, subsampled]) < 0.05
    assert np.nanmax(errors[:, subsampled]) < 0.5
    assert np.nanmax(np.delete(errors, subsampled, axis=1)) < 0.05
