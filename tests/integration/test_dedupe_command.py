"""The `dedupe` command, and results of earlier formats."""

import json
import shutil
from itertools import product

import pytest
from media import REPOSITORY_ROOT
from results_helpers import read_csv_dicts, write_scores

from vqa_rmu import Score
from vqa_rmu.output.reader import read_scores
from vqa_rmu.scoring.record import GateFailure
from vqa_rmu.tables.cells import to_json_value
from vqa_rmu.video.options import ReadSpec

STORED = REPOSITORY_ROOT / "tests" / "stored"
FORMATS = ("csv", "json", "jsonl", "parquet")
NEW_FIELDS = ("text_area", "border_area", "camera_motion", "object_motion", "phash")
PHASH, NEAR_PHASH, OTHER_PHASH = "0" * 32, "0" * 31 + "7", "f" * 32


def create_score(path, mos, phash=PHASH, status="ok", **fields):
    return Score(path, status, mos, phash=phash, **fields)


def read_column(path, name):
    return [to_json_value(score.columns[name]) or None for score in read_scores(path)]


def mark_scores(cli, *scores):
    write_scores(cli.directory / "in.csv", scores)
    cli("dedupe", "in.csv", "-o", "out.csv")
    return read_column(cli.directory / "out.csv", "duplicate_of")


@pytest.mark.parametrize(("input_format", "output_format"), list(product(FORMATS, FORMATS)))
def test_copies_across_files_name_the_best_and_keep_user_columns(cli, input_format, output_format):
    first, second = (cli.directory / f"{name}.{input_format}" for name in "ab")
    write_scores(first, [create_score("low.mp4", 2.0, columns={"id": '007, "x"\ny'})])
    write_scores(
        second,
        [
            create_score("high.mp4", 4.0, NEAR_PHASH, columns={"id": "b"}),
            create_score("other.mp4", 4.5, OTHER_PHASH, columns={"id": "c"}),
        ],
    )
    cli("dedupe", first, second, "-o", output := cli.directory / f"out.{output_format}")
    assert read_column(output, "duplicate_of") == ["high.mp4", None, None]
    assert read_column(output, "id") == ['007, "x"\ny', "b", "c"]


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_second_run_replaces_the_marks(cli, file_format):
    path, output = cli.directory / f"in.{file_format}", cli.directory / f"out.{file_format}"
    write_scores(path, [create_score("a.mp4", 3.0, columns={"duplicate_of": "removed.mp4"})])
    cli("dedupe", path, "-o", output)
    assert read_column(output, "duplicate_of") == [None]


def test_csv_files_with_different_columns_are_aligned(cli):
    write_scores(cli.directory / "a.csv", [create_score("a.mp4", 3.0, columns={"x": "1"})])
    write_scores(cli.directory / "b.csv", [create_score("b.mp4", 2.0, columns={"y": "2"})])
    cli("dedupe", "a.csv", "b.csv", "-o", "out.csv")
    rows = read_csv_dicts(cli.directory / "out.csv")
    assert [(row["x"], row["y"]) for row in rows] == [("1", ""), ("", "2")]


def test_a_resaved_file_gives_the_same_output(cli):
    write_scores(path := cli.directory / "in.csv", [create_score(f"{n}", n + 0.5) for n in (2, 3)])
    expected = cli("dedupe", path).stdout
    header, *rows = path.read_text().replace(",", ";").replace(".", ",").splitlines()
    path.write_text("\r\n".join(["\ufeffScores", header.upper(), "", *rows, ""]))
    assert cli("dedupe", path).stdout == expected


def test_standard_output_is_a_json_list(cli):
    write_scores(cli.directory / "in.jsonl", [create_score("a", 2.0), create_score("b", 3.0)])
    records = json.loads(cli("dedupe", "in.jsonl", "--format", "json").stdout)
    assert [record["duplicate_of"] for record in records] == ["b", None]


