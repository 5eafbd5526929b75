"""Parses HLS playlists (RFC 8216 and its second edition) with the `m3u8` library."""

import io
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import m3u8

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.playlist import (
    ByteRange,
    PlaylistUrlPolicy,
    Rendition,
    Segment,
    check_rendition_count,
)
from vqa_rmu.sources.playlist_loader import MAX_PLAYLIST_BYTES, PlaylistLoader, PlaylistText
from vqa_rmu.sources.source import ENCRYPTED_MESSAGE, Source

AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac")
DEFAULT_TARGET_DURATION_S = 2.0
MIN_TARGET_DURATION_S = 0.2
MAX_TARGET_DURATION_S = 3600
PROBE_BYTES = 1 << 20
_VARIABLE_REFERENCE = re.compile(r"\{\$([\w-]+)\}")

Variables = Mapping[str, str]
AudioOnlyProbe = Callable[[Source], bool]
"""Returns whether media data has audio and no video. It needs a demuxer, which `video` provides."""


@dataclass(frozen=True)
class Playlist:
    """A parsed master or media playlist."""

    source: PlaylistText
    tags: Mapping[str, Any]
    """The result of `m3u8.parse`."""
    variables: Variables

    @property
    def is_master(self) -> bool:
        return bool(self.tags["is_variant"])

    @property
    def is_finished(self) -> bool:
        """Whether no more segments will be added."""
        return bool(self.tags["is_endlist"] or self.tags["playlist_type"] == "vod")

    @property
    def target_duration_s(self) -> float:
        """The target duration, or the longest EXTINF where a packager has rounded it to 0."""
        durations_s = [entry.get("duration", 0) for entry in self.tags["segments"]]
        longest_s = max(filter(math.isfinite, durations_s), default=DEFAULT_TARGET_DURATION_S)
        duration_s = self.tags.get("targetduration") or longest_s
        return float(min(max(duration_s, MIN_TARGET_DURATION_S), MAX_TARGET_DURATION_S))


def parse_playlist(source: PlaylistText, master_variables: Variables | None = None) -> Playlist:
    """Substitute the EXT-X-DEFINE variables in `source`, and parse it.

    Args:
        master_variables: The variables that a media playlist may import.

    Raises:
        VideoError: `source` is not a valid HLS playlist.
    """
    if not source.text.lstrip().startswith("#EXTM3U"):
        raise VideoError("not an HLS playlist: it does not begin with #EXTM3U")
    try:
        variables = dict(_iter_variables(source, master_variables or {}))
        tags = m3u8.parse(_substitute_variables(source.text, variables))
    except (ValueError, LookupError, TypeError, ArithmeticError, m3u8.ParseError) as error:
        raise VideoError("invalid HLS playlist") from error
    return Playlist(source, tags, variables)


def list_renditions(
    source: PlaylistText, loader: PlaylistLoader, probe: AudioOnlyProbe
) -> list[Rendition]:
    """Return the video renditions of a master playlist, or the only one of a media playlist.

    A variant whose media playlist is unreadable has an `error_message`.

    Raises:
        VideoError: `source` itself is invalid or encrypted, or lists no video.
    """
    playlist = parse_playlist(source)
    if not playlist.is_master:
        return [Rendition(loader.url_policy.root, list_segments(playlist, loader.url_policy))]
    uris = list_video_variants(playlist, loader, probe)
    return [_load_variant(uri, playlist, loader) for uri in uris]


def list_video_variants(
    master: Playlist, loader: PlaylistLoader, probe: AudioOnlyProbe
) -> list[str]:
    """Return the URIs of the media playlists that have video, highest bandwidth first.

    Raises:
        VideoError: There are none, or more than `MAX_RENDITION_COUNT` variants.
    """
    variants = sorted(
        master.tags["playlists"],
        key=lambda variant: -(variant["stream_info"].get("bandwidth") or 0),
    )
    base_uri = master.source.base_uri
    attributes_by_uri = {
        loader.url_policy.resolve_reference(base_uri, variant["uri"]): variant["stream_info"]
        for variant in variants
    }
    check_rendition_count(len(attributes_by_uri))
    uris = [
        uri
        for uri, attributes in attributes_by_uri.items()
        if not _is_audio_variant(uri, attributes, master, loader, probe)
    ]
    check_rendition_count(len(uris))
    return uris


