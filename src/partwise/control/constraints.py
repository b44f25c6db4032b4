"""A goal picture as constraints: one wanted state for each entity of the scene that it shows."""

from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from partwise.core.graph import SAME_PLACE
from partwise.core.matching import pair_up


@dataclass(frozen=True)
class Scene:
    """K entities. Controllers reason about a handful at a time, which NumPy does faster than torch."""

    types: np.ndarray
    """[K,D]: those of one object lie within 1 of each other."""
    states: np.ndarray
    """[K,S] in object widths."""
    spots: np.ndarray
    """[K,2]: where they are in the picture, in object widths."""

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, index: np.ndarray) -> Scene:
        return Scene(*(getattr(self, field.name)[index] for field in fields(self)))

    def __add__(self, other: Scene) -> Scene:
        return Scene(*(np.concatenate([getattr(self, it.name), getattr(other, it.name)]) for it in fields(self)))


@dataclass(frozen=True)
class Constraints:
    goal: Scene
    """[J]."""
    partner: np.ndarray
    """[K]: for each entity of the scene, which of the goal's it is; -1 for one that may end anywhere."""

    @property
    def wanted(self) -> np.ndarray:
        """[K,S]; NaN for one that may end anywhere."""
        return np.r_[self.goal.states, np.full((1, self.goal.states.shape[1]), np.nan, np.float32)][self.partner]

    @property
    def absent(self) -> np.ndarray:
        """The goal's entities that the scene lacks."""
        return np.setdiff1d(np.arange(len(self.goal)), self.partner)

    def gaps(self, states: np.ndarray) -> np.ndarray:
        """states [K,S] -> [K]: how far each is from its wanted state; 0 if it is there or has none."""
        distances = np.linalg.norm(states - self.wanted, axis=1)
        return np.where(distances > SAME_PLACE, distances, 0)


@dataclass(frozen=True)
class Move:
    action: np.ndarray
    """[A]."""
    states: np.ndarray | None = None
    """[K,S]: those expected after it. None if it is a shot in the dark."""


class Controller(Protocol):
    def choose(
        self, scene: Scene, constraints: Constraints, failures: np.ndarray, rng: np.random.Generator
    ) -> Move | None:
        """The next move, or None if none helps. failures [K] counts the vain attempts to move each entity."""

    def explain(self, scene: Scene, constraints: Constraints, slot: int) -> str:
        """Why the constraint on this entity stays unmet."""


def align_by_type(scene: Scene, goal: Scene, noise: float, strict: bool) -> Constraints:
    """Pair the entities up. `noise` is a squared difference of types that means nothing.

    A `strict` pairing is the published one: by type alone, and of as many as it can, however unlike they are.
    """
    cost = cdist(scene.types, goal.types, "sqeuclidean")
    if not strict:
        # Among look-alikes, one that is already in a goal place stays there, and the others go to the nearest.
        apart = cdist(scene.states, goal.states)
        cost += (noise + 1e-5) * (2 * (apart > SAME_PLACE) + 0.02 * apart)
    partner, (rows, columns) = np.full(len(scene), -1), pair_up(cost, cost.max(initial=0) + 1 if strict else 1)
    partner[rows] = columns
    return Constraints(goal, partner)
