"""Reading of re-saved, truncated, invalid and old results files."""

import json
import os
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import REPOSITORY_ROOT
from results_helpers import write_scores

from vqa_rmu import Score
from vqa_rmu.output.reader import read_records, read_scores


def convert_to_german_locale(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace("; ", "+").replace(",", ";"))


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("a.csv", lambda text: text.replace("\n", "\r")),
        ("a.csv", lambda text: "\ufeffMy scores\n\n" + text.replace("\n", "\r\n").rstrip()),
        ("a.csv", convert_to_german_locale),
        ("a.csv", lambda text: text + "\0" * 99),
        ("a.json", lambda text: json.dumps(json.loads(text), indent=2)),
        ("a.json", lambda text: json.dumps(json.loads(text))),
        ("a.jsonl", lambda text: text.replace("\n", "\r")),
    ],
)
def test_file_resaved_by_another_program_is_read(tmp_path, name, transform):
    scores = [Score(f"{stem}.mp4", "ok", 61.5, 2.04, model="m", scale=(0, 100)) for stem in "ab"]
    path = tmp_path / name
    write_scores(path, scores)
    path.write_bytes(transform(path.read_text()).encode())
    assert read_scores(path) == scores


@given(
    file_format=st.sampled_from(["csv", "json", "jsonl"]),
    names=st.lists(st.text(st.sampled_from('a,"\n\ré ]'), min_size=1), min_size=1, max_size=5),
    kept_fraction=st.floats(0, 1),
)
def test_truncation_loses_only_the_incomplete_record(
    tmp_path_factory, file_format, names, kept_fraction
):
    path = tmp_path_factory.mktemp("truncated") / f"a.{file_format}"
    scores = [Score(f"p{name}", "error", model="m", message="reason") for name in names]
    end_offsets = []
    for count in range(1, len(scores) + 1):
        write_scores(path, scores[:count])
        end_offsets.append(len(path.read_bytes().removesuffix(b"]\n")))
    size = int(kept_fraction * path.stat().st_size)
    os.truncate(path, size)
    actual = list(read_records(path, file_format))
    assert actual == scores[: len(actual)]
    assert len(actual) >= sum(offset <= size for offset in end_offsets)


FRAGMENTS = [*"a1é,;|\"' =+-@#\\", ",ok,", "total", "mos", "path", "$arrow"]
CELL_TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join) | st.just('a,ok,"\né')


@given(x=CELL_TEXT, y=CELL_TEXT)
@settings(max_examples=5)
def test_csv_truncated_inside_any_cell_keeps_the_earlier_records(tmp_path_factory, x, y):
    path = tmp_path_factory.mktemp("truncated") / "s.csv"
    first_score = Score("a.mp4", "error", columns={"x": "1", "y": "2"})
    write_scores(path, [first_score])
    first_size = path.stat().st_size
    write_scores(path, [first_score, Score("b.mp4", "error", columns={"x": x, "y": y})])
    for size in range(path.stat().st_size, first_size, -1):
        os.truncate(path, size)
        assert read_scores(path)[0] == first_score


def test_format_1_csv_and_json_give_the_same_records():
    csv_scores = read_scores(REPOSITORY_ROOT / "tests/stored/format1.csv")
    json_scores = read_scores(REPOSITORY_ROOT / "tests/stored/format1.json")
    assert csv_scores == [
        replace(score, worst=None, bad_stretches=(), timeline=()) for score in json_scores
    ]
    assert csv_scores[0].scale == (0, 100)
