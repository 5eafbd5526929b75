"""Groups of variants of one source. Training compares each variant with its parent."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from vqa_rmu.extractors.vision.vision2 import DISTORTIONS
from vqa_rmu.types import Image
from weights.recipe.synthesis import corruption, edits, spatial, temporal, tonal
from weights.recipe.synthesis.clip import Clip, Generator, choose, choose_weighted, transcode_clip
from weights.recipe.synthesis.severity import Distortion, compute_severity, compute_vmaf_severity
from weights.recipe.synthesis.sources import VIDEO_KINDS, create_source

SEVERITY_NAMES = (*DISTORTIONS, "shake", "judder", "flicker")
SPATIAL_WEIGHTS: dict[Distortion, float] = {
    **{spatial.compress: 2.0, spatial.blur: 1.7, spatial.denoise: 0.5, spatial.add_noise: 1.0},
    **{spatial.reduce_resolution: 1.9, spatial.sharpen: 0.5, spatial.interlace: 1.3},
    **{spatial.add_artifact: 1.7, tonal.change_exposure: 1.1, tonal.wash_out: 0.5},
    **{tonal.quantize: 1.1, tonal.distort_colour: 1.7, corruption.corrupt: 1.9},
}
"""The more forms a distortion takes, the more often it is drawn."""
TEMPORAL = (temporal.shake, temporal.drop_frames, temporal.flicker)
REGIONAL = (spatial.blur, spatial.add_noise, spatial.add_artifact, spatial.denoise)
HARD_CHOICES = (spatial.sharpen, spatial.sharpen, spatial.blur_band, spatial.compress_with_hevc)
OVERLAY_BASE_WEIGHTS: dict[Distortion, float] = {
    spatial.compress: 5,
    spatial.reduce_resolution: 3,
    spatial.blur: 1,
}
"""Sharp text hides these the most."""
MIN_PORTRAIT_HEIGHT = 540
SHORT_FRAME_COUNT, HARD_FRAME_COUNT, LONG_FRAME_COUNT = 3, 9, 22
LADDER_SHARE, TEMPORAL_SHARE = 0.13, 0.07
GroupKind = Literal["spatial", "temporal", "ladder", "hard", "overlay", "enhancement"]


@dataclass(frozen=True)
class Variant:
    clip: Clip
    parent: int = 0
    """The index, in the group, of the variant that this one was made from."""
    severities: dict[str, float] = field(default_factory=dict)
    """Of every distortion since the source."""
    text_mask: Image | None = None
    references: tuple[int, ...] = ()
    """The indices of the other variants that training compares this one with."""


@dataclass(frozen=True)
class Group:
    variants: list[Variant]
    source_kind: str
    kind: GroupKind


def create_group(seed: tuple[int, int]) -> Group:
    rng = np.random.default_rng(seed)
    variate = rng.random()
    if variate < LADDER_SHARE:
        clip, kind = create_source(SHORT_FRAME_COUNT, rng, (*VIDEO_KINDS, "photograph"))
        return Group(list(_generate_ladder(clip, rng)), kind, "ladder")
    if is_temporal := variate < LADDER_SHARE + TEMPORAL_SHARE:
        clip, kind = create_source(LONG_FRAME_COUNT, rng, VIDEO_KINDS)
        clip = clip.scale(min(choose(rng, [360, 360, 432]) / min(clip.size), 1))
        variants = [Variant(clip)]
        variants += [_distort(variants[0], each, _draw_strength(rng), rng) for each in TEMPORAL]
    else:
        clip, kind = create_source(SHORT_FRAME_COUNT, rng)
        variants = _create_spatial_variants(clip, rng)
    if rng.random() < 0.7:  # The light encode that nearly all video has been through.
        presets = ["ultrafast", "superfast", "veryfast", "veryfast"]
        options = {"crf": str(rng.integers(12, 24)), "preset": choose(rng, presets)}
        variants = [replace(v, clip=transcode_clip(v.clip, "libx264", options)) for v in variants]
    return Group(variants, kind, "temporal" if is_temporal else "spatial")


def create_hard_group(seed: tuple[int, int]) -> Group:
    """Return a group of distortions that are confined to what moves, or that resemble a style."""
    rng = np.random.default_rng(seed)
    clip, kind = create_source(HARD_FRAME_COUNT, rng, (*VIDEO_KINDS, "photograph"))
    clip = clip.scale(min(choose(rng, [360, 432, 540, 540]) / min(clip.size), 1))
    source = Variant(Clip(clip.frames[-SHORT_FRAME_COUNT:]))
    variants = [source]
    for strength in (rng.uniform(0.3, 0.8), rng.uniform(1, 2)):
        corrupted, severities = corruption.lose_predicted_data(clip, strength, rng)
        variants.append(Variant(Clip(corrupted.frames[-SHORT_FRAME_COUNT:]), severities=severities))
    variants[2] = replace(variants[2], references=(1,))
    woven = choose(rng, [spatial.interlace, spatial.interlace_region])
    for distortion in (woven, spatial.smooth_texture, choose(rng, HARD_CHOICES)):
        variants.append(_distort(source, distortion, rng.uniform(0.4, 1.5), rng))
    options = {"crf": str(rng.integers(14, 25)), "preset": "superfast"}
    return Group(
        [replace(v, clip=transcode_clip(v.clip, "libx264", options)) for v in variants],
        kind,
        "hard",
    )


def create_overlay_group(seed: tuple[int, int]) -> Group:
    """Return a group of severe distortions, each with and without overlaid text.

    The last two variants are a portrait crop with and without side panels or, in other groups,
    an inversion of colour and a second overlay.
    """
    rng = np.random.default_rng(seed)
    clip, kind = create_source(SHORT_FRAME_COUNT, rng, (*VIDEO_KINDS, "photograph"))
    clip = clip.scale(min(choose(rng, [432, 540, 540, 720]) / min(clip.size), 1))
    source = Variant(clip)
    variants = [source]

    def append_overlay(parent: int) -> None:
        overlaid, mask = edits.add_overlay(variants[parent].clip, rng)
        options = {"crf": str(rng.integers(12, 21)), "preset": "veryfast"}
        overlaid = transcode_clip(overlaid, "libx264", options)
        variants.append(replace(variants[parent], clip=overlaid, parent=parent, text_mask=mask))

    for weights in (OVERLAY_BASE_WEIGHTS, choose(rng, [OVERLAY_BASE_WEIGHTS, SPATIAL_WEIGHTS])):
        variants.append(_distort(source, choose_weighted(rng, weights), rng.uniform(1, 2.6), rng))
        append_overlay(len(variants) - 1)
    if clip.size[0] > clip.size[1] >= MIN_PORTRAIT_HEIGHT and rng.random() < 0.6:
        portrait, with_panels = edits.crop_to_portrait(clip, rng)
        variants += [Variant(portrait), Variant(with_panels, parent=len(variants))]
    else:
        variants.append(_distort(source, tonal.invert_colour, 1, rng))
        append_overlay(1)
    return Group(variants, kind, "overlay")


def create_enhancement_group(seed: tuple[int, int]) -> Group:
    """Return a group of mild sharpening, upscaling and re-encoding, none of which adds detail."""
    rng = np.random.default_rng(seed)
    clip, kind = create_source(SHORT_FRAME_COUNT, rng, (*VIDEO_KINDS, "photograph"))
    source = Variant(clip.scale(min(choose(rng, [360, 432, 540]) / min(clip.size), 1)))
    small_side, method = rng.uniform(110, 280), choose(rng, ["BICUBIC", "BICUBIC", "LANCZOS"])
    options = {"crf": str(rng.integers(12, 21)), "preset": "veryfast"}

    def encode(variant: Variant, parent: int) -> Variant:
        return replace(
            variant, clip=transcode_clip(variant.clip, "libx264", options), parent=parent
        )

    severities = {"low_resolution": compute_severity((360 / small_side - 1) / 2 + 0.2)}
    small_clip = source.clip.scale(small_side / min(source.clip.size))
    upscaled = small_clip.scale(360 / min(small_clip.size), method)
    compressed = _distort(source, spatial.compress, rng.uniform(1.2, 2.8), rng)
    variants = [
        encode(source, 0),
        encode(_distort(source, spatial.sharpen, rng.uniform(0.3, 0.9), rng), 0),
        encode(Variant(small_clip, severities=severities), 0),
        encode(Variant(upscaled, severities=severities), 2),
        encode(_distort(source, spatial.sharpen, rng.uniform(0.5, 1.3), rng), 0),
        compressed,
        encode(compressed, 5),
    ]
    return Group(variants, kind, "enhancement")


def _create_spatial_variants(clip: Clip, rng: Generator) -> list[Variant]:
    """Return the source, two levels of one distortion, two other distortions, and two edits."""
    source, seed = Variant(clip), rng.integers(1 << 32)
    distortion, strength = choose_weighted(rng, SPATIAL_WEIGHTS), rng.uniform(0.15, 0.8)
    variants = [source]
    for level in (strength, strength * rng.uniform(1.7, 3.2)):
        variants.append(_distort(source, distortion, level, np.random.default_rng(seed)))
    variants[2] = replace(variants[2], references=(1,))
    for _ in range(2):
        # Half are composed: they add to a variant that is distorted already.
        parent = choose(rng, [0, 0, 0, 1, 1, len(variants) - 1])
        distortion = choose_weighted(rng, SPATIAL_WEIGHTS)
        if parent and rng.random() < 0.3:  # Sharpening must not pass for a repair.
            distortion = spatial.sharpen
        variant = _distort(variants[parent], distortion, _draw_strength(rng), rng)
        variants.append(replace(variant, parent=parent))
    for parent in (choose(rng, [0, 0, 1]), choose(rng, [1, 2, 2, 3, 4])):
        variants.append(replace(_edit(variants[parent], rng), parent=parent, references=()))
    return variants


def _draw_strength(rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(0.25), np.log(2.4))))


def _distort(variant: Variant, distortion: Distortion, strength: float, rng: Generator) -> Variant:
    clip, added = distortion(variant.clip, strength, rng)
    if distortion in REGIONAL and rng.random() < 0.2:
        share, mask = rng.uniform(0.4, 0.85), np.zeros(clip.size[::-1], np.float32)
        lines = choose(rng, [mask, mask.T])[:: choose(rng, [1, -1])]
        lines[: round(share * len(lines))] = 1
        clip = spatial.blend_clips(clip, variant.clip, mask)
        added = {name: severity * share for name, severity in added.items()}
    earlier = variant.severities
    combined = {name: 1 - (1 - earlier.get(name, 0)) * (1 - added[name]) for name in added}
    return Variant(clip, severities=earlier | combined)


def _edit(variant: Variant, rng: Generator) -> Variant:
    kind = choose(rng, ["overlay"] * 5 + ["reframe"] * 4 + ["panels", "enlarge"])
    if kind == "overlay":
        clip, mask = edits.add_overlay(variant.clip, rng)
        return replace(variant, clip=clip, text_mask=mask)
    if kind == "enlarge" and min(variant.clip.size) <= 540:
        return replace(variant, clip=variant.clip.scale(choose(rng, [1.5, 2])))
    # Reversed, another frame is sampled. What a codec did differs from frame to frame.
    if rng.random() < 0.5 and variant.severities.keys().isdisjoint({"compression", "corruption"}):
        variant = replace(variant, clip=Clip(variant.clip.frames[::-1]))
    edit = edits.add_side_panels if kind == "panels" else edits.reframe
    return replace(variant, clip=edit(variant.clip, rng))


def _generate_ladder(clip: Clip, rng: Generator) -> Iterator[Variant]:
    """Yield the source, and renditions that are shown at its size and labelled by VMAF."""
    if rng.random() < 0.3:
        clip = choose(rng, [spatial.blur, spatial.add_noise])(
            clip, rng.uniform(0.15, 0.4), rng
        ).clip
    yield Variant(clip)
    for index, factor in enumerate((1, 1, 2 / 3, choose(rng, [2 / 3, 1 / 2]), 1 / 3), 1):
        crf = rng.uniform(24, 44) + 10 * np.log2(factor) * 0.8
        options = {"crf": str(round(crf)), "preset": choose(rng, ["veryfast", "fast"])}
        upscaled = transcode_clip(clip.scale(factor), "libx264", options).resize(*clip.size)
        severity = compute_vmaf_severity(upscaled, clip)
        # The scaling's part of the loss is assumed, as for any other scaling.
        scaling = min(severity, 0.13 * (1 / factor - 1) ** 1.4)
        encoding = 1 - (1 - severity) / (1 - scaling)
        severities = {"compression": encoding, "low_resolution": scaling}
        yield Variant(upscaled, severities=severities, references=tuple(range(1, index)))
