"""Identifies input that is not video, is encrypted, or needs a Dolby Vision decoder."""

import re
import zlib

from av import FFmpegError, VideoFrame
from av.container import InputContainer
from av.error import ArgumentError
from av.video.stream import VideoStream

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.mp4 import iter_boxes, starts_with_box
from vqa_rmu.sources.mpegts import PACKET_BYTES, SYNC_BYTE
from vqa_rmu.sources.source import ENCRYPTED_MESSAGE, Source

_DOLBY_VISION_MESSAGE = (
    "the video is Dolby Vision profile 5 or similar, whose colours require a Dolby decoder; "
    "score an HDR10, HLG or SDR version"
)
_PLAYLIST_MESSAGE = "a playlist, not a video; pass the videos that it lists"
_STREAMING_PLAYLIST_MESSAGE = (
    "an HLS or DASH playlist, not a video; pass it to `vqa-rmu compare`, or if live to `watch`"
)
_ARCHIVE_MESSAGE = "an archive or compressed file, not a video; extract it first"
_TAR_MESSAGE = "an archive, not a video; to score a shard, name it FILE.tar"
_TEXT_MESSAGE = "a spreadsheet or text file, not a video; pass a list of videos with --from-file"

_HEAD_BYTES = 1 << 16
_TEXT_PREFIX = rb"(\xef\xbb\xbf)?\s*"
_XML_PROLOG = rb"(<[?!][^>]*>\s*)*"
_STREAMING_PLAYLIST_SIGNATURE = _TEXT_PREFIX + rb"(#EXTM3U|%b<MPD)" % _XML_PROLOG
_MESSAGES_BY_SIGNATURE = {
    _STREAMING_PLAYLIST_SIGNATURE: _STREAMING_PLAYLIST_MESSAGE,
    _TEXT_PREFIX + rb"(ffconcat|\[playlist\])": _PLAYLIST_MESSAGE,
    _TEXT_PREFIX + _XML_PROLOG + rb"<(playlist|smil|ASX|SmoothStreaming)": _PLAYLIST_MESSAGE,
    _TEXT_PREFIX + rb"<(?i:!doctype html|html)": "a web page, not a video",
    rb"PK\x03\x04.{26}(xl/|\[Content_Types\]|mimetype|_rels/|docProps/)": _TEXT_MESSAGE,
    rb"\xd0\xcf\x11\xe0|PAR1": _TEXT_MESSAGE,
    rb"PK\x03\x04|\x1f\x8b\x08|BZh\d|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd": _ARCHIVE_MESSAGE,
    rb".{257}ustar(\x0000|  \0)": _TAR_MESSAGE,
    rb"%PDF-": "a PDF document, not a video",
}
_TEXT_CONTENT = rb"[^\0-\x08\x0e-\x1f]+|(\xff\xfe|\xfe\xff).*"
"""No control characters, or a UTF-16 byte order mark."""

_ENCRYPTED_CODEC_TAGS = ("encv", "drmi", "[219][0][0][0]")
_ENCRYPTION_METADATA_KEYS = {"enc_key_id", "encryption", "asf_protection_type"}
_PROTECTION_BOX = re.compile(rb"sinf\0\0\0\x0cfrma|\0\0..(pssh|senc)[\0\1]\0\0", re.DOTALL)
"""The boxes of Common Encryption (ISO/IEC 23001-7), with enough context to exclude chance."""
_MAX_METADATA_BYTES = 16 << 20
_UNSPECIFIED_TRANSFER, _IPT_C2_MATRIX = 2, 15  # As numbered in ITU-T H.273.


def starts_like_playlist(head: bytes) -> bool:
    """Return whether `head` is the start of an HLS playlist or a DASH manifest."""
    return re.match(_STREAMING_PLAYLIST_SIGNATURE, head) is not None


def check_signature(source: Source) -> None:
    """Raise VideoError if the first bytes of `source` show that it is not playable video.

    Call this before opening `source` with FFmpeg, which would play a stream inside an archive.
    """
    head = source.read(0, _HEAD_BYTES)
    if _is_scrambled_mpegts(head):
        raise VideoError(ENCRYPTED_MESSAGE)
    for signature, message in _MESSAGES_BY_SIGNATURE.items():
        if re.match(signature, head, re.DOTALL):
            raise VideoError(message)


def describe_open_error(source: Source, error: FFmpegError) -> str:
    """Return the likely reason why FFmpeg raised `error` on opening `source`."""
    head = source.read(0, _HEAD_BYTES)
    if has_protection_box(source):
        return ENCRYPTED_MESSAGE
    if head[4:8] == b"ftyp":
        return "an MP4 file whose index is missing or damaged; it may be truncated"
    if re.fullmatch(_TEXT_CONTENT, head, re.DOTALL):
        return _TEXT_MESSAGE
    if isinstance(error, ArgumentError):  # FFmpeg has a demuxer for it, but not an allowed one.
        return "not a video in a format that vqa-rmu reads"
    if len(head) > 1000 and len(zlib.compress(head)) >= len(head):
        return "not a video in a known format; its bytes look random, so it may be encrypted"
    return f"not a video in a known format, or its header is damaged ({error.strerror})"


def check_track(container: InputContainer, track: VideoStream) -> None:
    """Raise VideoError if `track` is encrypted, or is Dolby Vision without a usable base layer."""
    if _ENCRYPTION_METADATA_KEYS & {key.lower() for key in (*container.metadata, *track.metadata)}:
        raise VideoError(ENCRYPTED_MESSAGE)
    if (codec := track.codec_context) is None:
        return
    if "encryption_init_info" in codec.coded_side_data or codec.codec_tag in _ENCRYPTED_CODEC_TAGS:
        raise VideoError(ENCRYPTED_MESSAGE)
    if record := codec.coded_side_data.get("dovi_conf"):  # An AVDOVIDecoderConfigurationRecord.
        profile, base_layer_compatibility = record[2], record[7]
        if profile == 5 or (profile >= 10 and base_layer_compatibility == 0):
            raise VideoError(_DOLBY_VISION_MESSAGE)


def check_frame(frame: VideoFrame) -> None:
    """Raise VideoError if `frame` is Dolby Vision without a usable base layer.

    An elementary stream has no configuration record for `check_track` to read, but such a base
    layer declares no transfer function.
    """
    has_dolby_data = any(data_type.name.startswith("DOVI") for data_type in frame.side_data)
    is_unspecified = frame.color_trc == _UNSPECIFIED_TRANSFER
    if frame.colorspace == _IPT_C2_MATRIX or (has_dolby_data and is_unspecified):
        raise VideoError(_DOLBY_VISION_MESSAGE)


def has_protection_box(source: Source) -> bool:
    """Return whether `source` is an MP4 file that declares encryption."""
    return starts_with_box(source.read(0, 8)) and any(
        _PROTECTION_BOX.search(source.read(box.offset, min(box.size, _MAX_METADATA_BYTES)))
        for box in iter_boxes(source.read, source.size)
        if box.type in (b"moov", b"moof")
    )


def _is_scrambled_mpegts(head: bytes) -> bool:
    sync_bytes, control_bytes = head[::PACKET_BYTES], head[3::PACKET_BYTES]
    scrambled_count = sum(control >= 0x80 for control in control_bytes)
    return set(sync_bytes) == {SYNC_BYTE} and scrambled_count > len(sync_bytes) / 3
