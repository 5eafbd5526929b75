"""Fits NIQE's model of pristine pictures: `python -m weights.recipe.pristine`."""

import numpy as np
from safetensors.numpy import save

from vqa_rmu.extractors.vbliinds.niqe import compute_patch_statistics
from vqa_rmu.files import get_weights_path, write_atomically
from weights.recipe.data import read_ratings
from weights.recipe.synthesis.clip import read_clip

IMAGE_COUNT = 100
SHARP_SHARE = 0.75
"""As in the NIQE paper, only patches this sharp, beside their picture's sharpest, count."""


def main() -> None:
    ratings, sharp = read_ratings("live_in_the_wild"), []
    for path in sorted(ratings, key=ratings.__getitem__, reverse=True)[:IMAGE_COUNT]:
        luma = read_clip(path, 1).frames[0][0]
        statistics, sharpness = compute_patch_statistics(luma)
        sharp.append(statistics[sharpness > SHARP_SHARE * sharpness.max()])
    patches = np.concatenate(sharp)
    model = {"mean": patches.mean(axis=0), "covariance": np.cov(patches.T)}
    write_atomically(get_weights_path("niqe"), save(model))
    print(f"fitted to {len(patches)} patches")


if __name__ == "__main__":
    main()
