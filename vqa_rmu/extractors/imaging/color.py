"""Color conversions. YCbCr is always interpreted as BT.601, as in the published features."""

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.resize import upsample_into
from vqa_rmu.jit import f32, kernel, subkernel
from vqa_rmu.types import FloatArray, Image

_YCBCR_TO_RGB = np.linalg.inv(
    [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
).astype(f32)
_D65 = np.array([0.95047, 1, 1.08883])
_D50 = np.array([0.9642, 1, 0.8249])
_PRIMARIES = np.array([[0.64, 0.30, 0.15], [0.33, 0.60, 0.06], [0.03, 0.10, 0.79]])
_CAT02 = np.array([[0.7328, 0.4296, -0.1624], [-0.7036, 1.6975, 0.0061], [0.003, 0.0136, 0.9834]])
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_SRGB_TO_XYZ = _PRIMARIES * np.linalg.solve(_PRIMARIES, _D65)
_D65_TO_D50 = np.linalg.solve(
    _BRADFORD, (_BRADFORD @ _D50 / (_BRADFORD @ _D65))[:, None] * _BRADFORD
)
RELATIVE_TO_D65 = _SRGB_TO_XYZ / _D65[:, None]
"""Maps linear RGB to XYZ divided by the XYZ of the D65 white point."""
RELATIVE_TO_D50 = _D65_TO_D50 @ _SRGB_TO_XYZ / _D50[:, None]


def _fit_power_polynomial(exponent: float, low: float, high: float) -> tuple[np.float32, ...]:
    """Approximate `x ** exponent` on [low, high] to 2e-6, because `pow` does not vectorize.

    Returns:
        The center of the range, then the coefficients in `x - center`, highest degree first.
    """
    offsets = (high - low) / 2 * np.cos(np.pi * (np.arange(7) + 0.5) / 7)
    center = (low + high) / 2
    coefficients = np.linalg.solve(np.vander(offsets), (center + offsets) ** exponent)
    return tuple(f32(term) for term in (center, *coefficients))


_GAMMA_POLYNOMIAL = _fit_power_polynomial(0.8, 0.3, 1.0)
_CUBE_ROOT_POLYNOMIAL = _fit_power_polynomial(4 / 3, 0.3, 1.01)


def compute_rgb(context: FrameContext) -> Image:
    """Return the frame as float32 RGB planes in [0, 1], of shape (3, height, width)."""
    return convert_ycbcr_to_rgb(_compute_ycbcr444(context))


def compute_rgb8(context: FrameContext) -> Image:
    """Return FRIQUEE's input: uint8 RGB planes, computed from chroma rounded to 8 bits."""
    planes = _compute_ycbcr444(context)
    np.rint(planes, out=planes)
    convert_ycbcr_to_rgb(planes)
    planes *= 255
    return np.asarray(np.rint(planes, out=planes).astype(np.uint8))


def convert_ycbcr_to_rgb(planes: Image) -> Image:
    """Convert float32 `planes` from YCbCr code values to RGB in [0, 1], in place."""
    _convert_pixels_to_rgb(*planes.reshape(3, -1))
    return planes


def convert_rgb_to_lab(planes: Image, to_relative_xyz: FloatArray = RELATIVE_TO_D65) -> Image:
    """Convert float32 `planes` from sRGB in [0, 1] to CIELAB, in place.

    Args:
        planes: An array of shape (3, height, width).
        to_relative_xyz: `RELATIVE_TO_D65` or `RELATIVE_TO_D50`; selects the white point.
    """
    red, green, blue = planes.reshape(3, -1)
    _convert_pixels_to_lab(red, green, blue, tuple(to_relative_xyz.astype(f32).ravel()))
    return planes


def compute_cone_responses(rgb8: Image, cones: slice = slice(3)) -> Image:
    """Return the CAT02 cone responses of the uint8 planes `rgb8`, from 0 to about 1.

    `cones` selects from the long, medium and short responses, in that order.
    """
    import cv2

    levels = np.arange(256) / 255
    table = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    linear = cv2.LUT(rgb8.reshape(3, -1), table.astype(f32))
    responses = (_CAT02 @ _SRGB_TO_XYZ).astype(f32)[cones] @ linear
    return np.asarray(responses.reshape(-1, *rgb8.shape[1:]))


def compute_encoded_chroma(rgb8: Image, to_relative_xyz: FloatArray) -> Image:
    """Return the norm of (a, b) in 8-bit Lab. As published: the offset of 128 is not removed."""
    _, a, b = planes = convert_rgb_to_lab(rgb8 * f32(1 / 255), to_relative_xyz)
    planes[1:] += 128
    np.square(np.rint(planes[1:], out=planes[1:]), out=planes[1:])
    return np.asarray(np.sqrt(a + b))


def _compute_ycbcr444(context: FrameContext) -> Image:
    planes = np.empty((3, *context.luma.shape), f32)
    planes[0] = context.luma
    for chroma, plane in zip(context.frame.get_chroma(), planes[1:], strict=True):
        upsample_into(chroma, plane)
    return planes


@kernel
def _convert_pixels_to_rgb(first: Image, second: Image, third: Image) -> None:
    m = _YCBCR_TO_RGB
    for j in range(len(first)):
        y, cb, cr = first[j] - f32(16), second[j] - f32(128), third[j] - f32(128)
        first[j] = min(max(m[0, 0] * y + m[0, 1] * cb + m[0, 2] * cr, f32(0)), f32(1))
        second[j] = min(max(m[1, 0] * y + m[1, 1] * cb + m[1, 2] * cr, f32(0)), f32(1))
        third[j] = min(max(m[2, 0] * y + m[2, 1] * cb + m[2, 2] * cr, f32(0)), f32(1))


@subkernel
def _evaluate_polynomial(p: tuple[np.float32, ...], x: np.float32) -> np.float32:
    x = x - p[0]
    return (((((p[1] * x + p[2]) * x + p[3]) * x + p[4]) * x + p[5]) * x + p[6]) * x + p[7]


@subkernel
def _linearize_srgb(value: np.float32) -> np.float32:
    base = (value + f32(0.055)) * f32(1 / 1.055)
    curved: np.float32 = base * base * _evaluate_polynomial(_GAMMA_POLYNOMIAL, np.sqrt(base))
    return curved if value > f32(0.04045) else value * f32(1 / 12.92)


@subkernel
def _apply_lab_curve(value: np.float32) -> np.float32:
    curved = _evaluate_polynomial(_CUBE_ROOT_POLYNOMIAL, np.sqrt(np.sqrt(value)))
    return curved if value > f32(216 / 24389) else value * f32(24389 / 27 / 116) + f32(16 / 116)


@kernel
def _convert_pixels_to_lab(
    first: Image, second: Image, third: Image, m: tuple[np.float32, ...]
) -> None:
    for j in range(len(first)):
        r, g, b = _linearize_srgb(first[j]), _linearize_srgb(second[j]), _linearize_srgb(third[j])
        x = _apply_lab_curve(m[0] * r + m[1] * g + m[2] * b)
        y = _apply_lab_curve(m[3] * r + m[4] * g + m[5] * b)
        z = _apply_lab_curve(m[6] * r + m[7] * g + m[8] * b)
        first[j] = f32(116) * y - f32(16)
        second[j] = f32(500) * (x - y)
        third[j] = f32(200) * (y - z)
