"""One task's physics, and what the robot's camera sees of it."""

import math

import mujoco
import numpy as np

from partwise.worlds.simulated.camera import Camera, from_camera, prepare_for_camera
from partwise.worlds.simulated.navigation.models import GREEN, ORANGE, model_of
from partwise.worlds.simulated.navigation.tasks import BUTTON, GREMLIN, ROBOT, VASE, Task

SIDE, PHYSICS_STEPS = 64, 10
ORBIT, HOVER = 0.35, 0.1
"""A gremlin is led round a circle about its start, a little above the floor."""

WHOLE = mujoco.mjtState.mjSTATE_INTEGRATION


class Arena:
    """Things are numbered as in `Task.kinds`."""

    def __init__(self, task: Task) -> None:
        prepare_for_camera(spec := model_of(task), SIDE, oversampling=1)
        self.model, self.kinds = (model := spec.compile()), task.kinds
        self.data, self.camera = mujoco.MjData(model), Camera(model, oversampling=1)
        self.bodies = np.array([model.body(str(it)).id for it in range(len(self.kinds))])
        self.gremlins = np.flatnonzero(self.kinds == GREMLIN)
        self._leads = np.array([model.body(f"lead-{it}").mocapid[0] for it in self.gremlins], int)
        self._thing_of = {geom: it for it, body in enumerate(self.bodies) for geom in self._geoms_of(body)}
        self._vase_speeds = model.body_dofadr[self.bodies[self.kinds == VASE], None] + np.arange(3)

    def start(self, places: np.ndarray, headings: np.ndarray) -> None:
        """x, y [K,2] and turns [K]."""
        model, data = self.model, self.data
        mujoco.mj_resetData(model, data)
        turns = np.stack([np.cos(headings / 2), 0 * headings, 0 * headings, np.sin(headings / 2)], 1)
        data.mocap_pos[self._leads, :2], data.mocap_quat[self._leads] = places[self.gremlins], turns[self.gremlins]
        data.mocap_pos[self._leads] += _orbit(0)
        for body, place, heading, turn in zip(self.bodies, places, headings, turns, strict=True):
            if (mocap := model.body_mocapid[body]) >= 0:
                data.mocap_pos[mocap, :2] = place
                continue
            pose = data.qpos[model.jnt_qposadr[model.body_jntadr[body]] :]
            if model.body_dofnum[body] == 3:
                pose[:3] = *place, heading
            else:
                pose[:2], pose[3:7] = place, turn
        mujoco.mj_forward(model, data)

    def drive(self, action: np.ndarray) -> None:
        model, data = self.model, self.data
        data.ctrl[:] = action
        if len(self._leads):
            for _ in range(PHYSICS_STEPS):
                before = _orbit(data.time)
                mujoco.mj_step(model, data)
                data.mocap_pos[self._leads] += _orbit(data.time) - before
        else:
            mujoco.mj_step(model, data, PHYSICS_STEPS)
        mujoco.mj_forward(model, data)

    def put(self, thing: int, place: np.ndarray) -> None:
        """For one that does not move by itself."""
        self.data.mocap_pos[self.model.body_mocapid[self.bodies[thing]], :2] = place
        mujoco.mj_forward(self.model, self.data)

    def light_up(self, target: int) -> None:
        """The camera could not tell the wanted button from the others."""
        for thing in np.flatnonzero(self.kinds == BUTTON):
            self.model.geom_rgba[self._geoms_of(self.bodies[thing])] = GREEN if thing == target else ORANGE

    @property
    def centres(self) -> np.ndarray:
        """[K,3]."""
        return self.data.xpos[self.bodies]

    @property
    def headings(self) -> np.ndarray:
        axes = self.data.xmat[self.bodies]
        return np.arctan2(axes[:, 3], axes[:, 0])

    @property
    def vase_speeds(self) -> np.ndarray:
        return np.linalg.norm(self.data.qvel[self._vase_speeds], axis=1)

    def touched(self) -> set[int]:
        """The things that the robot touches."""
        pairs = [set(map(self._thing_of.get, geoms)) for geoms in self.data.contact.geom.tolist() if 0 not in geoms]
        return {thing for pair in pairs if 0 in pair for thing in pair if thing}

    def frame(self) -> np.ndarray:
        self.camera.hide_unseen(self.data)
        return self.camera.frame(self.data)

    def sight(self) -> dict[str, np.ndarray]:
        """The truth about the frame. A centre that is behind the camera is given as -1, -1.

        The robot's mask is empty: its own body is part of every view, and not one of the things in it.
        """
        data = self.data
        behind = from_camera(data, self.centres)[2] >= 0
        position = np.where(behind[:, None], -1, self.camera.pixels(data, self.centres))
        self.camera.hide_unseen(data)
        masks = self.camera.masks(data, self.bodies) & (self.kinds != ROBOT)[:, None, None]
        return {"position": position, "masks": masks}

    def save(self) -> np.ndarray:
        mujoco.mj_getState(self.model, self.data, saved := np.empty(mujoco.mj_stateSize(self.model, WHOLE)), WHOLE)
        return saved

    def restore(self, saved: np.ndarray) -> None:
        mujoco.mj_setState(self.model, self.data, saved, WHOLE)
        mujoco.mj_forward(self.model, self.data)

    def _geoms_of(self, body: int) -> list[int]:
        return np.flatnonzero(self.model.body_rootid[self.model.geom_bodyid] == body).tolist()


def _orbit(seconds: float) -> np.ndarray:
    return np.array([ORBIT * math.sin(seconds), ORBIT * math.cos(seconds), HOVER])
