"""Reading and resampling quality traces."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu.data.series import read_traces


@given(
    st.lists(st.floats(-1e5, 1e5), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_values_round_trip_with_any_separator_and_decimal_mark(tmp_path_factory, values, dialect):
    separator, decimal_mark = dialect
    cells = [f"{value:.4f}".replace(".", decimal_mark) for value in values]
    lines = [f"{time_s}{separator}{cell}" for time_s, cell in enumerate(cells)]
    path = tmp_path_factory.mktemp("traces") / "a.csv"
    path.write_text("\n".join([f"Time (s){separator}Value", *reversed(lines)]))
    (trace,) = read_traces(path, ["value"]).values()
    assert trace.rows["value"] == pytest.approx(values, abs=1e-4)


def test_resampling_averages_steps_and_forward_fills_gaps(tmp_path):
    (tmp_path / "a.csv").write_text("t,value\n0,1\n0.5,3\n1,\n3.2,8\n")
    (trace,) = read_traces(tmp_path / "a.csv", ["value"]).values()
    assert trace.resample(1).rows["value"].tolist() == [2, 3, 3, 8]


def test_trace_may_be_named_like_a_total(tmp_path):
    (tmp_path / "a.csv").write_text("video,t,value\naverage,0,1\naverage,1,2\nTotal,,3\n")
    traces = read_traces(tmp_path / "a.csv", ["value"])
    assert list(traces) == ["average"]
    assert traces["average"].rows["value"].tolist() == [1, 2]
