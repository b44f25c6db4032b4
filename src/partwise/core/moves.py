"""Transitions in which one object moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Moves:
    """N of them, in a recording whose frames are tracked and laid end to end."""

    frames: np.ndarray
    """[N,2]: the numbers of the frames before and after."""
    slot: np.ndarray
    """[N]: the object that moved."""
    actions: np.ndarray
    """[N,A]."""

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, index: np.ndarray) -> Moves:
        return Moves(self.frames[index], self.slot[index], self.actions[index])

    def ends[Array: Any](self, tracked: Array) -> Array:
        """tracked [F,K,...] -> [N,2,...]: the mover's, before and after."""
        return tracked[self.frames, self.slot[:, None]]


def isolate(
    frames: np.ndarray, actions: np.ndarray, states: np.ndarray, present: np.ndarray, least: float | None
) -> Moves:
    """In each transition between frames [N,2] of states [F,K,S], the object whose state changed most.

    With `least`, only transitions in which it changed by more than that, and no other did.
    """
    change = np.linalg.norm(np.diff(states[frames], axis=1)[:, 0], axis=-1) * present[frames].all(1)
    every = Moves(frames, change.argmax(1), actions)
    return every[present[frames].all(1).any(1) if least is None else (change > least).sum(1) == 1]
