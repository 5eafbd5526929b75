"""The column names of the feature sets."""

import pytest

from vqa_rmu.extractors import registry


@pytest.mark.parametrize(
    ("name", "column_count"),
    {
        "brisque": 36,
        "tlvqm": 75,
        "videval": 60,
        "vbliinds": 46,
        "friquee": 560,
        "defects": 164,
    }.items(),
)
def test_set_has_the_expected_number_of_distinct_columns(name, column_count):
    columns = registry.load_feature_set(name).COLUMNS
    assert len(columns) == column_count
    assert len(set(columns)) == column_count


def test_feature_shared_by_two_sets_has_one_name():
    assert registry.resolve_column_name("videval_31") == registry.resolve_column_name("tlvqm_01")
    assert registry.resolve_column_name("videval_01") == registry.resolve_column_name("brisque_09")
    assert len(registry.list_columns(["brisque", "tlvqm", "videval"])) == 36 + 75 + 60 - 3 - 8
