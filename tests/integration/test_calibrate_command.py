"""`calibrate`: its labels, its agreement with `score`, and its handling of bad input."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from media import blur_frames, create_natural_frames, write_video
from studies import read_csv_rows, write_rows, write_traces

import vqa_rmu
from vqa_rmu.files import get_weights_path

DIRECTORY_NAME = "Bob's uploads"
LABELS = "video,accept\na,YES\nb,1\nfrozen,Accept\nc,no\nd,0\ne,REJECT\n"


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    directory, frames = tmp_path_factory.mktemp("judged"), create_natural_frames(10, (192, 108))
    for name, sigma in zip("abcde", (0.3, 0.5, 2, 3, 4), strict=True):
        write_video(directory / f"{name}.mp4", blur_frames(frames, sigma))
    write_video(directory / "frozen.mp4", [*frames, *[frames[-1]] * 40, *frames])
    (directory / "labels.csv").write_text(LABELS)
    return directory


@pytest.fixture
def judged_directory(source_directory, tmp_path):
    return shutil.copytree(source_directory, tmp_path / DIRECTORY_NAME)


def calibrate_as_json(cli, *arguments, expected_status=0):
    result = cli("calibrate", *arguments, "--format", "json", expected_status=expected_status)
    return json.loads(result.stdout)


def run_printed_command(cli, summary):
    """Return the records of the command in `summary`, which must fail at least one video."""
    arguments = shlex.split(summary["command"])[1:]
    return json.loads(cli(*arguments, "--format", "json", expected_status=1).stdout)


def list_decisions(summary):
    return {each["video"]: (each["mos"], each["passed"]) for each in summary["examples"]}


def test_printed_command_reproduces_every_score_and_decision(cli, tmp_path, judged_directory):
    shutil.copy(get_weights_path("default"), tmp_path / "my $model")
    summary = calibrate_as_json(cli, DIRECTORY_NAME, "--model", "my $model")
    records = {Path(record["path"]).name: record for record in run_printed_command(cli, summary)}
    assert records["frozen.mp4"]["frozen_s"] > 1
    assert records["a.mp4"]["model"] == summary["model"]
    expected = {name: (record["mos"], not record["failed"]) for name, record in records.items()}
    assert list_decisions(summary) == expected
    assert (summary["n"], summary["n_accepted"], summary["n_rejected"]) == (6, 3, 3)


def test_printed_command_reproduces_the_decisions_on_traces(cli, tmp_path):
    labels_path = write_traces(tmp_path / "sessions") / "labels.csv"
    vqa_rmu.train(labels_path.parent, tmp_path / "qoe", epochs=1)
    rows = [[int(float(row["mos"]) > 50)] for row in read_csv_rows(labels_path)]
    write_rows(labels_path, "video,accept", rows)
    summary = calibrate_as_json(cli, "sessions", "--model", "qoe")
    assert summary["auc"] > 0.9
    expected = [(each["mos"], not each["failed"]) for each in run_printed_command(cli, summary)]
    assert sorted(list_decisions(summary).values()) == sorted(expected)


def test_text_has_the_figures_and_the_command(cli, judged_directory):
    result = cli("calibrate", DIRECTORY_NAME, "--max-false-reject", 0.1)
    for expected in ("Threshold", "within 10%", "False accepts", "False rejects", "AUC"):
        assert expected in result.stdout
    assert shlex.split(result.stdout.splitlines()[-1])[:3] == ["vqa-rmu", "score", DIRECTORY_NAME]
    assert "too few examples" in result.stderr


def test_unreadable_video_is_reported_and_the_others_are_kept(cli, judged_directory):
    (judged_directory / "e.mp4").write_bytes(b"not a video")
    summary = calibrate_as_json(cli, DIRECTORY_NAME, expected_status=3)
    assert summary["n"] == 5
    assert [Path(record["path"]).name for record in summary["unreadable"]] == ["e.mp4"]


def test_labels_may_give_paths_outside_their_directory(cli, tmp_path, source_directory):
    rows = [f"{source_directory / name}.mp4;{name < 'c'}" for name in "abcd"]
    (tmp_path / "moderation.csv").write_text("\n".join(["Uploads;", "", "File;Accept", *rows]))
    summary = calibrate_as_json(cli, "moderation.csv")
    assert [example["accept"] for example in summary["examples"]] == [True, True, False, False]
    assert summary["command"].startswith("vqa-rmu score PATH --min-mos")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("video,accept\na,maybe\nb,2\n", "line 2: 'maybe'; line 3: '2'"),
        ("video,accept\na,yes\na.mp4,no\n", "disagree"),
        ("video,mos\na,3\n", "--accept-column"),
        ("video,accept\na,yes\nb,yes\nc,\n", "too few examples"),
    ],
)
def test_unusable_labels_are_an_error(cli, judged_directory, labels, expected):
    (judged_directory / "labels.csv").write_text(labels)
    assert expected in cli("calibrate", DIRECTORY_NAME, expected_status=3).stderr


@pytest.mark.parametrize("limit", ["5", "1", "-0.1", "nan"])
def test_limit_must_be_a_fraction(cli, limit):
    result = cli("calibrate", ".", "--max-false-reject", limit, expected_status=2)
    assert f"got {limit}" in result.stderr
