"""FRIQUEE (Ghadiyaram and Bovik, 2017): 560 statistics of one frame, in four color spaces."""

import cv2
import numpy as np

from vqa_rmu.extractors.base import create_sampled_frame_group
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.friquee import spatial
from vqa_rmu.extractors.friquee.wavelet import measure_wavelet_features
from vqa_rmu.extractors.imaging import color
from vqa_rmu.extractors.imaging.filters import build_gaussian_taps, filter_separable
from vqa_rmu.extractors.imaging.maps import ImageMaps
from vqa_rmu.types import FloatArray, Image

_GRAY_WEIGHTS = [0.298936021293775, 0.587043074451121, 0.114020904255103]


def _iter_features(rgb8: Image) -> spatial.NamedValues:
    """Yield the name and value of each feature of the uint8 RGB planes, in the published order."""
    gray = np.rint(np.tensordot(_GRAY_WEIGHTS, rgb8, 1))
    taps = build_gaussian_taps(3, 3)
    blurred = np.rint([filter_separable(plane, taps, cv2.BORDER_REFLECT) for plane in rgb8])
    cones = color.compute_cone_responses(rgb8)
    channels = {
        "grey": gray.astype(np.uint8),
        "chroma": color.compute_encoded_chroma(blurred, color.RELATIVE_TO_D65),
        "medium": cones[1],
        "short": cones[2],
    }
    for name, image in channels.items():
        maps = ImageMaps(image)
        yield from spatial.measure_scales(
            name, maps, with_pairs=name in ("grey", "chroma"), with_normalized_sigma=name != "grey"
        )
        if name == "grey":
            yield from spatial.measure_yellow(rgb8)
        yield from spatial.measure_band_pass(name, maps)
    del maps, gray, blurred  # Lowers the peak memory of the wavelet features.
    yield from spatial.measure_color_opponents(cones)
    yield from spatial.measure_hue_and_saturation(rgb8)
    for name, image in channels.items():
        yield from measure_wavelet_features(name, image)


def compute_friquee(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    features = _iter_features(color.compute_rgb8(context))
    return np.array([value for _, value in features], dtype=float)


# Each name is defined next to its formula, so the list is obtained by measuring a small image.
COLUMNS = tuple(name for name, _ in _iter_features(np.zeros((3, 32, 32), np.uint8)))
GROUPS = (create_sampled_frame_group(COLUMNS, compute_friquee),)
