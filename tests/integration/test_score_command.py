"""The command-line contract of `score`, `features`, `models` and `--help`."""

import csv
import io
import json
import os
import shutil

import pytest
from media import SAMPLE_VIDEO, blur_frames, create_natural_frames, write_video

CONTRACT_FIELDS = [
    *("path", "status", "mos", "duration_s", "width", "height", "fps", "model", "message")
]
UNUSUAL_NAMES = [
    "=1+1.mp4",
    "@a.mp4",
    "-b.mp4",
    'q",\n.mp4',
    "r\r.mp4",
    "[red]é猫\x1b[2J.mp4",
    os.fsdecode(b"\xff.mp4"),
]


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture(scope="module")
def blurred_clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("blurred") / "blurred.mov"
    return write_video(path, blur_frames(create_natural_frames(), 5))


@pytest.fixture
def input_directory(tmp_path, clip, blurred_clip):
    """A good and a bad video of 2 s each, a text file, and a symlink cycle."""
    (tmp_path / "in" / "nested").mkdir(parents=True)
    shutil.copy(clip, tmp_path / "in" / "good.mp4")
    shutil.copy(blurred_clip, tmp_path / "in" / "nested" / "BAD.MOV")
    (tmp_path / "in" / "notes.txt").write_text("not a video")
    (tmp_path / "in" / "nested" / "cycle").symlink_to(tmp_path / "in")
    return "in"


@pytest.fixture
def unusual_names(tmp_path, small_clip):
    for name in UNUSUAL_NAMES:
        shutil.copy(small_clip, tmp_path / name)
    return UNUSUAL_NAMES


def test_a_record_starts_with_the_contract_fields(cli, clip):
    (record,) = json.loads(cli("score", clip, "--format", "json").stdout)
    assert list(record)[:9] == CONTRACT_FIELDS
    assert record["duration_s"] == 2
    assert record["width"] == 640
    assert record["height"] == 360
    assert record["fps"] == 25
    assert record["mos_low"] < record["mos"] < record["mos_high"]
    assert [point["t"] for point in record["timeline"]] == [0, 1]
    assert record["timeline"][-1]["appraisal"] == record["mos"]


def test_every_format_has_the_same_record(cli, small_clip, tmp_path):
    (record,) = json.loads(cli("score", small_clip, "--format", "json").stdout)
    for name in ("a.json", "a.jsonl", "a.CSV", "a.txt"):
        assert cli("score", small_clip, "-o", name).stdout == ""
    assert json.loads((tmp_path / "a.json").read_text()) == [record]
    assert json.loads((tmp_path / "a.jsonl").read_text()) == record
    (row,) = parse_csv((tmp_path / "a.CSV").read_text())
    assert list(row)[:9] == CONTRACT_FIELDS
    assert float(row["mos"]) == record["mos"]
    assert f"{record['mos']:.2f} {record['word']}" in (tmp_path / "a.txt").read_text()


def test_a_directory_is_searched_and_listed_worst_first(cli, input_directory):
    _, bad_row, good_row, summary = cli("score", input_directory).stdout.splitlines()[:4]
    assert bad_row.split()[-1] == "in/nested/BAD.MOV"
    assert "blur" in bad_row
    assert good_row.split()[-1] == "in/good.mp4"
    assert summary.startswith("2 videos: 2 ok")
    assert "1 other file skipped" in summary


def test_one_video_is_explained_in_80_plain_columns(cli, tmp_path):
    shutil.copy(SAMPLE_VIDEO, tmp_path / "a.mp4")
    text = cli("score", "a.mp4").stdout
    for expected in ("90% interval", "of rated videos", "0:04-0:06", "compression"):
        assert expected in text
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text


