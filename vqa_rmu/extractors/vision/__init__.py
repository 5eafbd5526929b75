"""A small convolutional network on each sampled frame: its quality, distortions and features.

Each training run of the network is a version, with its own file and columns. A released version is
never replaced, so the columns in a stored model or table keep their meaning.
"""

from collections.abc import Callable, Set
from functools import cache, partial

from vqa_rmu.extractors.base import FeatureGroup
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.torch_runner import BatchFunction, create_runner
from vqa_rmu.extractors.vision import network, vision1, vision2
from vqa_rmu.extractors.vision.reuse import ReusingExtractor
from vqa_rmu.files import get_weights_path
from vqa_rmu.types import FloatArray, Image

NETWORK_VERSIONS = {1: vision1, 2: vision2}
TORCH_VERSION = 2
"""The version that has torch modules, and so can use a GPU. ONNX Runtime runs all on the CPU."""


@cache
def load_torch_network(device: str) -> BatchFunction:
    """Return the function that computes the columns of `TORCH_VERSION` on the torch `device`."""
    from vqa_rmu.extractors.vision.torch_network import load_network

    return load_network(get_weights_path(f"vision{TORCH_VERSION}"), device)


def _create_extractor(version: int, _: Set[str], executor: BoundedExecutor) -> ReusingExtractor:
    run_network: Callable[[dict[str, Image]], Image]
    if version == TORCH_VERSION and executor.device != "cpu":
        run_network = create_runner(load_torch_network, executor.device)
    else:
        run_network = partial(network.run_network, network.get_network_path(version))

    def measure_frame(context: FrameContext) -> FloatArray:
        return run_network(NETWORK_VERSIONS[version].prepare_inputs(context.frame)).astype(float)

    return ReusingExtractor(measure_frame, executor)


def _create_group(version: int) -> FeatureGroup:
    columns = [f"vision{version}_{name}" for name in NETWORK_VERSIONS[version].OUTPUTS]
    return FeatureGroup(tuple(columns), partial(_create_extractor, version))


GROUPS = tuple(map(_create_group, NETWORK_VERSIONS))
COLUMNS = GROUPS[-1].columns
EARLIER_COLUMNS = tuple(name for group in GROUPS[:-1] for name in group.columns)
