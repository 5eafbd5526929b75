"""The text form of `ReadSpec`, which results files store in the `read` field."""

import pytest

from vqa_rmu.video.options import RawFormat, ReadOptions, ReadSpec

SPECS_BY_TEXT = {
    "": ReadSpec(),
    "fast": ReadSpec(ReadOptions(fast=True)),
    "per-shot": ReadSpec(per_shot=True),
    "start 0.3333333333 duration 1e-05": ReadSpec(ReadOptions(1 / 3, 0.00001)),
    "fast start 5 duration 2.5 raw 640x360 29.97002997 nv12 display 720 per-shot": ReadSpec(
        ReadOptions(5, 2.5, RawFormat(640, 360, 30000 / 1001, "nv12"), fast=True, display=720),
        per_shot=True,
    ),
}


@pytest.mark.parametrize(("text", "spec"), SPECS_BY_TEXT.items())
def test_text_round_trip(text, spec):
    assert spec.to_text() == text
    assert ReadSpec.from_text(text) == spec


@pytest.mark.parametrize("text", ["unknown", "start x", "start -1", "display 1", "fast unknown"])
def test_nonstandard_text_is_preserved_and_equals_no_standard_spec(text):
    spec = ReadSpec.from_text(text)
    assert spec.to_text() == text
    assert spec != ReadSpec(spec.options, spec.per_shot)
