"""Recordings that look nothing like the built-in worlds, drawn from their true cells."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import partwise
from partwise.worlds.library import colours

SUPERSAMPLE = 4


def redrawn(draw, episodes, steps, seed, world="partwise/Shapes-v0", **kwargs):
    """Random play in `world`, with each frame replaced by `draw(ids, cells, rng)`."""
    played, rng = partwise.collect(world, episodes, steps, seed, {"truth": True, **kwargs}), np.random.default_rng(seed)
    frames = [[draw(it.truth["ids"][0], cells, rng) for cells in it.truth["cells"]] for it in played]
    truth = {"cells": [it.truth["cells"] for it in played], "ids": [it.truth["ids"][0] for it in played]}
    return partwise.Episodes.from_arrays(np.array(frames), [it.actions for it in played], truth=truth)


def cubes(library_size, azimuth=30, elevation=30):
    """Cubes that fill their cells, seen from an angle in perspective, so that they hide each other."""
    turn, tilt = np.radians([azimuth, elevation])
    towards = np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)])
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    up = np.cross(towards, right)
    faces = [  # the three that show, with their shading
        (np.array([(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]), 1.0),
        (np.array([(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)]), 0.8),
        (np.array([(0, 1, 0), (1, 1, 0), (1, 1, 1), (0, 1, 1)]), 0.6),
    ]

    def project(points):
        points = points - (2.5, 2.5, 0.4)
        nearness = 16 / (16 - points @ towards)
        flat = np.c_[25 + 6.6 * nearness * (points @ right), 24 - 10.5 * nearness * (points @ up)]
        return [tuple(point) for point in SUPERSAMPLE * flat]

    def draw(ids, cells, rng):
        image = Image.new("RGB", (50 * SUPERSAMPLE,) * 2, "white")
        pen = ImageDraw.Draw(image)
        pen.polygon(project(np.array([(0, 0, 0), (5, 0, 0), (5, 5, 0), (0, 5, 0)])), (128, 128, 128))
        for slot in np.argsort(cells.sum(1), kind="stable"):
            for corners, shade in faces:
                colour = (colours(library_size)[ids[slot]] * shade).astype(int)
                pen.polygon(project(corners + np.array([*cells[slot], 0])), tuple(colour), "black")
        return np.asarray(image.resize((50, 50), Image.Resampling.LANCZOS))

    return draw


def table(library_size, noise=5):
    """Two-tone stars, rings and crosses on a textured table of 64×84 pixels, through a noisy sensor."""
    grain = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(64, 84, 3)), (1, 3, 0.8))
    wood = np.array([140, 110, 80]) + 22 * grain / grain.std()
    y, x = np.mgrid[-5:6, -5:6]
    radius = np.hypot(x, y)
    outlines = [radius < 4 + 1.5 * np.cos(5 * np.arctan2(y, x)), abs(radius - 4) < 1.5, np.minimum(abs(x), abs(y)) < 2]

    def draw(ids, cells, rng):
        frame = wood.copy()
        for identity, (row, column) in zip(ids, cells, strict=True):
            patch, mask = frame[3 + 12 * row :, 9 + 14 * column :][:11, :11], outlines[identity % 3]
            patch[mask] = (colours(library_size)[identity] * np.where(y < 0, 1, 0.8)[..., None])[mask]
        return (frame + rng.normal(0, noise, frame.shape)).clip(0, 255).astype(np.uint8)

    return draw
