"""Analyzes one video file or URL."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from vqa_rmu.analysis import fast
from vqa_rmu.analysis.builder import AnalyzedClip, build_analysis
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.content import ContentSampler
from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.detection.detector import add_audio_only_time, detect_events
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.detection.frame_stats import FrameStatsRecorder
from vqa_rmu.errors import VideoError
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import ALL_BLANK_MESSAGE, FeaturePipeline
from vqa_rmu.sources.urls import is_url
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.limits import MAX_PIXELS
from vqa_rmu.video.reader import FrameReader, Media, SuspectedDamageError, open_media

BATCH_PIXELS = 2_000_000
"""Frames are decoded until they have this many pixels, and then analyzed: 4 frames at 540p."""
MAX_BATCH_FRAMES = 8


@dataclass
class Heartbeat:
    """The progress of an analysis, which another thread polls to detect a hang."""

    progress: float = 0.0
    """The fraction of the video that has been decoded. 0 if its duration is unknown."""
    beat_count: int = 0
    is_computing: bool = False
    """Whether feature kernels are running. They may be slow, but unlike a decoder never hang."""
    is_fetching: bool = False

    def beat(self) -> None:
        self.beat_count += 1


class _SamplingError(Exception):
    """`--fast` cannot apply: the declared duration is wrong, or samples are missing or blank."""


def analyze_video(
    path: str, config: AnalysisConfig, thread_count: int = 1, heartbeat: Heartbeat | None = None
) -> VideoAnalysis:
    """Decode a video, extract its features and detect its playback events.

    Args:
        path: A file path, a URL, or an image sequence.
        config: What to read and what to compute.
        thread_count: Threads for decoding and for kernels. The result does not depend on it.
        heartbeat: Updated as the analysis progresses.

    Raises:
        VideoError: The video cannot be opened, or has no frame to analyze.
    """
    heartbeat = heartbeat or Heartbeat()
    heartbeat.is_fetching = is_url(path)
    heartbeat.beat()
    with (
        open_media(path, config.read.fps, heartbeat.beat) as media,
        closing(BoundedExecutor(thread_count, config.device)) as executor,
    ):
        heartbeat.is_fetching = False
        heartbeat.beat()
        # A pipe cannot be read again, so it starts with the decoder that tolerates damage.
        fast_thread_count = thread_count if media.size_bytes else 0
        analyzer = _VideoAnalyzer(media, config, executor, heartbeat, fast_thread_count)
        with suppress(_SamplingError):
            return _analyze_with_retry(analyzer)
        unsampled_config = replace(config, read=replace(config.read, fast=False))
        return _analyze_with_retry(replace(analyzer, config=unsampled_config))


def _analyze_with_retry(analyzer: "_VideoAnalyzer") -> VideoAnalysis:
    """Decode again on one thread after damage, which frame threads conceal unrepeatably."""
    with suppress(SuspectedDamageError):
        return analyzer.analyze()
    return replace(analyzer, fast_thread_count=0).analyze()


def _batch_frames(frames: Iterable[Frame]) -> Iterator[deque[Frame]]:
    """Group `frames`, because the decoder and the analysis evict each other from the CPU caches."""
    batch = deque[Frame]()
    for frame in frames:
        batch.append(frame)
        if len(batch) == MAX_BATCH_FRAMES or len(batch) * frame.luma.size >= BATCH_PIXELS:
            yield batch
            batch = deque()
    if batch:
        yield batch


@dataclass(frozen=True)
class _VideoAnalyzer:
    """One pass over an open input."""

    media: Media
    config: AnalysisConfig
    executor: BoundedExecutor
    heartbeat: Heartbeat
    fast_thread_count: int
    """Decoder threads. Unless it is 0, damage raises `SuspectedDamageError`."""

    @property
    def start_s(self) -> float:
        return self.config.read.start_s

    @property
    def stop_s(self) -> float:
        return self.start_s + (self.config.read.duration_s or math.inf)

    def analyze(self) -> VideoAnalysis:
        start_s, stop_s = self.start_s, self.stop_s
        with self._open_reader() as reader:
            expected_s = min(reader.declared_duration_s or math.inf, stop_s) - start_s
            reader.on_frame = partial(self._report_progress, expected_s)
            is_sampled = (
                self.config.read.fast
                and reader.declared_duration_s is not None
                and expected_s > fast.MIN_DURATION_S
            )
            if is_sampled:
                clips, end_s = self._analyze_samples(reader, expected_s), start_s + expected_s
            else:
                reader.seek(start_s)
                clips = [self._analyze_clip(reader, reader.iter_frames(start_s, stop_s))]
                end_s = reader.end_s
            damage = reader.describe_damage()
            audio_before_s, audio_after_s = reader.get_audio_only_s()
        if not any(clip.pipeline.rows for clip in clips):
            if is_sampled:
                raise _SamplingError
            raise VideoError(self._explain_no_rows(reader, clips[0], damage))

        events = clips[0].events
        if events and is_sampled:
            events = fast.merge_sample_events(clips, start_s, self._scan_events)
        if events:
            events = add_audio_only_time(
                events, max(audio_before_s - start_s, 0), min(audio_after_s, stop_s - end_s)
            )
        if end_s < stop_s:
            file_duration_s = end_s + audio_before_s + audio_after_s
        else:
            file_duration_s = reader.declared_duration_s or 0
        return build_analysis(
            clips,
            start_s,
            end_s,
            feature_fps=reader.measured_fps,
            looked_at_s=sum(clip.end_s - clip.start_s for clip in clips),
            width=reader.width,
            height=reader.height,
            fps=reader.measured_fps,
            size_bytes=self.media.size_bytes,
            file_duration_s=file_duration_s,
            video_kbps=reader.video_kbps,
            fingerprint=self.media.fingerprint,
            is_sampled=is_sampled,
            events=events,
            damage=damage,
        )

    def _open_reader(self) -> AbstractContextManager[FrameReader]:
        return self.media.open_reader(
            self.config.read.raw,
            as_displayed=self.config.preprocessing.as_displayed,
            fast_thread_count=self.fast_thread_count,
        )

    def _report_progress(self, expected_s: float, time_s: float) -> None:
        self.heartbeat.beat()
        self.heartbeat.progress = min(max((time_s - self.start_s) / (expected_s or 1), 0), 1)

    def _analyze_samples(self, reader: FrameReader, duration_s: float) -> list[AnalyzedClip]:
        samples = []
        for position in fast.iter_sample_positions(self.start_s, duration_s):
            reader.seek(position.target_s)
            frames = reader.iter_frames(position.earliest_s, self.stop_s, fast.SAMPLE_DURATION_S)
            sample = self._analyze_clip(reader, frames)
            if not sample.start_s < min(position.latest_s, sample.end_s):
                raise _SamplingError
            samples.append(sample)
        reader.skip_to_end()
        return samples

    def _analyze_clip(self, reader: FrameReader, frames: Iterable[Frame]) -> AnalyzedClip:
        heartbeat, first_frame_s = self.heartbeat, math.inf
        heartbeat.is_computing = True
        pipeline = FeaturePipeline(self.config, reader.nominal_fps, self.executor)
        sampler = ContentSampler(pipeline.stats_recorder)
        heartbeat.is_computing = False
        for batch in _batch_frames(frames):
            first_frame_s = min(first_frame_s, batch[0].time_s)
            heartbeat.is_computing = True
            while batch:
                pipeline.add_frame(frame := batch.popleft())
                if self.config.needs_events:
                    sampler.add_frame(frame)
            heartbeat.is_computing = False
        heartbeat.is_computing = True
        pipeline.finish(reader.end_s)
        events = pipeline.detect_events(reader.end_s) if self.config.needs_events else None
        heartbeat.is_computing = False
        start_s, samples = min(first_frame_s, reader.end_s), sampler.get_samples()
        return AnalyzedClip(pipeline, start_s, reader.end_s, events, content_samples=samples)

    def _scan_events(self, start_s: float, end_s: float) -> PlaybackEvents | None:
        """Decode an interval for its events alone. Return None if it has no frames."""
        extended = self.config.preprocessing.extended_stats
        recorder = FrameStatsRecorder(extended=extended)
        with self._open_reader() as reader:
            reader.on_frame = lambda _: self.heartbeat.beat()
            reader.seek(start_s)
            for frame in reader.iter_frames(start_s, end_s):
                recorder.add_frame(frame)
        stats = recorder.get_table()
        return detect_events(stats, reader.end_s, extended=extended) if len(stats.time_s) else None

    def _explain_no_rows(self, reader: FrameReader, clip: AnalyzedClip, damage: str) -> str:
        if clip.pipeline.trimmer.get_blank_intervals(clip.end_s):
            return ALL_BLANK_MESSAGE
        if self.start_s > 0 and not damage:
            duration_s = reader.declared_duration_s or reader.end_s
            return (
                f"start_s={self.start_s:g} is past the end of the video "
                f"(duration_s={duration_s:.1f})"
            )
        if not reader.width:  # A decoder rejects an oversized frame without reporting its size.
            limit = f"past the limit of {MAX_PIXELS // 10**6} megapixels"
            return f"no frame could be decoded: the video is damaged, or {limit}"
        return f"no frame could be decoded; {damage}".rstrip("; ")
