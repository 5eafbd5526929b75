"""The inputs of `watch`: a file, a pipe, HLS, HTTP, or a protocol that FFmpeg implements."""

import io
import ssl
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event

import av
from av.container import InputContainer

from vqa_rmu.errors import UsageError
from vqa_rmu.sources.hls_follower import PlaylistFollower
from vqa_rmu.sources.http import HttpError, HttpSession, Response
from vqa_rmu.sources.image_sequence import is_image_sequence
from vqa_rmu.sources.losses import LossKind, LossLog
from vqa_rmu.sources.playlist_loader import PlaylistLoader, PlaylistText
from vqa_rmu.sources.read_ahead import ReadAhead
from vqa_rmu.sources.sections import split_stream
from vqa_rmu.sources.segments import join_segments
from vqa_rmu.sources.source import Source
from vqa_rmu.sources.urls import is_http, is_playlist, is_url
from vqa_rmu.video.container import (
    ALLOWED_DEMUXERS,
    DECODER_LIMITS,
    LIVE_PROBE_OPTIONS,
    Section,
    open_sections,
)
from vqa_rmu.video.reader import FrameReader, VideoReader, open_video
from vqa_rmu.video.renditions import is_audio_only
from vqa_rmu.video.unsupported import starts_like_playlist

_RTSP_OPTIONS = {"protocol_whitelist": "rtsp,rtsps,rtp,udp,tcp,tls", "rtsp_flags": "prefer_tcp"}
PROTOCOL_OPTIONS = {
    **dict.fromkeys(("rtsp", "rtsps"), _RTSP_OPTIONS),
    **{name: {"protocol_whitelist": "rtmp,rtmps,tcp,tls"} for name in ("rtmp", "rtmps")},
    "udp": {"protocol_whitelist": "udp", "overrun_nonfatal": "1"},
    "rtp": {"protocol_whitelist": "rtp,udp"},
    "tcp": {"protocol_whitelist": "tcp"},
}
"""FFmpeg options by URL scheme. No whitelist includes the `file` protocol."""
BYTE_STREAM_SCHEMES = ("udp", "tcp")
TLS_SCHEMES = ("rtsps", "rtmps")
DEMUXER_OPTIONS = {"format_whitelist": ",".join([*ALLOWED_DEMUXERS, "rtsp", "rtp", "sdp"])}
CHUNK_BYTES = 1 << 16
BYTE_STREAM_OPTIONS = {"raw_packet_size": str(CHUNK_BYTES), "probesize": "32"}
"""Options of FFmpeg's `data` demuxer, which returns the received bytes unparsed."""
OPEN_TIMEOUT_S = 10.0
READ_TIMEOUT_S = 4.0
RECONNECT_DELAY_S = 0.5
REPLAY_PREFIX_BYTES = 1 << 16
"""A response that repeats this many initial bytes of the previous one is a replay of a file."""


class LiveSource(ABC):
    """A source of frames for `watch`. Its attributes may change while it is read.

    Args:
        name: The path or URL.
        stop: Ends reconnection and playlist reloads when set.
    """

    is_live = True
    """Whether data arrives in real time, so that a gap in the data is a stall."""
    can_block = True
    """Whether a read can wait indefinitely, so that a timeout applies."""
    expected_gap_s = 0.0
    """The longest normal gap in the data, such as the wait for the next HLS segment."""

    def __init__(self, name: str, stop: Event) -> None:
        self.name, self._stop = name, stop
        self.losses = LossLog()
        self.connection_error = ""
        """Why the latest attempt to connect failed. Empty while it is connected."""

    @property
    def allows_skipping(self) -> bool:
        """Whether frames may be dropped to keep up with real time. Never for a finite source."""
        return self.is_live

    @abstractmethod
    def open_reader(self) -> AbstractContextManager[FrameReader]:
        """Open one reader for the whole source, across reconnections."""


