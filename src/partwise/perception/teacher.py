"""The motion teacher: objects that motion cut out, recombined into new scenes whose masks are therefore known.

It uses no labels, and teaches any network that should find objects in one still frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partwise.core.errors import DataError
from partwise.core.progress import say
from partwise.perception.background import MAX_SIDE, Background, estimate_background
from partwise.perception.cutouts import ENOUGH, Cutout, find_cutouts
from partwise.perception.images import Size, scaled, shrink
from partwise.perception.variety import painted, random_pattern, stretched

OBJECT_SIDE = 11
"""Frames are shrunk until a typical object is about this wide: it keeps its shape, and small networks see it whole."""

SCENE_SIDE = 52
"""Lessons are crops of at most this size, so that their cost does not grow with the frame."""

MOST_OBJECTS = 8
FEW_CUTOUTS = 40
PATTERNS, PATTERNED = 600, 0.6
"""Of a varied teacher: how many backgrounds it makes up, and the share of its lessons that stand on them."""


@dataclass(frozen=True)
class Crowding:
    """How the objects of a lesson stand."""

    closest: float
    """The least distance between two centres, in the object's own widths."""
    piled: float = 0.0
    """The share that stand on top of the one before."""


OVERLAPPING, TOUCHING, APART, PILED = Crowding(0.35), Crowding(0.75), Crowding(1.0), Crowding(0.35, piled=0.4)


@dataclass(frozen=True)
class Scenes:
    images: np.ndarray
    """[B,h,w,3] uint8."""
    labels: np.ndarray
    """[B,h,w] int64: the object seen at each pixel, or -1."""
    centres: np.ndarray
    """[B,K,2] float32: x, y of each whole object, hidden parts included."""
    present: np.ndarray
    """[B,K] bool: whether enough of it shows to be found."""
    cover: np.ndarray
    """[B,h,w] float32: how much of each pixel shows objects."""


