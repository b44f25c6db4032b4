"""Follow a plan, and plan again when the world does something else."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from partwise.control.goals import Cost, same_place
from partwise.control.plans import Plan
from partwise.control.search import Mistake
from partwise.core.matching import align
from partwise.core.objects import Objects

NEARNESS = 2.0
"""A scene is usually as expected, so here place counts for much in telling its objects apart."""


class Agent:
    """Acts in one episode. It remembers where its model was wrong, and does not rely on the same step again."""

    def __init__(
        self,
        see: Callable[[Any], Objects],
        plan: Callable[[Any, Objects, Any, Cost | None, Sequence[Mistake]], Plan],
        idle: Callable[[Objects, bool], np.ndarray],
        seed: int,
    ) -> None:
        """`see(frame)` gives a scene [K], `plan(frame, scene, goal, cost, mistakes)` a plan from it, and
        `idle(scene, satisfied)` the actions to choose from when that plan is empty.
        """
        self._see, self._plan, self._idle, self._rng = see, plan, idle, np.random.default_rng(seed)
        self._goal: np.ndarray | None = None
        self._cost: Cost | None = None
        self._ahead: list[tuple[int, Objects]] = []
        self._last: tuple[Objects, int, Objects] | None = None
        self._mistakes: list[Mistake] = []
        self.plans = 0
        """How often it has planned."""

    def act(self, frame: Any, goal: Any = None, *, cost: Cost | None = None, last_action: int | None = None) -> int:
        """The next action from `frame` towards the picture `goal`, or towards a lower `cost`.

        Give `last_action` if the world took another action than the one returned last.
        """
        scene = self._review(self._see(frame), last_action)
        if cost is not self._cost or not np.array_equal(np.asarray(goal), np.asarray(self._goal)):
            self._goal, self._cost, self._ahead = None if goal is None else np.asarray(goal).copy(), cost, []
        if not self._ahead:
            plan = self._plan(frame, scene, goal, cost, self._mistakes)
            self._ahead = [(action, plan.objects[step]) for step, action in enumerate(plan.actions.tolist())]
            self.plans += 1
            if not self._ahead:
                self._last, self._mistakes = None, []
                return int(self._rng.choice(self._idle(scene, plan.remaining_cost == 0 or goal is None)))
        action, expected = self._ahead.pop(0)
        self._last = scene, action, expected
        return action

    def _review(self, scene: Objects, last_action: int | None) -> Objects:
        """The scene in the slot order of the plan, which is dropped if the scene is a surprise."""
        if self._last is None:
            return scene
        before, action, expected = self._last
        scene = align(scene, expected, NEARNESS)
        if scene.slots > expected.slots:  # a new object: earlier states no longer compare
            self._ahead, self._mistakes = [], []
        elif not same_place(scene.state, expected.state, scene.present & expected.present):
            self._ahead = []
            if last_action in (None, action):
                self._mistakes.append((before.state, action))
        elif (scene.present & ~expected.present).any():
            self._ahead = []
        return scene
