"""Simple shapes, for worlds that are given no meshes."""

from typing import Any

import mujoco
import numpy as np

BOX, CYLINDER, ELLIPSOID = (getattr(mujoco.mjtGeom, f"mjGEOM_{it}") for it in ("BOX", "CYLINDER", "ELLIPSOID"))

Piece = tuple[Any, tuple[float, float, float], tuple[float, float]]
"""A kind of geom, its half sizes, and its x and y."""

SOLIDS: dict[str, list[Piece]] = {
    # All lie within 1 of the centre.
    "cube": [(BOX, (0.7, 0.7, 0.7), (0, 0))],
    "brick": [(BOX, (0.88, 0.45, 0.4), (0, 0))],
    "can": [(CYLINDER, (0.85, 0.6, 0), (0, 0))],
    "ball": [(ELLIPSOID, (0.85, 0.85, 0.85), (0, 0))],
    "egg": [(ELLIPSOID, (1, 0.55, 0.55), (0, 0))],
    "cross": [(BOX, (0.95, 0.28, 0.3), (0, 0)), (BOX, (0.28, 0.95, 0.3), (0, 0))],
    "tee": [(BOX, (0.8, 0.28, 0.3), (0, 0.3)), (BOX, (0.28, 0.5, 0.3), (0, -0.45))],
    "ell": [(BOX, (0.7, 0.3, 0.3), (0, -0.4)), (BOX, (0.3, 0.7, 0.3), (-0.4, 0))],
    "dumbbell": [(CYLINDER, (0.45, 0.4, 0), (x, 0)) for x in (-0.55, 0.55)] + [(BOX, (0.5, 0.2, 0.2), (0, 0))],
    "pear": [(ELLIPSOID, (0.65, 0.65, 0.65), (-0.3, 0)), (ELLIPSOID, (0.55, 0.4, 0.4), (0.45, 0))],
}
SIZES = (1.0, 0.75)


def add_solids(spec: mujoco.MjSpec, radius: float) -> np.ndarray:
    """Add a free body for each solid in each size. Returns [bodies]: how high each one's centre stands."""
    heights = []
    for pieces in SOLIDS.values():
        for scale in radius * np.array(SIZES):
            body = spec.worldbody.add_body()
            body.add_freejoint()
            for kind, size, (x, y) in pieces:
                body.add_geom(type=kind, size=scale * np.array(size), pos=(scale * x, scale * y, 0))
            heights.append(scale * max(size[1 if kind == CYLINDER else 2] for kind, size, _ in pieces))
    return np.array(heights)
