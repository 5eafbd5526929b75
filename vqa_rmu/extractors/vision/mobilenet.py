"""A frozen MobileNetV3-Small (Howard et al., 2019), and the statistics of its feature maps."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, hardsigmoid, hardswish, relu

from vqa_rmu.extractors.vision.vision2 import IMAGENET_SD

Checkpoint = Mapping[str, Tensor]
REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
BLOCKS = ("0.0", "1.0", "1.1", "2.0", "2.1", "2.2", "3.0", "3.1", "4.0", "4.1", "4.2")
DOWNSAMPLING_BLOCKS, RELU_BLOCKS = ("0.0", "1.0", "2.0", "4.0"), ("0.0", "1.0", "1.1")
STAGE_ENDS = ("0.0", "1.1", "3.1", "4.2")
TAPPED_BLOCKS = ("0.0", "1.0", "1.1", "2.0", "2.2", "3.1")
"""Their depthwise activations are rectified, so a mean measures how much of a pattern there is."""
STAGE_CHANNEL_COUNT, TAPPED_CHANNEL_COUNT = 184, 656
STATISTIC_COUNT = 2 * STAGE_CHANNEL_COUNT + TAPPED_CHANNEL_COUNT


def load_convolution(
    checkpoint: Checkpoint, name: str, norm: str = "", stride: int = 1
) -> nn.Conv2d:
    """Return the convolution `name`, with the batch normalisation `norm` folded in."""
    weight = checkpoint[f"{name}.weight"]
    if norm:
        scale = checkpoint[f"{norm}.weight"] / (checkpoint[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = checkpoint[f"{norm}.bias"] - checkpoint[f"{norm}.running_mean"] * scale
        weight = weight * scale[:, None, None, None]
    else:
        bias = checkpoint[f"{name}.bias"]
    output_count, input_count, size, _ = weight.shape
    groups = output_count if input_count == 1 else 1
    layer = nn.Conv2d(input_count * groups, output_count, size, stride, size // 2, groups=groups)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer.requires_grad_(False)


class InvertedResidual(nn.Module):
    def __init__(self, checkpoint: Checkpoint, block: str) -> None:
        super().__init__()
        prefix, self.stride = f"blocks.{block}", 2 if block in DOWNSAMPLING_BLOCKS else 1
        names = ("conv_dw", "conv_pw") if block == "0.0" else ("conv_pw", "conv_dw", "conv_pwl")
        self.activation = nn.ReLU() if block in RELU_BLOCKS else nn.Hardswish()
        self.layers = nn.ModuleList(
            load_convolution(
                checkpoint,
                f"{prefix}.{name}",
                f"{prefix}.bn{number}",
                self.stride if name == "conv_dw" else 1,
            )
            for number, name in enumerate(names, 1)
        )
        excitation = (f"{prefix}.se.conv_reduce", f"{prefix}.se.conv_expand")
        self.excitation = nn.ModuleList(
            load_convolution(checkpoint, name)
            for name in excitation
            if f"{name}.weight" in checkpoint
        )

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the block's output and its depthwise activations."""
        *expansions, projection = self.layers
        hidden = maps
        for layer in expansions:
            hidden = self.activation(layer(hidden))
        gated = hidden
        if self.excitation:
            reduce, expand = self.excitation
            gated = hidden * hardsigmoid(expand(relu(reduce(hidden.mean((2, 3), keepdim=True)))))
        output = projection(gated)
        is_residual = self.stride == 1 and output.shape[1] == maps.shape[1]
        return output + maps if is_residual else output, hidden


class Backbone(nn.Module):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.stem = load_convolution(checkpoint, "conv_stem", "bn1", stride=2)
        # The division by the ImageNet deviation is folded in, which saves a pass over the image.
        self.stem.weight /= 255 * torch.tensor(IMAGENET_SD)[:, None, None]
        self.blocks = nn.ModuleList(InvertedResidual(checkpoint, block) for block in BLOCKS)

    def forward(self, image: Tensor, pooling: Tensor) -> Tensor:
        """Return (batch, regions, STATISTIC_COUNT): stage means and deviations, tapped means."""
        maps, window = hardswish(self.stem(image)), 16
        means, squares, taps = [], [], []
        for name, block in zip(BLOCKS, self.blocks, strict=True):
            maps, hidden = block(maps)
            window //= 2 if name in DOWNSAMPLING_BLOCKS else 1
            if name in TAPPED_BLOCKS:
                taps.append(avg_pool2d(hidden, window))
            if name in STAGE_ENDS:
                means.append(avg_pool2d(maps, window))
                squares.append(avg_pool2d(maps * maps, window))
        pooled = (torch.cat([*means, *squares, *taps], 1).flatten(2) @ pooling.T).transpose(1, 2)
        mean, square, tapped = pooled.split([STAGE_CHANNEL_COUNT] * 2 + [TAPPED_CHANNEL_COUNT], 2)
        return torch.cat([mean, (square - mean * mean).clamp(min=1e-4).sqrt(), tapped], 2)
