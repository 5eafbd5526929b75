"""`score`, `score_many`, `features` and `LiveScorer`."""

import io
import itertools
import json
import subprocess
import sys
from fractions import Fraction

import cv2
import numpy as np
import pytest
from media import create_flat_frames, create_natural_frames, to_video_frame

import vqa_rmu

BLACK_FRAMES = np.zeros((3, 64, 64, 3), np.uint8)


def read_rgb_frames(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return np.array(frames)


def score_live(frames, fps=25):
    scorer = vqa_rmu.LiveScorer(fps)
    for frame in frames:
        scorer.push(frame)
    return scorer.finish()


@pytest.fixture(scope="module")
def file_score(small_clip):
    return vqa_rmu.score(small_clip)


@pytest.fixture(scope="module")
def clip_frames(clip):
    return read_rgb_frames(clip)


@pytest.fixture(scope="module")
def clip_mos(clip):
    return vqa_rmu.score(clip).mos


@pytest.fixture(scope="module")
def live_mos(clip_frames):
    return score_live(clip_frames).mos


@pytest.mark.usefixtures("worker_processes")
def test_score_many_is_lazy_and_prints_nothing(small_clip, file_score, capfd):
    counter = itertools.count()
    paths = (f"absent-{index}" if index else small_clip for index in counter)
    scores = vqa_rmu.score_many(paths, batch=vqa_rmu.Batch(jobs=1))
    first, second = itertools.islice(scores, 2)
    scores.close()
    assert first == file_score
    assert second.status == "error"
    assert next(counter) < 10
    output = capfd.readouterr()
    assert output.out == ""
    assert output.err == ""


def test_bytes_score_as_their_file(small_clip, file_score):
    assert vqa_rmu.score(small_clip.read_bytes(), fps=25).mos == file_score.mos


def test_a_file_object_is_read_from_its_start(small_clip, file_score):
    file = io.BytesIO()
    file.write(small_clip.read_bytes())
    assert vqa_rmu.score(file, fps=25).mos == file_score.mos


def test_frames_score_as_their_file(clip_frames, clip_mos, live_mos):
    array_mos = vqa_rmu.score(clip_frames, fps=25).mos
    assert array_mos == pytest.approx(clip_mos, abs=0.1)
    assert live_mos == pytest.approx(array_mos, abs=0.01)
    assert live_mos == pytest.approx(clip_mos, abs=0.15)


def test_score_many_accepts_what_score_does(small_clip, file_score):
    import torch

    frames = read_rgb_frames(small_clip)
    tensor, frames_mos = torch.from_numpy(frames), vqa_rmu.score(frames, fps=25).mos
    content = small_clip.read_bytes()
    videos = [content, io.BytesIO(content), tensor, frames / 255, 7]
    scores = {score.path: score for score in vqa_rmu.score_many(videos, fps=25)}
    assert {path: score.mos for path, score in scores.items()} == {
        "<input 0>": file_score.mos,
        "<input 1>": file_score.mos,
        "<input 2>": frames_mos,
        "<input 3>": None,
        "<input 4>": None,
    }
    assert "float64" in scores["<input 3>"].message
    assert "not int" in scores["<input 4>"].message
    assert [score.mos for score in vqa_rmu.score_many(frames, fps=25)] == [frames_mos]
    assert vqa_rmu.score(tensor, fps=25).mos == frames_mos
    assert score_live(tensor).mos == pytest.approx(frames_mos, abs=0.01)


@pytest.mark.parametrize(
    ("video", "expected_message"),
    [
        (b"", "empty"),
        (None, "not NoneType"),
        (np.zeros((9, 3, 64, 64), np.uint8), "colour axis last"),
        (np.zeros((0, 64, 64, 3), np.uint8), "frames, height, width, 3"),
    ],
)
def test_an_invalid_video_raises_an_error_that_describes_it(video, expected_message):
    with pytest.raises(vqa_rmu.VideoError, match=expected_message):
        vqa_rmu.score(video, fps=25)


def test_a_text_file_is_rejected(small_clip):
    with small_clip.open() as file, pytest.raises(vqa_rmu.VideoError, match="open as text"):
        vqa_rmu.score(file)


def test_frames_require_fps():
    with pytest.raises(vqa_rmu.UsageError, match="fps="):
        vqa_rmu.score(BLACK_FRAMES)


def test_a_start_past_the_end_is_reported_with_the_duration(small_clip):
    with pytest.raises(vqa_rmu.VideoError, match=r"start_s=12 is past .* \(duration_s=0\.4\)"):
        vqa_rmu.score(small_clip, read=vqa_rmu.ReadOptions(start_s=12))


@pytest.mark.parametrize("fps", [Fraction(25, 2), np.float32(12.5), np.int64(12)])
def test_fps_can_be_any_real_number(fps):
    frames = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    assert json.dumps(vqa_rmu.score(frames, fps=fps).fps) == str(float(fps))
    assert json.dumps(score_live(frames, fps).fps) == str(float(fps))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fps", "25"),
        ("fps", np.ones(2)),
        ("fps", float("nan")),
        ("model", None),
        ("device", 0),
        ("read", {"fast": True}),
        ("require", 3),
        ("fail_on", [None]),
    ],
)
@pytest.mark.parametrize("function_name", ["score", "score_many"])
def test_an_invalid_argument_raises_an_error_that_names_it(function_name, name, value):
    with pytest.raises(vqa_rmu.VqaError, match=f"{name} must be"):
        getattr(vqa_rmu, function_name)(BLACK_FRAMES, **{"fps": 25, name: value})


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("start_s", lambda: vqa_rmu.ReadOptions(start_s="1")),
        ("display", lambda: vqa_rmu.ReadOptions(display=720.5)),
        ("raw", lambda: vqa_rmu.ReadOptions(raw=(64, 64, 25))),
        ("width", lambda: vqa_rmu.RawFormat(-64, 64, 25)),
        ("jobs", lambda: vqa_rmu.Batch(jobs="2")),
        ("batch", lambda: vqa_rmu.score_many([], batch=2)),
        ("watcher", lambda: vqa_rmu.score_many([], watcher=print)),
        ("path", lambda: vqa_rmu.features(None)),
        ("sets", lambda: vqa_rmu.features("a.mp4", 3)),
        ("fps", lambda: vqa_rmu.LiveScorer(None)),
        ("fps", lambda: vqa_rmu.LiveScorer(0)),
        ("channels", lambda: vqa_rmu.LiveScorer(25, channels="yuv")),
    ],
)
def test_an_invalid_option_raises_a_usage_error(name, call):
    with pytest.raises(vqa_rmu.UsageError, match=f"{name} must be"):
        call()


