"""Games whose objects are boxes of one colour each: their frames, and their ground truth."""

from typing import Any

import numpy as np

from partwise.core.compiled import compiled

PRESENT, LEFT, TOP, WIDTH, HEIGHT, VX, VY, COLOUR = range(8)
ROW_SIZE = COLOUR + 3
"""A box is a row of whole numbers, in pixels with y downwards, that ends in red, green and blue."""


@compiled
def paint(backdrop: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """backdrop [H,W,3] with boxes [K,ROW_SIZE] on it."""
    frame = backdrop.copy()
    for box in boxes:
        for y in range(box[TOP], box[TOP] + box[HEIGHT] * box[PRESENT]):
            for x in range(box[LEFT], box[LEFT] + box[WIDTH]):
                frame[y, x, 0], frame[y, x, 1], frame[y, x, 2] = box[COLOUR], box[COLOUR + 1], box[COLOUR + 2]
    return frame


def truth_of(boxes: np.ndarray, ids: np.ndarray, size: tuple[int, ...]) -> dict[str, Any]:
    masks = np.zeros((len(boxes), *size), bool)
    for mask, (present, left, top, width, height) in zip(masks, boxes[:, :VX].tolist(), strict=True):
        mask[top : top + height, left : left + width] = present
    position = boxes[:, [LEFT, TOP]] + (boxes[:, [WIDTH, HEIGHT]] - 1) / 2
    return {"position": position.astype(np.float32), "masks": masks, "ids": ids, "state": boxes.astype(np.int16)}
