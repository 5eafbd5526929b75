"""Any results that `score --manifest` writes can be resumed, and no cell is lost."""

import json
import os
import pickle
import shutil
import signal
import subprocess
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from process_helpers import COMMAND, wait_for_lines
from results_helpers import (
    create_interrupter,
    create_placeholder_videos,
    run_stubbed_score,
    write_json_lines,
)

from vqa_rmu.output.reader import read_scores

FORMATS = ["csv", "json", "jsonl", "parquet"]
FRAGMENTS = [*"a1é,;|\t\"'\n\r\0 =+-@#\\\ufeff\ud83d", ",ok,", "total", "mos", "path", "$arrow"]
TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)
CELLS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


def score_manifest(directory, *arguments, **options):
    manifest_arguments = "--manifest", "m.jsonl", "--video-column", "video"
    return run_stubbed_score(directory, *manifest_arguments, *arguments, **options)


def assert_same_content(actual_path, expected_path):
    if actual_path.suffix != ".parquet":
        assert actual_path.read_bytes() == expected_path.read_bytes()
        return
    actual, expected = pq.read_table(actual_path), pq.read_table(expected_path)
    assert actual.schema == expected.schema
    assert actual.to_pylist() == expected.to_pylist()


@pytest.fixture
def directory(tmp_path):
    """Three videos, and the manifest `m.jsonl` that lists them."""
    create_placeholder_videos(tmp_path, "a.mp4", "b.mp4", "c.mp4")
    rows = [{"video": f"{stem}.mp4", "caption": stem} for stem in "abc"]
    write_json_lines(tmp_path / "m.jsonl", rows)
    return tmp_path


@pytest.mark.parametrize("file_format", FORMATS)
@settings(max_examples=12)
@given(
    rows=st.lists(st.dictionaries(TEXT, CELLS, max_size=3), min_size=2, max_size=4),
    stop_index=st.integers(1, 4),
)
@example(rows=[{"a": "x" * 200_000}, {"a": "well,ok,then\nnext"}], stop_index=2)
@example(rows=[{"=a": "\0", "'=a": 1, "": 2}, {" b\n": {"$arrow": "x"}, "": 3}], stop_index=2)
def test_resumed_run_matches_an_uninterrupted_one(tmp_path_factory, file_format, rows, stop_index):
    directory = tmp_path_factory.mktemp("cells")
    names = ["#0.mp4", "total", "=2.mp4", "#0.mp4"][: len(rows)]
    create_placeholder_videos(directory, *names)
    rows = [{"video": name} | row for name, row in zip(names, rows, strict=True)]
    write_json_lines(directory / "m.jsonl", rows)
    actual_name, expected_name = f"actual.{file_format}", f"expected.{file_format}"
    with patch("vqa_rmu.batch.manifest.SCHEMA_SAMPLE_LINES", 1):
        score_manifest(directory, "-o", expected_name)
        score_manifest(directory, "-o", actual_name, before_job=create_interrupter(stop_index))
        run = score_manifest(directory, "-o", actual_name, "--resume")
    assert run.exit_status == 0, run.stderr
    assert run.analyzed_paths == names[stop_index:]
    assert_same_content(directory / actual_name, directory / expected_name)


def test_killed_parquet_run_resumes_from_its_journal(cli, tmp_path, small_clip):
    row_count = 24
    shutil.copy(small_clip, tmp_path / "a.mp4")
    rows = [{"video": "a.mp4", "end_s": 0.2 + n % 3 / 10, "n": n} for n in range(row_count)]
    write_json_lines(tmp_path / "m.jsonl", rows)
    arguments = ["score", "--manifest", "m.jsonl", "-o", "s.parquet", "-j", "1"]
    journal_path = tmp_path / "s.parquet.journal"
    process = subprocess.Popen([*COMMAND, *arguments, "--resume"], cwd=tmp_path)
    try:
        wait_for_lines(journal_path, 4)
    finally:
        process.kill()
    assert process.wait() == -signal.SIGKILL
    journal_text = journal_path.read_text().replace('"message": ""', '"message": "earlier"')
    journal_path.write_text(journal_text + '{"path": "a.')

    assert "--resume" in cli(*arguments, expected_status=2).stderr
    cli(*arguments, "--resume")
    results = pq.read_table(tmp_path / "s.parquet").sort_by("n").to_pydict()
    assert results["n"] == list(range(row_count))
    assert results["duration_s"] == pytest.approx(results["end_s"])
    assert results["message"].count("earlier") == journal_text.count("\n")


def test_embedded_videos_are_matched_by_content(tmp_path):
    arguments = "--manifest", "m.parquet", "-o", "s.parquet", "--resume"
    pq.write_table(pa.table({"video": [b"a", b"b", b"c", b"d"]}), tmp_path / "m.parquet")
    run_stubbed_score(tmp_path, *arguments, before_job=create_interrupter(3))
    pq.write_table(pa.table({"video": [b"a", b"changed", b"c", b"d"]}), tmp_path / "m.parquet")
    assert run_stubbed_score(tmp_path, *arguments).embedded_contents == [b"changed", b"d"]


def add_column(path, name, value):
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        pq.write_table(table.append_column(name, pa.array([value] * 3, pa.string())), path)
    elif path.suffix == ".csv":
        header, *lines = path.read_text().splitlines()
        path.write_text(f"{header},{name}\n" + "".join(f"{line},{value or ''}\n" for line in lines))
    else:
        records = map(json.loads, path.read_text().splitlines())
        write_json_lines(path, [record | {name: value} for record in records])