class _StreamSource(LiveSource):
    """An unseekable source, read as a sequence of sections."""

    _body: ReadAhead | None = None

    @property
    def allows_skipping(self) -> bool:
        return self.is_live and not (self._body and self._body.is_ahead_of_real_time)

    @contextmanager
    def open_reader(self) -> Iterator[VideoReader]:
        with closing(self._iter_sections()) as sections:
            yield VideoReader(sections, self.losses, as_displayed=True)

    @abstractmethod
    def _iter_sections(self) -> Generator[Section]:
        """Yield each section after the previous one has been read."""

    def _split_sections(
        self, chunks: Iterator[bytes], *, report_truncation: bool
    ) -> Generator[Section]:
        """Yield the sections of `chunks`. If `report_truncation`, log a partial last packet."""

        def on_truncation() -> None:
            if report_truncation and not self._stop.is_set():
                self.losses.record_loss(LossKind.TRUNCATION, "the stream ends inside a packet")

        sources = split_stream(chunks, on_truncation)
        return open_sections(sources, self.losses, is_live=self.is_live)

    def _iter_attempts(self) -> Iterator[None]:
        """Yield once for each attempt to connect, until `stop` is set."""
        yield
        while not self._stop.wait(RECONNECT_DELAY_S):
            yield


class _FileSource(LiveSource):
    """A regular file, or an image sequence at `fps`, read as `score` reads it."""

    is_live = can_block = False

    def __init__(self, name: str, stop: Event, fps: float | None) -> None:
        super().__init__(name, stop)
        self._fps = fps

    @contextmanager
    def open_reader(self) -> Iterator[FrameReader]:
        with open_video(self.name, fps=self._fps) as reader:
            self.losses = reader.losses
            yield reader


class _PipeSource(_StreamSource):
    """Standard input, a FIFO or a device."""

    def _iter_sections(self) -> Generator[Section]:
        # Unbuffered, because a buffered read blocks until the buffer is full.
        file = io.FileIO(0, closefd=False) if self.name == "-" else io.FileIO(self.name)
        cleanup = ExitStack()
        chunks = iter(partial(cleanup.enter_context(file).read, CHUNK_BYTES), b"")
        self._body = ReadAhead(chunks, cleanup)
        with closing(self._body):
            yield from self._split_sections(self._body.iter_chunks(), report_truncation=True)
        if self._body.error:
            raise self._body.error


class _HlsSource(_StreamSource):
    """A local or remote HLS playlist."""

    _follower: PlaylistFollower | None = None

    @property
    def allows_skipping(self) -> bool:
        has_finished = self._follower and self._follower.playlist.is_finished
        return super().allows_skipping and not has_finished

    def _iter_sections(self) -> Generator[Section]:
        loader = PlaylistLoader(self.name)
        yield from self._follow_playlist(loader.read_playlist(self.name), loader)

    def _follow_playlist(self, source: PlaylistText, loader: PlaylistLoader) -> Generator[Section]:
        follower = PlaylistFollower(source, loader, self.losses, self._stop, is_audio_only)
        self._follower = follower
        self.is_live = not follower.playlist.is_finished
        self.expected_gap_s = 1.5 * follower.playlist.target_duration_s
        for chunks in join_segments(follower.iter_segments()):
            yield from self._split_sections(chunks, report_truncation=True)


class _HttpSource(_HlsSource):
    """An HTTP response body, or HLS if the response is a playlist.

    It reconnects until a response has a `Content-Length`, completes its chunked encoding, or
    replays the previous response.
    """

    def _iter_sections(self) -> Generator[Section]:
        session, previous_prefix = HttpSession(), b""
        for _ in self._iter_attempts():
            cleanup = ExitStack()
            try:
                response = cleanup.enter_context(session.request(self.name))
            except HttpError as error:
                self.connection_error = str(error)
                continue
            self.connection_error = ""
            with closing(body := ReadAhead(response.iter_chunks(), cleanup)):
                chunks = body.iter_chunks()
                head = _read_head(chunks, previous_prefix)
                if _is_playlist_response(response, head):
                    source = PlaylistText.decode(chain([head], chunks), response.url)
                    yield from self._follow_playlist(source, PlaylistLoader(self.name, session))
                    return
                if previous_prefix and head.startswith(previous_prefix):
                    return
                self._body, self.is_live = body, response.content_length is None
                prefix = bytearray()
                media = self._iter_media_chunks(chain([head], chunks), prefix, response, body)
                frame_count = self.losses.frame_count
                yield from self._split_sections(media, report_truncation=_is_delimited(response))
            if not self.is_live or (response.is_chunked and body.is_complete):
                return
            if self.losses.frame_count > frame_count:
                previous_prefix = bytes(prefix)

    def _iter_media_chunks(
        self, chunks: Iterator[bytes], prefix: bytearray, response: Response, body: ReadAhead
    ) -> Iterator[bytes]:
        """Yield `chunks`, copy their first bytes to `prefix`, and log a truncated body."""
        for chunk in chunks:
            prefix += chunk[: REPLAY_PREFIX_BYTES - len(prefix)]
            yield chunk
        if body.error and _is_delimited(response):
            self.losses.record_loss(LossKind.TRUNCATION, str(body.error))


