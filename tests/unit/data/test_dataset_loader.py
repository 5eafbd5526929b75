"""Loading tables as datasets, and merging datasets."""

from unittest.mock import Mock

import numpy as np
import pytest
from studies import TABLE_ROW_COUNT, load_dataset, write_random_table, write_rows, write_table

from vqa_rmu import DataError
from vqa_rmu.data.dataset import merge_datasets
from vqa_rmu.data.labels import LabelColumns
from vqa_rmu.data.loader import DatasetLoader


def write_alias_table(path, alias_values):
    """Write one feature under two names: 0, 1, 2, ... as `brisque_09`, and `alias_values`."""
    rows = [(3, index, value) for index, value in enumerate(alias_values)]
    return write_rows(path, "video,mos,brisque_09,videval_01", rows)


def test_table_accepts_numbered_names_empty_cells_and_thousands_separators(tmp_path):
    (tmp_path / "a.csv").write_text(
        "video;mos;width;height;BRISQUE_01;videval_31\n"
        "a;3,5;1.920;1.080;0,9;\n"
        "b;2;640;360;n/a;0,2\n"
    )
    dataset = load_dataset(tmp_path / "a.csv")
    assert dataset.columns == ("short_side", "full_shape", "motion_amount")
    assert dataset.scale == (1, 5)
    np.testing.assert_equal(
        np.concatenate(dataset.get_sequences()), [[1080, 0.9, np.nan], [360, np.nan, 0.2]]
    )


@pytest.mark.parametrize(("features", "expected"), [(None, 1), ("videval", 1.1)])
def test_alias_of_the_requested_feature_set_is_read(tmp_path, features, expected):
    path = write_alias_table(tmp_path / "a.csv", np.arange(9) + 0.1)
    assert load_dataset(path, features=features).get_sequences()[1] == expected


@pytest.mark.parametrize(
    "alias_values", [8 - np.arange(9), 100 * np.arange(9)], ids=["reversed", "scaled"]
)
def test_inconsistent_aliases_are_rejected(tmp_path, alias_values):
    with pytest.raises(DataError, match=r"brisque_09 and videval_01 .* disagree"):
        load_dataset(write_alias_table(tmp_path / "a.csv", alias_values))


def test_only_a_trailing_total_is_dropped(tmp_path):
    (tmp_path / "a.csv").write_text("video,mos,x\nsum,1,5\n#2,2,6\nv3,3,7\nTotal,6,18\n")
    assert [item.name for item in load_dataset(tmp_path / "a.csv").items] == ["#2", "sum", "v3"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("video,score,score_z,score_std,zscore,clip_score,std_0", ("clip_score", "std_0")),
        ("vid,MOSFull,MOSChunk00,stdFull,moschunk05,mosquito_noise", ("mosquito_noise",)),
        ("video,quality,QualityMean,ci95,quality_0", ("quality_0",)),
    ],
)
def test_columns_named_after_the_ratings_are_not_inputs(tmp_path, header, expected):
    assert load_dataset(write_random_table(tmp_path / "a.csv", header)).columns == expected


def test_input_that_copies_the_ratings_is_reported(tmp_path):
    rows = [(1 + index / 4, -index, index % 2, 7) for index in range(9)]
    watcher = Mock()
    load_dataset(
        write_rows(tmp_path / "a.csv", "video,mos,target,x,constant", rows), watcher=watcher
    )
    assert "above 0.99 for target;" in watcher.note.call_args.args[0]


def test_header_with_thousands_of_columns_is_read(tmp_path):
    header = ["video", "mos", *(f"videomae_large_embedding_{index}" for index in range(4096))]
    path = write_random_table(tmp_path / "a.csv", ",".join(header), row_count=4)
    assert LabelColumns().read_table(path).header == header


@pytest.mark.parametrize(
    ("first_scale", "second_scale"), [((0, 10), (1, 5)), ((1, 5), (0, 10)), ((0, 100), (1, 5))]
)
def test_datasets_are_merged_on_the_first_scale(tmp_path, first_scale, second_scale):
    paths = [
        write_table(tmp_path / "first.csv", 0, scale=first_scale),
        write_table(tmp_path / "second.csv", 0, scale=second_scale),
    ]
    merged = merge_datasets(DatasetLoader().load_datasets(paths), note=Mock())
    assert merged.scale[1] == first_scale[1]
    assert merged.mos[TABLE_ROW_COUNT:] == pytest.approx(
        merged.mos[:TABLE_ROW_COUNT], abs=0.1 * first_scale[1]
    )
