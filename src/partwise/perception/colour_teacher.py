"""Labels for a camera that moves: the background is what has its usual colours, and an object is a compact patch of
others. Objects that were seen alone are pasted over other frames, which teaches a network to part those that touch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from partwise.core.errors import DataError
from partwise.perception.background import contrast, estimate_background
from partwise.perception.cutouts import TOUCHING
from partwise.perception.images import Size, draw_frames, shrink

STUDIED_FRAMES, MOST_PASTED, MOST_OBJECTS = 2500, 4, 12
BACKGROUND, UNSURE = -1, -2
"""Labels beside the objects' own. UNSURE is foreground that may be several objects."""

COLOUR_STEP, SMOOTH, WIDESPREAD = 8, 8, 0.01
"""Of 255: the width of a bin of colours, and the greatest step within one surface; and a share of the picture."""

STEADY, FIXED = 0.9, 0.998
"""The shares of the frames in which a pixel has its usual colour if it is background, and if nothing ever covers it."""

COMPACT = 0.9
"""A patch's area over that of the ellipse with its moments: 0.95 for a rectangle, and less for two things in one."""


@dataclass(frozen=True)
class _Patch:
    rows: np.ndarray
    columns: np.ndarray
    colours: np.ndarray

    @property
    def is_compact(self) -> bool:
        spread = np.cov([self.rows, self.columns], bias=True) + np.eye(2) / 12
        return bool(len(self.rows) >= COMPACT * 4 * np.pi * np.linalg.det(spread) ** 0.5)


class ColourTeacher:
    def __init__(self, clips: Sequence[np.ndarray], size: Size, rng: np.random.Generator) -> None:
        frames = np.stack([shrink(frame, size) for frame in draw_frames(clips, STUDIED_FRAMES, rng)])
        usual = estimate_background(clips, size, rng).image
        as_usual = np.stack([contrast(frame, usual) <= COLOUR_STEP for frame in frames])
        self.fixed, steady = (as_usual.mean(0) >= share for share in (FIXED, STEADY))
        known = _widespread_colours(usual)[tuple(np.moveaxis(frames // COLOUR_STEP, -1, 0))] | (as_usual & steady)
        self.backdrop = (usual + frames.sum(0, where=known[..., None])) / (1 + known.sum(0)[..., None])
        self.frames, self.patches = frames, list(map(_patches, frames, known, strict=True))
        self.compact = [[patch.is_compact for patch in patches] for patches in self.patches]
        self.cutouts = [patch for it in zip(self.patches, self.compact, strict=True) for patch in _chosen(*it)]
        if not self.cutouts:
            raise DataError("no object stands out from the background by its colour; try `twm`, which needs no objects")

    def scenes(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """images [B,H,W,3] uint8 and labels [B,H,W], which number the objects from 0 to below MOST_OBJECTS."""
        picks = rng.integers(len(self.frames), size=count)
        images, labels = self.frames[picks], np.full((count, *self.fixed.shape), BACKGROUND)
        for image, label, pick in zip(images, labels, picks, strict=True):
            pasted = [self._shifted(rng) for _ in range(rng.integers(MOST_PASTED + 1))]
            layers = [*zip(self.patches[pick], self.compact[pick], strict=True), *((it, True) for it in pasted)]
            # Lower in the picture is nearer.
            layers = sorted(layers, key=lambda it: it[0].rows.max(initial=0))
            for number, (patch, single) in zip(range(len(layers))[::-1], layers, strict=True):
                image[patch.rows, patch.columns] = patch.colours
                label[patch.rows, patch.columns] = number if single and number < MOST_OBJECTS else UNSURE
        return images, labels

    def _shifted(self, rng: np.random.Generator) -> _Patch:
        """A cut-out elsewhere along its rows, where perspective gives it about the same size."""
        patch, width = self.cutouts[rng.integers(len(self.cutouts))], self.fixed.shape[1]
        columns = rng.choice([-1, 1]) * (patch.columns - int(patch.columns.mean())) + rng.integers(width)
        shown = (columns >= 0) & (columns < width) & ~self.fixed[patch.rows, columns % width]
        return _Patch(patch.rows[shown], columns[shown], patch.colours[shown])


def _chosen(patches: Sequence[_Patch], wanted: Sequence[bool]) -> list[_Patch]:
    return [patch for patch, keep in zip(patches, wanted, strict=True) if keep]


def _widespread_colours(image: np.ndarray) -> np.ndarray:
    """[R,G,B] bool over bins of colour: those near to what fills a fair share of image [H,W,3]."""
    counts = np.zeros((256 // COLOUR_STEP,) * 3)
    np.add.at(counts, tuple(image.reshape(-1, 3).astype(int).T // COLOUR_STEP), 1)
    return ndimage.convolve(counts, np.ones((3, 3, 3)), mode="constant") >= WIDESPREAD * counts.sum()


def _patches(frame: np.ndarray, known: np.ndarray) -> list[_Patch]:
    """What is left of a frame without the smooth surfaces that mostly have `known` [H,W] colours."""
    joined = np.zeros((2 * len(frame) - 1, 2 * frame.shape[1] - 1), bool)  # pixels, and the links between them
    joined[::2, ::2] = True
    joined[1::2, ::2] = contrast(frame[1:], frame[:-1]) <= SMOOTH
    joined[::2, 1::2] = contrast(frame[:, 1:], frame[:, :-1]) <= SMOOTH
    surfaces = ndimage.label(joined)[0][::2, ::2]
    foreground = (np.bincount(surfaces.ravel(), 2.0 * known.ravel() - 1) < 0)[surfaces]
    found = ndimage.value_indices(ndimage.label(foreground, TOUCHING)[0], ignore_value=0)
    return [_Patch(rows, columns, frame[rows, columns]) for rows, columns in found.values()]
