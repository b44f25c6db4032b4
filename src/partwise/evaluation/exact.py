"""The headline score: is every object predicted in its true cell?

Truth gives cells and a model gives pixels, so the view of the grid is fitted first: to true positions where there are
any, and otherwise to where the model sees objects in real frames. Predictions never enter that fit.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from partwise.core.matching import assign
from partwise.core.objects import Objects

NEIGHBOURS = np.array([step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)])
FEWEST_FRAMES, REFITS = 8, 4
AFFINE, QUADRATIC = 3, 6
"""Numbers of terms. The quadratic ones follow perspective."""


@dataclass(frozen=True)
class GridView:
    """Where in the picture each cell lies. Everywhere, NaN stands for no object."""

    weights: np.ndarray
    """[terms,2]."""

    @staticmethod
    def fit(cells: np.ndarray, positions: np.ndarray) -> GridView:
        """From pairs of cells [...,2] and positions [...,2]."""
        known = np.isfinite(cells + positions).all(-1)
        terms, positions = _terms(cells[known]), positions[known]
        if len(np.unique(terms, axis=0)) < 2 * QUADRATIC or np.linalg.matrix_rank(terms) < QUADRATIC:
            terms = terms[:, :AFFINE]
        return GridView(np.linalg.lstsq(terms, positions, rcond=None)[0])

    @staticmethod
    def find(cells: np.ndarray, seen: np.ndarray) -> GridView:
        """From each frame's true cells [F,K,2] and the positions [F,J,2] seen in it, in any order."""
        true_count, seen_count = np.isfinite(cells[..., 0]).sum(1), np.isfinite(seen[..., 0]).sum(1)
        usable = (true_count == seen_count) & (true_count > 0)
        if usable.sum() < FEWEST_FRAMES:
            usable = (true_count > 0) & (seen_count > 0)
        cells, seen = cells[usable], seen[usable]
        # A scene's mean does not depend on the order of its objects, which gives a start without any pairing.
        view = GridView.fit(np.nanmean(cells, axis=1), np.nanmean(seen, axis=1))
        for _ in range(REFITS * bool(usable.any())):
            view = GridView.fit(cells, pick(seen, view.slots(cells, seen)))
        return view

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """[...,2] as row, column -> [...,2] as x, y."""
        return _terms(cells)[..., : len(self.weights)] @ self.weights

    def slots(self, cells: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """cells [F,K,2], seen [F,J,2] -> [F,K]: the slot that stands for each object; J or more for none."""
        objects, size = cells.shape[1], max(cells.shape[1], seen.shape[1])
        wanted, seen = _padded(self(cells), size), _padded(seen, size)
        cost = np.nan_to_num(np.square(wanted[:, :, None] - seen[:, None]).sum(-1))
        return assign(cost, np.isfinite(wanted[..., 0]), np.isfinite(seen[..., 0]))[:, :objects]

    def holds(self, cells: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """[E,K,2], [E,K,2] -> [E]: whether every object is nearer to its own cell than to any around it."""
        own = np.linalg.norm(positions - self(cells), axis=-1)
        others = np.linalg.norm(positions[:, :, None] - self(cells[:, :, None] + NEIGHBOURS), axis=-1).min(-1)
        return ((own < others - 1e-6) | np.isnan(cells[..., 0])).all(1)

    def explains(self, cells: np.ndarray, seen: np.ndarray) -> float:
        """The share of frames whose objects, seen [F,J,2] in any order, are all in their cells [F,K,2]."""
        return float(self.holds(cells, pick(seen, self.slots(cells, seen))).mean())


def positions_of(objects: Objects) -> np.ndarray:
    """[...,K,2], NaN for slots that hold nothing."""
    return np.where(objects.present.numpy()[..., None], objects.position.numpy(), np.nan)


def pick(positions: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """positions [E,J,2], slots [E,K] -> [E,K,2]."""
    return np.take_along_axis(_padded(positions, int(slots.max()) + 1), slots[..., None], axis=1)


def _padded(points: np.ndarray, size: int) -> np.ndarray:
    return np.pad(points, ((0, 0), (0, max(size - points.shape[1], 0)), (0, 0)), constant_values=np.nan)


def _terms(cells: np.ndarray) -> np.ndarray:
    row, column = cells[..., 0], cells[..., 1]
    return np.stack([np.ones_like(row), row, column, row * row, row * column, column * column], axis=-1)
