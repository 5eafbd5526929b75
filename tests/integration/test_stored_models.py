"""Models of earlier formats keep the scores that the releases that wrote them gave.

Never regenerate the files in `tests/stored`: they represent what users have saved.
"""

import json

import pytest
from media import REPOSITORY_ROOT

import vqa_rmu

STORED = REPOSITORY_ROOT / "tests" / "stored"


def read_records(name):
    return json.loads((STORED / name).read_text())


def assert_same_scores(score, expected):
    assert score.mos == pytest.approx(expected["mos"], abs=0.005)
    assert [point.quality for point in score.timeline] == pytest.approx(
        [point["quality"] for point in expected["timeline"]], abs=0.005
    )


def test_format_1_trace_model_keeps_its_scores(cli):
    model_path = STORED / "format1.safetensors"
    result = cli("score", STORED / "traces.csv", "--model", model_path, "--format", "json")
    expected = [record["mos"] for record in read_records("format1.json")]
    scores = [record["mos"] for record in json.loads(result.stdout)]
    assert scores == pytest.approx(expected, abs=2e-3)


def test_report_reads_format_1_results(cli):
    cli("report", STORED / "format1.json", STORED / "format1.csv", "-o", "page.html")


def test_format_1_video_model_keeps_its_scores():
    """The clip has letterbox bars, a blank interval and a long timestamp gap."""
    (expected,) = read_records("format1-video.json")
    score = vqa_rmu.score(STORED / "clip.mkv", model=STORED / "format1-video.safetensors")
    assert_same_scores(score, expected)


@pytest.mark.parametrize("index", [0, 1])
def test_format_2_model_keeps_its_scores_and_causes(index):
    """The model reads the first version of the vision network."""
    expected = read_records("format2-video.json")[index]
    model_path = STORED / "format2-video.safetensors"
    score = vqa_rmu.score(REPOSITORY_ROOT / expected["path"], model=model_path)
    assert_same_scores(score, expected)
    assert score.mos_high == pytest.approx(expected["mos_high"], abs=0.005)
    assert score.to_dict()["causes"] == expected["causes"]
