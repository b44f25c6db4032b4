"""A game on a grid: collect the coins, keep out of the pits, and push boxes out of the way."""

from collections import deque
from typing import Any, ClassVar

import gymnasium
import numpy as np

from partwise.core.errors import SettingsError
from partwise.core.settings import require_number
from partwise.worlds.boxes import paint, truth_of

CELL, SMALLEST, LARGEST, STEPS_A_COIN = 4, 6, 32, 10
FLOOR, WALL, PIT, COIN, BOX, WORKER = range(6)
COLOURS = np.array(
    [(235, 232, 222), (70, 74, 84), (215, 50, 50), (240, 190, 20), (150, 100, 55), (40, 110, 220)], np.uint8
)
SHARES = {WALL: 0.08, PIT: 0.08, COIN: 0.1, BOX: 0.14}
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))


class Warehouse(gymnasium.Env):
    """Actions: 0 up, 1 right, 2 down, 3 left. A coin pays 1. A pit costs 1 and ends the game, as the last coin does.

    A box moves when it is pushed towards bare floor. `size` counts cells along a side, the outer wall included.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 6}  # type: ignore[misc]
    transfer_kwargs = ({"size": 14},)

    def __init__(self, size: int = 8, truth: bool = False, render_mode: str | None = "rgb_array") -> None:
        self.size, self.truth, self.render_mode = require_number("size", size, least=SMALLEST), truth, render_mode
        if size > LARGEST:
            raise SettingsError(f"size must be at most {LARGEST}, not {size}")
        self.counts = {kind: round(share * (size - 2) ** 2) for kind, share in SHARES.items()} | {WORKER: 1}
        self.best_score = self.counts[COIN]
        self.observation_space = gymnasium.spaces.Box(0, 255, (size * CELL, size * CELL, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Every coin can be had in time."""
        super().reset(seed=seed)
        kinds = np.repeat(list(self.counts), list(self.counts.values()))
        while True:
            inside = self.np_random.permutation(np.r_[kinds, [FLOOR] * ((self.size - 2) ** 2 - len(kinds))])
            cells = np.pad(inside.reshape(self.size - 2, -1), 1, constant_values=WALL)
            if _steps_to_clear(cells) <= STEPS_A_COIN * self.best_score:
                self.lay_out(cells)
                return self._observe()

    def lay_out(self, cells: np.ndarray) -> None:
        """Start from cells [size,size], each from FLOOR to WORKER."""
        things = [(kind, x, y, 1) for kind in (WORKER, BOX, COIN) for y, x in np.argwhere(cells == kind)]
        self.set_state({"ground": np.where(cells >= COIN, FLOOR, cells), "things": np.array(things), "steps": 0})

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if action not in range(len(MOVES)):
            raise SettingsError(f"the warehouse's actions are 0 to 3, not {action!r}")
        worker, move, reward = self.things[0], np.array(MOVES[int(action)]), 0.0
        kind, thing = self._at(worker[1:3] + move)
        if kind == BOX and self._at(worker[1:3] + 2 * move)[0] == FLOOR:
            thing[1:3], kind = thing[1:3] + move, FLOOR
        elif kind == COIN:
            thing[3], kind, reward = 0, FLOOR, 1.0
        elif kind == PIT:
            worker[3], reward = 0, -1.0
        worker[1:3] += move * (kind == FLOOR)
        self.steps += 1
        over = not (worker[3] and self.things[self.things[:, 0] == COIN, 3].any())
        frame, info = self._observe()
        return frame, reward, over, self.steps >= STEPS_A_COIN * self.best_score and not over, info

    def render(self) -> Any:
        return self._observe()[0]

    def get_state(self) -> dict[str, Any]:
        """`things` [K,4] are the kind, x, y and presence of the worker, the boxes and the coins."""
        return {"ground": self.ground.copy(), "things": self.things.copy(), "steps": self.steps}

    def set_state(self, state: dict[str, Any]) -> None:
        self.ground, self.things, self.steps = state["ground"].copy(), state["things"].copy(), state["steps"]

    def _at(self, cell: np.ndarray) -> tuple[int, Any]:
        there = np.flatnonzero((self.things[:, 1:] == (*cell, 1)).all(1))
        return (
            (self.things[there[0], 0], self.things[there[0]]) if len(there) else (self.ground[cell[1], cell[0]], None)
        )

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        things, backdrop = self.things, COLOURS[self.ground].repeat(CELL, 0).repeat(CELL, 1)
        extent = np.tile([CELL, CELL, 0, 0], (len(things), 1))
        boxes = np.c_[things[:, 3], CELL * things[:, 1:3], extent, COLOURS[things[:, 0]]]
        info = {"truth": truth_of(boxes, np.arange(len(boxes)), backdrop.shape[:2])} if self.truth else {}
        return paint(backdrop, boxes), info


def _steps_to_clear(cells: np.ndarray) -> float:
    """By always going for the nearest coin; infinite if that gets stuck."""
    kinds = {kind: frozenset(complex(x, y) for y, x in np.argwhere(cells == kind)) for kind in range(WALL, WORKER + 1)}
    barred, coins, (worker,) = kinds[WALL] | kinds[PIT], set(kinds[COIN]), kinds[WORKER]
    queue, seen = deque([(worker, kinds[BOX], 0)]), {worker}
    while queue:
        worker, boxes, steps = queue.popleft()
        if worker in coins:
            coins.remove(worker)
            queue, seen = deque(), {worker}
        if not coins:
            return steps
        for move in (complex(*move) for move in MOVES):
            to, beyond = worker + move, worker + 2 * move
            stuck = to in boxes and (beyond in barred or beyond in coins or beyond in boxes)
            if not (stuck or to in barred or to in seen):
                seen.add(to)
                queue.append((to, boxes - {to} | {beyond} if to in boxes else boxes, steps + 1))
    return np.inf
