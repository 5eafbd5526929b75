"""Scores frames as they arrive, by applying the functions that score a file to a recent window."""

import math
from dataclasses import dataclass

import numpy as np

from vqa_rmu.analysis.result import TIMESTAMP_TOLERANCE_S, count_seconds
from vqa_rmu.analysis.stream import StreamAnalyzer
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.intervals import merge_intervals, sum_durations
from vqa_rmu.model.inference import Predictor
from vqa_rmu.scoring.causes import BLANK_CAUSE, FREEZE_CAUSE, select_causes
from vqa_rmu.scoring.content import select_content_samples, summarize_content
from vqa_rmu.scoring.phash import PerceptualHasher
from vqa_rmu.scoring.record import Cause
from vqa_rmu.scoring.segments import SegmentTable, score_segments
from vqa_rmu.scoring.summary import (
    RecordFields,
    summarize_events,
    summarize_status,
    summarize_video,
)
from vqa_rmu.scoring.timeline import compute_timeline
from vqa_rmu.scoring.windows import merge_windows, summarize_blank_window
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.options import ReadOptions

CONTEXT_HORIZON_COUNT = 3
"""A second is scored with this many model horizons of context, to match its score in a file."""
MAX_CONTEXT_EXTENSION_S = 240
"""The context may grow by this much to keep the onset of a stall."""
RECENT_S = 10
"""Gates on a running stream see the playback events of this many seconds."""


@dataclass(frozen=True, slots=True)
class LiveSecond:
    """The scores of one second of a stream. The field names are the keys that `watch` prints."""

    t: float
    quality: float
    appraisal: float
    causes: tuple[Cause, ...]
    skipped: bool = False
    """Whether most of its frames were dropped, so that it repeats the previous second's scores."""


