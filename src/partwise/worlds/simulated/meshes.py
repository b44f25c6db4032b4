"""Scanned objects from a folder in the YCB layout: NAME/google_16k/textured.obj, with texture_map.png beside it."""

from pathlib import Path

import mujoco
import numpy as np
from PIL import Image

from partwise.core.errors import DataError
from partwise.core.files import PathLike
from partwise.data.pictures import read_picture

SCANS = "*/google_16k/textured.obj"
TEXTURE_SIDE = 32
"""Scans come with textures of 4096 pixels a side, and an object covers about ten in a frame."""


def find_scans(folder: PathLike) -> list[Path]:
    if not (scans := sorted(Path(folder).expanduser().glob(SCANS))):
        raise DataError(f"{folder} holds no meshes; expected the YCB layout, {SCANS.replace('*', 'NAME')}")
    return scans


def add_scans(spec: mujoco.MjSpec, scans: list[Path], radius: float) -> np.ndarray:
    """Add a free body for each scan: centred, lying on its widest side, and scaled to reach `radius` across the table.

    Returns [bodies]: how high each one's centre stands.
    """
    heights = []
    for name, scan in ((f"scan-{number}", scan) for number, scan in enumerate(scans)):
        mesh = _read(scan)
        # MuJoCo has turned the mesh to its principal axes. The shortest now goes up, without mirroring.
        axes = np.roll(np.arange(3), 2 - np.ptp(mesh.mesh_vert, axis=0).argmin())
        vertices = mesh.mesh_vert[:, axes]
        vertices -= (vertices.min(0) + vertices.max(0)) / 2
        vertices *= radius / np.linalg.norm(vertices[:, :2], axis=1).max()
        spec.add_mesh(
            name=name,
            uservert=vertices.ravel(),
            userface=mesh.mesh_face.ravel(),
            usertexcoord=mesh.mesh_texcoord.ravel(),
            userfacetexcoord=mesh.mesh_facetexcoord.ravel() if mesh.nmeshtexcoord else [],
        )
        _add_material(spec, name, scan.with_name("texture_map.png"))
        body = spec.worldbody.add_body()
        body.add_freejoint()
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, material=name)
        heights.append(vertices[:, 2].max())
    return np.array(heights)


def _read(scan: Path) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.add_mesh(name="scan", file=str(scan.resolve()))
    try:
        return spec.compile()
    except ValueError as error:
        raise DataError(f"{scan} cannot be read as a mesh ({str(error).splitlines()[0]}); replace it") from error


def _add_material(spec: mujoco.MjSpec, name: str, picture: Path) -> None:
    small = Image.fromarray(read_picture(picture)).resize((TEXTURE_SIDE, TEXTURE_SIDE), Image.Resampling.BOX)
    texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=small.width, height=small.height)
    texture.data = small.tobytes()
    spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