@dataclass(frozen=True)
class MotionTeacher:
    background: Background
    cutouts: Sequence[Cutout]
    patterns: Sequence[np.ndarray] = ()

    @staticmethod
    def study(clips: Sequence[np.ndarray], rng: np.random.Generator, cutouts: int = ENOUGH) -> MotionTeacher:
        """Learn from clips [T,H,W,3] uint8 of a fixed camera, keeping about as many `cutouts` as that."""
        frame_size = clips[0].shape[1:3]
        teacher = _study_at(clips, scaled(frame_size, MAX_SIDE / max(frame_size)), rng, cutouts)
        if teacher.object_side > 1.25 * OBJECT_SIDE:
            teacher = _study_at(clips, scaled(teacher.size, OBJECT_SIDE / teacher.object_side), rng, cutouts)
        caution = (
            "; that is few, so record more play if objects are missed" if len(teacher.cutouts) < FEW_CUTOUTS else ""
        )
        say(f"motion cut out {len(teacher.cutouts)} objects at {teacher.size[0]}×{teacher.size[1]} pixels{caution}")
        return teacher

    @property
    def size(self) -> Size:
        """The size that frames must be shrunk to, to look like the lessons."""
        return self.background.image.shape[:2]

    @property
    def object_side(self) -> float:
        """The side of a square with a typical object's area."""
        return float(np.median([cutout.opacity.sum() for cutout in self.cutouts]) ** 0.5)

    @property
    def reach(self) -> float:
        """Half the side of a square that holds nearly any object."""
        return float(np.quantile([max(cutout.mask.shape) for cutout in self.cutouts], 0.9)) / 2 + 1

    def crowding(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> Crowding:
        """For things that are lifted: PILED if they often hide each other in these clips, and APART if not.

        Overlaps that never happen would teach that one object with two lobes may be two objects.
        """
        ends = (clips[index][[0, -1]] for index in rng.integers(len(clips), size=200))
        areas = np.array([[self.background.foreground(shrink(it, self.size)).sum() for it in pair] for pair in ends])
        hidden = np.ptp(areas, axis=1) > 0.4 * np.median([cutout.opacity.astype(bool).sum() for cutout in self.cutouts])
        return PILED if hidden.mean() > 0.05 else APART

    def varied(self, rng: np.random.Generator) -> MotionTeacher:
        """A teacher that also shows objects of other proportions, and backgrounds that the recording never had."""
        others = [stretched(cutout, self.size, rng) for cutout in self.cutouts[::2]]
        patterns = [random_pattern(self.size, rng) for _ in range(PATTERNS)]
        return replace(self, cutouts=[*self.cutouts, *others], patterns=patterns)

    def scenes(self, count: int, rng: np.random.Generator, crowding: Crowding = OVERLAPPING) -> Scenes:
        drawn = (self._scene(rng, crowding) for _ in range(count))
        images, labels, centres, present, cover = map(np.stack, zip(*drawn, strict=True))
        if self.background.noise > 0.5:
            # The cut-outs still carry the noise that they were seen with.
            images += (labels < 0)[..., None] * self.background.noise * rng.standard_normal(images.shape, np.float32)
        return Scenes(images.round().clip(0, 255).astype(np.uint8), labels, centres, present, cover)

    def _scene(self, rng: np.random.Generator, crowding: Crowding) -> tuple[np.ndarray, ...]:
        image, labels, cover = self._backdrop(rng), np.full(self.size, -1), np.zeros(self.size, np.float32)
        centres, areas = np.zeros((MOST_OBJECTS, 2), np.float32), np.full(MOST_OBJECTS, np.inf)
        placed = self._arrange(rng, crowding)
        for label, (cutout, (top, left)) in enumerate(placed):
            box = slice(top, top + cutout.mask.shape[0]), slice(left, left + cutout.mask.shape[1])
            colours = cutout.colours[..., rng.permutation(3)] if rng.random() < 0.2 else cutout.colours
            image[box] += cutout.opacity[..., None] * (colours - image[box])
            cover[box] += cutout.opacity * (1 - cover[box])
            labels[box][cutout.mask] = label
            centres[label], areas[label] = cutout.centre + np.array([left, top]), cutout.mask.sum()
        # Crop around an object, so that lessons on large frames are not mostly empty.
        height, width = (min(side, SCENE_SIDE) for side in self.size)
        wanted = centres[rng.integers(len(placed))][::-1] - rng.uniform(0.2, 0.8, 2) * (height, width)
        top, left = wanted.clip(0, (self.size[0] - height, self.size[1] - width)).astype(int)
        image, labels, cover = (it[top : top + height, left : left + width] for it in (image, labels, cover))
        centres -= left, top
        visible = np.bincount(labels.ravel().astype(int) + 1, minlength=MOST_OBJECTS + 1)[1:]
        return image, labels, centres, visible >= 0.1 * areas, cover

    def _backdrop(self, rng: np.random.Generator) -> np.ndarray:
        if self.patterns and rng.random() < PATTERNED:
            return painted(self.patterns[int(rng.integers(len(self.patterns)))], rng)
        return self.background.image.copy()

    def _arrange(self, rng: np.random.Generator, crowding: Crowding) -> list[tuple[Cutout, tuple[int, int]]]:
        """Cut-outs and their corners, farthest first.

        Half of the scenes leave objects where they were seen, which reproduces the recording's own perspective and
        occlusions. The rest put them anywhere, mostly against each other.
        """
        as_seen, wanted = rng.random() < 0.5, rng.integers(2, MOST_OBJECTS + 1)
        placed: list[tuple[Cutout, tuple[int, int]]] = []
        spots, depths = list[complex](), list[float]()
        for index, nearby, across, down in zip(
            rng.integers(len(self.cutouts), size=3 * wanted).tolist(),
            *rng.random((3, 3 * wanted)).tolist(),
            strict=True,
        ):
            cutout = self.cutouts[index]
            (height, width), (top, left), centre = cutout.mask.shape, cutout.corner, complex(*cutout.centre)
            on_top = bool(spots) and nearby > 1 - crowding.piled
            if on_top or not as_seen:
                corner = complex(across * (self.size[1] - width + 1), down * (self.size[0] - height + 1))
                if on_top:
                    corner = spots[-1] - centre + complex(4 * (across - 0.5) ** 3 * width, -(0.3 + 0.4 * down) * height)
                elif spots and nearby < 0.6:
                    corner = spots[-1] - centre + (0.5 + 0.7 * down) * max(height, width) * 1j ** (4 * across)
                top = min(max(int(corner.imag), 0), self.size[0] - height)
                left = min(max(int(corner.real), 0), self.size[1] - width)
            spot = complex(left, top) + centre
            if all(abs(spot - other) > crowding.closest * min(height, width) for other in spots):
                placed.append((cutout, (top, left)))
                spots.append(spot)
                depths.append(depths[-1] if on_top else spot.imag)
            if len(placed) == wanted:
                break
        # Lower in the picture is nearer, in all but the few scenes that guard against a view where it is not.
        return placed if rng.random() < 0.15 else [placed[it] for it in np.argsort(depths, kind="stable")]


def _study_at(clips: Sequence[np.ndarray], size: Size, rng: np.random.Generator, enough: int) -> MotionTeacher:
    background = estimate_background(clips, size, rng)
    if not (cutouts := find_cutouts(clips, background, rng, enough)):
        raise DataError(
            "nothing moves as a separate piece against a fixed background, so motion shows no objects; "
            "record more play with a fixed camera, or learn without motion (preset 'published')"
        )
    return MotionTeacher(background, cutouts)
