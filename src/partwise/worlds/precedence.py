"""The fewest pick-and-move actions that solve a task, given who is in whose way."""

from graphlib import CycleError, TopologicalSorter
from itertools import combinations

import numpy as np


def fewest_picks(
    unmet: np.ndarray, constrained: np.ndarray, on_top: np.ndarray, in_the_way: np.ndarray, built_on: np.ndarray
) -> int:
    """unmet and constrained are [K]. In the others, [a,b] says that a is on top of b, that a stands in b's goal
    place, and that a's goal place is on top of b's.

    An object that must move does so once, or twice if it has to be set aside first. There is always room for that.
    """
    hinders = (on_top | in_the_way) & ~np.eye(len(unmet), dtype=bool)
    moving = unmet
    for _ in unmet:
        moving = moving | ((hinders | built_on) & moving).any(1)
    lifts_first = [(("lift", a), ("lift", b)) for a, b in np.argwhere(on_top).tolist()]
    clears_first = [(("lift", a), ("place", b)) for a, b in np.argwhere(in_the_way).tolist() if a != b]
    builds_first = [(("place", b), ("place", a)) for a, b in np.argwhere(built_on).tolist()]
    rules = [rule for rule in lifts_first + clears_first + builds_first if all(moving[it] for _, it in rule)]
    candidates = np.flatnonzero(moving & constrained).tolist()
    choices = (set(aside) for count in range(len(candidates) + 1) for aside in combinations(candidates, count))
    return int(moving.sum()) + len(next(aside for aside in choices if _can_be_ordered(rules, aside)))


def _can_be_ordered(rules: list[tuple[tuple[str, int], tuple[str, int]]], aside: set[int]) -> bool:
    """Lifting and placing are one event, except for the objects that are set `aside` between them."""
    order = TopologicalSorter({("place", it): [("lift", it)] for it in aside})
    for rule in rules:
        first, then = ((event if it in aside else "move", it) for event, it in rule)
        order.add(then, first)
    try:
        order.prepare()
    except CycleError:
        return False
    return True
