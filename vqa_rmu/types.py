"""Aliases of the array types that cross package boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.uint8]
"""One plane of 8-bit code values."""

Image = NDArray[Any]
"""A 2-D array whose dtype depends on the kernel that produced it."""

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
