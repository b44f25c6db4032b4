"""An object is what moves as one piece: cut such pieces out of a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from partwise.perception.background import Background
from partwise.perception.images import shrink

ENOUGH = 600
PATIENCE = 10
"""Transitions that are searched for each cut-out that is wanted, at most."""

MIN_AREA = 4
TOUCHING = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Cutout:
    """One whole object, as it was seen standing alone."""

    colours: np.ndarray
    """[h,w,3] float32, 0 to 255, with the background taken out of blurred edges."""
    opacity: np.ndarray
    """[h,w] float32."""
    corner: tuple[int, int]
    """The row and column in the frame of its top-left pixel."""

    @cached_property
    def mask(self) -> np.ndarray:
        return self.opacity >= 0.5

    @cached_property
    def centre(self) -> np.ndarray:
        """x, y within the cut-out."""
        return np.array(ndimage.center_of_mass(self.opacity))[::-1]


@dataclass(frozen=True)
class _Piece:
    """A connected part of the foreground."""

    pixels: tuple[np.ndarray, np.ndarray]
    centre: np.ndarray
    colour: np.ndarray
    changed: float
    """The share of its pixels that differ between the two frames."""

    @property
    def area(self) -> int:
        return len(self.pixels[0])


def find_cutouts(
    clips: Sequence[np.ndarray], background: Background, rng: np.random.Generator, enough: int = ENOUGH
) -> list[Cutout]:
    """Search random transitions of clips [T,H,W,3] until there are enough."""
    ends = np.cumsum([len(clip) - 1 for clip in clips])
    cutouts: list[Cutout] = []
    for transition in rng.choice(ends[-1], min(ends[-1], PATIENCE * enough), replace=False):
        index = int(np.searchsorted(ends, transition, side="right"))
        start = transition - ends[index] + len(clips[index]) - 1
        before, after = (shrink(frame, background.image.shape[:2]) for frame in clips[index][start : start + 2])
        cutouts += _movers(before, after, background)
        if len(cutouts) >= enough:
            break
    return cutouts


def _movers(before: np.ndarray, after: np.ndarray, background: Background) -> Iterator[Cutout]:
    changed = background.differ(before, after)
    if changed.sum() < MIN_AREA:
        return
    arrivals = _changed_pieces(after, changed, background)
    for piece in _changed_pieces(before, changed, background):
        for arrival in arrivals:
            if _is_same_thing(piece, arrival, before, after, background):
                yield _cut(piece, before, background)
                yield _cut(arrival, after, background)
                break


def _changed_pieces(frame: np.ndarray, changed: np.ndarray, background: Background) -> list[_Piece]:
    labels, _ = ndimage.label(background.foreground(frame), TOUCHING)
    pieces = []
    for label in np.unique(labels[changed & (labels > 0)]):
        rows, columns = pixels = np.nonzero(labels == label)
        if MIN_AREA <= len(rows) <= labels.size // 3:
            centre = np.array([rows.mean(), columns.mean()])
            pieces.append(_Piece((rows, columns), centre, frame[pixels].mean(0), float(changed[pixels].mean())))
    return pieces


def _is_same_thing(piece: _Piece, arrival: _Piece, before: np.ndarray, after: np.ndarray, scene: Background) -> bool:
    """Touching objects of which only one moves fail here: they neither change all over nor shift rigidly."""
    shift = np.rint(arrival.centre - piece.centre).astype(int)
    similar = abs(np.log(piece.area / arrival.area)) < 0.25 and not scene.differ(piece.colour, arrival.colour)
    if not similar or not shift.any():
        return False
    if min(piece.changed, arrival.changed) > 0.85:
        return True
    rows, columns = (
        (at + by).clip(0, side - 1) for at, by, side in zip(piece.pixels, shift, after.shape, strict=False)
    )
    # Shifting must explain the next frame far better than standing still does.
    unexplained = np.abs(before[piece.pixels].astype(np.float32) - after[rows, columns]).mean()
    if_still = np.abs(before[piece.pixels].astype(np.float32) - after[piece.pixels]).mean()
    return bool(unexplained - scene.noise < 0.35 * (if_still - scene.noise))


def _cut(piece: _Piece, frame: np.ndarray, background: Background) -> Cutout:
    (top, bottom), (left, right) = ((int(at.min()), int(at.max()) + 1) for at in piece.pixels)
    inside = np.zeros((bottom - top, right - left), bool)
    inside[piece.pixels[0] - top, piece.pixels[1] - left] = True
    behind = background.image[top:bottom, left:right]
    seen = frame[top:bottom, left:right] - behind
    opacity = inside.astype(np.float32)
    if (core := ndimage.binary_erosion(inside)).any():
        # A blurred edge is a blend of the background and the nearest inner colour.
        nearest = tuple(ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True))
        solid = frame[top:bottom, left:right][nearest] - behind
        blend = (seen * solid).sum(-1) / (solid * solid).sum(-1).clip(1)
        off_line = np.abs(seen - blend[..., None] * solid).max(-1) > background.threshold
        opacity *= np.where(off_line | (blend > 0.9) | (blend <= 0), 1, blend)
    return Cutout(behind + seen / opacity.clip(0.05)[..., None], opacity, (top, left))
