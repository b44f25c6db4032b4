"""What a planner asks of a game, whether its rules were learned or are the true ones.

A moment of a game is two variables: the *pose* of the thing that the actions steer, as an index, and the *rest* of the
scene, as a vector of int16. A game is a named tuple that implements the three calls below, for compiled code.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

ABSENT = -1
"""The pose with which to ask what the rest does when the steered thing is nowhere near."""

MOST_OUTCOMES = 64


class Outcomes(NamedTuple):
    """Room for what a step may lead to. Chances that add up to less than 1 leave the remainder in doubt."""

    rests: np.ndarray
    """[MOST_OUTCOMES,L] int16."""
    poses: np.ndarray
    chances: np.ndarray
    rewards: np.ndarray

    @staticmethod
    def room(length: int) -> Outcomes:
        rests, poses = np.zeros((MOST_OUTCOMES, length), np.int16), np.zeros(MOST_OUTCOMES, np.int32)
        return Outcomes(rests, poses, *np.zeros((2, MOST_OUTCOMES)))


class Steering(NamedTuple):
    """What each of A actions does to each of P poses when nothing else is near. The last pose is that of being gone."""

    poses: np.ndarray
    """[P,A,J] int32: where it may lead."""
    chances: np.ndarray
    """[P,A,J] float32."""
    rewards: np.ndarray
    """[P,A] float32."""
    alone: bool
    """Whether the actions act on the steered thing alone."""
    crossing: int
    """The steps that it takes to get from one end of its range to the other."""


def advance(game: Any, rest: np.ndarray, pose: int, action: int, outcomes: Outcomes) -> int:
    """Write the rests that may follow into `outcomes`, and return their number."""
    raise NotImplementedError


def steer(game: Any, rest: np.ndarray, pose: int, action: int, outcomes: Outcomes) -> int:
    """Write the poses that may follow into `outcomes`, and return their number."""
    raise NotImplementedError


def touching(game: Any, rest: np.ndarray, near: np.ndarray) -> None:
    """Set near [P] for the poses in which the steered thing and the rest may affect each other."""
    raise NotImplementedError


class Situation(Protocol):
    """A game as it stands, ready to be searched."""

    @property
    def game(self) -> Any: ...

    @property
    def steering(self) -> Steering: ...

    def locate(self, observation: Any, /) -> tuple[np.ndarray, int] | None:
        """Its rest and pose, or None if the game has changed too much to say."""
