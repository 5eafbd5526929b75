"""Reading preferences, and grouping their videos for splits."""

import numpy as np
import pytest
from studies import load_dataset, write_table

from vqa_rmu import DataError
from vqa_rmu.data.dataset import merge_datasets
from vqa_rmu.data.labels import LabelColumns
from vqa_rmu.data.preferences import match_preferences
from vqa_rmu.data.splits import compute_split_groups


def load_pairs(directory, pairs):
    lines = ["better,worse", *(f"v{better},v{worse}" for better, worse in pairs)]
    (directory / "pairs.csv").write_text("\n".join(lines))
    return load_dataset(write_table(directory / "a.csv", 0), labels_path=directory / "pairs.csv")


def list_pair_names(dataset):
    return [tuple(dataset.items[index].name for index in pair) for pair in dataset.pairs]


def match_text(directory, text, videos, note=lambda _: None):
    (directory / "labels.csv").write_text(text)
    return match_preferences(LabelColumns().read_table(directory / "labels.csv"), videos, note)


def test_each_row_is_one_vote(tmp_path):
    dataset = load_pairs(tmp_path, [(2, 1), (1, 2), (1, 2)])
    assert list_pair_names(dataset) == [("v1", "v2"), ("v1", "v2"), ("v2", "v1")]


def test_selection_and_merging_keep_each_pair_on_its_videos(tmp_path):
    dataset = load_pairs(tmp_path, [(1, 2), (4, 3), (2, 4)])
    subset = dataset.select_items(np.array([False, True, True, True]))
    merged = merge_datasets([subset, dataset], print)
    assert list_pair_names(merged) == [("v2", "v4"), ("v4", "v3"), *list_pair_names(dataset)]


def test_unusable_rows_are_reported_and_skipped(tmp_path):
    notes = []
    text = "My test\n\nWinner;Loser\nA;b.mp4\na;a\nb;missing\nb;\n"
    labels = match_text(tmp_path, text, ["a.mp4", "b.mp4", "c.mp4"], notes.append)
    assert {each.video: each.worse_videos for each in labels} == {"a.mp4": ("b.mp4",), "b.mp4": ()}
    assert [note.split(": ")[1] for note in notes] == [
        "preferences of a video to itself (1)",
        "preferences without both videos (2)",
        "videos without a preference (1)",
    ]


@pytest.mark.parametrize(("row", "message"), [("a,b", "several videos"), ("b,c", "no preference")])
def test_ambiguous_or_unmatched_preferences_are_rejected(tmp_path, row, message):
    with pytest.raises(DataError, match=f"labels.csv: .*{message}"):
        match_text(tmp_path, f"better,worse\n{row}\n", ["x/a.mp4", "y/a.mp4", "b.mp4"])


def test_small_connected_sets_are_never_divided(tmp_path):
    dataset = load_pairs(tmp_path, [(index, index + 1) for index in range(149) if index % 10 < 9])
    groups = compute_split_groups(dataset, 0)
    assert np.bincount(groups).tolist() == [10] * 15
    assert not np.diff(groups[dataset.pairs]).any()


def test_large_connected_set_is_divided_regardless_of_the_outcomes(tmp_path):
    pairs = [(index, index + 1) for index in range(149)]
    groups = compute_split_groups(load_pairs(tmp_path, pairs), 0)
    reversed_groups = compute_split_groups(load_pairs(tmp_path, [pair[::-1] for pair in pairs]), 0)
    assert np.bincount(groups).max() <= 7
    assert groups.tolist() == reversed_groups.tolist()
