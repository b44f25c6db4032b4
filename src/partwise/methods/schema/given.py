"""Entities as the paper has them: given by the world."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from partwise.core.errors import DataError
from partwise.core.scenes import BACKGROUND, IDENTITY, Scene
from partwise.perception.sprites import Sprites
from partwise.worlds.boxes import COLOUR, HEIGHT, LEFT, PRESENT, ROW_SIZE, VX, VY, WIDTH


def given_in(truth: Mapping[str, Any] | None, pitch: int) -> np.ndarray:
    """The truth of a game, for one frame or many -> [...,K,8]: its boxes in cells, with the id for the colour."""
    if not truth or "ids" not in truth or np.shape(truth.get("state", ()))[-1:] != (ROW_SIZE,):
        raise DataError("the oracle preset needs the truth of Breakout or Warehouse; make the world with truth=True")
    state = np.asarray(truth["state"])
    return np.concatenate([state[..., :LEFT], state[..., LEFT:COLOUR] // pitch, truth["ids"][..., None]], -1)


def sprites_of(given: Iterable[np.ndarray]) -> Sprites:
    boxes = np.unique(np.concatenate([it[..., WIDTH:COLOUR].reshape(-1, 4) for it in given]), axis=0)
    shapes = sorted({((True,) * width,) * height for width, height in boxes[:, :2].tolist()})
    return Sprites(shapes, [], max(int(abs(boxes[:, 2:]).max()), 1))


class GivenEntities:
    """Stands in for the tracker. A box of a shape that training never showed is scenery."""

    def __init__(self, sprites: Sprites) -> None:
        self.shapes = {(len(shape[0]), len(shape)): number for number, shape in enumerate(sprites.shapes)}

    def see(self, cells: np.ndarray, given: Any) -> Scene:
        scenery, things = cells.copy(), []
        for box in given[np.argsort(given[:, -1])].tolist():
            if box[PRESENT] and (shape := self.shapes.get((box[WIDTH], box[HEIGHT]))) is not None:
                x, y, width, height = box[LEFT:VX]
                things.append([x, y, box[VX], box[VY], shape, cells[y, x], box[-1]])
                scenery[y : y + height, x : x + width] = BACKGROUND
        return Scene(scenery, np.array(things, np.int32).reshape(-1, IDENTITY + 1), np.iinfo(np.int32).max)
