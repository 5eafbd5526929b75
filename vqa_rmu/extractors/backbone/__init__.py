"""A frozen ConvNeXt-Tiny on each sampled frame, projected onto its principal components."""

import math
from collections.abc import Set
from functools import cache, partial

from safetensors.numpy import load_file

from vqa_rmu.extractors.base import FeatureGroup, SampledFrameExtractor
from vqa_rmu.extractors.checkpoint import find_checkpoint
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.torch_runner import BatchFunction, create_runner
from vqa_rmu.files import get_weights_path
from vqa_rmu.types import FloatArray, Plane
from vqa_rmu.video.frame import Frame

COMPONENT_COUNT = 160
COLUMNS = tuple(f"backbone_component_{index + 1}" for index in range(COMPONENT_COUNT))
PROJECTION_NAME = "backbone_projection"
INPUT_AREA, STRIDE = 384 * 224, 32


def prepare_image(frame: Frame) -> Plane:
    """Return `frame` as RGB of about INPUT_AREA pixels, with sides that are multiples of STRIDE."""
    factor = math.sqrt(INPUT_AREA / frame.luma.size)
    height, width = (STRIDE * max(round(side * factor / STRIDE), 1) for side in frame.luma.shape)
    return frame.to_rgb(width, height)


@cache
def load_backbone(device: str) -> BatchFunction:
    """Return the function that computes the pooled features of RGB images on `device`."""
    import safetensors.torch

    from vqa_rmu.extractors.backbone.convnext import compute_pooled_features

    checkpoint = safetensors.torch.load_file(find_checkpoint())
    weights = {name: tensor.to(device) for name, tensor in checkpoint.items()}
    return partial(compute_pooled_features, weights)


def _create_extractor(_: Set[str], executor: BoundedExecutor) -> SampledFrameExtractor:
    compute_features = create_runner(load_backbone, executor.device)
    projection = load_file(get_weights_path(PROJECTION_NAME))
    components = projection["components"].astype(float)

    def measure_frame(context: FrameContext) -> FloatArray:
        features = compute_features({"image": prepare_image(context.frame)})
        projected: FloatArray = (features - projection["mean"]) / projection["sd"] @ components
        return projected

    return SampledFrameExtractor(measure_frame, executor)


GROUPS = (FeatureGroup(COLUMNS, _create_extractor),)
