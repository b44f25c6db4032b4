"""What planners give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.core.objects import Objects


@dataclass(frozen=True)
class Unmet:
    """An object of the goal picture that a plan does not bring to its place."""

    position: tuple[float, float]
    """Where the goal picture shows it: x, y in that picture's pixels."""
    reason: str

    def __str__(self) -> str:
        return f"the object at x={self.position[0]:.0f}, y={self.position[1]:.0f} of the goal: {self.reason}"


@dataclass(frozen=True)
class Plan:
    actions: np.ndarray
    """[T] int64, or [T,A] float32; empty if no action helps."""
    objects: Objects
    """[T,K]: the scene that is expected after each action."""
    remaining_cost: float
    """What is left at the end; 0 if the goal is reached."""
    missing: int = 0
    """Objects of a goal picture that the scene lacks. Each adds 1 to the remaining cost."""
    unmet: Sequence[Unmet] = ()
    """From a planner that works constraint by constraint: those that it could not meet, and why."""
