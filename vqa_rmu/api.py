"""The Python API. `score` shows the pipeline: `Job -> VideoAnalysis -> SegmentTable -> Score`.

This module imports neither Numba nor torch, because the parent process of a batch needs neither.
"""

import os
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Literal, SupportsFloat

import numpy as np

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.arguments import (
    parse_float,
    parse_positive,
    parse_strings,
    require_type,
    resolve_optional,
)
from vqa_rmu.batch.buffers import VideoInput, create_job, to_rgb_array
from vqa_rmu.batch.inputs import create_jobs
from vqa_rmu.batch.runner import analyze_job
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.errors import ModelError, UsageError, VideoError
from vqa_rmu.extractors.registry import DEFAULT_SETS, parse_sets
from vqa_rmu.files import PathLike
from vqa_rmu.model.checkpoint import ModelSource, load_model
from vqa_rmu.model.device import select_feature_device
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.builder import RecordContext, build_record, build_score
from vqa_rmu.scoring.gates import Gates
from vqa_rmu.scoring.record import Score
from vqa_rmu.scoring.segments import score_segments
from vqa_rmu.types import FloatArray, Plane
from vqa_rmu.video import limits
from vqa_rmu.video.options import ReadOptions, ReadSpec

if TYPE_CHECKING:
    from torch import Tensor

    from vqa_rmu.scoring.stream import LiveSecond


def score(
    path: VideoInput,
    *,
    fps: SupportsFloat | None = None,
    model: ModelSource = "default",
    device: str = "auto",
    read: ReadOptions | None = None,
    require: str | Iterable[str] = (),
    fail_on: str | Iterable[str] = (),
) -> Score:
    """Score one video in this process.

    Args:
        path: A path, a URL, bytes, a binary file, a (frames, height, width, 3) uint8 RGB array, a
            directory of images, or a pattern such as `frames/%05d.png`.
        fps: The frame rate, which only an array, a directory of images or a pattern needs.
        model: The name of a bundled model, the path of a model file, or a `Model`.
        device: `auto`, `cpu` or `cuda`.
        read: Which part of the video to read, and at what size.
        require: Comparisons that the record must satisfy, such as `frozen_s<1`.
        fail_on: Causes that the record must not name, such as `blur`.

    Returns:
        The record. Its `status` is `partial` if part of the video could not be decoded, and its
        `failed` lists the gates that were not passed.

    Raises:
        VideoError: No part of the video can be scored.
        ModelError: The model cannot be loaded, or does not score video.
        UsageError: An argument is invalid.
    """
    read = resolve_optional("read", read, ReadOptions)
    gates = Gates.parse(require, fail_on)
    predictor = load_predictor(model, device)
    gates.check_model(predictor.model)

    # 1. Any kind of input becomes a job.
    job = create_job(path, "<input>", fps, read)

    # 2. Decode it, extract the features that the model reads, and detect blanks, freezes and cuts.
    analysis = analyze_job(job, predictor.create_analysis_config(read))

    # 3. Partition the timeline into segments, run the network, and penalize stalls.
    segments = score_segments(analysis, predictor)

    # 4. Summarize the segments as a record, and evaluate the gates.
    context = RecordContext(redact(job.path), ReadSpec(job.read or read), gates)
    return build_score(segments, context)


def score_many(
    paths: VideoInput | Iterable[VideoInput],
    *,
    fps: SupportsFloat | None = None,
    model: ModelSource = "default",
    device: str = "auto",
    read: ReadOptions | None = None,
    require: str | Iterable[str] = (),
    fail_on: str | Iterable[str] = (),
    batch: Batch | None = None,
    watcher: Watcher | None = None,
) -> Generator[Score]:
    """Score videos in worker processes. The arguments not listed here are those of `score`.

    Args:
        paths: Inputs of `score`, directories, patterns or shards. A collection gives one record
            per distinct video. An iterator is read on another thread, so it may block, and gives
            a record for every item.
        batch: The number of workers, or the cluster, and the timeout.
        watcher: Receives the progress.

    Returns:
        The records in order of completion. A video that cannot be read has the status `error`.
        Closing the generator stops the workers.

    Raises:
        ModelError: The model cannot be loaded, or does not score video.
        UsageError: An argument is invalid.
    """
    read = resolve_optional("read", read, ReadOptions)
    gates = Gates.parse(require, fail_on)
    scorer = JobScorer(load_predictor(model, device), read, gates)
    jobs = create_jobs(paths, None if fps is None else parse_positive("fps", fps), read)
    batch = resolve_optional("batch", batch, Batch)
    watcher = resolve_optional("watcher", watcher, Watcher)
    return _flatten_groups(scorer.score_jobs(jobs, batch, watcher))


