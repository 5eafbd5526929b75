"""Lists the video renditions of a playlist, demuxing a segment where the playlist is ambiguous."""

from vqa_rmu.sources import dash, hls
from vqa_rmu.sources.playlist import Rendition
from vqa_rmu.sources.playlist_loader import PlaylistLoader, PlaylistText
from vqa_rmu.sources.source import Source
from vqa_rmu.video.container import open_container


def list_renditions(playlist: PlaylistText, loader: PlaylistLoader) -> list[Rendition]:
    """Return the video renditions of an HLS playlist or a DASH manifest.

    Raises:
        VideoError: `playlist` is invalid or unsupported, or lists no video.
    """
    if playlist.text.lstrip().startswith("#"):
        return hls.list_renditions(playlist, loader, is_audio_only)
    return dash.list_renditions(playlist.text, playlist.base_uri, loader.url_policy)


def is_audio_only(source: Source) -> bool:
    """Return whether `source` has audio and no video. Raise VideoError if it cannot be opened."""
    with open_container(source, None) as container:
        return bool(container.streams.audio) and not container.streams.video