@pytest.mark.parametrize("error_type", [ConnectionResetError, EOFError])
def test_a_read_error_affects_only_its_own_record(error_type):
    class FailingFile(io.BytesIO):
        def read(self, size):
            if size and self.tell():
                raise error_type("connection lost")
            return super().read(min(size, 2))

    scores = vqa_rmu.score_many([FailingFile(b"video"), FailingFile(b"video")])
    assert [score.message for score in scores] == ["cannot read: connection lost"] * 2


def test_a_record_round_trips_through_a_dict(file_score):
    assert vqa_rmu.Score.from_dict(file_score.to_dict() | {"added_later": 1}) == file_score


def test_live_scorer_accepts_a_reused_bgr_buffer(clip_frames, live_mos):
    scorer, buffer = vqa_rmu.LiveScorer(25, channels="bgr"), np.empty_like(clip_frames[0])
    appraisals = []
    for frame in clip_frames:
        buffer[:] = frame[..., ::-1]
        appraisals.append(scorer.push(buffer))
        buffer[:] = 0
    score = scorer.finish()
    assert appraisals[:25] == [None] * 25
    assert appraisals[-1] == pytest.approx(score.timeline[0].appraisal, abs=1e-3)
    assert score.mos == live_mos


def test_the_live_appraisal_falls_while_frames_are_black():
    scorer = vqa_rmu.LiveScorer(5)
    frames = create_natural_frames(15) + create_flat_frames(150)
    appraisals = [scorer.push(to_video_frame(each).to_ndarray(format="rgb24")) for each in frames]
    assert appraisals[14] > 1.5
    assert appraisals[-1] < 1.5


@pytest.mark.parametrize(
    "frame",
    [np.zeros((64, 64), np.uint8), np.zeros((64, 64, 3)), None, np.zeros((4, 4, 3), np.uint8)],
    ids=["no channels", "float", "None", "too small"],
)
def test_live_scorer_rejects_an_invalid_frame(frame):
    with pytest.raises(vqa_rmu.VideoError):
        vqa_rmu.LiveScorer(25).push(frame)


UNGUARDED_SCRIPT = """
import sys, vqa_rmu
print(next(vqa_rmu.score_many(sys.argv[1])).mos)
"""
SPAWN_SCRIPT = """
import multiprocessing, sys, vqa_rmu
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(vqa_rmu.score, sys.argv[1:])[0].mos)
"""


@pytest.mark.parametrize("script", [UNGUARDED_SCRIPT, SPAWN_SCRIPT], ids=["unguarded", "spawn"])
def test_scripts_work_without_a_main_guard_and_under_spawn(
    script, small_clip, file_score, tmp_path
):
    (tmp_path / "script.py").write_text(script)
    output = subprocess.check_output([sys.executable, "script.py", small_clip], cwd=tmp_path)
    assert float(output) == file_score.mos


def test_an_invalid_input_does_not_discard_the_results_of_earlier_ones(small_clip):
    scores = vqa_rmu.score_many([small_clip, np.zeros((2, 64, 64, 3), np.uint8)])
    assert next(scores).status == "ok"
    with pytest.raises(vqa_rmu.UsageError, match="fps"):
        next(scores)


@pytest.mark.parametrize("option", [{"seed": -1}, {"seed": 0.5}, {"epochs": 1.5}, {"width": 0}])
def test_train_checks_its_integer_options_before_reading_data(option):
    with pytest.raises(vqa_rmu.UsageError, match=next(iter(option))):
        vqa_rmu.train("absent", **option)


def test_a_device_error_in_training_names_the_remedy(tmp_path, monkeypatch):
    rows = "".join(f"{index},{1 + index / 10},{index}\n" for index in range(20))
    (path := tmp_path / "table.csv").write_text(f"video,mos,clip_0\n{rows}")
    monkeypatch.setattr("vqa_rmu.training.fit.select_device", lambda *_, **__: "xla")
    with pytest.raises(vqa_rmu.ModelError, match="use --device cpu"):
        vqa_rmu.train(path)
