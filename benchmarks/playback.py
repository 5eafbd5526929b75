"""Benchmarks event detection: `python -m benchmarks.playback [BENCHMARK...] --clips PATH...`.

The default clips are the rated ones, on which the thresholds were tuned; pass others for unbiased
figures. If PySceneDetect is installed, the `cuts` benchmark also runs it as a baseline.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from itertools import islice, pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from scipy.stats import spearmanr

import vqa_rmu
from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.detection.detector import detect_events
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.detection.frame_stats import FrameStatsRecorder
from vqa_rmu.intervals import sum_durations
from vqa_rmu.types import Plane
from vqa_rmu.video.reader import open_video
from weights.recipe.data import get_data_directory

WIDTH, HEIGHT = 640, 360
MAX_CLIP_DURATION_S = 8
MIN_SPEED = 0.01
"""The optical flow required in the half second before a stall, in short sides per second."""
TEMP_DIRECTORY = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Clip:
    """The first `MAX_CLIP_DURATION_S` of a video, as RGB frames of `WIDTH` x `HEIGHT`."""

    path: Path
    frames: list[Plane]
    fps: float

    @classmethod
    def from_file(cls, path: Path) -> "Clip":
        with av.open(str(path)) as container:
            fps = float(container.streams.video[0].average_rate or 25)
            frames = [
                frame.to_ndarray(width=WIDTH, height=HEIGHT, format="rgb24")
                for frame in islice(container.decode(video=0), round(MAX_CLIP_DURATION_S * fps))
            ]
        return cls(path, frames, fps)

    def measure_speed(self, start: int, stop: int) -> float:
        """Return the mean Farneback flow of `frames[start:stop]`, in short sides per second."""
        distances = []
        for index in range(start, stop - 1):
            if index % 7 < 3:
                first, second = (
                    cv2.cvtColor(cv2.pyrDown(frame), cv2.COLOR_RGB2GRAY)
                    for frame in self.frames[index : index + 2]
                )
                flow = cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 3, 15, 3, 5, 1.2, 0)
                distances.append(np.linalg.norm(flow, axis=2).mean())
        return float(np.mean(distances)) * self.fps / (HEIGHT / 2)


def encode_frames(frames: Iterable[Plane], fps: float, crf: int = 23) -> Path:
    """Write `frames` to a temporary file, which the next call overwrites."""
    path = Path(TEMP_DIRECTORY.name, "synthetic.mp4")
    options = {"crf": str(crf), "preset": "veryfast", "g": str(round(2 * fps))}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        stream.codec_context.thread_count = 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def detect_file_events(path: Path) -> PlaybackEvents:
    """Return the events in the first minute of `path`."""
    recorder = FrameStatsRecorder(extended=True)
    with open_video(str(path)) as reader:
        for frame in reader.iter_frames(0, 60):
            recorder.add_frame(frame)
    return detect_events(recorder.get_table(), reader.end_s, extended=True)


def detect_baseline_cuts(path: Path) -> set[int]:
    """Return the frame indices of the cuts that PySceneDetect finds."""
    from scenedetect import AdaptiveDetector, detect

    return {start.frame_num for start, _ in detect(str(path), AdaptiveDetector())[1:]}


def benchmark_cuts(clips: Sequence[Clip], rng: np.random.Generator) -> None:
    """Join shots of 0.6 to 2.5 s from clips without cuts. One cut in five is to a closer view."""
    detectors: dict[str, Callable[[Path], set[int]]] = {
        "vqa-rmu": lambda path: {round(30 * time_s) for time_s in detect_file_events(path).cuts_s}
    }
    if find_spec("scenedetect"):
        detectors["PySceneDetect"] = detect_baseline_cuts
        clips = [clip for clip in clips if not detect_baseline_cuts(encode_frames(clip.frames, 30))]
    counts = {name: np.zeros(3, int) for name in detectors}
    for _ in range(12):
        frames, expected = list[Plane](), set[int]()
        for index in rng.permutation(len(clips))[:10]:
            source = clips[index].frames
            length = min(int(rng.integers(18, 75)), len(source) // 2)
            start = int(rng.integers(len(source) - 2 * length + 1))
            shots = [source[start : start + length]]
            if rng.random() < 0.25:
                crops = (frame[60:276, 100:484] for frame in source[start + length :][:length])
                shots.append([cv2.resize(crop, (WIDTH, HEIGHT)) for crop in crops])
            for shot in shots:
                expected.add(len(frames))
                frames += shot
        path, expected = encode_frames(frames, 30, int(rng.integers(20, 34))), expected - {0}
        for name, detect_cuts in detectors.items():
            actual = detect_cuts(path)
            counts[name] += len(actual & expected), len(actual - expected), len(expected - actual)
    for name, (correct, false, missed) in counts.items():
        f1 = 2 * correct / (2 * correct + false + missed)
        print(f"cuts, {name}: F1 {f1:.3f} ({correct} correct, {false} false, {missed} missed)")


def add_overlay(frames: Sequence[Plane], overlay: str, fps: float, stall: range) -> Iterator[Plane]:
    """Draw a "clock" on every frame, or a "spinner" on the frames in `stall`."""
    for index, frame in enumerate(frames):
        frame = frame.copy()
        if overlay == "clock":
            cv2.putText(frame, f"12:00:{index / fps:05.2f}", (440, 36), 0, 0.9, (255,) * 3, 2)
        if overlay == "spinner" and index in stall:
            cv2.ellipse(frame, (320, 180), (26, 26), 360 * index / fps, 0, 270, (255,) * 3, 6)
        yield frame


def benchmark_stalls(clips: Sequence[Clip], rng: np.random.Generator) -> None:
    """Insert stalls of 0.5 to 3 s at CRF 20 to 33, which either delay or replace the frames."""
    missed, count = [], 0
    for clip in clips:
        for overlay in ("plain", "plain", "plain", "clock", "spinner"):
            frames, rate = clip.frames[: round(5 * clip.fps)], round(clip.fps)
            start = int(rng.integers(rate // 2 + 1, len(frames) - rate))
            length, crf = round(rng.uniform(0.5, 3) * clip.fps), int(rng.integers(20, 34))
            if clip.measure_speed(start - rate // 2, start) < MIN_SPEED:
                continue
            resumed = frames[start + length * (rng.random() < 0.5) :][: 2 * rate]
            stalled = frames[:start] + frames[start - 1 : start] * length + resumed
            overlaid = add_overlay(stalled, overlay, clip.fps, range(start, start + length))
            events = detect_file_events(encode_frames(overlaid, clip.fps, crf))
            frozen_s, expected_s = sum_durations(events.frozen), length / clip.fps
            count += 1
            if abs(frozen_s - expected_s) > 0.3:
                missed.append(
                    f"{clip.path.name} {overlay} CRF {crf}, at frame {start}: "
                    f"{frozen_s:.1f} s of {expected_s:.1f}"
                )
    print(f"stalls found to within 0.3 s: {count - len(missed)} of {count}", *missed, sep="\n  ")


def push_slide(source: Plane, target: Plane, progress: float) -> Plane:
    return np.hstack((source, target))[:, round(progress * WIDTH) :][:, :WIDTH].copy()


def blend_slides(source: Plane, target: Plane, progress: float) -> Plane:
    return cv2.addWeighted(source, 1 - progress, target, progress, 0)


def benchmark_undamaged(clips: Sequence[Clip], rng: np.random.Generator) -> None:
    """Count false freezes in the clips, in the clips at CRF 35, and in slide shows."""
    smooth_clips = [clip for clip in clips if clip.fps > 23.9]
    events = {clip.path.name: detect_file_events(clip.path) for clip in smooth_clips}
    for clip in smooth_clips:
        path = encode_frames(clip.frames, clip.fps, 35)
        events[f"{clip.path.name} CRF 35"] = detect_file_events(path)
    transitions: dict[str, Callable[[Plane, Plane, float], Plane]] = {
        "cut": lambda _source, target, _progress: target,
        "fade": blend_slides,
        "push": push_slide,
    }
    for name, render_transition in transitions.items():
        for length in (10, 30):
            slides = [clips[index].frames[0] for index in rng.permutation(len(clips))[:4]]
            frames = slides[:1] * 45
            for pair in pairwise(slides):
                frames += [render_transition(*pair, (step + 1) / length) for step in range(length)]
                frames += [pair[1]] * 45
            path = encode_frames(frames, 30)
            events[f"slides, {name} in {length} frames"] = detect_file_events(path)
    alarms = [
        f"{name}: {sum_durations(result.frozen):.1f} s"
        for name, result in events.items()
        if result.frozen
    ]
    print(f"undamaged with any frozen time: {len(alarms)} of {len(events)}", *alarms, sep="\n  ")


def count_false_alarms(paths: Sequence[Path]) -> None:
    """Count the unmodified videos that have freezes or judder, without loading them into memory."""
    events = [detect_file_events(path) for path in paths]
    for field in ("frozen", "partial_freezes", "judder"):
        pairs = zip(paths, events, strict=True)
        names = [path.name for path, result in pairs if len(getattr(result, field))]
        print(f"any {field}: {len(names)} of {len(paths)}", *names, sep="\n  ")


def benchmark_motion(clips: Sequence[Clip], _rng: np.random.Generator) -> None:
    """Compare the measured motion with dense optical flow, over 2.5 s segments without a cut."""
    measured, reference = [], []
    for clip in clips:
        length = round(2.5 * clip.fps)
        for start in range(0, len(clip.frames) - length + 1, length):
            events = detect_file_events(encode_frames(clip.frames[start:][:length], clip.fps))
            if not events.cuts_s:
                measured.append(events.displacements[:, 1].sum() / 2.5)
                reference.append(clip.measure_speed(start, start + length))
    print(
        f"motion against flow: SROCC {spearmanr(measured, reference).statistic:.3f} "
        f"on {len(measured)}, median ratio {np.median(np.divide(measured, reference)):.2f}"
    )


def benchmark_shifts(clips: Sequence[Clip], rng: np.random.Generator) -> None:
    """Measure the score range as a blurred interval of 0.3 to 1 s in 6 s moves in 0.2 s steps."""
    score_ranges = []
    for clip in [clip for clip in clips if len(clip.frames) >= 6 * clip.fps][:8]:
        scores = []
        start_s, length = rng.uniform(0.5, 4), round(rng.uniform(0.3, 1) * clip.fps)
        for shift_s in (0, 0.2, 0.4, 0.6, 0.8):
            start = round((start_s + shift_s) * clip.fps)
            frames = (
                cv2.GaussianBlur(frame, (0, 0), 5) if start <= index < start + length else frame
                for index, frame in enumerate(clip.frames[: round(6 * clip.fps)])
            )
            scores.append(vqa_rmu.score(encode_frames(frames, clip.fps, 18)).mos)
        score_ranges.append(np.ptp(scores))
    print("range of the score as a blurred interval moves:", np.round(score_ranges, 2))


def benchmark_cost(clips: Sequence[Clip], _rng: np.random.Generator) -> None:
    """Measure the single-thread CPU time of detection, relative to that of decoding."""
    detect_file_events(clips[0].path)  # Loads the kernels.
    detection_s = total_s = 0.0
    for clip in clips:
        recorder, clip_start_s = FrameStatsRecorder(extended=True), time.thread_time()
        with open_video(str(clip.path)) as reader:
            for frame in reader.iter_frames(0, MAX_CLIP_DURATION_S):
                start_s = time.thread_time()
                recorder.add_frame(frame)
                detection_s += time.thread_time() - start_s
        start_s = time.thread_time()
        detect_events(recorder.get_table(), reader.end_s, extended=True)
        detection_s += time.thread_time() - start_s
        total_s += time.thread_time() - clip_start_s
    print(f"statistics and detection: {detection_s / (total_s - detection_s):.1%} of decoding")


BENCHMARKS = {
    "cuts": benchmark_cuts,
    "stalls": benchmark_stalls,
    "undamaged": benchmark_undamaged,
    "motion": benchmark_motion,
    "shifts": benchmark_shifts,
    "cost": benchmark_cost,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--clips", nargs="+", type=Path)
    parser.add_argument("--false-alarms", action="store_true", help="only count freezes and judder")
    arguments = parser.parse_args()
    inputs = arguments.clips or [get_data_directory() / "rated-clips"]
    paths = [Path(path) for path in InputResolver().resolve_paths(inputs)]
    if arguments.false_alarms:
        count_false_alarms(paths)
        return
    clips = [Clip.from_file(path) for path in paths]
    for name in arguments.benchmarks:
        BENCHMARKS[name](clips, np.random.default_rng(0))


if __name__ == "__main__":
    main()
