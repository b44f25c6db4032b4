"""Follow sprites from frame to frame, which gives each an identity and a velocity."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from partwise.core.scenes import COLOUR, IDENTITY, SHAPE, VX, VY, Scene, X, Y
from partwise.perception.sprites import Sprites

IMPOSSIBLE = 1e6


class Tracker:
    """For one episode."""

    def __init__(self, sprites: Sprites) -> None:
        self.sprites, self.things, self.count = sprites, list[list[int]](), 0

    def see(self, cells: np.ndarray, given: Any = None) -> Scene:
        """The next frame's cells [H,W]."""
        scenery, found = self.sprites.split(cells)
        unclaimed, things, restless = dict.fromkeys(map(tuple, found.tolist())), [], []
        for thing in self.things:
            place = thing[X], thing[Y], thing[SHAPE], thing[COLOUR]
            if not (thing[VX] or thing[VY]) and place in unclaimed:
                del unclaimed[place]
                things.append(thing)
            else:
                restless.append(thing)
        places, newest = list(unclaimed), self.count
        pairs = self._pair(restless, places)
        for index, thing in enumerate(restless):
            if index in pairs:
                x, y, *_ = place = places[pairs[index]]
                del unclaimed[place]
                things.append([x, y, x - thing[X], y - thing[Y], *thing[SHAPE:]])
            elif self._is_hidden(thing, cells):
                things.append([thing[X] + thing[VX], thing[Y] + thing[VY], *thing[VX:]])
        things += [[x, y, 0, 0, shape, colour, newest + n] for n, (x, y, shape, colour) in enumerate(unclaimed)]
        self.things, self.count = sorted(things, key=lambda thing: thing[IDENTITY]), newest + len(unclaimed)
        return Scene(scenery, np.array(self.things, np.int32).reshape(-1, IDENTITY + 1), newest)

    def _pair(self, things: list[list[int]], places: list[tuple[int, ...]]) -> dict[int, int]:
        if not (things and places):
            return {}
        costs = np.array([[self._cost(thing, place) for place in places] for thing in things])
        return {
            old: new for old, new in zip(*linear_sum_assignment(costs), strict=True) if costs[old, new] < IMPOSSIBLE
        }

    def _cost(self, thing: list[int], place: tuple[int, ...]) -> float:
        """Going on as before is free, and a turn at the same speed costs less than any other change."""
        dx, dy, vx, vy = place[0] - thing[X], place[1] - thing[Y], thing[VX], thing[VY]
        if place[2:] != (thing[SHAPE], thing[COLOUR]) or max(abs(dx), abs(dy)) > self.sprites.speed:
            return IMPOSSIBLE
        change, of_speed = abs(dx - vx) + abs(dy - vy), abs(max(abs(dx), abs(dy)) - max(abs(vx), abs(vy)))
        return (change > 0) + of_speed + change / 10

    def _is_hidden(self, thing: list[int], cells: np.ndarray) -> bool:
        """Whether it may have gone on, unseen, in front of something of its own colour."""
        x, y, mask = thing[X] + thing[VX], thing[Y] + thing[VY], np.array(self.sprites.shapes[thing[SHAPE]])
        there = cells[max(y, 0) : y + mask.shape[0], max(x, 0) : x + mask.shape[1]]
        return bool(thing[VX] or thing[VY]) and there.shape == mask.shape and bool((there[mask] == thing[COLOUR]).all())