def _read_head(chunks: Iterator[bytes], prefix: bytes) -> bytes:
    """Read one chunk, and enough further chunks to compare the data with `prefix`."""
    head = next(chunks, b"")
    while len(head) < len(prefix) and prefix.startswith(head) and (chunk := next(chunks, None)):
        head += chunk
    return head


def _is_playlist_response(response: Response, head: bytes) -> bool:
    content_type = response.raw.headers.get("Content-Type", "").lower()
    return "mpegurl" in content_type or starts_like_playlist(head)


def _is_delimited(response: Response) -> bool:
    """Return whether the end of the body is distinguishable from a lost connection."""
    return response.is_chunked or response.content_length is not None


class _NetworkSource(_StreamSource):
    """RTSP, RTMP, RTP, UDP or TCP, received by FFmpeg."""

    def _iter_sections(self) -> Generator[Section]:
        scheme = self.name.partition(":")[0]
        for _ in self._iter_attempts():
            if not (container := self._open_connection(scheme)):
                continue
            with container:
                if scheme in BYTE_STREAM_SCHEMES:
                    yield from self._split_sections(
                        _iter_payloads(container), report_truncation=False
                    )
                else:
                    yield Section(container, Source("", io.BytesIO(), 0, ""), is_live=True)

    def _open_connection(self, scheme: str) -> InputContainer | None:
        """Return the open container, or set `connection_error` and return None."""
        is_byte_stream = scheme in BYTE_STREAM_SCHEMES
        options = PROTOCOL_OPTIONS[scheme] | (
            BYTE_STREAM_OPTIONS if is_byte_stream else DEMUXER_OPTIONS | LIVE_PROBE_OPTIONS
        )
        if scheme in TLS_SCHEMES and (ca_file := ssl.get_default_verify_paths().cafile):
            # PyAV's FFmpeg has the certificate path of its build machine compiled in.
            options |= {"ca_file": ca_file, "tls_verify": "1"}
        try:
            container = av.open(
                self.name,
                "r",
                format="data" if is_byte_stream else None,
                options=DECODER_LIMITS,
                container_options=options,
                timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S),
            )
        except av.ExitError:
            self.connection_error = f"no data received within {OPEN_TIMEOUT_S:g} s"
        except (av.FFmpegError, OSError) as error:
            self.connection_error = f"cannot connect: {error.strerror}"
        else:
            self.connection_error = ""
            return container
        return None


def _iter_payloads(container: InputContainer) -> Iterator[bytes]:
    with suppress(av.FFmpegError, OSError):  # The caller reconnects.
        yield from map(bytes, container.demux())


def create_live_source(name: str, stop: Event, fps: float | None = None) -> LiveSource:
    """Return the source that matches `name`. Nothing is opened until `open_reader` is called.

    Args:
        name: A path, a URL, or "-" for standard input.
        stop: Ends reconnection and playlist reloads when set.
        fps: The frame rate of an image sequence.

    Raises:
        UsageError: The URL scheme is not supported.
    """
    if is_playlist(name) and (is_http(name) or not is_url(name)):
        return _HlsSource(name, stop)
    if is_http(name):
        return _HttpSource(name, stop)
    if not is_url(name):
        path = "/dev/stdin" if name == "-" else name
        is_file = Path(path).is_file() or (name != "-" and not Path(path).exists())
        is_finite = is_file or is_image_sequence(path)
        return _FileSource(path, stop, fps) if is_finite else _PipeSource(name, stop)
    scheme, _, rest = name.partition(":")
    if scheme.lower() not in PROTOCOL_OPTIONS:
        supported = ", ".join(PROTOCOL_OPTIONS)
        raise UsageError(f"cannot watch {scheme}://; use HLS, HTTP or {supported}")
    return _NetworkSource(f"{scheme.lower()}:{rest}", stop)
