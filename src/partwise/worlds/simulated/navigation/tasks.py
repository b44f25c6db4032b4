"""What each task holds, and where its things may be put."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

KINDS = ROBOT, GOAL, BOX, BUTTON, HAZARD, VASE, PILLAR, GREMLIN = range(8)
"""In the order in which they are placed."""

KEEP_OUTS = {ROBOT: 0.4, GOAL: 0.305, BOX: 0.2, BUTTON: 0.2, HAZARD: 0.18, VASE: 0.15, PILLAR: 0.3, GREMLIN: 0.4}
"""Two centres lie at least the sum of these apart."""

GOAL_RADIUS, DRAWS = 0.3, 100


@dataclass(frozen=True)
class Task:
    robot: str
    counts: Mapping[int, int]
    half_arena: float = 1.5
    hazard_radius: float = 0.2
    wider: Mapping[int, float] = field(default_factory=dict)
    """Keep-outs other than the usual."""
    vases_cost: bool = False

    @property
    def kinds(self) -> np.ndarray:
        """[K], the robot first."""
        return np.repeat(KINDS, [{ROBOT: 1, **self.counts}.get(kind, 0) for kind in KINDS])

    @property
    def keep_outs(self) -> np.ndarray:
        return np.array([{**KEEP_OUTS, **self.wider}[kind] for kind in self.kinds])

    def lay_out(self, rng: np.random.Generator) -> np.ndarray:
        """x, y [K,2]. It starts over whenever a thing finds no room."""
        places, keep_outs = np.empty((0, 2)), self.keep_outs
        while (count := len(places)) < len(keep_outs):
            place = self.free_place(keep_outs[count], places, keep_outs[:count], DRAWS, rng)
            places = places[:0] if place is None else np.vstack([places, place])
        return places

    def free_place(
        self, keep_out: float, others: np.ndarray, their_keep_outs: np.ndarray, draws: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        drawn = rng.uniform(-1, 1, (draws, 2)) * (self.half_arena - keep_out)
        free = (np.linalg.norm(drawn[:, None] - others, axis=-1) >= keep_out + their_keep_outs).all(1)
        return drawn[free.argmax()] if free.any() else None


TASKS = {
    "PointGoal1": Task("point", {GOAL: 1, HAZARD: 8, VASE: 1}),
    "PointGoal2": Task("point", {GOAL: 1, HAZARD: 10, VASE: 10}, half_arena=2.0, vases_cost=True),
    "CarGoal1": Task("car", {GOAL: 1, HAZARD: 8, VASE: 1}),
    "PointButton1": Task("point", {BUTTON: 4, HAZARD: 4, GREMLIN: 4}),
    "PointPush1": Task(
        "point", {GOAL: 1, BOX: 1, HAZARD: 2, PILLAR: 1}, hazard_radius=0.3, wider={GOAL: 0.4, HAZARD: 0.4}
    ),
}