@pytest.mark.parametrize(
    "fields", [{"status": "partial"}, {"failures": (GateFailure("border_area<0.1", "is 0.2"),)}]
)
def test_a_usable_copy_is_kept_before_a_higher_score(cli, fields):
    assert mark_scores(cli, create_score("a", 4.0, **fields), create_score("b", 3.0)) == ["b", None]


def test_records_without_a_hash_are_never_marked(cli):
    scores = create_score("a", 3.0, None), create_score("b", 2.0, None), Score("c", "error")
    assert mark_scores(cli, *scores) == [None] * 3


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("./a", {}),
        ("{directory}/a", {}),
        ("a", {"read_spec": ReadSpec.from_text("duration 10")}),
        ("a", {"read_spec": ReadSpec(per_shot=True), "columns": {"shot": 2}}),
    ],
)
def test_a_video_that_is_listed_twice_is_not_its_own_duplicate(cli, path, fields):
    again = create_score(path.format(directory=cli.directory), 3.0, **fields)
    assert mark_scores(cli, again, create_score("a", 3.0)) == [None, None]


def test_a_repeated_shot_names_the_number_of_the_best(cli):
    shots = [
        create_score("a", mos, read_spec=ReadSpec(per_shot=True), columns={"shot": number})
        for number, mos in ((1, 2.0), (2, 3.0))
    ]
    assert mark_scores(cli, *shots) == ["a", None]
    assert read_column(cli.directory / "out.csv", "duplicate_of_shot") == ["2", None]


def test_a_formula_in_a_path_stays_text(cli):
    write_scores(cli.directory / "in.json", [create_score("=a", 3.0), create_score("b", 2.0)])
    cli("dedupe", "in.json", "-o", "out.csv")
    assert read_csv_dicts(cli.directory / "out.csv")[1]["duplicate_of"] == "'=a"


def test_an_invalid_hash_is_reported_with_its_record(cli):
    write_scores(cli.directory / "in.csv", [create_score("a", 3.0, "1.2E+31")])
    result = cli("dedupe", "in.csv", expected_status=3)
    assert "in.csv: record 1: phash must be 32 hexadecimal digits" in result.stderr


def test_the_input_is_not_overwritten(cli):
    write_scores(cli.directory / "in.csv", [create_score("a", 3.0)])
    result = cli("dedupe", "in.csv", "-o", "in.csv", "--overwrite", expected_status=2)
    assert "is an input" in result.stderr


@pytest.mark.parametrize(
    "name", ["format1.csv", "format1.json", "format2.csv", "format2.json", "format2.parquet"]
)
def test_earlier_formats_open_with_the_new_fields_empty(cli, name):
    cli("report", STORED / name, "-o", "page.html")
    records = json.loads(cli("dedupe", STORED / name, "--format", "json").stdout)
    assert {record[key] for record in records for key in (*NEW_FIELDS, "duplicate_of")} == {None}


@pytest.mark.parametrize("name", ["format2.csv", "format2.json", "format2.parquet"])
def test_format_2_resumes_and_keeps_a_user_column_named_like_a_new_field(cli, monkeypatch, name):
    stored = read_scores(shutil.copyfile(STORED / name, path := cli.directory / name))
    fingerprints = {score.path: score.fingerprint for score in stored}
    monkeypatch.setattr("vqa_rmu.output.resume.get_current_fingerprint", fingerprints.get)
    manifest = "video,caption,camera_motion\nmoving.mp4,a rabbit,pan left\nclip.mkv,007,static\n"
    (cli.directory / "clips.csv").write_text(manifest)
    model_path = STORED / "format1-video.safetensors"
    cli("score", "--manifest", "clips.csv", "--model", model_path, "-o", name, "--resume")
    assert [(score.mos, score.phash) for score in read_scores(path)] == [
        (4.427, None),
        (4.806, None),
    ]
    assert read_column(path, "input_camera_motion") == ["pan left", "static"]
