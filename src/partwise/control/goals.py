"""Goals as costs."""

from collections.abc import Callable

from torch import Tensor

from partwise.core.matching import align
from partwise.core.objects import Objects

Cost = Callable[[Objects], Tensor]
"""Objects [B,K] -> [B]. Lower is better, and 0 or less means that the goal is met."""

SAME_PLACE = 0.45
"""States that are closer than this, in typical moves, count as one."""


def picture_cost(scene: Objects, goal: Objects) -> Cost:
    """How far the objects of scene [K] are from their likenesses in goal [J]. Objects missing from either are free."""
    goal = align(goal, scene)[: scene.slots]
    wanted = scene.present & goal.present

    def cost(objects: Objects) -> Tensor:
        distance = (objects.state - goal.state).norm(dim=-1)
        return (distance * (wanted & (distance > SAME_PLACE))).sum(-1)

    return cost


def same_place(first: Tensor, second: Tensor, present: Tensor) -> Tensor:
    """States [...,K,S] -> [...] bool: whether every present object is in the same place in both."""
    return (((first - second).norm(dim=-1) <= SAME_PLACE) | ~present).all(-1)
