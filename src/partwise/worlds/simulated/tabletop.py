"""A MuJoCo model with a stock of free bodies, any few of which can be put on its table."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from partwise.worlds.rearrangement import SIDE, Layout, Rearrangement
from partwise.worlds.simulated.camera import UNSEEN_GROUP, Camera, prepare_for_camera

STORE = 100.0
"""Bodies that are not in use wait this far away, and this far from each other."""


class Tabletop(Rearrangement):
    """The scenery belongs to the world body. Every other body has one free joint, and id i is body i + 1."""

    heights: np.ndarray | None = None
    """[bodies]: how high each one's centre stands, in a world whose places are x and y alone."""

    def __init__(self, spec: mujoco.MjSpec, **options: Any) -> None:
        super().__init__(**options)
        prepare_for_camera(spec, SIDE)
        self.model = spec.compile()
        self.data, self.camera = mujoco.MjData(self.model), Camera(self.model)

    def draw(self, layout: Layout) -> np.ndarray:
        self._pose(layout)
        return self.camera.frame(self.data)

    def close(self) -> None:
        self.camera.close()

    def _sight(self, layout: Layout) -> dict[str, np.ndarray]:
        self._pose(layout)
        bodies = layout.ids + 1
        position = self.camera.pixels(self.data, self.data.xpos[bodies])
        return {"position": position, "masks": self.camera.masks(self.data, bodies)}

    def _move(self, layout: Layout, picked: int, drop: np.ndarray) -> Layout | None:
        """A drop into another object does nothing."""
        places = layout.places.copy()
        places[picked] = drop
        self._pose(moved := replace(layout, places=places))
        mujoco.mj_collision(self.model, self.data)
        pairs = self.model.geom_bodyid[self.data.contact.geom]
        return None if (pairs.all(1) & (pairs == layout.ids[picked] + 1).any(1)).any() else moved

    def _pose(self, layout: Layout) -> None:
        model, data = self.model, self.data
        mujoco.mj_resetData(model, data)
        poses = data.qpos.reshape(-1, 7)
        poses[:, 0], poses[:, 2] = STORE * np.arange(1, model.nbody), STORE
        centres = layout.places if self.heights is None else np.c_[layout.places, self.heights[layout.ids]]
        poses[layout.ids] = np.c_[centres, layout.turns]
        whose = model.geom_bodyid[:, None] == layout.ids + 1  # [geoms,K]
        model.geom_group[:] = np.where(whose.any(1) | (model.geom_bodyid == 0), 0, UNSEEN_GROUP)
        model.geom_rgba[whose.any(1), :3] = layout.colours[whose.nonzero()[1]]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
