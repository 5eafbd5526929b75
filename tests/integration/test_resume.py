"""`--resume` gives the results of one uninterrupted run, and loses no data."""

import os
import re
import shutil

import pytest
from media import REPOSITORY_ROOT, blur_frames, create_natural_frames, write_video
from results_helpers import run_stubbed_score, write_scores

import vqa_rmu
from vqa_rmu.output.reader import read_scores

FRAME_SIZE = (192, 108)


def write_raw_video(path, blur_sigma):
    frames = blur_frames(create_natural_frames(20, FRAME_SIZE), blur_sigma)
    return write_video(path, frames, codec="rawvideo")


@pytest.fixture(scope="module")
def raw_video(tmp_path_factory):
    return write_raw_video(tmp_path_factory.mktemp("raw") / "raw.y4m", 0.3)


@pytest.fixture
def input_directory(tmp_path, raw_video):
    directory = tmp_path / "in"
    directory.mkdir()
    for stem in "abc":
        shutil.copy(raw_video, directory / f"{stem}.y4m")
    return directory


def read_sorted_lines(path):
    return sorted(line.lstrip(",") for line in path.read_text().splitlines())


def assert_resume_matches_fresh_run(cli, name, *arguments):
    cli("score", *arguments, "-o", name, "--resume")
    cli("score", *arguments, "-o", f"fresh-{name}", "--overwrite")
    expected = read_sorted_lines(cli.directory / f"fresh-{name}")
    assert read_sorted_lines(cli.directory / name) == expected


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_only_changed_inputs_are_rescored(cli, input_directory, name):
    cli("score", "in", "-o", name)
    results_path = cli.directory / name
    results_path.write_text(re.sub(r"(3\.\d+|2\.\d+)", "4.9", results_path.read_text()))
    # The replacement has the same size and modification time.
    changed_path = input_directory / "a.y4m"
    old_stat = changed_path.stat()
    write_raw_video(changed_path, 4)
    os.utime(changed_path, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    (input_directory / "b.y4m").unlink()

    cli("score", "in/a.y4m", "in/b.y4m", "in/c.y4m", "-o", name, "--resume", expected_status=3)
    assert {score.path: score.mos for score in read_scores(results_path)} == {
        "in/a.y4m": vqa_rmu.score(changed_path).mos,
        "in/b.y4m": None,
        "in/c.y4m": 4.9,
    }


@pytest.mark.parametrize("options", ["--fast", "--start 0.5", "--duration 0.5"])
def test_records_with_other_read_options_are_rescored(cli, raw_video, options):
    cli("score", raw_video, "-o", "a.csv", *options.split())
    assert_resume_matches_fresh_run(cli, "a.csv", raw_video)


def test_errors_are_retried(cli, input_directory, raw_video):
    cli("score", "mount", "late.y4m", "-o", "a.jsonl", expected_status=3)
    shutil.copy(raw_video, cli.directory / "late.y4m")
    input_directory.rename(cli.directory / "mount")
    assert_resume_matches_fresh_run(cli, "a.jsonl", "mount", "late.y4m")


def test_records_of_unreachable_and_unrelated_inputs_are_kept(cli, input_directory, small_clip):
    cli("score", "in", "-o", "a.csv")
    original_lines = read_sorted_lines(cli.directory / "a.csv")
    shutil.rmtree(input_directory)
    result = cli("score", "in/a.y4m", "-o", "a.csv", "--resume", expected_status=3)
    assert "out of reach" in result.stderr
    assert "3 videos that this run" in cli("score", small_clip, "-o", "a.csv", "--resume").stderr
    assert set(original_lines) < set(read_sorted_lines(cli.directory / "a.csv"))


def test_resume_keeps_the_detail_of_a_failed_cause_gate(cli, tmp_path):
    write_video(tmp_path / "a.mp4", blur_frames(create_natural_frames(5), 4))
    arguments = "a.mp4", "--fail-on", "blur", "-o", "s.csv", "--resume"
    cli("score", *arguments, expected_status=1)
    (original_score,) = read_scores(tmp_path / "s.csv")
    assert original_score.failed[0].startswith("no blur: found with confidence ")
    assert run_stubbed_score(tmp_path, *arguments).analyzed_paths == []
    (resumed_score,) = read_scores(tmp_path / "s.csv")
    assert resumed_score.failed == original_score.failed


@pytest.fixture(scope="module")
def model_name():
    return vqa_rmu.load_model().name


@pytest.mark.parametrize(
    ("name", "transform", "expected_message"),
    [
        ("a.csv", lambda text: text.replace("\n", '\n"', 1), "line 2: a stray quote"),
        ("a.csv", lambda text: text.replace("\n", '\n"', 2), "stray quote"),
        ("a.csv", lambda text: text.replace(",,", ',",', 1), "stray quote"),
        ("a.csv", lambda text: text.replace("\n", ",notes\n"), "'notes'"),
        ("a.csv", lambda text: text.replace("default@", "other@"), "by the model other@"),
        ("a.csv", lambda _: "video,mos\na,3\n", "not a vqa-rmu results file"),
        ("a.csv", lambda _: "my notes", "not a vqa-rmu results file"),
        ("a.json", lambda text: text.replace('"ok"', '"ok', 1), "record 1"),
        ("a.json", lambda text: text.replace('"ok"', '"ok', 1).replace("\n", ""), "record 1"),
        ("a.jsonl", lambda _: '{"name": "mine"}', "not a vqa-rmu results file"),
    ],
)
def test_invalid_results_file_is_not_modified(cli, model_name, name, transform, expected_message):
    path = cli.directory / name
    scores = [vqa_rmu.Score(f"{index}.mp4", "ok", 3.0, model=model_name) for index in range(5)]
    write_scores(path, scores)
    text = transform(path.read_text())
    path.write_text(text)
    result = cli("score", "0.mp4", "-o", name, "--resume", expected_status=2)
    assert expected_message in result.stderr
    assert path.read_text() == text
    assert list(cli.directory.iterdir()) == [path]


def test_format_1_results_can_be_resumed(cli, tmp_path):
    stored_directory = REPOSITORY_ROOT / "tests" / "stored"
    shutil.copy(stored_directory / "format1.csv", tmp_path / "a.csv")
    model_options = "--model", stored_directory / "format1.safetensors"
    assert_resume_matches_fresh_run(cli, "a.csv", stored_directory / "traces.csv", *model_options)
