"""ConvNeXt (Liu et al., 2022), evaluated directly from the tensors of a timm checkpoint."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, gelu, layer_norm, linear

from vqa_rmu.extractors.torch_runner import Inputs
from vqa_rmu.extractors.vision.vision2 import IMAGENET_MEAN, IMAGENET_SD
from vqa_rmu.types import Image

DEPTHS = (3, 3, 9)
"""Blocks in each stage. The fourth stage is omitted: its features lower the accuracy."""


@torch.inference_mode()
def compute_pooled_features(weights: Mapping[str, Tensor], batch: Sequence[Inputs]) -> Image:
    """Return the mean and the standard deviation of each channel of each stage, per frame."""

    def get_layer(name: str) -> tuple[Tensor, Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def convolve(maps: Tensor, name: str, stride: int = 1, groups: int = 1) -> Tensor:
        weight, bias = get_layer(name)
        padding = weight.shape[-1] // 2 if stride == 1 else 0
        convolved = conv2d(maps.permute(0, 3, 1, 2), weight, bias, stride, padding, groups=groups)
        return convolved.permute(0, 2, 3, 1)

    def normalize(maps: Tensor, name: str) -> Tensor:
        return layer_norm(maps, maps.shape[-1:], *get_layer(name), eps=1e-6)

    images = np.stack([inputs["image"] for inputs in batch])
    maps = torch.as_tensor(images, device=weights["stem.0.weight"].device) / 255
    maps = (maps - maps.new_tensor(IMAGENET_MEAN)) / maps.new_tensor(IMAGENET_SD)
    maps, pooled = normalize(convolve(maps, "stem.0", stride=4), "stem.1"), []
    for stage, depth in enumerate(DEPTHS):
        if stage:
            name = f"stages.{stage}.downsample"
            maps = convolve(normalize(maps, f"{name}.0"), f"{name}.1", stride=2)
        for block in range(depth):
            name = f"stages.{stage}.blocks.{block}"
            mixed = convolve(maps, f"{name}.conv_dw", groups=maps.shape[-1])
            hidden = gelu(linear(normalize(mixed, f"{name}.norm"), *get_layer(f"{name}.mlp.fc1")))
            maps = maps + weights[f"{name}.gamma"] * linear(hidden, *get_layer(f"{name}.mlp.fc2"))
        mean = maps.mean((1, 2))
        pooled += [mean, (maps - mean[:, None, None]).square().mean((1, 2)).sqrt()]
    return torch.cat(pooled, dim=1).cpu().numpy()
