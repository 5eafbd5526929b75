"""Directories of images and frame patterns, read as one video."""

import json
import os
import shutil

import av
import cv2
import numpy as np
import pytest
from media import create_natural_frames, write_video
from studies import load_dataset
from video_helpers import MINIMAL_MODEL_PATH, read_frames, score_video, score_with_minimal_model

import vqa_rmu
from vqa_rmu.errors import VideoError
from vqa_rmu.video.options import ReadOptions, ReadSpec
from vqa_rmu.video.reader import open_media, open_video

SIZE = (128, 72)
FRAME_COUNT = 12
MODEL_OPTION = ("--model", MINIMAL_MODEL_PATH)


def create_images(count=FRAME_COUNT):
    frames = create_natural_frames(count, SIZE)
    return [cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_I420) for frame in frames]


def write_images(directory, images=None, pattern="%05d.png"):
    directory.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images or create_images(), 1):
        assert cv2.imwrite(str(directory / (pattern % number)), image)
    return directory


def write_lossless_video(path, images, fps=25):
    frames = [av.VideoFrame.from_ndarray(image, "bgr24") for image in images]
    return write_video(path, frames, fps, "ffv1", pixel_format="bgr0")


def read_sequence(path):
    with open_video(str(path), fps=25) as reader:
        return list(reader.iter_frames())


def score_records(cli, *arguments, expected_status=0):
    arguments = "score", *arguments, *MODEL_OPTION, "--format", "json"
    return json.loads(cli(*arguments, expected_status=expected_status).stdout)


@pytest.fixture
def frame_directory(tmp_path):
    return write_images(tmp_path / "frames")


def test_sequence_scores_as_lossless_file(tmp_path, frame_directory):
    expected = score_video(write_lossless_video(tmp_path / "a.mkv", create_images(), 10))
    actual = score_video(frame_directory, fps=10)
    assert actual.mos == pytest.approx(expected.mos, abs=0.01)
    assert actual.duration_s == expected.duration_s
    assert actual.status == "ok"
    assert actual.read == "fps 10"


@pytest.mark.parametrize(
    ("suffix", "transform"),
    [
        ("PNG", lambda image: image[:71, :127]),
        ("png", lambda image: image.astype(np.uint16) * 257),
        ("png", lambda image: image[..., 1]),
        ("png", lambda image: np.dstack([image, image[..., 1]])),
        *((suffix, np.copy) for suffix in ("JPG", "bmp", "tiff", "webp")),
    ],
)
def test_frames_equal_those_of_single_images(tmp_path, suffix, transform):
    write_images(tmp_path, [*map(transform, create_images(3))], f"%d.{suffix}")
    expected = [
        read_frames(tmp_path / f"{number}.{suffix}")[0].to_rgb(*SIZE) for number in (1, 2, 3)
    ]
    np.testing.assert_array_equal(
        [frame.to_rgb(*SIZE) for frame in read_sequence(tmp_path)], expected
    )


def test_threads_preserve_order(frame_directory):
    with (
        open_media(str(frame_directory), 25) as media,
        media.open_reader(as_displayed=True, fast_thread_count=3) as reader,
    ):
        actual = [frame.luma for frame in reader.iter_frames()]
    np.testing.assert_array_equal(actual, [frame.luma for frame in read_sequence(frame_directory)])


@pytest.mark.parametrize("name", ["frames", "frames/%05d.png"])
def test_message_without_fps_names_the_option(cli, frame_directory, name):
    (record,) = score_records(cli, name, expected_status=3)
    assert "--fps" in record["message"]


@pytest.mark.parametrize("fps", ["0", "-1", "nan", "1/0", "501", "fast"])
def test_invalid_fps_is_usage_error(cli, frame_directory, fps):
    assert "fps" in cli("score", "frames", f"--fps={fps}", expected_status=2).stderr


def test_tree_has_one_record_per_frame_directory(cli, tmp_path, small_clip):
    write_images(tmp_path / "old" / "a")
    write_images(tmp_path / "old" / "nested" / "b.v2")
    shutil.copy(small_clip, tmp_path / "old" / "c.mp4")
    shutil.copy(tmp_path / "old" / "a" / "00001.png", tmp_path / "old" / "preview.png")
    records = score_records(cli, "old", "--fps", "30000/1001")
    expected = {"old/a": 29.97, "old/nested/b.v2": 29.97, "old/c.mp4": 25}
    assert {record["path"]: record["fps"] for record in records} == expected


def test_gap_is_reported(cli, frame_directory):
    (frame_directory / "00005.png").unlink()
    (record,) = score_records(cli, "frames/%05d.png", "--fps", 10, expected_status=3)
    assert record["status"] == "partial"
    assert "between 00004.png and 00006.png" in record["message"]


def test_size_change_is_reported(frame_directory):
    cv2.imwrite(str(frame_directory / "00005.png"), create_images()[4][:64, :96])
    score = score_with_minimal_model(frame_directory, fps=10)
    assert score.status == "partial"
    assert "from 128x72 to 96x64 at 00005.png" in score.message


