"""`--min-mos`, `--require` and `--fail-on`."""

import json

import pytest
from media import REPOSITORY_ROOT, SAMPLE_VIDEO

import vqa_rmu

FORMAT_1_MODEL = REPOSITORY_ROOT / "tests/stored/format1-video.safetensors"


def test_each_failure_gives_its_margin(cli):
    options = [
        *("--min-mos", 2, "--require", "Width>=1280", "--require", "frozen_s<1"),
        *("--fail-on", "Compression", "--fail-on", "blank-picture"),
    ]
    text = cli("score", SAMPLE_VIDEO, *options, expected_status=1).stdout
    result = cli("score", SAMPLE_VIDEO, *options, "--format", "json", expected_status=1)
    (record,) = json.loads(result.stdout)
    width_failure, cause_failure = record["failed"]
    assert width_failure == "width>=1280: is 960, 320 under"
    assert cause_failure.startswith("no compression: found")
    assert cause_failure.endswith("worst at 0:04-0:06")
    assert "width is 960, but must be at least 1280" in text
    assert "compression found with confidence" in text


def test_a_resumed_run_applies_its_own_gates(cli, small_clip):
    cli("score", small_clip, "-o", "a.csv", "--require", "fps>25", expected_status=1)
    assert "at the limit" in (cli.directory / "a.csv").read_text()
    cli("score", small_clip, "-o", "a.csv", "--resume", "--require", "fps>=25")
    assert "fps>" not in (cli.directory / "a.csv").read_text()


def test_an_error_record_fails_its_gates():
    (score,) = vqa_rmu.score_many(["absent.mp4"], require="mos>3")
    assert score.failed == ("mos>3: not measured",)


def test_the_exit_status_of_an_error_takes_precedence(cli, small_clip):
    cli("score", small_clip, "-o", "a.csv")
    options = "-o", "a.csv", "--resume", "--min-mos", 5
    cli("score", small_clip, "absent.mp4", *options, expected_status=3)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--require", "frozen<1"], "did you mean 'frozen_s'"),
        (["--require", "path>1"], "no numeric field"),
        (["--require", "mos>3 or 1"], "not a rule"),
        (["--require", "__import__('os').abort()>1"], "no numeric field"),
        (["--require", "mos>1.2.3"], "not a rule"),
        (["--fail-on", "color"], "did you mean 'colour'"),
        (["--fail-on", "blur", "--model", FORMAT_1_MODEL], "does not name"),
    ],
)
def test_an_invalid_rule_stops_the_run_before_any_output(cli, options, expected_message):
    result = cli("score", "a.mp4", "-o", "a.csv", *options, expected_status=2)
    assert expected_message in result.stderr
    assert list(cli.directory.iterdir()) == []
