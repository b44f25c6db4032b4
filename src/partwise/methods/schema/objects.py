"""Tables of things as `Objects`."""

from collections.abc import Sequence

import numpy as np
import torch

from partwise.core.objects import Objects
from partwise.core.scenes import COLOUR, IDENTITY, SHAPE, VX, VY, Scene, X, Y
from partwise.perception.palette import Palette
from partwise.perception.sprite_tracks import Tracker
from partwise.perception.sprites import Sprites


def in_view(sprites: Sprites, cells: np.ndarray, tracked: Scene | None = None) -> np.ndarray:
    """[K,7]: the things that cells [H,W] show, from the top left on; as `tracked` has them, if it is given."""
    things, where = Tracker(sprites).see(cells).things, [X, Y, SHAPE, COLOUR]
    if tracked is None:
        return things
    known = {tuple(thing[where]): thing for thing in tracked.things}
    return np.array([known[tuple(thing[where])] for thing in things], np.int32).reshape(things.shape)


def as_objects(
    tables: Sequence[np.ndarray], sprites: Sprites, palette: Palette, size: tuple[int, ...] | None = None
) -> Objects:
    """N tables [K,7], in which a negative identity is absent -> [N,K], with masks if the `size` in cells is given.

    The appearance is red, green and blue from 0 to 1, width and height. The state is the position and the velocity.
    """
    things, pitch = np.zeros((len(tables), max(1, *map(len, tables)), IDENTITY + 1), int), palette.pitch
    things[..., IDENTITY] = -1
    for padded, table in zip(things, tables, strict=True):
        padded[: len(table)] = table
    shapes, present = [np.array(shape) for shape in sprites.shapes or [((True,),)]], things[..., IDENTITY] >= 0
    centres = np.array([np.argwhere(shape).mean(0)[::-1] for shape in shapes])[things[..., SHAPE]]
    sizes = np.array([shape.shape[::-1] for shape in shapes])[things[..., SHAPE]]
    position = (things[..., [X, Y]] + centres + 0.5) * pitch - 0.5
    appearance = np.concatenate([palette.colours[things[..., COLOUR]] / 255, sizes * pitch], -1)
    state, masks = np.concatenate([position, things[..., [VX, VY]] * pitch], -1), None
    if size:
        covered = np.zeros((*present.shape, *size), bool)
        for scene, slot in np.argwhere(present):
            (x, y), shape = things[scene, slot, [X, Y]], shapes[things[scene, slot, SHAPE]]
            covered[scene, slot, y : y + shape.shape[0], x : x + shape.shape[1]] = shape
        masks = torch.from_numpy(covered.repeat(pitch, -1).repeat(pitch, -2)).float()
    where, what, how = (torch.from_numpy(it).float() for it in (position, appearance, state))
    return Objects(where, torch.from_numpy(present), what, how, masks)
