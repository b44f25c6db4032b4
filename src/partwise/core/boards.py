"""A scene laid out so that compiled code can read what surrounds each thing. Learning and planning read it alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from partwise.core import scenes
from partwise.core.compiled import compiled, tight
from partwise.core.scenes import Scene, X, Y
from partwise.core.schemas import (
    ACTION,
    ALONG,
    COLOUR,
    COLUMN,
    INCOMING,
    MATTER,
    MISSING,
    NOTHING,
    OUTSIDE,
    OWN,
    ROW,
    SHAPE,
    SOMETHING,
    SPEED_X,
    SPEED_Y,
    VX,
    VY,
    Traits,
)

WIDTH, HEIGHT, PRESENT, LIVELY, MOMENTUM, STEERED, SOLITARY, MOBILE, AWAKE = range(scenes.IDENTITY + 1, 16)
"""The columns that a board adds to a scene's things."""

EMPTY, EDGE = -1, -2
"""What a look can find, besides a thing (its index) and scenery (EDGE minus its colour)."""

SCENERY = -1
"""The SHAPE of what is not a thing."""


class Board(NamedTuple):
    grid: np.ndarray
    """[H,W] int16: what a look finds in each cell, leaving out the things that can move."""
    things: np.ndarray
    """[K,16] int32. The first `movers` can move, and a steered one comes first of all."""
    masks: np.ndarray
    movers: int
    band: tuple[int, int]
    """The rows between which the other things lie."""


