"""What a library's objects look like, and which of them appear together. Neither depends on a reset seed."""

import itertools
import math
from functools import cache

import numpy as np
from matplotlib import colormaps
from matplotlib.path import Path

CELL = 10
TRAIN_SCENES, TEST_SCENES = 100, 20

Scene = tuple[int, ...]


def _silhouettes() -> dict[str, np.ndarray]:
    """Each shape as [CELL,CELL] bool. A pixel belongs to it if the pixel's centre does."""
    rows, columns = np.mgrid[:CELL, :CELL] + 0.5
    centres = np.stack([rows.ravel(), columns.ravel()], axis=1)

    def polygon(*corners: tuple[int, int]) -> np.ndarray:
        return Path(corners).contains_points(centres).reshape(CELL, CELL)

    up = polygon((0, 5), (10, 0), (10, 10))
    return {
        **{heading: np.rot90(up, turns) for turns, heading in enumerate(("up", "left", "down", "right"))},
        "disc": np.hypot(rows - 5, columns - 5) <= 5,
        "square": np.ones((CELL, CELL), bool),
        "pentagon": polygon((0, 5), (5, 10), (10, 6), (10, 3), (5, 0)),
    }


SILHOUETTES = _silhouettes()


@cache
def colours(library_size: int) -> np.ndarray:
    """[N,3] uint8: the rainbow in N steps, shuffled so that an id says nothing about its colour."""
    rainbow = colormaps["gist_rainbow"](np.arange(library_size) / library_size, bytes=True)[:, :3]
    return np.random.default_rng(library_size).permutation(rainbow)


@cache
def scenes(library_size: int, objects: int) -> dict[str, list[Scene]]:
    """Disjoint train and test scenes, the train scenes covering every object.

    A library too small for that has the same scenes in both splits.
    """
    rng = np.random.default_rng([library_size, objects])
    count = min(math.comb(library_size, objects), TRAIN_SCENES + TEST_SCENES)
    # Deal the whole library out first, so that no object is met only at test time.
    deck = itertools.cycle(rng.permutation(library_size).tolist())
    drawn = dict.fromkeys(tuple(sorted(itertools.islice(deck, objects))) for _ in range(-(-library_size // objects)))
    covering = len(drawn)
    while len(drawn) < count:
        drawn[tuple(sorted(rng.choice(library_size, objects, replace=False).tolist()))] = None
    ordered = list(drawn)
    cut = max(covering, count * TRAIN_SCENES // (TRAIN_SCENES + TEST_SCENES))
    return {"train": ordered[:cut], "test": ordered[cut:] or ordered}
