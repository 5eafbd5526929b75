"""Types that HLS and DASH share, and the policy for the URIs that a playlist may reference."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.urls import is_http, is_url

MAX_RENDITION_COUNT = 200


class ByteRange(NamedTuple):
    """Part of a file."""

    offset: int
    size: int

    @property
    def end(self) -> int:
        """The offset after the last byte."""
        return self.offset + self.size


@dataclass(frozen=True)
class Segment:
    """A media segment or an initialization segment."""

    uri: str
    """A resolved URL or local path."""
    byte_range: ByteRange | None = None
    """None for the whole file."""
    init_segment: "Segment | None" = None
    sequence_number: int = 0
    """The HLS media sequence number."""
    is_discontinuity: bool = False
    is_optional: bool = False
    """Whether the manifest is ambiguous about this segment's existence."""


@dataclass(frozen=True)
class Rendition:
    """One encoding of a stream."""

    name: str
    segments: Sequence[Segment] = ()
    error_message: str = ""
    """Why the segments could not be listed."""


@dataclass(frozen=True)
class PlaylistUrlPolicy:
    """Restricts a local playlist to files under its directory, and a remote one to HTTP."""

    root: str
    """The path or URL of the playlist that the user gave."""

    def resolve_reference(self, base_uri: str, reference: str) -> str:
        """Resolve `reference` against `base_uri`. Pass the result to `check_uri` before use.

        Raises:
            VideoError: `reference` is not a valid URI.
        """
        reference = reference.strip()
        try:
            parts = urlsplit(reference)
        except ValueError:  # The reference is not quoted, because it may hold a password.
            raise VideoError("the playlist contains an invalid URI") from None
        if is_http(base_uri):
            return urljoin(base_uri, reference)
        if parts.netloc or parts.scheme == "file":
            return reference
        directory = Path(base_uri) if base_uri.endswith("/") else Path(base_uri).parent
        # A reference should be percent-encoded, but packagers also write literal file names.
        literal_path = directory / reference
        path = literal_path if os.path.lexists(literal_path) else directory / unquote(parts.path)
        return f"{path}/" if reference.endswith("/") else str(path)

    def check_uri(self, uri: str) -> str:
        """Return `uri` if the playlist may reference it. A local path is returned resolved.

        Raises:
            VideoError: The policy forbids `uri`, or it is a local path that is not a regular file.
        """
        if is_http(self.root):
            if not is_http(uri):
                raise VideoError("a remote playlist may reference only HTTP URLs")
            return uri
        try:
            path = Path(uri).resolve()
            is_inside = path.is_relative_to(Path(self.root).parent.resolve())
            if is_url(uri) or uri.lower().startswith("file:") or not is_inside:
                raise VideoError("a local playlist may reference only files under its directory")
            if not path.is_file():
                raise VideoError("no such file")
        except (OSError, ValueError, RuntimeError) as error:
            raise VideoError("no such file") from error
        return str(path)


def check_rendition_count(count: int) -> None:
    """Raise VideoError unless `count` is between 1 and `MAX_RENDITION_COUNT`."""
    if not 0 < count <= MAX_RENDITION_COUNT:
        raise VideoError(
            f"the playlist must list 1 to {MAX_RENDITION_COUNT} video renditions, got {count}"
        )
