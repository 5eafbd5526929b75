"""Bitrate ladders against VMAF: `python -m benchmarks.ladders CLIP...`."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

import vqa_rmu
from benchmarks import distortions
from vqa_rmu.evaluation.metrics import compute_metrics
from weights.recipe.synthesis.clip import compute_vmaf, read_clip

SCALE_FACTORS, BITS_PER_PIXEL = (1, 2 / 3, 1 / 3), (0.008, 0.018, 0.04, 0.09)


def create_ladder(source):
    """Return each rendition's steps and VMAF, keyed by scale factor and bits per pixel."""
    clip, renditions = read_clip(distortions.get_variant_path(source, []), 60), {}
    for factor, bits in product(SCALE_FACTORS, BITS_PER_PIXEL):
        bitrate = round(bits * clip.size[0] * clip.size[1] * clip.fps)
        encoder_options = (
            f"-c:v libx264 -preset fast -b:v {bitrate} "
            f"-maxrate {2 * bitrate} -bufsize {2 * bitrate}"
        )
        steps = [distortions.build_scale_filter(factor), encoder_options]
        upscaled = read_clip(distortions.get_variant_path(source, steps), 60).resize(*clip.size)
        pairs = list(zip(upscaled.frames, clip.frames, strict=False))[4::6]
        renditions[factor, bits] = steps, np.mean([compute_vmaf(*pair) for pair in pairs])
    return renditions


def main(sources):
    correlations, regrets, display_errors = [], [], []
    for source in sources:
        renditions = create_ladder(source)
        paths = {
            rendition: str(distortions.get_variant_path(source, steps))
            for rendition, (steps, _) in renditions.items()
        }
        command = [sys.executable, "-m", "vqa_rmu", "compare", "--format", "json"]
        comparison = json.loads(subprocess.check_output([*command, *paths.values()]))
        scores = {record["path"]: record["mos"] for record in comparison["ranking"]}
        table = np.array(
            [(scores[paths[rendition]], vmaf) for rendition, (_, vmaf) in renditions.items()]
        )
        correlations.append(compute_metrics(*table.T)["srocc"])
        for sizes in table.reshape(len(SCALE_FACTORS), -1, 2).swapaxes(0, 1):
            regrets.append(sizes[:, 1].max() - sizes[sizes[:, 0].argmax(), 1])
        graph = "scale={}:{}:flags=bicubic".format(*read_clip(source, 1).size)
        for factor in SCALE_FACTORS[1:]:
            rendition = factor, BITS_PER_PIXEL[2]
            prescaled_paths = (
                distortions.get_variant_path(source, [*renditions[rendition][0], graph + suffix])
                for suffix in (distortions.LOSSLESS_SUFFIX, "")
            )
            display_errors.append(
                [
                    abs(vqa_rmu.score(path).mos - scores[paths[rendition]])
                    for path in prescaled_paths
                ]
            )
        print(source.name, f"SROCC {correlations[-1]:.3f}, VMAF lost", np.round(regrets[-4:], 1))
    print(f"median SROCC {np.median(correlations):.3f}")
    print(f"picks within 3 VMAF of the best: {sum(r <= 3 for r in regrets)} of {len(regrets)}")
    print("--display against scaling beforehand, saved losslessly and at CRF 14:")
    print(
        "mean",
        np.mean(display_errors, axis=0).round(3),
        "max",
        np.max(display_errors, axis=0).round(3),
    )


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
