"""`score --manifest` writes each row of a table with its score, or reports why not."""

import csv
import datetime
import decimal
import json
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from media import blur_frames, create_natural_frames, map_planes, write_video
from process_helpers import COMMAND
from results_helpers import (
    create_placeholder_videos,
    read_csv_dicts,
    run_stubbed_score,
    write_json_lines,
)

import vqa_rmu
from vqa_rmu.output.formats import RESERVED_COLUMN_NAMES
from vqa_rmu.output.reader import read_scores


@pytest.fixture(scope="module")
def two_shot_video(tmp_path_factory):
    """One sharp second, then one blurred second of different content."""
    frames = create_natural_frames(25)
    flipped_frames = map_planes(blur_frames(frames, 4), lambda plane, _: plane[::-1])
    return write_video(tmp_path_factory.mktemp("shots") / "a.mp4", frames + flipped_frames)


@pytest.fixture
def dataset_directory(tmp_path):
    (tmp_path / "set").mkdir()
    return tmp_path / "set"


def test_intervals_of_one_video_keep_their_own_columns(cli, dataset_directory, two_shot_video):
    shutil.copy(two_shot_video, dataset_directory)
    (dataset_directory / "m.csv").write_text(
        "id,video,start_s,end_s,MOS,caption\n"
        '007,a.mp4,,1,4.50," a, ""b""\nc"\n'
        "1e3,a.mp4,0:01,,-2,@ann\n"
        "x,a.mp4,2,1,,=1+1\n"
        "y,,,,,\n"
    )
    cli("score", "--manifest", "set/m.csv", "-o", "s.csv", expected_status=3)
    rows = {row["id"]: row for row in read_csv_dicts(cli.directory / "s.csv")}
    first_second = vqa_rmu.score(two_shot_video, read=vqa_rmu.ReadOptions(0, 1))
    assert float(rows["007"]["mos"]) == first_second.mos
    assert float(rows["1e3"]["mos"]) < first_second.mos - 1
    video_rows = [rows["007"], rows["1e3"], rows["x"]]
    assert [row["video"] for row in video_rows] == ["a.mp4"] * 3
    assert [row["input_MOS"] for row in video_rows] == ["4.50", "-2", ""]
    assert [row["caption"] for row in video_rows] == [' a, "b"\nc', "'@ann", "'=1+1"]
    assert rows["007"]["path"] == "set/a.mp4"
    assert rows["x"]["message"] == "line 5: end_s (1) is not after start_s (2)"
    assert rows["y"]["status"] == "error"


def test_per_shot_results_are_a_manifest_in_any_directory(cli, dataset_directory, two_shot_video):
    shutil.copy(two_shot_video, dataset_directory)
    results_path = cli.directory / "out" / "shots.csv"
    results_path.parent.mkdir()
    arguments = "score", "set", "--per-shot", "--fail-on", "blur", "-o", "out/shots.csv", "--resume"
    cli(*arguments, expected_status=1)
    shots = read_csv_dicts(results_path)
    assert [shot["shot"] for shot in shots] == ["1", "2"]
    assert [shot["start_s"] for shot in shots] == ["0.0", "1.0"]
    assert [shot["end_s"] for shot in shots] == ["1.0", "2.0"]
    assert [bool(shot["failed"]) for shot in shots] == [False, True]

    for record in json.loads(cli("score", "--manifest", results_path, "--format", "json").stdout):
        assert record["mos"] == pytest.approx(float(record["input_mos"]), abs=0.15)

    complete_text = results_path.read_text()
    results_path.write_text("".join(complete_text.splitlines(keepends=True)[:2]))
    cli(*arguments, expected_status=1)
    assert results_path.read_text() == complete_text


