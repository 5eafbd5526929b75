"""Parses DASH manifests with the `mpegdash` library.

The library does not resolve inheritance. Here `levels` is a representation, its adaptation set,
its period and the manifest, in that order, and the first level that sets an attribute wins.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any
from xml.parsers.expat import ExpatError

from mpegdash.parser import MPEGDASHParser

from vqa_rmu.errors import VideoError
from vqa_rmu.redaction import append_fragment
from vqa_rmu.sources.playlist import (
    ByteRange,
    PlaylistUrlPolicy,
    Rendition,
    Segment,
    check_rendition_count,
)
from vqa_rmu.sources.source import ENCRYPTED_MESSAGE

MAX_SEGMENT_COUNT = 200_000
MAX_AUDIO_OVERHANG_S = 0.5
"""A period lasts as long as its longest track, so it may end this long after the video."""
TRICK_MODE_SCHEME = "http://dashif.org/guidelines/trickmode"
_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+\.?\d*)S)?")
_DURATION_UNITS_S = (86400, 3600, 60, 1)
_ADAPTATION_SET_ID = re.compile(
    r"""(<(?:AdaptationSet|ContentComponent)\b[^<>]*?)\sid=("[^"]*"|'[^']*')"""
)
"""Removed before parsing: packagers write text in this unused `id`, and the parser needs an int."""


def list_renditions(text: str, base_uri: str, url_policy: PlaylistUrlPolicy) -> list[Rendition]:
    """Return the video representations of a manifest, except those for trick mode.

    Args:
        text: The manifest's XML.
        base_uri: The manifest's path, or its URL after redirects.
        url_policy: Resolves the manifest's references.

    Returns:
        The renditions. One that is encrypted, invalid or too long has an `error_message`.

    Raises:
        VideoError: The manifest is invalid, is live, has several periods, or lists no video.
    """
    # The parser would open any text without "<MPD" as a URL.
    if "<MPD" not in text or "<!ENTITY" in text:
        raise VideoError("not an HLS playlist or a DASH manifest")
    try:
        manifest = MPEGDASHParser.parse(_ADAPTATION_SET_ID.sub(r"\1", text.lstrip()))
    except (ExpatError, ValueError, TypeError, RecursionError) as error:
        raise VideoError("invalid DASH manifest") from error
    period_count = len(manifest.periods or ())
    if period_count != 1 or manifest.type == "dynamic":
        raise VideoError(
            "a DASH manifest must be static and have one period, "
            f"got type={manifest.type or 'static'} and period_count={period_count}"
        )
    (period,) = manifest.periods
    representations = [
        (representation, adaptation_set, period, manifest)
        for adaptation_set in period.adaptation_sets or ()
        for representation in adaptation_set.representations or ()
        if _is_main_video(representation, adaptation_set)
    ]
    check_rendition_count(len(representations))
    return [_build_rendition(levels, base_uri, url_policy) for levels in representations]


def _is_main_video(representation: Any, adaptation_set: Any) -> bool:
    media_type = representation.mime_type or adaptation_set.mime_type or adaptation_set.content_type
    is_trick_mode = any(
        descriptor.scheme_id_uri == TRICK_MODE_SCHEME
        for element in (representation, adaptation_set)
        for descriptor in element.essential_properties or ()
    )
    return (media_type or "").startswith("video") and not is_trick_mode


def _build_rendition(
    levels: Sequence[Any], base_uri: str, url_policy: PlaylistUrlPolicy
) -> Rendition:
    name = append_fragment(url_policy.root, str(levels[0].id))
    if _get_inherited(levels[:2], "content_protections"):
        return Rendition(name, error_message=ENCRYPTED_MESSAGE)
    for level in reversed(levels):
        if level.base_urls:
            reference = level.base_urls[0].base_url_value or ""
            base_uri = url_policy.resolve_reference(base_uri, reference)
    try:
        segments = list(islice(_iter_segments(levels, base_uri, url_policy), MAX_SEGMENT_COUNT + 1))
    except (ValueError, TypeError, ArithmeticError):
        return Rendition(name, error_message="the DASH manifest has no valid segment information")
    if len(segments) > MAX_SEGMENT_COUNT:
        message = f"the rendition is past the limit of {MAX_SEGMENT_COUNT:,} segments"
        return Rendition(name, error_message=message)
    return Rendition(name, segments)


def _get_inherited(elements: Sequence[Any], attribute: str, default: Any = None) -> Any:
    """Return `attribute` of the first of `elements` that sets it."""
    values = (getattr(element, attribute) for element in elements)
    return next((value for value in values if value is not None), default)


