"""Writing of extra columns in each results format."""

import tracemalloc

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from results_helpers import write_scores

from vqa_rmu import Score
from vqa_rmu.output import parquet
from vqa_rmu.output.reader import read_scores

JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.sampled_from("xyz"), JSON_VALUES), min_size=1, max_size=4))
def test_every_format_accepts_any_json_values(tmp_path_factory, rows):
    directory = tmp_path_factory.mktemp("values")
    for file_format in ("jsonl", "csv", "parquet"):
        path = directory / f"s.{file_format}"
        write_scores(path, [Score("a", "error", columns=row) for row in rows])
        for row, score in zip(rows, read_scores(path), strict=True):
            assert set(row) <= set(score.columns), file_format
    assert [score.columns for score in read_scores(directory / "s.jsonl")] == rows


@pytest.mark.parametrize("row_group_bytes", [1, 1 << 20])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, True], ["1.5", "true"]),
        ([{"a": [1.5]}, {"a": [True]}], ['{"a": [1.5]}', '{"a": [true]}']),
        ([2**53 + 1, 0.5], ["9007199254740993", "0.5"]),
        ([2**53 + 1, None], [2**53 + 1, None]),
        ([1, 2.5], [1.0, 2.5]),
        (["plain", "cut \ud83d"], ["plain", "cut \\ud83d"]),
    ],
)
def test_parquet_preserves_json_values(tmp_path, monkeypatch, row_group_bytes, values, expected):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", row_group_bytes)
    path = tmp_path / "s.parquet"
    write_scores(path, [Score("a", "error", columns={"x": value}) for value in values])
    assert pq.read_table(path)["x"].to_pylist() == expected


def test_parquet_output_memory_does_not_grow_with_large_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 200_000)
    scores = [Score("a", "error", columns={"caption": "x" * 50_000})] * 200
    write_scores(tmp_path / "warm-up.parquet", scores[:1])
    tracemalloc.start()
    write_scores(tmp_path / "s.parquet", scores)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 3e6