def test_per_shot_conflicts_with_fast(cli, small_clip):
    cli("score", small_clip, "--per-shot", "--fast", expected_status=2)


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "x,y\n1,2\n"), ("a.jsonl", '{"x": 1}'), ("a.parquet", "no")]
)
def test_invalid_manifest_is_a_usage_error(cli, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert name in cli("score", "--manifest", name, expected_status=2).stderr


@pytest.mark.parametrize("text", ["video,caption\na.mp4,b\n", '{"video": "a.mp4"}\n'])
def test_manifest_passed_as_a_path_list_is_a_usage_error(cli, tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert "--manifest" in cli("score", "--from-file", "list", expected_status=2).stderr


@pytest.mark.parametrize("line", ["Video [old]/a.mp4", "clip, final.mp4", "videos (2024)/"])
def test_listed_path_is_not_mistaken_for_a_header(tmp_path, line):
    create_placeholder_videos(tmp_path, "a.mp4")
    (tmp_path / "list.txt").write_text(f"{line}\na.mp4\n")
    run_stubbed_score(tmp_path, "--from-file", "list.txt", "-o", "s.csv")
    assert [score.status for score in read_scores(tmp_path / "s.csv")] == ["error", "ok"]


def test_skipped_totals_and_comments_are_reported(tmp_path):
    (tmp_path / "m.csv").write_text("video,n\n# checked\na.mp4,1\nTotal,1\n")
    create_placeholder_videos(tmp_path, "a.mp4")
    run = run_stubbed_score(tmp_path, "--manifest", "m.csv", "-o", "s.csv")
    assert run.exit_status == 0
    locations = [line.split(": ")[1] for line in run.stderr.splitlines() if "skipped" in line]
    assert locations == ["line 2", "line 4"]


def test_formulas_in_csv_headers_and_cells_are_escaped(tmp_path):
    create_placeholder_videos(tmp_path, "a.mp4")
    write_json_lines(tmp_path / "m.jsonl", [{"video": "a.mp4", "+A1": "+A2", "n": -1e-7}])
    run_stubbed_score(tmp_path, "--manifest", "m.jsonl", "-o", "s.csv")
    header, row = csv.reader((tmp_path / "s.csv").read_text().splitlines())
    assert header[-2:] == ["'+A1", "n"]
    assert row[-2:] == ["'+A2", "-1e-07"]


TYPED_COLUMNS = {
    "small": pa.array([1, None], pa.int8()),
    "large": pa.array([2**64 - 1, 0], pa.uint64()),
    "ratio": pa.array([0.1, float("inf")], pa.float32()),
    "time": pa.array([1_700_000_000_123_456_789, 0], pa.timestamp("ns", "Europe/Paris")),
    "date": pa.array([datetime.date(2020, 2, 29), None]),
    "price": pa.array([decimal.Decimal("1.10"), None], pa.decimal128(6, 2)),
    "hash": pa.array([b"\xff\0", b""]),
    "category": pa.array(["x", "y"]).dictionary_encode(),
    "boxes": pa.array([[{"x": 1.5, "tag": "a"}], []]),
    "status": pa.array([True, False]),
}


def test_parquet_columns_keep_their_types_through_a_resume(cli, dataset_directory, small_clip):
    manifest_path = dataset_directory / "m.parquet"
    pq.write_table(pa.table({"path": ["a.mp4", "b.mp4"], **TYPED_COLUMNS}), manifest_path)
    shutil.copy(small_clip, dataset_directory / "a.mp4")
    cli("score", "--manifest", "set/m.parquet", "-o", "s.parquet", expected_status=3)
    shutil.copy(small_clip, dataset_directory / "b.mp4")
    cli("score", "--manifest", "set/m.parquet", "-o", "s.parquet", "--resume")

    manifest = pq.read_table(manifest_path)
    results = pq.read_table(cli.directory / "s.parquet").sort_by("path")
    for name in manifest.column_names:
        column = results[f"input_{name}" if name in RESERVED_COLUMN_NAMES else name]
        assert column.type == manifest[name].type, name
        assert column.to_pylist() == manifest[name].to_pylist(), name
    assert results["mos"].type == pa.float64()
    assert results["width"].to_pylist() == [192, 192]
    records = json.loads(cli("score", "--manifest", "set/m.parquet", "--format", "json").stdout)
    assert sorted(record["hash"] for record in records) == ["", "/wA="]
    assert sorted(path.name for path in cli.directory.iterdir()) == ["s.parquet", "set"]


def test_nested_nanosecond_timestamps_do_not_need_pandas(tmp_path):
    cuts = pa.array([[{"at": 1_000_000_001}]], pa.list_(pa.struct({"at": pa.timestamp("ns")})))
    pq.write_table(pa.table({"video": ["absent.mp4"], "cuts": cuts}), tmp_path / "m.parquet")
    (tmp_path / "pandas.py").write_text("raise ImportError('pandas is not installed')")
    earlier_score = vqa_rmu.Score("absent.mp4", "error", model=vqa_rmu.load_model().name)
    write_json_lines(tmp_path / "s.jsonl", [earlier_score.to_dict()])
    arguments = "score", "--manifest", "m.parquet", "-o", "s.jsonl", "--resume"
    subprocess.run([*COMMAND, *arguments], cwd=tmp_path, check=False)
    (score,) = read_scores(tmp_path / "s.jsonl")
    assert score.columns["cuts"] == [{"at": "1970-01-01T00:00:01.000000001"}]


def test_hugging_face_video_cells_are_scored(cli, tmp_path, small_clip):
    shutil.copy(small_clip, tmp_path / "a.mp4")
    embedded_cell = {"bytes": small_clip.read_bytes(), "path": "x.mp4"}
    cells = [embedded_cell, {"bytes": None, "path": "a.mp4"}, None]
    pq.write_table(pa.table({"video": cells}), tmp_path / "m.parquet")
    cli("score", "--manifest", "m.parquet", "-o", "s.jsonl", "--jobs", 1, expected_status=3)
    scores = read_scores(tmp_path / "s.jsonl")
    expected_mos = vqa_rmu.score(small_clip).mos
    assert {score.path: score.mos for score in scores} == {
        "m.parquet, row 1": expected_mos,
        "a.mp4": expected_mos,
        "m.parquet, row 3": None,
    }
    assert {score.path: score.columns["video"] for score in scores} == {
        "m.parquet, row 1": "x.mp4",
        "a.mp4": "a.mp4",
        "m.parquet, row 3": None,
    }


@pytest.fixture
def partitioned_dataset(tmp_path):
    """A Hive-partitioned dataset in `tmp_path / "data"`."""
    columns_by_path = {
        "split=test/0.parquet": {"video": [b"a"], "n": pa.array([1], pa.int32())},
        "split=train/1.parquet": {"video": [b"b"], "n": [2**40], "extra": ["x"]},
        "_temporary/2.parquet": {"video": [b"unfinished"]},
    }
    for relative_path, columns in columns_by_path.items():
        path = tmp_path / "data" / relative_path
        path.parent.mkdir(parents=True)
        pq.write_table(pa.table(columns), path)


@pytest.mark.usefixtures("partitioned_dataset")
def test_directory_of_parquet_parts_is_one_manifest(tmp_path):
    run_stubbed_score(tmp_path, "--manifest", "data", "-o", "s.parquet")
    results = pq.read_table(tmp_path / "s.parquet").to_pydict()
    assert results["n"] == [1, 2**40]
    assert results["split"] == ["test", "train"]
    assert results["extra"] == [None, "x"]


@pytest.mark.usefixtures("partitioned_dataset")
@pytest.mark.parametrize("output_path", ["data/new.parquet", "data/split=test/0.parquet"])
def test_results_cannot_be_written_inside_the_manifest_directory(tmp_path, output_path):
    run = run_stubbed_score(tmp_path, "--manifest", "data", "-o", output_path, "--overwrite")
    assert run.exit_status == 2