def _iter_segments(
    levels: Sequence[Any], base_uri: str, url_policy: PlaylistUrlPolicy
) -> Iterator[Segment]:
    """Yield the segments of a SegmentTemplate or a SegmentList, or else `base_uri` as one."""
    representation, _, period, manifest = levels
    templates = [level.segment_templates[0] for level in levels[:3] if level.segment_templates]
    segment_lists = [level.segment_lists[0] for level in levels[:3] if level.segment_lists]
    if not (templates or segment_lists):
        yield Segment(base_uri)
        return
    resolve_reference = partial(url_policy.resolve_reference, base_uri)

    init_segment = None
    for entry in _get_inherited(templates or segment_lists, "initializations", ()):
        uri = resolve_reference(entry.source_url) if entry.source_url else base_uri
        init_segment = Segment(uri, _parse_byte_range(entry.range))
    if not templates:
        for entry in _get_inherited(segment_lists, "segment_urls", ()):
            uri = resolve_reference(entry.media) if entry.media else base_uri
            yield Segment(uri, _parse_byte_range(entry.media_range), init_segment)
        return

    values = {"RepresentationID": representation.id, "Bandwidth": representation.bandwidth, "": "$"}
    if init_template := _get_inherited(templates, "initialization"):
        init_segment = Segment(resolve_reference(_expand_template(init_template, values)))
    media_template = _get_inherited(templates, "media")
    first_number = _get_inherited(templates, "start_number", 1)
    last_number = _get_inherited(templates, "end_number", math.inf)
    start_times = _iter_start_times(templates, _get_period_duration_s(period, manifest))
    for number, (start_time, is_optional) in enumerate(start_times, first_number):
        if number > last_number:
            return
        media = _expand_template(media_template, values | {"Number": number, "Time": start_time})
        yield Segment(
            resolve_reference(media),
            init_segment=init_segment,
            is_optional=is_optional and last_number == math.inf,
        )


def _get_period_duration_s(period: Any, manifest: Any) -> float:
    if period.duration:
        return _parse_duration_s(period.duration)
    total_s = _parse_duration_s(manifest.media_presentation_duration)
    return total_s - _parse_duration_s(period.start or "PT0S")


def _iter_start_times(templates: Sequence[Any], duration_s: float) -> Iterator[tuple[int, bool]]:
    """Yield each segment's start in timescale units, and whether it may be past the video's end."""
    time = _get_inherited(templates, "presentation_time_offset", 0)
    timescale = _get_inherited(templates, "timescale", 1)
    period_end = time + duration_s * timescale
    if not (timelines := _get_inherited(templates, "segment_timelines")):
        step = _get_inherited(templates, "duration")
        overhang = min(MAX_AUDIO_OVERHANG_S * timescale, step / 2)
        # Durations are rounded, so a remainder under 1% of a segment is not a segment.
        for start in range(time, math.ceil(period_end - 0.01 * step), step):
            yield start, period_end - start < overhang
        return
    # An S element has a start `t`, a duration `d` and a repeat count `r`. A negative `r` repeats
    # until the next element or the end of the period.
    entries = timelines[0].Ss or ()
    for entry, next_entry in zip(entries, [*entries[1:], None], strict=True):
        first_start = time if entry.t is None else entry.t
        count = (entry.r or 0) + 1
        if count <= 0:
            end = next_entry.t if next_entry and next_entry.t else period_end
            count = math.ceil((end - first_start) / entry.d)
        time = first_start + count * entry.d
        yield from ((start, False) for start in range(first_start, time, entry.d))


def _expand_template(template: str, values: Mapping[str, Any]) -> str:
    """Substitute each `$Name$` or `$Name%0Nd$`. Unknown identifiers are left unchanged."""

    def format_value(match: re.Match[str]) -> str:
        return str(values.get(match[1], match[0])).zfill(int(match[2] or 0))

    return re.sub(r"\$(\w*)(?:%0(\d\d?)d)?\$", format_value, template)


def _parse_byte_range(text: str | None) -> ByteRange | None:
    """Parse the inclusive range `first-last`."""
    if not text:
        return None
    first, last = map(int, text.split("-"))
    return ByteRange(first, last - first + 1)


def _parse_duration_s(text: str | None) -> float:
    """Parse an ISO 8601 duration. Return NaN if it is missing or unsupported."""
    if not (match := _DURATION.fullmatch(text or "")):
        return math.nan
    fields = zip(match.groups(), _DURATION_UNITS_S, strict=True)
    return sum(float(value or 0) * unit_s for value, unit_s in fields)
