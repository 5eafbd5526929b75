"""`compare` on directories, and the options that every comparison takes."""

import csv
import json
import shutil

import cv2
import pytest
from media import blur_frames, create_natural_frames, write_video

SIZE = (256, 144)


@pytest.fixture(scope="module")
def system_directories(tmp_path_factory):
    """`new` has two sharp clips. `old` has them blurred, in another container."""
    root, frames = tmp_path_factory.mktemp("systems"), create_natural_frames(46, SIZE)
    for name, suffix, sigma in (("new", "mp4", 0.1), ("old", "mkv", 3)):
        (root / name / "city").mkdir(parents=True)
        for clip, start in (("a.v2", 0), ("city/b", 40)):
            write_video(root / name / f"{clip}.{suffix}", blur_frames(frames[start:][:6], sigma))
    return root


@pytest.fixture(autouse=True)
def copy_systems(system_directories, tmp_path):
    shutil.copytree(system_directories, tmp_path, dirs_exist_ok=True)


def run_compare(cli, *arguments, expected_status=0):
    result = cli("compare", *arguments, "--format", "json", expected_status=expected_status)
    return json.loads(result.stdout)


def test_clips_are_matched_by_relative_path_without_extension(cli, tmp_path):
    shutil.copy(tmp_path / "new/a.v2.mp4", tmp_path / "new/b.mp4")
    comparison = run_compare(cli, "old/", "new")
    assert [clip["clip"] for clip in comparison["clips"]] == ["a.v2", "city/b"]
    assert comparison["unmatched"] == [{"clip": "b", "missing_from": ["old"]}]
    (pair,), (old, new) = comparison["pairs"], comparison["systems"]
    assert (pair["a"], pair["b"], pair["n"]) == ("old", "new", 2)
    assert pair["mean_difference"] == pytest.approx(old["mean"] - new["mean"], abs=1e-3)
    assert pair["win_rate"] == 0


def test_each_clip_has_the_display_size_of_its_largest_version(cli, tmp_path):
    write_video(tmp_path / "old/a.v2.mkv", create_natural_frames(6, (320, 180)))
    clips = run_compare(cli, "new", "old")["clips"]
    read_specs = [[record["read"] for record in clip["records"].values()] for clip in clips]
    assert read_specs == [["display 180"] * 2, ["display 144"] * 2]


def test_a_copy_of_a_system_is_a_tie(cli, tmp_path):
    shutil.copytree(tmp_path / "new", tmp_path / "copy")
    text = cli("compare", "new", "copy").stdout
    assert "Tie: " in text
    assert "50% for new (0 won, 2 tied, 0 lost)" in text


@pytest.mark.parametrize(
    ("path", "expected_message"), [("old/a.v2.mkv", "empty"), ("old/a.v2.mp4", "ambiguous")]
)
def test_a_failed_clip_does_not_lose_the_rest(cli, tmp_path, path, expected_message):
    (tmp_path / path).write_bytes(b"")
    result = cli("compare", "new", "old", "-o", "a.json", expected_status=3)
    assert json.loads((tmp_path / "a.json").read_text())["pairs"][0]["n"] == 1
    assert expected_message in result.stderr


def test_csv_has_a_record_for_each_version_with_names_as_text(cli, tmp_path):
    for name, suffix in (("new", "mp4"), ("old", "mkv")):
        (tmp_path / name / f"a.v2.{suffix}").rename(tmp_path / name / f"=1+1.{suffix}")
    result = cli("compare", "new", "old", "--format", "csv")
    rows = [(row["clip"], row["system"]) for row in csv.DictReader(result.stdout.splitlines())]
    assert rows == [("'=1+1", "new"), ("'=1+1", "old"), ("city/b", "new"), ("city/b", "old")]
    assert "new minus old" in result.stderr


@pytest.mark.parametrize("inputs", [("new", "old"), ("new/a.v2.mp4", "old/a.v2.mkv")])
def test_start_and_duration_select_the_same_part_of_each_version(cli, tmp_path, inputs):
    result = cli("compare", *inputs, "--start", 0.08, "--duration", 0.12, "-o", "a.CSV")
    rows = list(csv.DictReader((tmp_path / "a.CSV").read_text().splitlines()))
    assert {row["read"] for row in rows} == {"start 0.08 duration 0.12 display 144"}
    assert {row["duration_s"] for row in rows} == {"0.12"}
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("new ./new/", "named twice"),
        ("new old absent", "absent is not a directory"),
        ("new absent/", "absent/ is not a directory"),
        ("new empty", "empty: the directory has no videos"),
        ("new old/city", "no clip has the same relative path"),
        ("new old --min-mos 3", "score --min-mos"),
        ("new old -o a.parquet", "must end in .csv"),
        ("new old -o existing.json", "exists"),
        ("new old -o old/a.v2.mkv --format json --overwrite", "suffix of a video"),
    ],
)
def test_wrong_usage_is_explained(cli, tmp_path, arguments, expected_message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "existing.json").touch()
    assert expected_message in cli("compare", *arguments.split(), expected_status=2).stderr


def write_frames(directory, frames):
    directory.mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(directory / f"{index}.png"), cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_I420))


def test_frame_directories_are_matched_with_files(cli, tmp_path):
    for clip in ("a.v2", "city/b"):
        write_frames(tmp_path / "frames" / clip, create_natural_frames(6, (320, 180)))
    assert "give --fps" in cli("compare", "frames", "old", expected_status=2).stderr
    comparison = run_compare(cli, "frames/", "old/", "--fps", 25, "--report", "a.html")
    assert comparison["pairs"][0]["n"] == 2
    assert [clip["display"] for clip in comparison["clips"]] == [180, 180]
    assert '"error":"' not in (tmp_path / "a.html").read_text()


def test_directories_that_hold_frames_are_versions_of_one_clip(cli, tmp_path):
    frames = create_natural_frames(6, SIZE)
    write_frames(tmp_path / "sharp", frames)
    write_frames(tmp_path / "soft", blur_frames(frames, 3))
    ranking = run_compare(cli, "soft", "sharp", "--fps", 25)["ranking"]
    assert [record["path"] for record in ranking] == ["sharp", "soft"]
    write_frames(tmp_path / "soft" / "depth", frames[:2])
    result = cli("compare", "soft", "sharp", "--fps", 25, expected_status=2)
    assert "soft holds both frames and other videos" in result.stderr


def test_report_recreates_the_page_from_saved_json(cli, tmp_path):
    cli("compare", "new", "old", "-o", "a.json", "--report", "a.html")
    cli("report", "a.json", "-o", "b.html", "--plot", "b.svg")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    assert "MOS difference" in (tmp_path / "b.svg").read_text()


@pytest.mark.parametrize(
    "document",
    [
        {"systems": [], "clips": []},
        {"systems": 1, "clips": [1]},
        {"systems": [{"name": "a"}, {"name": "b"}], "clips": [{"clip": "c"}]},
    ],
)
def test_report_refuses_a_malformed_comparison(cli, tmp_path, document):
    (tmp_path / "a.json").write_text(json.dumps(document))
    result = cli("report", "a.json", "-o", "a.html", expected_status=3)
    assert "a.json: not a vqa-rmu results file" in result.stderr
