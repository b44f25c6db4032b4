"""Find a game's sprites: patches of one colour that move, appear or vanish in one piece.

That tells them apart even where they touch without a seam, or share a colour.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from partwise.core.compiled import compiled, tight
from partwise.core.scenes import BACKGROUND, stack_shapes
from partwise.perception.palette import MOST_COLOURS

MOST_SHAPES, LARGEST_SIDE, FASTEST, MOST_THINGS = 24, 48, 4, 400
MOST_CHANGE, MOST_PATCHES = 0.25, 100
"""A step that changes a greater share of the cells, or more patches of a colour, is a cut or noise."""

LEAST_SHARE, LEAST_COUNT = 0.03, 2
"""Of the commonest sighting in its colour. Rarer shapes are two sprites that touched."""

TOUCHING = np.ones((3, 3), bool)

Mask = tuple[tuple[bool, ...], ...]


@dataclass(frozen=True)
class Sprites:
    shapes: list[Mask] = field(default_factory=list)
    kinds: list[tuple[int, int]] = field(default_factory=list)
    """The shapes and colours that go together."""
    speed: int = 1
    """The most cells that anything moves along an axis in one step."""

    @cached_property
    def masks(self) -> tuple[np.ndarray, np.ndarray]:
        return stack_shapes([np.array(shape) for shape in self.shapes])

    @cached_property
    def _choices(self) -> tuple[np.ndarray, np.ndarray]:
        """The shapes from the largest down, and [C,S] which of them each colour is known to take."""
        known = np.zeros((MOST_COLOURS, len(self.shapes)), bool)
        for shape, colour in self.kinds:
            known[colour, shape] = True
        return np.argsort(-self.masks[0].sum((1, 2)), kind="stable"), known

    def split(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """cells [H,W] -> the scenery [H,W], and [K,4] the x, y, shape and colour of each sprite."""
        return _split(cells, *self.masks, *self._choices)


class Sightings:
    """Counts of what has been seen to change in one piece."""

    def __init__(self) -> None:
        self.counts, self.speeds = Counter[tuple[int, Mask]](), Counter[int]()

    def watch(self, steps: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Pairs of consecutive cells [H,W]."""
        for before, after in steps:
            if (changed := before != after).mean() <= MOST_CHANGE:
                for colour in {*before[changed].tolist(), *after[changed].tolist()} - {BACKGROUND}:
                    self._watch_colour(colour, before == colour, after == colour)

    def _watch_colour(self, colour: int, before: np.ndarray, after: np.ndarray) -> None:
        lost, gained = before & ~after, after & ~before
        if not (lost.any() and gained.any()):
            self.counts.update((colour, mask) for mask, _ in _patches(lost | gained, lost | gained))
            return
        arrived = list(_patches(after, gained))
        for mask, corner in _patches(before, lost):
            moves = [max(abs(corner[0] - to[0]), abs(corner[1] - to[1])) for same, to in arrived if same == mask]
            if min(moves, default=np.inf) <= FASTEST:
                self.counts[colour, mask] += 1
                self.speeds[min(moves)] += 1

    def sprites(self) -> Sprites:
        commonest, kept = dict[int, int](), []
        for (colour, mask), count in self.counts.most_common():
            if count >= max(LEAST_SHARE * commonest.setdefault(colour, count), LEAST_COUNT):
                kept.append((mask, colour))
        shapes = sorted(list(dict.fromkeys(mask for mask, _ in kept))[:MOST_SHAPES])
        usual = [speed for speed, count in self.speeds.items() if count >= LEAST_SHARE * self.speeds.total()]
        kinds = sorted((shapes.index(mask), colour) for mask, colour in kept if mask in shapes)
        return Sprites(shapes, kinds, max([1, *usual]))


def _patches(covered: np.ndarray, changed: np.ndarray) -> Iterator[tuple[Mask, tuple[int, int]]]:
    """The connected parts of `covered` that hold a `changed` cell, each with its top-left corner."""
    labels, _ = ndimage.label(covered, TOUCHING)
    if len(wanted := set(labels[changed].tolist())) <= MOST_PATCHES:
        boxes = ndimage.find_objects(labels)
        for label in wanted:
            down, across = boxes[label - 1]
            if max((mask := labels[down, across] == label).shape) <= LARGEST_SIDE:
                yield tuple(map(tuple, mask.tolist())), (across.start, down.start)


@tight
def _fits(cells: np.ndarray, mask: np.ndarray, width: int, height: int, x: int, y: int, colour: int) -> bool:
    if x < 0 or x + width > cells.shape[1] or y + height > cells.shape[0]:
        return False
    for down in range(height):
        for across in range(width):
            if mask[down, across] and cells[y + down, x + across] != colour:
                return False
    return True


@compiled
def _split(
    cells: np.ndarray, masks: np.ndarray, sizes: np.ndarray, order: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut sprites out from the top left on. A colour with no shape of its own takes any, if they cover all of it."""
    left, found, count = cells.copy(), np.empty((MOST_THINGS, 4), np.int32), 0
    has_shapes, is_scenery = known.sum(1) > 0, np.zeros(len(known), np.bool_)
    fills = [mask.sum() for mask in masks]
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            colour = left[y, x]
            if colour == BACKGROUND or is_scenery[colour]:
                continue
            for shape in order:
                mask, width, height = masks[shape], sizes[shape, 0], sizes[shape, 1]
                start, allowed = x - mask[0].argmax(), known[colour, shape] if has_shapes[colour] else fills[shape] > 1
                if allowed and count < MOST_THINGS and _fits(left, mask, width, height, start, y, colour):
                    found[count], count = (np.int64(start), np.int64(y), np.int64(shape), np.int64(colour)), count + 1
                    for down in range(height):
                        for across in range(width):
                            left[y + down, start + across] *= not mask[down, across]
                    break
            is_scenery[colour] = left[y, x] == colour and not has_shapes[colour]
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            left[y, x] = cells[y, x] if is_scenery[cells[y, x]] else left[y, x]
    return left, found[:count][~is_scenery[found[:count, 3]]]
