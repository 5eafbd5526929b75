"""Direct implementations of the published definitions, as references for the kernels."""

import itertools

import numpy as np

SOBEL_Y = np.array([[-1, -2, -1], [0, 0, 0], [1, 2, 1]]) / 8
CORNER_FILTER = np.ones((5, 5))
CORNER_FILTER[:3, :3], CORNER_FILTER[2, 2] = -2, 0


def correlate_image(image, weights):
    """Correlate with zero padding, in MATLAB's order: columns right to left, rows bottom to top."""
    size, (height, width) = len(weights), image.shape
    padded, total = np.pad(image, size // 2), np.zeros(image.shape)
    for column, row in itertools.product(reversed(range(size)), repeat=2):
        total += weights[row, column] * padded[row : row + height, column : column + width]
    return total


def downsample_image(image):
    taps = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256
    for _ in range(2):
        count = (len(image) + 1) // 2
        padded = np.pad(image, ((3, 4), (0, 0)), mode="symmetric")
        image = sum(tap * padded[k : k + 2 * count : 2] for k, tap in enumerate(taps)).T
    return image


def compute_gradients(image):
    return np.stack([correlate_image(image, SOBEL_Y), correlate_image(image, SOBEL_Y.T)])


def find_key_points(luma, radius):
    filters = [CORNER_FILTER[::y, ::x] for x in (1, -1) for y in (1, -1)]
    strength = np.ptp([np.abs(correlate_image(luma, weights / 32)) for weights in filters], axis=0)
    margin = radius + 3
    strength = np.pad(strength[margin:-margin, margin:-margin], margin)
    points = []
    while strength.max() > 0.01:
        j, i = np.unravel_index(strength.T.argmax(), strength.T.shape)
        points.append((int(i), int(j)))
        strength[i - radius : i + radius + 1, j - radius : j + radius + 1] = 0
    return points


def compute_costs(gradients, other_gradients, point, radius):
    """Return the matching cost of each displacement, in column-major order."""
    total = 0
    neighbors = [offset for offset in itertools.product((-1, 0, 1), repeat=2) if offset != (0, 0)]
    for i, j in np.add(point, [(0, 0), *neighbors]):
        for plane, other_plane in zip(gradients, other_gradients, strict=True):
            window = other_plane[i - radius : i + radius + 1, j - radius : j + radius + 1]
            total = total + (plane[i, j] - window) ** 2
    return total.T.ravel()


def select_displacement(costs, forward_costs, radius):
    """Return dy, dx, and whether the match is ambiguous."""
    offsets = [(i, j) for j, i in itertools.product(range(-radius, radius + 1), repeat=2)]
    lengths, static_cost = np.square(offsets).sum(axis=1), costs[len(costs) // 2]
    if static_cost <= 0.005:
        return 0, 0, False
    first, second = np.argsort(costs, kind="stable")[:2]
    min_cost = selected_cost = costs[first]
    threshold = 0.8 * costs[second]
    is_distinct = min_cost < threshold or (costs is not forward_costs and min_cost == threshold)
    is_ambiguous = not is_distinct and lengths[first] >= lengths[second]
    if is_ambiguous:
        nearest = np.where(0.8 * costs <= min_cost, lengths, np.inf).argmin()
        if forward_costs[nearest] < 1.1 * min_cost:
            selected_cost = costs[nearest]
        elif min_cost >= 0.9 * static_cost:
            selected_cost = static_cost
    if 1.01 * selected_cost < static_cost:
        return *offsets[np.argmax(costs == selected_cost)], is_ambiguous
    return 0, 0, is_ambiguous
