"""The renderer that all MuJoCo worlds share, set up to be quick without a GPU."""

import math

import mujoco
import numpy as np
from PIL import Image

from partwise.worlds.display import cannot_render, load_compilers_first

OVERSAMPLING = 2
"""Drawing larger and shrinking smooths the edges. In software that is many times quicker than multisampling."""

UNSEEN_GROUP = 5
"""A group of geoms that MuJoCo does not draw."""


def prepare_for_camera(spec: mujoco.MjSpec, side: int, oversampling: int = OVERSAMPLING) -> None:
    """Give a model that is not yet compiled the settings that `Camera` is quick with."""
    quality = spec.visual.quality
    quality.offsamples, quality.shadowsize, quality.numslices, quality.numstacks, quality.numquads = 0, 0, 12, 6, 1
    spec.visual.global_.offwidth = spec.visual.global_.offheight = oversampling * side


def from_camera(data: mujoco.MjData, points: np.ndarray) -> np.ndarray:
    """points [K,3] in the world -> [3,K]: how far each lies to the first camera's right, above it and behind it."""
    return ((points - data.cam_xpos[0]) @ data.cam_xmat[0].reshape(3, 3)).T


class Camera:
    """Square frames from a model's first camera. Kinematics must be up to date in the data that it is given."""

    def __init__(self, model: mujoco.MjModel, oversampling: int = OVERSAMPLING) -> None:
        self.model, self.side, self.oversampling = model, model.vis.global_.offwidth // oversampling, oversampling
        self._open()

    def frame(self, data: mujoco.MjData) -> np.ndarray:
        """[H,W,3] uint8."""
        self._renderer.disable_segmentation_rendering()
        return np.array(Image.fromarray(self._render(data)).reduce(self.oversampling))

    def masks(self, data: mujoco.MjData, bodies: np.ndarray) -> np.ndarray:
        """[K,H,W] bool: the pixels that mostly show each of the bodies [K], or a part that is joined to it."""
        self._renderer.enable_segmentation_rendering()
        geoms = self._render(data)[..., 0]
        shown = np.where(geoms < 0, -1, self.model.body_rootid[self.model.geom_bodyid[geoms]])
        finer = self.oversampling
        corners = [shown[down::finer, across::finer] for down, across in np.ndindex(finer, finer)]
        votes = sum((corner == bodies[:, None, None]).astype(np.uint8) for corner in corners)
        masks = 2 * np.asarray(votes) >= len(corners)
        return masks & (masks.cumsum(0) == 1)  # a pixel that two share evenly goes to the first

    def pixels(self, data: mujoco.MjData, points: np.ndarray) -> np.ndarray:
        """points [K,3] in the world -> x, y [K,2] in the frame."""
        right, up, back = from_camera(data, points)
        focal_length = self.side / 2 / np.tan(np.radians(self.model.cam_fovy[0]) / 2)
        return (np.stack([right, -up], axis=-1) * focal_length / -back[:, None] + (self.side - 1) / 2).astype("f")

    def hide_unseen(self, data: mujoco.MjData) -> None:
        """Until the next call, leave out the geoms that lie outside the view. Each one takes time to draw."""
        right, up, back = from_camera(data, data.geom_xpos)
        half, radii = math.radians(self.model.cam_fovy[0]) / 2, self.model.geom_rbound
        outside = np.maximum(abs(right), abs(up)) * math.cos(half) + back * math.sin(half)
        self.model.geom_group[:] = UNSEEN_GROUP * ((outside > radii) & (radii > 0))  # a plane has no radius

    def close(self) -> None:
        self._renderer.close()

    def repaint(self, texture: int, picture: np.ndarray) -> None:
        """Give one of the model's textures the colours [H,W,3]. A renderer reads them only when it is opened."""
        self.model.tex_data[self.model.tex_adr[texture] :][: picture.size] = picture.ravel()
        self.close()
        self._open()

    def _open(self) -> None:
        load_compilers_first()
        try:
            side = self.oversampling * self.side
            self._renderer = mujoco.Renderer(self.model, side, side, max_geom=self.model.ngeom + 8)
        except Exception as error:  # graphics libraries each fail in a way of their own
            raise cannot_render(error) from error
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._renderer.scene.flags[flag] = False

    def _render(self, data: mujoco.MjData) -> np.ndarray:
        self._renderer.update_scene(data, camera=0)
        return self._renderer.render()