class Layouts:
    """Lays scenes out, knowing the shapes (as from `stack_shapes`) and which kinds of things move."""

    def __init__(self, masks: np.ndarray, sizes: np.ndarray, movers: Sequence[Traits]) -> None:
        self.masks, self.sizes, self.traits = masks, sizes, np.zeros((len(masks), 256, 5), np.int32)
        for shape, colour, *flags in movers:
            self.traits[shape, colour] = *flags, True

    def has(self, trait: int, shapes: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """[N] bool, for a trait from LIVELY to MOBILE."""
        return self.traits[shapes, colours, trait - LIVELY] > 0

    def board(self, scene: Scene) -> Board:
        grid, things, movers = _lay_out(scene.scenery, scene.things, self.masks, self.sizes, self.traits)
        tops, bottoms = things[movers:, Y].tolist(), (things[movers:, Y] + things[movers:, HEIGHT]).tolist()
        return Board(grid, things, self.masks, movers, (min(tops, default=0), max(bottoms, default=0)))


@compiled
def _lay_out(
    scenery: np.ndarray, seen: np.ndarray, masks: np.ndarray, sizes: np.ndarray, traits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    things, grid = np.ones((len(seen), AWAKE + 1), np.int32), np.empty(scenery.shape, np.int16)
    for index, thing in enumerate(things):
        for column in range(WIDTH):
            thing[column] = seen[index, column]
        thing[WIDTH], thing[HEIGHT] = sizes[thing[scenes.SHAPE], 0], sizes[thing[scenes.SHAPE], 1]
        for flag in range(traits.shape[2]):
            thing[LIVELY + flag] = traits[thing[scenes.SHAPE], thing[scenes.COLOUR], flag]
        thing[scenes.VX], thing[scenes.VY] = thing[scenes.VX] * thing[MOMENTUM], thing[scenes.VY] * thing[MOMENTUM]
    things, movers = (
        things[np.argsort(-things[:, STEERED] - things[:, MOBILE], kind="mergesort")],
        things[:, MOBILE].sum(),
    )
    for y, x in np.ndindex(scenery.shape):
        grid[y, x] = EMPTY if scenery[y, x] == scenes.BACKGROUND else EDGE - scenery[y, x]
    for index in range(movers, len(things)):
        thing = things[index]
        for down, across in np.ndindex(thing[HEIGHT], thing[WIDTH]):
            if masks[thing[scenes.SHAPE], down, across]:
                grid[thing[Y] + down, thing[X] + across] = index
    return grid, things, int(movers)


@tight
def within(things: np.ndarray, one: int, dx: int, dy: int, other: int, margin: int) -> bool:
    """Whether the box of `one`, moved by dx and dy and grown by the margin, meets that of `other`."""
    across, down = things[one, X] + dx - things[other, X], things[one, Y] + dy - things[other, Y]
    beside = -things[one, WIDTH] - margin < across < things[other, WIDTH] + margin
    return beside and -things[one, HEIGHT] - margin < down < things[other, HEIGHT] + margin


@tight
def _meets(board: Board, one: int, dx: int, dy: int, other: int) -> bool:
    things = board.things
    if one == other or not things[other, PRESENT] or not within(things, one, dx, dy, other, 0):
        return False
    mine, theirs = things[one, scenes.SHAPE], things[other, scenes.SHAPE]
    if things[one, SOLITARY] and mine == theirs and things[one, scenes.COLOUR] == things[other, scenes.COLOUR]:
        return False
    left, top = things[one, X] + dx - things[other, X], things[one, Y] + dy - things[other, Y]
    for y in range(max(top, 0), min(top + things[one, HEIGHT], things[other, HEIGHT])):
        for x in range(max(left, 0), min(left + things[one, WIDTH], things[other, WIDTH])):
            if board.masks[theirs, y, x] and board.masks[mine, y - top, x - left]:
                return True
    return False


@tight
def look(board: Board, index: int, place: int, dx: int, dy: int) -> tuple[int, int, int]:
    """What a thing finds at a place, and the offset at which it looked. What cannot move is found first."""
    things, grid = board.things, board.grid
    if place == OWN:
        return index, 0, 0
    if place == INCOMING:
        for other in range(board.movers):
            vx, vy = things[other, scenes.VX], things[other, scenes.VY]
            if (vx or vy) and things[other, PRESENT] and _meets(board, other, vx, vy, index):
                return other, -vx, -vy
        return EMPTY, 0, 0
    if place == ALONG:
        dx, dy = dx * things[index, scenes.VX], dy * things[index, scenes.VY]
    left, top, width, height = things[index, X] + dx, things[index, Y] + dy, things[index, WIDTH], things[index, HEIGHT]
    if left < 0 or top < 0 or left + width > grid.shape[1] or top + height > grid.shape[0]:
        return EDGE, dx, dy
    for down in range(height):
        for across in range(width):
            found = grid[top + down, left + across]
            gone = found == EMPTY if found < 0 else found == index or not things[found, PRESENT]
            if not gone and board.masks[things[index, scenes.SHAPE], down, across]:
                return found, dx, dy
    for other in range(board.movers):
        if _meets(board, index, dx, dy, other):
            return other, dx, dy
    return EMPTY, dx, dy


@tight
def attribute_of(things: np.ndarray, index: int, seen: tuple[int, int, int], attribute: int, action: int) -> int:
    """An attribute of what the thing at `index` has `seen`."""
    found, dx, dy = seen
    if attribute == ACTION:
        return action
    if attribute == MATTER:
        return NOTHING if found == EMPTY else OUTSIDE if found == EDGE else SOMETHING
    if found < EDGE and (attribute in (COLOUR, SHAPE)):
        return EDGE - found if attribute == COLOUR else SCENERY
    if found < 0:
        return MISSING
    if attribute in (COLOUR, SHAPE):
        return things[found, scenes.COLOUR if attribute == COLOUR else scenes.SHAPE]
    if attribute in (COLUMN, ROW):
        return (
            things[index, X] + dx - things[found, X]
            if attribute == COLUMN
            else things[index, Y] + dy - things[found, Y]
        )
    vx, vy = things[found, scenes.VX], things[found, scenes.VY]
    if attribute in (VX, VY):
        return vx if attribute == VX else vy
    return abs(vx) if attribute == SPEED_X else abs(vy) if attribute == SPEED_Y else max(abs(vx), abs(vy))


@tight
def wake(board: Board, reach: int) -> int:
    """Schemas are grounded only at the things that are lively or moving, and at those within reach of them.

    Sets AWAKE for as many of the first things as it returns; the others are not.
    """
    things, count, (top, bottom) = board.things, board.movers, board.band
    for mover in range(board.movers):
        if top - things[mover, HEIGHT] - reach < things[mover, Y] < bottom + reach:
            count = len(things)
    things[:count, AWAKE] = 0
    for mover in range(board.movers):
        if things[mover, PRESENT] and things[mover, LIVELY] | things[mover, scenes.VX] | things[mover, scenes.VY]:
            for index in range(count):
                if within(things, mover, 0, 0, index, reach):
                    things[index, AWAKE] = things[index, PRESENT]
    return count


@compiled
def read_awake(board: Board, features: np.ndarray, reach: int, action: int) -> tuple[np.ndarray, np.ndarray]:
    """The things [N] that are awake, and the values [N,F] of features [F,4] for each."""
    awake = np.flatnonzero(board.things[: wake(board, reach), AWAKE])
    values, seen = np.empty((len(awake), len(features)), np.int8), (0, 0, 0)
    for row, index in enumerate(awake):
        last = (-1, 0, 0)
        for column in range(len(features)):
            where = features[column, 0], features[column, 1], features[column, 2]
            if where != last:
                last, seen = where, look(board, index, *where)
            values[row, column] = attribute_of(board.things, index, seen, features[column, 3], action)
    return awake, values
