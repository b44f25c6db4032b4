"""Frames in flat colours as grids of cells, each the number of a colour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.core.compiled import compiled
from partwise.core.errors import DataError

MOST_COLOURS, TOLERANCE, MOST_PITCH = 48, 16, 32
"""Colours that differ by no more than the tolerance, of 255, in any channel are one."""


@dataclass
class Palette:
    colours: np.ndarray
    """[C,3] uint8, the background first. It grows as new colours are met."""
    pitch: int
    """The side of a cell in pixels, for a game that is drawn enlarged."""

    @staticmethod
    def of(steps: Sequence[np.ndarray]) -> Palette:
        """From a sample of steps [2,H,W,3]. The background is the commonest colour that things move over."""
        palette = Palette(np.empty((0, 3), np.uint8), 1)
        cells = palette.cells(np.concatenate(steps))
        across, down = (np.flatnonzero(np.diff(cells, axis=axis).any((0, 3 - axis))) + 1 for axis in (2, 1))
        common = int(np.gcd.reduce([*across, *down, *cells.shape[1:]]))
        pitch = max(size for size in range(1, MOST_PITCH + 1) if common % size == 0)
        changed, counts = cells[::2] != cells[1::2], np.bincount(cells.ravel())
        crossed = np.bincount(np.r_[cells[::2][changed], cells[1::2][changed]], minlength=len(counts))
        return Palette(palette.colours[[(counts * (2 * crossed >= crossed.max())).argmax()]], pitch)

    def cells(self, frames: np.ndarray) -> np.ndarray:
        """frames [T,H,W,3] -> [T,H/pitch,W/pitch] uint8. Past MOST_COLOURS a pixel takes the nearest."""
        if frames.shape[1] % self.pitch or frames.shape[2] % self.pitch:
            raise DataError(
                f"the game was learned with cells of {self.pitch} pixels, which do not fill frames of "
                f"{frames.shape[1]}×{frames.shape[2]}; give frames at the scale of training"
            )
        middle = slice(self.pitch // 2, None, self.pitch)
        cells, self.colours = _number(np.require(frames[:, middle, middle], requirements=["C", "W"]), self.colours)
        return cells


@compiled
def _number(frames: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pixels, colours, count = frames.reshape(-1, 3), np.zeros((MOST_COLOURS, 3), np.int64), len(known)
    cells, colours[:count] = np.empty(len(pixels), np.uint8), known
    last, nearest = (np.int64(-1), np.int64(-1), np.int64(-1)), 0
    for index in range(len(pixels)):
        red, green, blue = pixel = np.int64(pixels[index, 0]), np.int64(pixels[index, 1]), np.int64(pixels[index, 2])
        if pixel != last:
            last, least = pixel, 256
            for it in range(count):
                gap = max(abs(red - colours[it, 0]), abs(green - colours[it, 1]), abs(blue - colours[it, 2]))
                if gap < least:
                    nearest, least = it, gap
            if least > TOLERANCE and count < MOST_COLOURS:
                colours[count], nearest, count = pixel, count, count + 1
        cells[index] = nearest
    return cells.reshape(frames.shape[:3]), colours[:count].astype(np.uint8)
