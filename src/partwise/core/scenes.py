"""A frame of a game as schemas see it: things with attributes, on a grid of cells."""

from dataclasses import dataclass

import numpy as np

X, Y, VX, VY, SHAPE, COLOUR, IDENTITY = range(7)
"""The columns of a table of things. X and Y are those of the top-left corner, and y counts downwards."""

BACKGROUND = 0
"""The colour of a cell with nothing in it."""


@dataclass(frozen=True)
class Scene:
    scenery: np.ndarray
    """[H,W] uint8: the colour of whatever is not a thing."""
    things: np.ndarray
    """[K,7] int32. A thing keeps its IDENTITY from frame to frame; VX and VY are its last move."""
    newest: int = 0
    """Things whose IDENTITY is at least this have only just been seen, so their velocity is not known."""


def stack_shapes(shapes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Masks [h,w] of any sizes -> masks [S,H,W] and their widths and heights [S,2], for compiled code."""
    sizes = np.array([shape.shape[::-1] for shape in shapes], np.int32).reshape(-1, 2)
    masks = np.zeros((len(shapes), *sizes.max(0, initial=1)[::-1]), bool)
    for mask, shape in zip(masks, shapes, strict=True):
        mask[: shape.shape[0], : shape.shape[1]] = shape
    return masks, sizes