def test_an_ascii_terminal_gets_ascii_bars(cli, clip):
    text = cli("score", clip, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert text.isascii()
    assert "\\u" not in text


def test_patterns_lists_and_repeats_give_one_row_each(cli, input_directory, tmp_path):
    list_content = b'\xef\xbb\xbf# comment\r\n\r\n"in/good.mp4" \r\n./in/good.mp4\r\n'
    (tmp_path / "list.txt").write_bytes(list_content)
    inputs = "in/nested/*.MOV", "in/nested/BAD.MOV", "--from-file", "list.txt"
    rows = parse_csv(cli("score", *inputs, "--format", "csv").stdout)
    assert sorted(row["path"] for row in rows) == ["in/good.mp4", "in/nested/BAD.MOV"]


@pytest.mark.parametrize(("min_mos", "expected_status"), [(1, 0), (3, 1)])
def test_a_gate_decides_the_exit_status(cli, input_directory, min_mos, expected_status):
    cli("score", input_directory, "--min-mos", min_mos, expected_status=expected_status)


def test_an_unreadable_input_overrides_a_failed_gate(cli, input_directory, tmp_path):
    (tmp_path / "empty").mkdir()
    inputs = input_directory, "absent.mp4", "empty"
    result = cli("score", *inputs, "--min-mos", 3, "--format", "json", expected_status=3)
    records = json.loads(result.stdout)
    assert [record["status"] for record in records] == ["ok", "ok", "error", "error"]
    assert records[2]["mos"] is None
    assert records[2]["message"] == "no such file"


@pytest.mark.parametrize(
    "invalid_options",
    [
        *("--format xml", "--jobs 0", "--model absent", "--resume", "-o a.xlsx", "--shard 0/2"),
        *("--start soon", "--duration 0", "--min-mos nan", "--report a.mp4", "-o absent/a.csv"),
        *("--raw-size 64x64", "-o a.csv --resume --overwrite", "--from-file absent", "--display 7"),
    ],
)
def test_invalid_options_are_usage_errors(cli, small_clip, invalid_options):
    result = cli("score", small_clip, *invalid_options.split(), expected_status=2)
    assert result.stdout == ""
    assert result.stderr != ""


def test_the_output_does_not_depend_on_the_workers(cli, input_directory, request):
    arguments = "score", input_directory, SAMPLE_VIDEO, "--format", "json"
    sequential_output = cli(*arguments, "--jobs", 1).stdout
    request.getfixturevalue("worker_processes")
    assert cli(*arguments, "--jobs", 3).stdout == sequential_output


def test_unusual_names_are_escaped_in_csv_and_resume(cli, tmp_path, unusual_names):
    cli("score", "-o", "a.csv", "--", *unusual_names)
    content = (tmp_path / "a.csv").read_bytes()
    formula_paths = [f"./{name}" for name in unusual_names[:3]]
    paths = {row["path"] for row in parse_csv(content.decode())}
    assert paths == {*formula_paths, *unusual_names[3:6], "\\udcff.mp4"}
    for names in (unusual_names, unusual_names[::-1]):
        cli("score", "-o", "a.csv", "--resume", "--", *names)
        assert (tmp_path / "a.csv").read_bytes() == content


def test_unusual_names_are_unchanged_in_json(cli, unusual_names):
    records = json.loads(cli("score", "--format", "json", "--", *unusual_names).stdout)
    assert [record["path"] for record in records] == unusual_names


def test_unusual_names_do_not_style_the_terminal(cli, unusual_names):
    text = cli("score", "--", *unusual_names).stdout
    assert "[red]" in text
    assert "\x1b" not in text


def test_shards_cover_each_input_once(cli):
    names = [f"{index}.mp4" for index in range(30)]
    results = [
        cli("score", *names, "--shard", f"{index}/3", "--format", "csv", expected_status=3)
        for index in (1, 2, 3)
    ]
    partitions = [parse_csv(result.stdout) for result in results]
    assert sorted(row["path"] for rows in partitions for row in rows) == sorted(names)
    assert max(map(len, partitions)) < 20


def test_features_writes_one_row_per_second(cli, input_directory, tmp_path):
    result = cli("features", input_directory, "absent.mp4", "-o", "f.csv", expected_status=3)
    rows = parse_csv((tmp_path / "f.csv").read_text())
    first_columns = ["video", "t", "width", "height", "fps", "full_shape", "full_variance"]
    assert list(rows[0])[:7] == first_columns
    assert len(rows) == 4
    assert len(rows[0]) == 5 + 111
    assert "absent.mp4: no such file" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected_message"), [("-o f.csv", "exists"), ("--features brisk", "choose from")]
)
def test_features_rejects_invalid_options(cli, small_clip, tmp_path, options, expected_message):
    (tmp_path / "f.csv").write_text("video\n")
    result = cli("features", small_clip, *options.split(), expected_status=2)
    assert expected_message in result.stderr


def test_models_lists_the_bundled_models(cli):
    listing = cli("models").stdout
    for expected in ("default@", "accurate@", "1 to 5", "SROCC"):
        assert expected in listing


def test_version_is_printed(cli):
    assert cli("--version").stdout.startswith("vqa-rmu 0.")


@pytest.mark.parametrize("command", ["score", "compare", "report", "features", "train", "eval"])
def test_help_has_an_example(cli, command):
    assert f"vqa-rmu {command}" in cli(command, "--help").stdout.partition("Example")[2]
