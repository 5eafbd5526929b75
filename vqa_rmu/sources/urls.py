"""Classifies and splits input names, which are paths or URLs."""

import re

from vqa_rmu.files import get_suffix
from vqa_rmu.redaction import SHARD_MEMBER

PLAYLIST_SUFFIXES = (".m3u8", ".m3u", ".mpd")


def is_url(name: str) -> bool:
    """Return whether `name` starts with `scheme://`. A drive letter is not a scheme."""
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", name) is not None


def is_http(name: str) -> bool:
    """Return whether `name` is an HTTP or HTTPS URL."""
    return name.lower().startswith(("http://", "https://"))


def is_playlist(name: str) -> bool:
    """Return whether `name` has the suffix of an HLS playlist or a DASH manifest."""
    return get_suffix(name) in PLAYLIST_SUFFIXES


def split_member(name: str) -> tuple[str, str]:
    """Split `SHARD::MEMBER` into its two parts. For any other `name`, return `(name, "")`.

    >>> split_member("a.tar::clips/1.mp4")
    ('a.tar', 'clips/1.mp4')
    """
    match = SHARD_MEMBER.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")
