"""Equal blocks of random colours on a grid of 4×4 cells, seen from above."""

from dataclasses import replace

import numpy as np

from partwise.worlds.rearrangement import SIDE, Layout, Rearrangement, random_colours, upright

CELLS = 4
CELL, BLOCK = SIDE // CELLS, 10
"""Pixels."""

GROUND = np.array([0.1, 0.1, 0.1])


class BlockRearrange(Rearrangement):
    """Places are x and y in cells. A drop snaps to the nearest cell, and does nothing if that is taken."""

    workspace = np.array([[-0.5, -0.5], [CELLS - 0.5, CELLS - 0.5]])
    standing_room = workspace + np.array([[1e-3], [-1e-3]])
    pick_tolerance = BLOCK / CELL / 2
    goal_tolerance = 0.5
    spacing = 1.0

    def draw(self, layout: Layout) -> np.ndarray:
        frame = np.full((SIDE, SIDE, 3), 255 * GROUND, np.uint8)
        for place, colour in zip(layout.places, layout.colours, strict=True):
            frame[_pixels(place)] = 255 * colour
        return frame

    def _sight(self, layout: Layout) -> dict[str, np.ndarray]:
        masks = np.zeros((len(layout.ids), SIDE, SIDE), bool)
        for mask, place in zip(masks, layout.places, strict=True):
            mask[_pixels(place)] = True
        position = ((layout.places + 0.5) * CELL - 0.5).astype(np.float32)
        return {"position": position, "masks": masks, "cells": layout.places[:, ::-1].astype(int)}

    def _cast(self, places: np.ndarray) -> Layout:
        count = len(places)
        return Layout(np.arange(count), random_colours(count, GROUND, 0, self.np_random), upright(count), places)

    def _move(self, layout: Layout, picked: int, drop: np.ndarray) -> Layout | None:
        if (layout.places == drop.round()).all(1).any():
            return None
        places = layout.places.copy()
        places[picked] = drop.round()
        return replace(layout, places=places)

    def _random_places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(CELLS, size=(count, 2)).astype(float)


def _pixels(place: np.ndarray) -> tuple[slice, slice]:
    left, top = (place * CELL + (CELL - BLOCK) // 2).astype(int).tolist()
    return slice(top, top + BLOCK), slice(left, left + BLOCK)