def _flatten_groups(groups: Generator[list[Score]]) -> Generator[Score]:
    with closing(groups):
        for group in groups:
            yield from group


def features(
    path: PathLike,
    sets: str | Iterable[str] = DEFAULT_SETS,
    *,
    fps: SupportsFloat | None = None,
    read: ReadOptions | None = None,
) -> dict[str, FloatArray]:
    """Extract the features of one video, as the published tables measure them.

    Args:
        path: A path or URL.
        sets: The names of feature sets, as an iterable or as one comma-separated string.
        fps: The frame rate, if `path` is a directory of images or a pattern such as `%05d.png`.
        read: Which part of the video to read, and at what size.

    Returns:
        One array per column, with one value per second: `t`, `width`, `height`, `fps`, then the
        columns of each set.

    Raises:
        VideoError: Any part of the video cannot be read.
        UsageError: An argument is invalid.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"path must be a path or URL, got {type(path).__name__}")
    feature_sets = parse_sets(" ".join(parse_strings("sets", sets)))
    config = AnalysisConfig(feature_sets, read=resolve_optional("read", read, ReadOptions))
    job = create_job(path, "", fps, config.read)
    analysis = analyze_job(job, config)
    if analysis.damage:
        raise VideoError(f"{redact(job.path)}: {analysis.damage}")
    times_s, table = analysis.expand_features()
    return {"t": times_s, **{name: table[name] for name in table.columns}}


class LiveScorer:
    """Scores frames one at a time: `push` each frame, then `finish` for the record.

    Args:
        fps: The constant frame rate.
        channels: The channel order of the frames.
        display: Score the frames as shown with a short side of this many pixels.
        model: The name of a bundled model, the path of a model file, or a `Model`.
        device: `auto`, `cpu` or `cuda`.

    Attributes:
        seconds: The scores of each second so far, as of the end of that second.

    Raises:
        ModelError: The model cannot be loaded, or does not score video.
        UsageError: An argument is invalid.
    """

    def __init__(
        self,
        fps: float,
        *,
        channels: Literal["rgb", "bgr"] = "rgb",
        display: int | None = None,
        model: ModelSource = "default",
        device: str = "auto",
    ) -> None:
        from vqa_rmu.scoring.stream import StreamScorer
        from vqa_rmu.video.convert import FrameConverter

        fps = parse_float("fps", fps)
        if not 0 < fps <= limits.MAX_FPS:
            raise UsageError(f"fps must be above 0 and at most {limits.MAX_FPS}, got {fps:g}")
        if channels not in ("rgb", "bgr"):
            raise UsageError(f"channels must be 'rgb' or 'bgr', got {channels!r}")
        predictor = load_predictor(model, device)
        self._model, self._fps, self._pixel_format = predictor.model, fps, f"{channels}24"
        self._scorer = StreamScorer(predictor, fps, ReadOptions(display=display))
        self._convert_frame = FrameConverter()
        self._frame_count = 0
        self._score: Score | None = None
        self.seconds: list[LiveSecond] = []

    def push(self, frame: "Plane | Tensor") -> float | None:
        """Add the next frame.

        Args:
            frame: A (height, width, 3) array or tensor of uint8. The caller may reuse it.

        Returns:
            The running appraisal, which is updated five frames after each second ends. None before
            the first update.

        Raises:
            VideoError: `frame` has the wrong type, shape or size.
            UsageError: `finish` has been called.
        """
        from av import VideoFrame

        if self._score is not None:
            raise UsageError("push() was called after finish(); create a new LiveScorer")
        pixels = to_rgb_array(frame, "height", "width")
        limits.check_frame_size(pixels.shape[1], pixels.shape[0])
        video_frame = VideoFrame.from_ndarray(np.ascontiguousarray(pixels), self._pixel_format)
        converted = self._convert_frame(video_frame, self._frame_count / self._fps)
        self._frame_count += 1
        self.seconds += self._scorer.add_frame(converted, self._frame_count / self._fps)
        return self.seconds[-1].appraisal if self.seconds else None

    def finish(self) -> Score:
        """Return the record of all the frames. Later calls return the same record.

        Raises:
            VideoError: No frame was pushed, or every frame was blank.
        """
        if self._score is None:
            last_seconds, fields = self._scorer.finish()
            self.seconds += last_seconds
            self._score = build_record(fields, self._model, RecordContext(""))
        return self._score


def load_predictor(model: ModelSource, device: str) -> Predictor:
    """Load a model, and select its device. The arguments and errors are those of `score`."""
    if not isinstance(model, str | os.PathLike | Model):
        raise ModelError(f"model must be a name, a path or a Model, got {type(model).__name__}")
    require_type("device", device, str)
    loaded = load_model(model)
    return Predictor(loaded, select_feature_device(device, loaded.feature_sets))
