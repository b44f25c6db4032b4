"""Objects stay what and where they are while others hide them."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from partwise.control.constraints import Scene
from partwise.core.graph import SAME_PLACE
from partwise.core.matching import pair_up

OVERLAPPING = 1.2
"""Object widths in the picture within which one entity may hide part of another."""


def recognise(before: Scene, expected: Scene, seen: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The entities that were there `before` and are `seen` again, as their numbers in each."""
    away = np.minimum(cdist(before.spots, seen.spots), cdist(expected.spots, seen.spots))
    return pair_up(cdist(before.types, seen.types).clip(max=1.5) + away.clip(max=1), 2)


def recall(before: Scene, expected: Scene, seen: Scene, rows: np.ndarray, columns: np.ndarray) -> Scene:
    """The entities `seen`, followed by those that may be hidden behind them. Rows and columns are from `recognise`.

    One that is partly hidden keeps its earlier type and, if it is where it was or was to go, that state.
    """
    crowded = (cdist(seen.spots, seen.spots) < OVERLAPPING).sum(1)[columns] > 1
    types, states = seen.types.copy(), seen.states.copy()
    types[columns[crowded]] = before.types[rows[crowded]]
    for known in (expected, before):
        there = crowded & (np.linalg.norm(known.spots[rows] - seen.spots[columns], axis=1) < SAME_PLACE)
        states[columns[there]] = known.states[rows[there]]
    unseen = expected[np.setdiff1d(np.arange(len(before)), rows)]
    hidden = unseen[(cdist(unseen.spots, seen.spots) < OVERLAPPING).any(1)]
    return replace(seen, types=types, states=states) + hidden