def list_segments(media: Playlist, url_policy: PlaylistUrlPolicy) -> list[Segment]:
    """Return the segments of a media playlist.

    Raises:
        VideoError: A segment is encrypted, or has an invalid URI or byte range.
    """
    segments, next_offset, base_uri = list[Segment](), 0, media.source.base_uri
    entries = (entry for entry in media.tags["segments"] if entry.get("uri"))
    for number, entry in enumerate(entries, media.tags["media_sequence"] or 0):
        if entry.get("key", {}).get("method", "NONE") != "NONE":
            raise VideoError(ENCRYPTED_MESSAGE)
        byte_range = _parse_byte_range(entry.get("byterange"), next_offset)
        next_offset = byte_range.end if byte_range else 0
        init_segment = None
        if (init_entry := entry.get("init_section", {})).get("uri"):
            init_segment = Segment(
                url_policy.resolve_reference(base_uri, init_entry["uri"]),
                _parse_byte_range(init_entry.get("byterange"), 0),
            )
        uri = url_policy.resolve_reference(base_uri, entry["uri"])
        segments.append(Segment(uri, byte_range, init_segment, number, entry["discontinuity"]))
    return segments


def _iter_variables(source: PlaylistText, master_variables: Variables) -> Iterator[tuple[str, str]]:
    for line in re.findall(r"^\s?#EXT-X-DEFINE:(.*)", source.text, re.MULTILINE):
        attributes = dict(re.findall(r'([A-Z]+)="([^"]*)"', line))
        if "NAME" in attributes:
            yield attributes["NAME"], attributes["VALUE"]
            continue
        pairs = (pair.partition("=") for pair in urlsplit(source.base_uri).query.split("&"))
        query = {name: unquote(value) for name, _, value in pairs}
        kind = "IMPORT" if "IMPORT" in attributes else "QUERYPARAM"
        values = master_variables if kind == "IMPORT" else query
        if (name := attributes[kind]) not in values:
            raise VideoError(f"the HLS playlist has no value for its {kind} variable '{name}'")
        yield name, values[name]


def _substitute_variables(text: str, variables: Variables) -> str:
    expanded_size = sum(len(variables.get(name, "")) for name in _VARIABLE_REFERENCE.findall(text))
    if expanded_size > MAX_PLAYLIST_BYTES:
        raise VideoError(
            f"the playlist's variables expand to {expanded_size:,} characters, "
            f"which exceeds the limit of {MAX_PLAYLIST_BYTES >> 20} MB"
        )
    return _VARIABLE_REFERENCE.sub(lambda match: variables.get(match[1], match[0]), text)


def _parse_byte_range(text: str | None, default_offset: int) -> ByteRange | None:
    """Parse `size[@offset]`."""
    if not text:
        return None
    size, _, offset = text.strip('"').partition("@")
    if not size or not (size + offset).isdecimal():
        raise VideoError(f"the HLS playlist has an invalid byte range: {text[:50]!r}")
    return ByteRange(int(offset or default_offset), int(size))


def _is_audio_variant(
    uri: str,
    attributes: Mapping[str, Any],
    master: Playlist,
    loader: PlaylistLoader,
    probe: AudioOnlyProbe,
) -> bool:
    """Decide by CODECS or RESOLUTION. Both are optional; without them, probe the last segment."""
    if codecs := attributes.get("codecs"):
        return all(codec.strip().startswith(AUDIO_CODECS) for codec in codecs.lower().split(","))
    if attributes.get("resolution"):
        return False
    with suppress(VideoError), closing(loader):  # Loading the variant will report the error.
        media = parse_playlist(loader.read_playlist(uri, retry=False), master.variables)
        if segments := list_segments(media, loader.url_policy):
            parts = filter(None, [segments[-1].init_segment, segments[-1]])
            data = b"".join(loader.open_segment(part).file.read(PROBE_BYTES) for part in parts)
            return probe(Source("", io.BytesIO(data), len(data), ""))
    return False


def _load_variant(uri: str, master: Playlist, loader: PlaylistLoader) -> Rendition:
    try:
        media = parse_playlist(loader.read_playlist(uri), master.variables)
        return Rendition(uri, list_segments(media, loader.url_policy))
    except VideoError as error:
        return Rendition(uri, error_message=str(error))