class StreamScorer:
    """Scores each second of a stream when it ends, and the whole stream at the end.

    Args:
        predictor: The model, on its device.
        fps: The nominal frame rate.
        read: The read options, of which only `display` applies.
        summary_window_s: History older than this is reduced to a summary, which bounds memory.
    """

    def __init__(
        self,
        predictor: Predictor,
        fps: float,
        read: ReadOptions,
        summary_window_s: float = math.inf,
    ) -> None:
        self.analyzer = StreamAnalyzer(predictor.create_analysis_config(read), fps)
        self._predictor, self._model = predictor, predictor.model
        self._scored_second_count = 0
        self._context_start_s = 0
        self._context_events: PlaybackEvents | None = None
        self._context_segments: SegmentTable | None = None
        self._hasher = PerceptualHasher()
        self._summary_window_s = summary_window_s
        self._summary: RecordFields | None = None
        self._summary_end_s = 0.0

    @property
    def end_s(self) -> float:
        """The end of the latest frame, stall or skip."""
        return self.analyzer.end_s

    def add_frame(self, frame: Frame, end_s: float) -> list[LiveSecond]:
        """Add a frame that is shown until `end_s`, and return the seconds that it completes."""
        return self._score_seconds(self.analyzer.add_frame(frame, end_s))

    def record_stall(self, until_s: float) -> list[LiveSecond]:
        """Record that no frame arrived before `until_s`, and return the seconds that completes."""
        self.analyzer.record_stall(until_s)
        return self._score_seconds(self.end_s)

    def record_skip(self, until_s: float) -> None:
        """Record that the frames before `until_s` were dropped without analysis."""
        self.analyzer.record_skip(until_s)

    def finish(
        self, audio_only_s: tuple[float, float] = (0, 0), damage: str = "", video_kbps: float = 0.0
    ) -> tuple[list[LiveSecond], RecordFields]:
        """End the stream.

        Args:
            audio_only_s: The duration of audio before the first frame, and after the last.
            damage: What was lost from the stream, if anything.
            video_kbps: The bitrate of the video stream, or 0 if unknown.

        Returns:
            The remaining seconds, and the fields of the whole stream's record.

        Raises:
            VideoError: No frame arrived, or every frame was blank.
        """
        self.analyzer.finish()
        summary = self._extend_summary(self.end_s, audio_only_s)
        summary |= summarize_status(damage, summary["message"])
        summary["video_kbps"] = round(video_kbps, 1) or None
        return self._score_seconds(count_seconds(self.end_s, self.analyzer.nominal_fps)), summary

    def summarize_second(self, second: LiveSecond) -> RecordFields:
        """Return the fields that gates can test while the stream runs."""
        width, height = self.analyzer.get_frame_size(second.t)
        recent = second.t + 1 - RECENT_S, second.t + 1
        return {
            "status": "ok",
            "mos": second.appraisal,
            "worst_quality": second.quality,
            "causes": second.causes,
            "width": width,
            "height": height,
            "fps": self.analyzer.nominal_fps,
            **(summarize_events(self._context_events, recent) if self._context_events else {}),
            **(summarize_content(self._context_segments, recent) if self._context_segments else {}),
        }

    def _score_seconds(self, until_s: float) -> list[LiveSecond]:
        """Score the seconds that end by `until_s` and have not been scored yet."""
        first, stop = self._scored_second_count, int(until_s + TIMESTAMP_TOLERANCE_S)
        if stop <= first:
            return []
        self._scored_second_count = stop
        analyzer, start_s = self.analyzer, self._context_start_s
        if analyzer.row_count:
            analysis = analyzer.analyze_window(start_s, self.end_s)
            segments = score_segments(analysis, self._predictor, has_ended=False)
            self._context_segments = segments
            events, timeline = segments.events, compute_timeline(segments, self.end_s)
            selected = slice(first - start_s, stop - start_s)
            columns = timeline.starts_s, timeline.quality, timeline.appraisal
            points = np.column_stack(columns)[selected].round(3)
            causes = [
                () if np.isnan(logits).any() else select_causes(logits[None])
                for logits in timeline.cause_logits[selected]
            ]
        else:
            events, min_score = analyzer.detect_events(start_s, self.end_s), self._model.scale[0]
            points = np.array([(t, min_score, min_score) for t in range(first, stop)], float)
            causes = [(Cause(BLANK_CAUSE if analyzer.is_blank else FREEZE_CAUSE, 1.0),)] * len(
                points
            )
        seconds = [
            LiveSecond(t, quality, appraisal, found, analyzer.sum_skipped_s(t, t + 1) > 0.5)
            for (t, quality, appraisal), found in zip(points.tolist(), causes, strict=True)
        ]
        self._context_events = events
        self._advance_context(stop - CONTEXT_HORIZON_COUNT * self._model.horizon_steps, events)
        if self.end_s - self._summary_end_s > self._summary_window_s + RECENT_S:
            # The window ends in the past, so that the next has frames whenever the stream ends.
            self._close_window(float(stop - RECENT_S))
        return seconds

    def _advance_context(self, start_s: int, events: PlaybackEvents) -> None:
        # Avoid starting inside a stall: only its onset distinguishes it from static content.
        stalls = merge_intervals([*events.frozen, *events.blank])
        is_in_stall = sum_durations(stalls, start_s, start_s + 3) > 0
        if start_s - self._context_start_s > (MAX_CONTEXT_EXTENSION_S if is_in_stall else 0):
            self._context_start_s = start_s
            self.analyzer.carry_freeze(events, start_s)

    def _close_window(self, end_s: float) -> None:
        self._summary, self._summary_end_s = self._extend_summary(end_s), end_s
        self.analyzer.discard_before(min(end_s, self._context_start_s))

    def _extend_summary(
        self, end_s: float, audio_only_s: tuple[float, float] = (0, 0)
    ) -> RecordFields:
        """Add the window that ends at `end_s` to the hash, and return the summary up to there."""
        start_s = self._summary_end_s
        if self.analyzer.row_count:
            audio_before_s = 0 if self._summary else audio_only_s[0]
            analysis = self.analyzer.analyze_window(
                start_s, end_s, (audio_before_s, audio_only_s[1])
            )
            segments = score_segments(analysis, self._predictor)
            self._hasher = self._hasher.add_samples(select_content_samples(analysis))
            window = summarize_video(segments) | {"phash": self._hasher.compute_phash()}
        else:
            window = summarize_blank_window(end_s - start_s, self._model)
        return merge_windows(self._summary, window, self._model) if self._summary else window
