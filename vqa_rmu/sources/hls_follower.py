"""Follows a live HLS playlist as it grows (RFC 8216, 6.3.3 to 6.3.5)."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from threading import Event
from typing import BinaryIO

from vqa_rmu.errors import VideoError
from vqa_rmu.sources import hls
from vqa_rmu.sources.losses import LossKind, LossLog
from vqa_rmu.sources.playlist import Segment
from vqa_rmu.sources.playlist_loader import PlaylistLoader, PlaylistText, iter_file_chunks
from vqa_rmu.sources.segments import LoadedSegment, load_segments

LIVE_EDGE_SEGMENTS = 3
"""How many segments before the end of a live playlist playback starts."""
DIGEST_HISTORY_SEGMENTS = 100


class PlaylistFollower:
    """Reloads a media playlist, and loads each new segment.

    Args:
        source: A media playlist, or a master playlist, whose highest-bandwidth variant is followed.
        loader: Reads the playlist and its segments.
        losses: Receives missing segments and failed reloads.
        stop: Ends the iteration when set.
        probe: Identifies an audio variant that declares no codecs.

    Raises:
        VideoError: The initial playlist is unreadable, invalid or encrypted.
    """

    def __init__(
        self,
        source: PlaylistText,
        loader: PlaylistLoader,
        losses: LossLog,
        stop: Event,
        probe: hls.AudioOnlyProbe,
    ) -> None:
        self._loader, self._losses, self._stop = loader, losses, stop
        self._uri = loader.url_policy.root
        self._master_variables: hls.Variables = {}
        self.playlist = hls.parse_playlist(source)
        """The latest media playlist that was not stale."""
        if self.playlist.is_master:
            self._uri = hls.list_video_variants(self.playlist, loader, probe)[0]
            self._master_variables = self.playlist.variables
            media_source = loader.read_playlist(self._uri)
            self.playlist = hls.parse_playlist(media_source, self._master_variables)
        self._reload_at = time.monotonic() + self.playlist.target_duration_s
        self._segments = hls.list_segments(self.playlist, loader.url_policy)
        self._next_number: int | None = None
        """The sequence number of the next segment to load."""
        self._regressed_number: int | None = None
        """The last sequence number of the previous reload, if that was behind `_next_number`."""
        self._digests: dict[int, bytes] = {}
        """Digests of the recent segments, by sequence number."""

    def iter_segments(self) -> Iterator[LoadedSegment]:
        """Yield each segment once, until the playlist ends or `stop` is set."""
        is_finite = self.playlist.is_finished
        with closing(self._loader):
            segments = self._iter_new_segments()
            for loaded in load_segments(segments, self._loader, self._losses, is_finite=is_finite):
                self._digests[loaded.segment.sequence_number] = _compute_digest(loaded.file)
                if len(self._digests) > DIGEST_HISTORY_SEGMENTS:
                    del self._digests[next(iter(self._digests))]
                yield loaded

    def _iter_new_segments(self) -> Iterator[Segment]:
        if not self.playlist.is_finished:
            self._segments = self._segments[-LIVE_EDGE_SEGMENTS:]
        while True:
            for segment in self._segments:
                number = segment.sequence_number
                expected_number = number if self._next_number is None else self._next_number
                if (expired_count := number - expected_number) < 0:
                    continue
                if expired_count:
                    self._losses.segment_count += expired_count
                    cause = f"segment {expected_number} left the live window before it was read"
                    self._losses.record_loss(LossKind.SEGMENT, cause, expired_count)
                    # An expired segment may have carried a discontinuity tag.
                    segment = replace(segment, is_discontinuity=True)
                self._next_number = number + 1
                yield segment
                if self._stop.is_set():
                    return
            if self.playlist.is_finished or self._stop.wait(self._reload_at - time.monotonic()):
                return
            self._reload_playlist()

    def _reload_playlist(self) -> None:
        """Reload, and schedule the next: in one target duration after a change, else in half."""
        started_at, has_changed = time.monotonic(), False
        self._loader.close()  # A file that is addressed by byte ranges may have grown.
        try:
            source = self._loader.read_playlist(self._uri, retry=False)
            playlist = hls.parse_playlist(source, self._master_variables)
            segments = hls.list_segments(playlist, self._loader.url_policy)
        except VideoError as error:
            self._losses.record_loss(LossKind.PLAYLIST, str(error))
        else:
            self._losses.discard_loss(LossKind.PLAYLIST)
            has_changed = source.text != self.playlist.source.text
            self._update_playlist(playlist, segments)
        duration_s = self.playlist.target_duration_s
        self._reload_at = (
            started_at + duration_s if has_changed else time.monotonic() + duration_s / 2
        )

    def _update_playlist(self, playlist: hls.Playlist, segments: list[Segment]) -> None:
        """Replace the current playlist, unless `playlist` is stale."""
        if segments and segments[-1].sequence_number + 1 < (self._next_number or 0):
            if not self._has_restarted(segments[-1], is_finished=playlist.is_finished):
                self._regressed_number = segments[-1].sequence_number
                return
            segments[0] = replace(segments[0], is_discontinuity=True)
            self._next_number, self._digests = None, {}
        self.playlist, self._segments, self._regressed_number = playlist, segments, None

    def _has_restarted(self, last_segment: Segment, *, is_finished: bool) -> bool:
        """Distinguish a packager restart from a stale cache. Both lower the sequence numbers."""
        number = last_segment.sequence_number
        if number in self._digests:
            with suppress(VideoError):
                digest = _compute_digest(self._loader.open_segment(last_segment).file)
                return is_finished or digest != self._digests[number]
        has_grown = self._regressed_number is not None and number > self._regressed_number
        return is_finished or has_grown


def _compute_digest(file: BinaryIO) -> bytes:
    """Hash the first chunk of `file`, which holds timestamps and frame data, and rewind it."""
    head = next(iter_file_chunks(file), b"")
    file.seek(0)
    return hashlib.blake2b(head, digest_size=16).digest()
