"""The order, selection and numbering of the files in an image sequence."""

import random
from pathlib import Path

import pytest

from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.errors import VideoError
from vqa_rmu.sources.image_sequence import list_frames


def create_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()
    return str(directory)


def list_frame_names(path):
    return [Path(frame_path).name for frame_path in list_frames(str(path)).paths]


@pytest.mark.parametrize("seed", range(12))
def test_random_numbering_is_ordered_and_its_gaps_are_counted(tmp_path, seed):
    generator = random.Random(seed)
    pattern = generator.choice(["%d.png", "f%04d.jpg", "v2_%d_x4.png", "frame (%d).png"])
    first, step = generator.randrange(100), generator.choice([1, 1, 5])
    removed = generator.sample(range(2, 29), generator.randrange(5))
    names = [
        generator.choice([str.upper, str.lower])(pattern % (first + step * index))
        for index in range(30)
        if index not in removed
    ]
    create_files(tmp_path, [*names, "Thumbs.db", "log.txt", "preview.jpg", f"._{names[0]}"])
    assert list_frame_names(tmp_path) == names
    assert sum(list_frames(str(tmp_path)).missing_counts.values()) == len(removed)


@pytest.mark.parametrize(
    "names",
    [
        ["a.png", "B.png", "c.png"],
        ["0.png", "33.png", "67.png", "100.png"],
        ["s1_1.png", "s1_2.png", "s1_3.png", "s5_1.png", "s5_2.png"],
        ["1_seed90.png", "2_seed7.png", "3_seed55.png"],
        ["only.png"],
    ],
)
def test_regular_names_have_no_gap(tmp_path, names):
    assert list_frames(create_files(tmp_path, names)).missing_counts == {}
    assert list_frame_names(tmp_path) == names


@pytest.mark.parametrize("pattern", ["%02d_depth.png", "%02d.jpg", "%d.png", "mask_%02d.png"])
def test_interleaved_sequences_need_a_pattern(tmp_path, pattern):
    create_files(tmp_path, ["01.png", "02.png", pattern % 1, pattern % 2])
    with pytest.raises(VideoError, match="same frame number"):
        list_frames(str(tmp_path))
    assert list_frame_names(tmp_path / "%02d.png") == ["01.png", "02.png"]


@pytest.mark.parametrize("pattern", ["%d.png", "%02d.png"])
def test_a_pattern_that_matches_only_the_end_of_a_sequence_is_error(tmp_path, pattern):
    create_files(tmp_path, ["098.png", "099.png", "100.png", "101.png"])
    with pytest.raises(VideoError, match="more zero padding"):
        list_frames(str(tmp_path / pattern))


def test_pattern_without_match_is_error(tmp_path):
    with pytest.raises(VideoError, match="no image matches"):
        list_frames(create_files(tmp_path, ["1.png"]) + "/%05d.png")


@pytest.mark.parametrize(
    ("name", "expected"), [("", ["a", "b"]), ("*/%d.png", ["a/%d.png", "b/%d.png"])]
)
def test_resolver_finds_sequences(tmp_path, name, expected):
    create_files(tmp_path, ["a/1.png", "a/2.png", "b/1.png", ".checkpoints/1.png"])
    paths = InputResolver(image_sequences=True).resolve_paths([tmp_path / name])
    assert list(paths) == [str(tmp_path / path) for path in expected]
