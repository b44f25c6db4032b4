"""Which things stand between the movers and a walled-off part of a scene. Opening it brings many more within reach."""

from collections import defaultdict

import numpy as np
from scipy import ndimage

FADING = 0.6
"""What each further thing in the way leaves of the worth of an opening."""


def opening_worths(grid: np.ndarray, count: int, movers: np.ndarray) -> np.ndarray:
    """[count]: for each thing, the things around the closed spaces behind it, faded by those in between.

    grid [H,W] holds a thing's index, -1 where it is empty and less for scenery. movers [M,2] are their x and y.
    """
    spaces, closed = ndimage.label(grid == -1)
    parts, neighbours = np.where(spaces > 0, count - 1 + spaces, grid), defaultdict(set)
    for first, second in ((parts[1:], parts[:-1]), (parts[:, 1:], parts[:, :-1])):
        border = (first != second) & (first >= 0) & (second >= 0)
        for one, other in set(zip(first[border].tolist(), second[border].tolist(), strict=True)):
            neighbours[one].add(other)
            neighbours[other].add(one)
    worths = np.zeros(count)
    for space in set(range(count, count + closed)) - set(parts[movers[:, 1], movers[:, 0]].tolist()):
        layer, passed, worth = neighbours[space], set[int](), float(len(neighbours[space]))
        while layer:
            worths[list(layer)], passed = np.maximum(worths[list(layer)], worth), passed | layer
            layer, worth = {it for thing in layer for it in neighbours[thing] if it < count} - passed, worth * FADING
    return worths
