"""The Object Library (Zhao et al., ICML 2022): a few objects from a larger library, pushed about a grid."""

from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np

from partwise.core.errors import SettingsError, unknown
from partwise.core.settings import require_number
from partwise.worlds import library
from partwise.worlds.grid import GRID, MOVES, Cells, fewest_moves, moved
from partwise.worlds.library import CELL, SILHOUETTES

STEP_BUDGET = 60
MAX_LIBRARY, MAX_OBJECTS = 100, 20
VERBS = len(MOVES)


@dataclass(frozen=True)
class LibraryState:
    """Everything that decides what happens next. Cells are (row, column), one for each id."""

    ids: tuple[int, ...]
    cells: Cells
    goal: Cells
    steps: int = 0
    unmet_at_start: int = 1


class ObjectLibrary(gymnasium.Env[np.ndarray, Any]):
    """Action 4 × id + verb moves that object one cell, unless the cell is taken or off the grid.

    The task is to bring every object to its cell in `info["goal"]`. `scene` fixes one scene of the split.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    scoring_kwargs: ClassVar = {"split": "test", "truth": True}
    shapes: tuple[str, ...]

    def __init__(
        self,
        library_size: int = 20,
        objects: int = 5,
        split: str = "train",
        scene: int | None = None,
        truth: bool = False,
        render_mode: str | None = None,
    ) -> None:
        library_size, objects = require_number("library_size", library_size), require_number("objects", objects)
        if library_size > MAX_LIBRARY or objects > min(library_size, MAX_OBJECTS):
            raise SettingsError(
                f"cannot show {objects} objects from a library of {library_size}: a library has at most {MAX_LIBRARY}, "
                f"and a scene at most {MAX_OBJECTS} of them"
            )
        splits = library.scenes(library_size, objects)
        if split not in splits:
            raise unknown("split", str(split), splits)
        if scene is not None and require_number("scene", scene, least=0) >= len(splits[split]):
            raise SettingsError(f"there is no scene {scene}: the {split} split has {len(splits[split])}, from 0")
        self.scenes = splits[split] if scene is None else [splits[split][scene]]
        self.library_size, self.gives_truth, self.render_mode = library_size, truth, render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (GRID * CELL, GRID * CELL, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(VERBS * library_size)
        self._silhouettes = np.stack([SILHOUETTES[self.shapes[i % len(self.shapes)]] for i in range(library_size)])
        self._sprites = self._silhouettes[..., None] * library.colours(library_size)[:, None, None]
        self._centres = np.stack([np.argwhere(mask).mean(axis=0) for mask in self._silhouettes])

    def turn(self, object_id: int) -> int:
        """Quarter turns from the direction in which an object moves to the verb that moves it so."""
        return 0

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        ids = self.scenes[self.np_random.integers(len(self.scenes))]
        cells = goal = self._random_cells(len(ids))
        while goal == cells:
            goal = self._random_cells(len(ids))
        self._state = LibraryState(ids, cells, goal, 0, _unmet(cells, goal))
        return self.render(), {"goal": self.draw(ids, goal), **self._info()}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        object_id, verb = divmod(int(action), VERBS)
        if not 0 <= object_id < self.library_size:
            raise SettingsError(f"action {action} is outside {self.action_space}")
        state, cells = self._state, self._state.cells
        if object_id in state.ids:
            cells = moved(cells, state.ids.index(object_id), (verb - self.turn(object_id)) % VERBS)
        self._state = LibraryState(state.ids, cells, state.goal, state.steps + 1, state.unmet_at_start)
        done = cells == state.goal
        return self.render(), float(done), done, not done and self._state.steps >= STEP_BUDGET, self._info()

    def render(self) -> Any:
        return self.draw(self._state.ids, self._state.cells)

    def draw(self, ids: tuple[int, ...], cells: Cells) -> np.ndarray:
        """The frame [H,W,3] of any arrangement."""
        frame = np.zeros((GRID * CELL, GRID * CELL, 3), np.uint8)
        for object_id, cell in zip(ids, cells, strict=True):
            frame[_pixels(cell)] = self._sprites[object_id]
        return frame

    def get_state(self) -> LibraryState:
        return self._state

    def set_state(self, state: LibraryState) -> None:
        self._state = state

    def random_play(self, rng: np.random.Generator) -> int:
        """The collection policy: any verb on any object in the scene, blocked moves included."""
        slot, verb = divmod(int(rng.integers(VERBS * len(self._state.ids))), VERBS)
        return VERBS * self._state.ids[slot] + verb

    def shortest_plan_length(self) -> int:
        """For scoring: the fewest actions that reach the goal from here."""
        return fewest_moves(self._state.cells, self._state.goal)

    def replacement_case(self, rng: np.random.Generator) -> list[tuple[np.ndarray, int, np.ndarray]]:
        """For scoring: one random move from here, with this scene's objects and with others in their places.

        Each of the two is (frame, action, outcomes [O,H,W,3]): the frames that any action could lead to, the true
        one first.
        """
        ids, cells = self._state.ids, self._state.cells
        slot, direction = divmod(int(rng.integers(VERBS * len(ids))), VERBS)
        others = tuple(rng.choice(self.library_size, len(ids), replace=False).tolist())
        possible = [moved(cells, k, way) for k in range(len(ids)) for way in range(VERBS)]
        outcomes = dict.fromkeys([moved(cells, slot, direction), *possible])
        return [
            (
                self.draw(cast, cells),
                VERBS * cast[slot] + (direction + self.turn(cast[slot])) % VERBS,
                np.stack([self.draw(cast, outcome) for outcome in outcomes]),
            )
            for cast in (ids, others)
        ]

    def _random_cells(self, count: int) -> Cells:
        return tuple(divmod(cell, GRID) for cell in self.np_random.permutation(GRID * GRID)[:count].tolist())

    def _info(self) -> dict[str, Any]:
        state = self._state
        unmet = _unmet(state.cells, state.goal)
        info: dict[str, Any] = {"is_success": unmet == 0, "progress": 1 - unmet / state.unmet_at_start}
        if self.gives_truth:
            ids, cells = np.array(state.ids), np.array(state.cells)
            masks = np.zeros((len(ids), GRID * CELL, GRID * CELL), bool)
            for mask, object_id, cell in zip(masks, state.ids, state.cells, strict=True):
                mask[_pixels(cell)] = self._silhouettes[object_id]
            position = (cells * CELL + self._centres[ids])[:, ::-1].astype(np.float32)
            info["truth"] = {"position": position, "masks": masks, "ids": ids, "state": cells, "cells": cells.copy()}
        return info


class Shapes(ObjectLibrary):
    """The verbs are north, east, south and west."""

    shapes = ("disc", "up", "square", "left", "pentagon", "down", "right")


class RushHour(ObjectLibrary):
    """Every object is an arrowhead, and the verbs are its own forward, right, back and left."""

    shapes = ("up", "left", "down", "right")

    def turn(self, object_id: int) -> int:
        return object_id % VERBS


def _pixels(cell: tuple[int, int]) -> tuple[slice, slice]:
    top, left = cell[0] * CELL, cell[1] * CELL
    return slice(top, top + CELL), slice(left, left + CELL)


def _unmet(cells: Cells, goal: Cells) -> int:
    return sum(cell != wanted for cell, wanted in zip(cells, goal, strict=True))
