"""What the camera sees: the table and the objects. The pusher is not part of it."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from partwise.worlds.simulated.camera import UNSEEN_GROUP, Camera, prepare_for_camera
from partwise.worlds.simulated.pushing.shapes import Shape
from partwise.worlds.simulated.pushing.tables import TEXTURE_SIDE

SIDE, HALF_TABLE = 96, 0.25
ELEVATIONS, DISTANCE = {"top": 90, "angled": 50}, 1.3


def scenery(camera: str, textured: bool) -> mujoco.MjSpec:
    """An endless table, under a camera that just holds the workspace."""
    up, back = (way(math.radians(ELEVATIONS[camera])) for way in (math.sin, math.cos))
    view = 2 * math.degrees(math.atan(HALF_TABLE / (DISTANCE - HALF_TABLE * back)))
    return mujoco.MjSpec.from_string(f"""
    <mujoco>
      <visual><headlight ambient=".45 .45 .45" diffuse="0 0 0" specular="0 0 0"/></visual>
      <statistic extent="1"/>
      <asset>
        <texture name="table" type="2d" builtin="flat" width="{TEXTURE_SIDE}" height="{TEXTURE_SIDE}"/>
        <material name="table" texture="table"/>
      </asset>
      <worldbody>
        <camera pos="0 {-DISTANCE * back} {DISTANCE * up}" xyaxes="1 0 0 0 {up} {back}" fovy="{view}"/>
        <light type="directional" dir=".2 .3 -1" diffuse=".6 .6 .6" specular="0 0 0" castshadow="false"/>
        <geom type="plane" size=".5 .5 1" {'material="table"' if textured else 'rgba="1 1 1 1"'}/>
      </worldbody>
    </mujoco>
    """)


class Stage:
    """The shape with id i is body i + 1."""

    def __init__(self, spec: mujoco.MjSpec) -> None:
        prepare_for_camera(spec, SIDE)
        self.model = spec.compile()
        self.data, self.camera = mujoco.MjData(self.model), Camera(self.model)

    def dress(self, shapes: Sequence[Shape], table: np.ndarray | None) -> None:
        """Show these shapes from now on, on a table with the texture [H,W,3]."""
        model, self.ids = self.model, np.array([shape.id for shape in shapes])
        model.geom_group[:] = np.where(np.isin(model.geom_bodyid, [0, *self.ids + 1]), 0, UNSEEN_GROUP)
        for shape in (shape for shape in shapes if len(shape.boxes)):
            geoms = model.geom_bodyid == shape.id + 1
            model.geom_pos[geoms], model.geom_size[geoms] = shape.boxes.swapaxes(0, 1)
            model.geom_rgba[geoms, :3], model.geom_sameframe[geoms] = shape.colours, 0
        if table is not None:
            self.camera.repaint(0, table)

    def frame(self, poses: np.ndarray) -> np.ndarray:
        self._pose(poses)
        return self.camera.frame(self.data)

    def sight(self, poses: np.ndarray) -> dict[str, np.ndarray]:
        """The truth about that frame."""
        self._pose(poses)
        masks = self.camera.masks(self.data, self.ids + 1)
        return {"position": self.pixels(poses[:, :3]), "masks": masks, "ids": self.ids.copy()}

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """[N,3] -> x, y [N,2] in the frame."""
        self._update()
        return self.camera.pixels(self.data, points)

    def _pose(self, poses: np.ndarray) -> None:
        self.data.mocap_pos[self.ids], self.data.mocap_quat[self.ids] = poses[:, :3], poses[:, 3:]
        self._update()

    def _update(self) -> None:
        for update in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            update(self.model, self.data)