@pytest.mark.parametrize(
    ("name", "kept_fraction"),
    [("00001.png", 0), ("00005.png", 0.5), ("00012.png", 0.001), ("00005.jpg", 0.7)],
)
def test_broken_frame_is_reported(tmp_path, name, kept_fraction):
    path = write_images(tmp_path, pattern=f"%05d{name[-4:]}") / name
    os.truncate(path, int(path.stat().st_size * kept_fraction))
    score = score_with_minimal_model(tmp_path, fps=10)
    assert score.status == "partial"
    assert f"1 of its frames could not be read: {name}" in score.message


def test_sequence_without_readable_frame_is_error(tmp_path):
    (tmp_path / "1.png").write_text("text")
    with pytest.raises(VideoError, match=r"1\.png: not an image"):
        score_with_minimal_model(tmp_path, fps=10)


def test_interval_matches_lossless_file(tmp_path, frame_directory):
    read = ReadOptions(start_s=0.25, duration_s=0.6)
    path = write_lossless_video(tmp_path / "a.mkv", create_images(), 10)
    expected = vqa_rmu.features(path, "brisque", read=read)
    np.testing.assert_equal(
        vqa_rmu.features(frame_directory, "brisque", fps=10, read=read), expected
    )


def test_fast_samples_long_sequence(tmp_path):
    write_images(tmp_path, create_images(120))
    (tmp_path / "00060.png").unlink()
    score = score_with_minimal_model(tmp_path, fps=2, read=ReadOptions(fast=True))
    assert score.duration_s == 59.5
    assert score.looked_at_s < 20
    assert "00059.png" in score.message


def test_resume_rescores_only_changed_sequence(cli, frame_directory):
    arguments = "score", "frames", *MODEL_OPTION, "-o", "out.jsonl", "--resume", "--fps"
    output = cli.directory / "out.jsonl"
    cli(*arguments, 10)
    output.write_text(json.dumps(json.loads(output.read_text()) | {"width": 7}) + "\n")
    cli(*arguments, 10)
    assert json.loads(output.read_text())["width"] == 7
    cv2.imwrite(str(frame_directory / "00003.png"), create_images()[0])
    cli(*arguments, 10)
    assert json.loads(output.read_text())["width"] == SIZE[0]
    cli(*arguments, 12)
    assert json.loads(output.read_text())["fps"] == 12


def test_manifest_names_sequences(cli, frame_directory):
    (cli.directory / "m.csv").write_text("path,end_s\nframes,\nframes/%05d.png,0.5\n")
    records = score_records(cli, "--manifest", "m.csv", "--fps", 10)
    assert [record["duration_s"] for record in records] == [1.2, 0.5]


def test_report_has_thumbnails(cli, frame_directory):
    score_records(cli, "frames", "--fps", 10, "--report", "r.html")
    assert "/9j/" in (cli.directory / "r.html").read_text()  # A JPEG header in Base64.


def test_frame_cannot_be_an_output(cli, frame_directory):
    arguments = "frames", "--fps", 10, "--plot", "frames/00003.png", "--overwrite"
    assert "is an input" in cli("score", *arguments, expected_status=2).stderr


def test_features_command_reads_sequence(cli, frame_directory):
    rows = cli("features", "frames", "--fps", 6, "--features", "brisque").stdout.splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["frames", "frames"]


def test_watch_reads_sequence(cli, frame_directory):
    lines = cli("watch", "frames", "--fps", 6, "--format", "jsonl", *MODEL_OPTION).stdout
    assert json.loads(lines.splitlines()[-1])["duration_s"] == 2


def test_worker_process_reads_sequence(frame_directory, small_clip, worker_processes):
    scores = vqa_rmu.score_many(
        [frame_directory, small_clip], fps=10, model=MINIMAL_MODEL_PATH, batch=vqa_rmu.Batch(1)
    )
    assert {(score.fps, score.read) for score in scores} == {(10, "fps 10"), (25, "")}


def test_fps_is_default_of_raw_fps(cli):
    (cli.directory / "a.yuv").write_bytes(np.array(create_natural_frames(5, SIZE)).tobytes())
    (record,) = score_records(cli, "a.yuv", "--raw-size", "128x72", "--fps", 10)
    assert record["duration_s"] == 0.5


def test_read_spec_round_trips_fps():
    spec = ReadSpec(ReadOptions(fps=30000 / 1001, display=720))
    assert ReadSpec.from_text(spec.to_text()) == spec


@pytest.fixture
def sequence_study(tmp_path):
    for name in "abc":
        write_images(tmp_path / name, create_images(4))
    (tmp_path / "labels.csv").write_text("video,mos\na,1\nb/,2\nc/%05d.png,3\n")
    return tmp_path


def test_labels_name_sequences_and_cache_depends_on_fps(sequence_study):
    for fps, row_count in ((4, 1), (2, 2)):
        dataset = load_dataset(sequence_study, features="brisque", fps=fps)
        actual = {item.name: len(item.rows.values) for item in dataset.items}
        assert actual == dict.fromkeys(["a", "b", "c/%05d.png"], row_count)


def test_eval_without_fps_names_the_option(cli, sequence_study):
    assert "--fps" in cli("eval", ".", *MODEL_OPTION, expected_status=3).stderr
