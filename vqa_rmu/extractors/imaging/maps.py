"""The lazily computed maps that FRIQUEE and VIDEVAL derive from an image."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from vqa_rmu.extractors.imaging.contrast import normalize_contrast
from vqa_rmu.extractors.imaging.filters import build_gaussian_taps, filter_separable
from vqa_rmu.extractors.imaging.resize import downsample
from vqa_rmu.extractors.imaging.statistics import Moments, compute_moments, compute_neighbor_moments
from vqa_rmu.types import Image

Value = TypeVar("Value")


class _CachedProperty(Generic[Value]):
    """`functools.cached_property` without the lock that Python 3.11 shares between instances."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type) -> Value:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


class ImageMaps:
    """An image and its derived maps. Each map is computed on first access, and they chain."""

    def __init__(self, image: Image) -> None:
        self.image = image

    @_CachedProperty
    def _normalization(self) -> tuple[Image, Image]:
        return normalize_contrast(self.image)

    @_CachedProperty
    def normalized(self) -> "ImageMaps":
        """The contrast-normalized image."""
        return ImageMaps(self._normalization[0])

    @_CachedProperty
    def sigma(self) -> "ImageMaps":
        """The local standard deviation."""
        return ImageMaps(self._normalization[1])

    @_CachedProperty
    def half(self) -> "ImageMaps":
        """The image at half size."""
        # Downsampled code values are exact in double precision, which keeps flat areas flat.
        dtype = np.float64 if self.image.dtype == np.uint8 else np.float32
        return ImageMaps(downsample(self.image, dtype))

    @_CachedProperty
    def dog(self) -> "ImageMaps":
        """The difference of Gaussians of `sigma`."""
        narrow, wide = (
            filter_separable(self.sigma.image, build_gaussian_taps(7, 7 / 6 * factor))
            for factor in (1, 1.5)
        )
        return ImageMaps(narrow - wide)

    @_CachedProperty
    def laplacian(self) -> "ImageMaps":
        """The finest band of the Laplacian pyramid."""
        image = self.image.astype(np.float32, copy=False)
        return ImageMaps(image - cv2.pyrUp(cv2.pyrDown(image), dstsize=image.shape[::-1]))

    @_CachedProperty
    def moments(self) -> Moments:
        """The moments of the pixel values."""
        return compute_moments(self.image)

    @_CachedProperty
    def pair_moments(self) -> Moments:
        """The moments of the normalized image's products with each of its four neighbors."""
        return Moments(compute_neighbor_moments(self.normalized.image).means[1:])
