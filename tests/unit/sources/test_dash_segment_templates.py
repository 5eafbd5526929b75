"""Expansion of DASH segment templates."""

import pytest

from vqa_rmu.errors import VideoError
from vqa_rmu.sources import dash
from vqa_rmu.sources.playlist import PlaylistUrlPolicy

MANIFEST_URL = "http://example.invalid/a.mpd"
NUMBER_TEMPLATE = (
    '<SegmentTemplate media="$RepresentationID$-$Number%02d$$$" duration="2" startNumber="0"/>'
)
TIME_TEMPLATE = (
    '<SegmentTemplate initialization="$Bandwidth$" media="$Time$" timescale="10">'
    '<SegmentTimeline><S t="0" d="5" r="1"/><S d="20" r="-1"/></SegmentTimeline>'
    "</SegmentTemplate>"
)


def parse_rendition(element, duration="PT5S"):
    text = (
        f'<MPD mediaPresentationDuration="{duration}"><BaseURL>media/</BaseURL><Period>'
        f'<AdaptationSet mimeType="video/mp4">{element}<Representation id="v" bandwidth="9"/>'
        "</AdaptationSet></Period></MPD>"
    )
    (rendition,) = dash.list_renditions(text, MANIFEST_URL, PlaylistUrlPolicy(MANIFEST_URL))
    return rendition


@pytest.mark.parametrize(
    ("template", "expected_names"),
    [(NUMBER_TEMPLATE, ["v-00$", "v-01$", "v-02$"]), (TIME_TEMPLATE, ["9", "0", "5", "10", "30"])],
    ids=["number", "time"],
)
def test_a_template_expands_to_segment_urls(template, expected_names):
    rendition = parse_rendition(template)
    init_segments = {segment.init_segment for segment in rendition.segments} - {None}
    urls = [segment.uri for segment in (*init_segments, *rendition.segments)]
    assert not rendition.error_message
    assert urls == [f"http://example.invalid/media/{name}" for name in expected_names]


def test_too_many_segments_are_an_error(monkeypatch):
    monkeypatch.setattr(dash, "MAX_SEGMENT_COUNT", 1000)
    assert "past the limit" in parse_rendition(NUMBER_TEMPLATE, "P99999D").error_message


def test_content_protection_is_an_error():
    assert "encrypted" in parse_rendition('<ContentProtection schemeIdUri="x"/>').error_message


def test_text_that_looks_like_a_path_is_not_opened(tmp_path):
    (tmp_path / "other.mpd").write_text("<MPD/>")
    with pytest.raises(VideoError, match="not an HLS"):
        dash.list_renditions(str(tmp_path / "other.mpd"), "a.mpd", PlaylistUrlPolicy("a.mpd"))
