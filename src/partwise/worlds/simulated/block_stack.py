"""Unit cubes under gravity, to be built into towers, seen at a slant."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from partwise.worlds.rearrangement import MAX_OBJECTS, Layout, derangement, random_colours, upright
from partwise.worlds.simulated.tabletop import Tabletop

COLUMNS, BACK, TALLEST = np.linspace(-2.4, 2.4, 5), 4.0, 3
"""Goal towers stand at these x, at this y, and have at most this many blocks."""

GROUND = np.array([0.16, 0.16, 0.18])
COLOURS_APART = 0.3
DROPS_ON_A_BLOCK = 0.5
AT_REST, MOST_SECONDS = 0.02, 5.0

# The unseen walls keep tumbling blocks in view.
SCENERY = f"""
<mujoco>
  <option timestep=".01" integrator="implicitfast"/>
  <visual><headlight ambient=".4 .4 .4" diffuse="0 0 0" specular="0 0 0"/></visual>
  <statistic extent="10"/>
  <worldbody>
    <camera pos="0 -8.2 12.4" euler="45 0 0" fovy="26.5"/>
    <light directional="true" dir="-.2 .4 -.9" diffuse=".66 .66 .66" specular="0 0 0" castshadow="false"/>
    <geom type="plane" size="12 12 12" rgba="{GROUND[0]} {GROUND[1]} {GROUND[2]} 1"/>
    <geom type="plane" size="1 1 1" pos="-3.1 0 0" zaxis="1 0 0" rgba="0 0 0 0"/>
    <geom type="plane" size="1 1 1" pos="3.1 0 0" zaxis="-1 0 0" rgba="0 0 0 0"/>
    <geom type="plane" size="1 1 1" pos="0 .4 0" zaxis="0 1 0" rgba="0 0 0 0"/>
    <geom type="plane" size="1 1 1" pos="0 4.6 0" zaxis="0 -1 0" rgba="0 0 0 0"/>
    {'<body><freejoint/><geom type="box" size=".5 .5 .5"/></body>' * MAX_OBJECTS}
  </worldbody>
</mujoco>
"""


class BlockStack(Tabletop):
    """Places are x, y and z in block widths. A block is let go upright at the drop point, and falls.

    Nothing happens if it has another on top of it, or would be let go inside one.
    """

    workspace = np.array([[-3.0, 0.5, 0.0], [3.0, 4.5, 4.0]])
    standing_room = np.array([[-2.5, 1.0, 0.5], [2.5, BACK, 4.0]])
    pick_tolerance = 0.2
    goal_tolerance = 0.25
    spacing = 1.1

    def __init__(self, objects: int = 4, **options: Any) -> None:
        super().__init__(mujoco.MjSpec.from_string(SCENERY), objects=objects, **options)

    def _cast(self, places: np.ndarray) -> Layout:
        count = len(places)
        colours = random_colours(count, GROUND, COLOURS_APART, self.np_random)
        return Layout(np.arange(count), colours, upright(count), places)

    def _task(self, constrained: int) -> tuple[np.ndarray, np.ndarray]:
        """From the floor into towers; or, when hard, from towers into the same ones inverted or shuffled."""
        rng = self.np_random
        if not (self.hard and self.objects > 1):
            goal = self._towers(constrained)
            return self._free_places(self.objects, goal * (1, 1, 0) + (0, 0, 0.5)), goal
        while True:
            goal = self._towers(self.objects)
            if rng.random() < 0.5:
                places = goal.copy()
                places[:, 2] = (goal[:, None, 0] == goal[:, 0]).sum(1) - goal[:, 2]
            else:
                places = goal[derangement(self.objects, rng)]
            if (places != goal)[:constrained].any():
                return places, goal[:constrained]

    def _towers(self, count: int) -> np.ndarray:
        """[count,3] in an order in which they can be built. Two or more make at least one tower."""
        while True:
            columns = self.np_random.integers(len(COLUMNS), size=count)
            levels = np.tril(columns[:, None] == columns, -1).sum(1)
            if min(count - 1, 1) <= levels.max() < TALLEST:
                return np.c_[COLUMNS[columns], np.full(count, BACK), levels + 0.5]

    def _move(self, layout: Layout, picked: int, drop: np.ndarray) -> Layout | None:
        if self._rests_on(layout.places - layout.places[picked]).any():
            return None
        turns = layout.turns.copy()
        turns[picked] = upright(1)
        if super()._move(replace(layout, turns=turns), picked, drop) is None:
            return None
        poses = self._settle(layout.ids)
        return replace(layout, places=poses[:, :3], turns=poses[:, 3:])

    def _settle(self, ids: np.ndarray) -> np.ndarray:
        """Simulate until the bodies are still. Returns their poses [K,7]."""
        while self.data.time < MOST_SECONDS:
            mujoco.mj_step(self.model, self.data, nstep=10)
            if np.abs(self.data.qvel.reshape(-1, 6)[ids]).max() < AT_REST:
                break
        return self.data.qpos.reshape(-1, 7)[ids]

    def _random_places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.c_[super()._random_places(count, rng)[:, :2], np.full(count, 0.5)]

    def _random_drop(self, picked: int, rng: np.random.Generator) -> np.ndarray:
        """From a little above the floor, or above another block and at times far enough off it to topple."""
        others, height = np.delete(self._state.layout.places, picked, axis=0), rng.uniform(0.05, 0.5)
        if len(others) and rng.random() < DROPS_ON_A_BLOCK:
            return rng.choice(others) + np.append(rng.normal(0, 0.2, 2), 1 + height)
        return self._random_places(1, rng)[0] + (0, 0, height)

    def _rests_on(self, offsets: np.ndarray) -> np.ndarray:
        return (np.abs(offsets[..., :2]).max(-1) < 0.95) & (offsets[..., 2] > 0.5)
