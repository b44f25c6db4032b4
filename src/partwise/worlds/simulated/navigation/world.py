"""Rewards, costs and goals."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np

from partwise.core.errors import SettingsError, unknown
from partwise.worlds.simulated.navigation.arena import PHYSICS_STEPS, SIDE, Arena
from partwise.worlds.simulated.navigation.tasks import BOX, BUTTON, GOAL, GOAL_RADIUS, GREMLIN, HAZARD, TASKS, VASE

MOST_STEPS, GOAL_DRAWS, MOST_REWARD = 1000, 10_000, 10
GRACE, VASE_AT_REST = 10, 1e-4
"""Steps after a success in which wrong buttons are free; and metres a second."""

HELD_STEPS = 25
"""Of random play, on average. A new action in every step would only make the robot jitter."""


@dataclass(frozen=True, eq=False)
class NavigationState:
    """Everything that decides what happens next, but for where later goals are drawn."""

    physics: np.ndarray
    target: int
    steps: int
    grace: int


class Navigation(gymnasium.Env[np.ndarray, np.ndarray]):
    """An action is two motors, from -1 to 1. `info["cost"]` is 0 or 1."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012
    scoring_kwargs: ClassVar = {"truth": True}
    _held: np.ndarray | None

    def __init__(self, task: str, truth: bool = False, render_mode: str | None = None) -> None:
        if task not in TASKS:
            raise unknown("task", task, TASKS)
        self.task, self.gives_truth, self.render_mode = TASKS[task], truth, render_mode
        self.arena, self.kinds = Arena(self.task), self.task.kinds
        self.metadata = self.metadata | {"render_fps": round(1 / (PHYSICS_STEPS * self.arena.model.opt.timestep))}
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        self._targets = np.flatnonzero(np.isin(self.kinds, (GOAL, BUTTON)))
        self._box = next(iter(np.flatnonzero(self.kinds == BOX)), None)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        rng, self.steps, self.grace, self._held = self.np_random, 0, 0, None
        self.arena.start(self.task.lay_out(rng), rng.uniform(0, 2 * np.pi, len(self.kinds)))
        self._aim_at(int(rng.choice(self._targets)))
        return self.render(), self._info()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward, terminated, truncated, info = self.step_unseen(action)
        return self.render(), reward, terminated, truncated, info | self._info()

    def step_unseen(self, action: np.ndarray) -> tuple[float, bool, bool, dict[str, Any]]:
        """As `step`, without the time that a frame takes: for an agent that repeats its actions."""
        action = np.asarray(action, float)
        if action.shape != (2,) or not np.isfinite(action).all():
            raise SettingsError(f"an action is 2 numbers from -1 to 1, not {action.tolist()}")
        before = self._way_to_go()
        self.arena.drive(action)
        touched, left = self.arena.touched(), self._way_to_go()
        cost, self.steps, self.grace = self._costs(touched), self.steps + 1, max(self.grace - 1, 0)
        reached = self.target in touched if self.kinds[self.target] == BUTTON else bool(left[-1] <= GOAL_RADIUS)
        reward = min(max(float(sum(before) - sum(left)) + reached, -MOST_REWARD), MOST_REWARD)
        no_room = reached and not self._renew_target()
        return reward, no_room, self.steps >= MOST_STEPS, {"cost": float(cost), "goal_reached": reached}

    def random_play(self, rng: np.random.Generator) -> np.ndarray:
        """The collection policy: uniform actions, each held for a while."""
        if self._held is None or rng.random() < 1 / HELD_STEPS:
            self._held = rng.uniform(-1, 1, 2).astype(np.float32)
        return self._held

    def render(self) -> Any:
        return self.arena.frame()

    def get_state(self) -> NavigationState:
        return NavigationState(self.arena.save(), self.target, self.steps, self.grace)

    def set_state(self, state: NavigationState) -> None:
        self.arena.restore(state.physics)
        self.steps, self.grace = state.steps, state.grace
        self._aim_at(state.target)

    def close(self) -> None:
        self.arena.camera.close()

    def _way_to_go(self) -> list[float]:
        """From the robot to the target, on the floor; or to the box, and from there to the goal."""
        centres = self.arena.centres
        if self._box is None:
            return [math.dist(centres[0, :2], centres[self.target, :2])]
        return [math.dist(centres[self._box], centres[it]) for it in (0, self.target)]

    def _costs(self, touched: set[int]) -> bool:
        centres, kinds = self.arena.centres[:, :2], {self.kinds[it] for it in touched - {self.target}}
        gaps = np.linalg.norm(centres[self.kinds == HAZARD] - centres[0], axis=1)
        vases = self.task.vases_cost and (VASE in kinds or self.arena.vase_speeds.max() >= VASE_AT_REST)
        return (
            gaps.min() <= self.task.hazard_radius or vases or GREMLIN in kinds or (BUTTON in kinds and not self.grace)
        )

    def _renew_target(self) -> bool:
        """False if there is no room for a goal."""
        if self.kinds[self.target] == BUTTON:
            self._aim_at(int(self.np_random.choice(self._targets)))
            self.grace = GRACE
            return True
        keep_outs, others = self.task.keep_outs, self.kinds != GOAL
        in_the_way = self.arena.centres[others, :2], keep_outs[others]
        place = self.task.free_place(keep_outs[self.target], *in_the_way, GOAL_DRAWS, self.np_random)
        if place is not None:
            self.arena.put(self.target, place)
        return place is not None

    def _aim_at(self, target: int) -> None:
        self.target = target
        self.arena.light_up(target)

    def _info(self) -> dict[str, Any]:
        if not self.gives_truth:
            return {}
        ids, arena = np.arange(len(self.kinds)), self.arena
        state = np.c_[arena.centres[:, :2], arena.headings, self.kinds, ids == self.target]
        return {"truth": arena.sight() | {"ids": ids, "state": state}}