@pytest.mark.parametrize(
    ("file_format", "column"),
    [("csv", "notes"), ("jsonl", "notes"), ("parquet", "notes"), ("parquet", "MOS (human)")],
)
def test_resume_refuses_to_lose_an_added_column(directory, file_format, column):
    path = directory / f"s.{file_format}"
    score_manifest(directory, "-o", path)
    add_column(path, column, "checked")
    original_content = path.read_bytes()
    run = score_manifest(directory, "-o", path, "--resume")
    assert run.exit_status == 2
    assert f"column '{column}' would be lost" in run.stderr
    assert path.read_bytes() == original_content


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
def test_resume_keeps_an_empty_added_column(directory, file_format):
    path = directory / f"s.{file_format}"
    score_manifest(directory, "-o", path)
    add_column(path, "notes", None)
    assert score_manifest(directory, "-o", path, "--resume").exit_status == 0
    assert list(read_scores(path)[0].columns) == ["video", "caption", "notes"]


@pytest.mark.parametrize("file_format", FORMATS)
def test_two_manifests_can_share_a_results_file(directory, file_format):
    other_rows = [{"video": "a.mp4", "tag": " x"}, {"video": "absent.mp4", "tag": 1}]
    write_json_lines(directory / "other.jsonl", other_rows)
    write_json_lines(directory / "m.jsonl", [{"video": "b.mp4", "caption": "b"}])
    path = directory / f"s.{file_format}"
    run_stubbed_score(directory, "--manifest", "other.jsonl", "-o", path.name, "--resume")
    for _ in range(2):
        assert score_manifest(directory, "-o", path.name, "--resume").exit_status == 0
    tags = [score.columns.get("tag") for score in read_scores(path)]
    assert tags[1:] == [" x", "1" if file_format == "csv" else 1]


@pytest.mark.parametrize("file_format", FORMATS)
def test_error_records_of_corrected_rows_are_dropped(tmp_path, file_format):
    names = ["a.mp4", "b.mp4", "c.mp4", "d.mp4"]
    create_placeholder_videos(tmp_path, *names)
    arguments = "--manifest", "m.csv", "-o", f"s.{file_format}"
    (tmp_path / "m.csv").write_text("video,end_s\na.mp4,1\nb.mp4,x\n,1\ntypo.mp4,1\n")
    run_stubbed_score(tmp_path, *arguments)
    (tmp_path / "m.csv").write_text("video,end_s\na.mp4,1\nb.mp4,1\nc.mp4,1\nd.mp4,1\n")
    run = run_stubbed_score(tmp_path, *arguments, "--resume")
    assert [score.path for score in read_scores(tmp_path / f"s.{file_format}")] == names
    assert "Dropped 3 error records" in run.stderr


def test_invalid_row_does_not_discard_the_record_of_a_valid_one(directory):
    (directory / "m.csv").write_text("video,end_s\na.mp4,x\na.mp4,\n")
    arguments = "--manifest", "m.csv", "-o", "s.csv", "--resume"
    run_stubbed_score(directory, *arguments)
    assert run_stubbed_score(directory, *arguments).analyzed_paths == []
    assert [score.status for score in read_scores(directory / "s.csv")] == ["ok", "error"]


def test_resume_cost_is_linear_in_the_rows_of_one_video(directory):
    row_count = 60
    write_json_lines(directory / "m.jsonl", [{"video": "a.mp4", "n": n} for n in range(row_count)])
    score_manifest(directory, "-o", "s.jsonl")
    with patch("pickle.loads", wraps=pickle.loads) as load_record:
        score_manifest(directory, "-o", "s.jsonl", "--resume")
    assert row_count <= load_record.call_count <= 3 * row_count


def replace_with_copy(path):
    copy_path = path.with_name("copy")
    copy_path.write_bytes(path.read_bytes())
    copy_path.replace(path)


def remove_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize("edit_file", [replace_with_copy, remove_last_line, Path.unlink])
@pytest.mark.parametrize("name", ["s.csv", "s.parquet.journal"])
def test_external_change_stops_the_run_and_can_be_resumed(directory, name, edit_file):
    def edit_before_last_job(job_index):
        if job_index == 2:
            edit_file(directory / name)

    output_name = name.removesuffix(".journal")
    run = score_manifest(directory, "-o", output_name, before_job=edit_before_last_job)
    assert run.exit_status == 3
    assert "another program changed it during the run; --resume will finish it" in run.stderr
    score_manifest(directory, "-o", output_name, "--resume")
    paths = [score.path for score in read_scores(directory / output_name)]
    assert paths == ["a.mp4", "b.mp4", "c.mp4"]


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_no_file_is_open_when_it_is_renamed_or_deleted(directory, file_format):
    arguments = "-o", f"s.{file_format}", "--resume"
    score_manifest(directory, *arguments)
    open_counts = []

    def wrap_operation(operation):
        def count_open_files(*paths, **options):
            open_paths = {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}
            open_counts.append(len(open_paths & set(map(os.path.realpath, paths))))
            return operation(*paths, **options)

        return count_open_files

    with (
        patch.object(Path, "replace", wrap_operation(Path.replace)),
        patch.object(Path, "unlink", wrap_operation(Path.unlink)),
    ):
        score_manifest(directory, *arguments)
    assert set(open_counts) == {0}
