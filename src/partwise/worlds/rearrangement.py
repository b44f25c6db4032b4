"""What the rearrangement worlds (Chang et al., ICLR 2023) share: the pick-and-move action, goals and their scoring."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import gymnasium
import numpy as np

from partwise.core.errors import SettingsError, unknown
from partwise.core.settings import require_number
from partwise.worlds.precedence import fewest_picks

SIDE, MAX_OBJECTS = 64, 8
GOALS = ("complete", "partial")
BUDGET_FACTOR = 4
BLIND_PICKS = 0.1
"""The share of random play that picks anywhere, and so mostly misses."""


@dataclass(frozen=True, eq=False)
class Layout:
    """K objects somewhere: all that a frame shows."""

    ids: np.ndarray
    """[K]: which of the world's bodies each is."""
    colours: np.ndarray
    """[K,3], 0 to 1."""
    turns: np.ndarray
    """[K,4] quaternions."""
    places: np.ndarray
    """[K,D] in the world's units."""

    def only(self, kept: np.ndarray) -> Layout:
        return Layout(self.ids[kept], self.colours[kept], self.turns[kept], self.places[kept])


@dataclass(frozen=True, eq=False)
class RearrangementState:
    """Everything that decides what happens next."""

    layout: Layout
    goal: np.ndarray
    """[K,D]: each object's wanted place; NaN for one that may end anywhere."""
    steps: int = 0
    budget: int = BUDGET_FACTOR * MAX_OBJECTS
    unmet_at_start: int = 1


class Rearrangement(gymnasium.Env[np.ndarray, np.ndarray], ABC):
    """An action is a pick point and a displacement. The object at that point, if any, goes to their sum.

    Both are scaled so that -1 to 1 covers `workspace`: all of its points, and all moves between two of them.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012
    scoring_kwargs: ClassVar = {"truth": True}
    hardest_kwargs: ClassVar = {"objects": MAX_OBJECTS, "hard": True}
    workspace: ClassVar[np.ndarray]
    """[2,D]: its least and its greatest corner."""
    standing_room: ClassVar[np.ndarray]
    """[2,D]: likewise for objects' centres. A drop beyond it ends at its edge."""
    pick_tolerance: ClassVar[float]
    goal_tolerance: ClassVar[float]
    spacing: ClassVar[float]
    """Objects that are this far apart never touch."""

    def __init__(
        self,
        objects: int = 4,
        goal: str = "complete",
        hard: bool = False,
        truth: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.objects = require_number("objects", objects)
        if self.objects > MAX_OBJECTS:
            raise SettingsError(f"a scene has room for 1 to {MAX_OBJECTS} objects, not {objects}")
        if goal not in GOALS:
            raise unknown("goal", str(goal), GOALS)
        if hard not in (True, False):
            raise SettingsError(f"hard must be True or False, not {hard!r}")
        self.partial, self.hard, self.gives_truth, self.render_mode = goal == "partial", hard, truth, render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.action_space = gymnasium.spaces.Box(-1, 1, (self.workspace.size,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        fewer = self.partial and self.objects > 1
        constrained = int(self.np_random.integers((self.objects + 1) // 2, self.objects)) if fewer else self.objects
        places, wanted = self._task(constrained)
        goal = np.concatenate([wanted, np.full_like(places[constrained:], np.nan)])
        self._state = RearrangementState(self._cast(places), goal)
        budget = BUDGET_FACTOR * self.shortest_plan_length()
        self._state = replace(self._state, budget=budget, unmet_at_start=int(self._unmet().sum()))
        self._frame = self.draw(self._state.layout)
        return self.render(), {"goal": self.goal_frame(), **self._info()}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        action = np.asarray(action, float)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise SettingsError(f"an action is {self.workspace.size} numbers from -1 to 1, not {action.tolist()}")
        (least, greatest), (pick, displacement) = self.workspace, action.clip(-1, 1).reshape(2, -1)
        point = least + (pick + 1) / 2 * (greatest - least)
        layout, drop = self._state.layout, (point + displacement * (greatest - least)).clip(*self.standing_room)
        misses = self._distance(layout.places - point)
        if misses.min() <= self.pick_tolerance and (moved := self._move(layout, int(misses.argmin()), drop)):
            layout, self._frame = moved, self.draw(moved)
        self._state = replace(self._state, layout=layout, steps=self._state.steps + 1)
        info = self._info()
        done = info["is_success"]
        return self.render(), float(done), done, not done and self._state.steps >= self._state.budget, info

    def render(self) -> Any:
        return self._frame.copy()

    def goal_frame(self) -> np.ndarray:
        """The objects that have a goal place, standing there."""
        state = self._state
        return self.draw(replace(state.layout, places=state.goal).only(np.isfinite(state.goal[:, 0])))

    def get_state(self) -> RearrangementState:
        return self._state

    def set_state(self, state: RearrangementState) -> None:
        self._state, self._frame = state, self.draw(state.layout)

    def action_for(self, pick: np.ndarray, drop: np.ndarray) -> np.ndarray:
        """The action between two points [D] in the world's units."""
        least, greatest = self.workspace
        scaled = np.concatenate([2 * (pick - least) / (greatest - least) - 1, (drop - pick) / (greatest - least)])
        return scaled.clip(-1, 1).astype(np.float32)

    def random_play(self, rng: np.random.Generator) -> np.ndarray:
        """The collection policy: pick at a random object, now and then a little too far off, and drop it anywhere."""
        places = self._state.layout.places
        picked = int(rng.integers(len(places)))
        near = places[picked] + rng.normal(0, 0.4 * self.pick_tolerance, places.shape[1])
        pick = rng.uniform(*self.workspace) if rng.random() < BLIND_PICKS else near
        return self.action_for(pick, self._random_drop(picked, rng))

    def shortest_plan_length(self) -> int:
        """For scoring: the fewest moves that reach the goal from here."""
        places, goal = self._state.layout.places, self._state.goal
        in_the_way = self._distance(places[:, None] - goal) < 0.8 * self.spacing
        on_top, built_on = (self._rests_on(it[:, None] - it) for it in (places, goal))
        return fewest_picks(self._unmet(), np.isfinite(goal[:, 0]), on_top, in_the_way, built_on)

    @abstractmethod
    def draw(self, layout: Layout) -> np.ndarray:
        """The frame [H,W,3] of any layout."""

    @abstractmethod
    def _sight(self, layout: Layout) -> dict[str, np.ndarray]:
        """The truth about its frame: "position" [K,2] and "masks" [K,H,W]."""

    @abstractmethod
    def _cast(self, places: np.ndarray) -> Layout:
        """Random objects at places [K,D]."""

    @abstractmethod
    def _move(self, layout: Layout, picked: int, drop: np.ndarray) -> Layout | None:
        """What comes of dropping one object at a point; None if it stays where it was."""

    def _task(self, constrained: int) -> tuple[np.ndarray, np.ndarray]:
        """Starting places [K,D], and goal places for the first `constrained` objects."""
        if self.hard and self.objects > 1:
            places = self._free_places(self.objects)
            return places, places[derangement(self.objects, self.np_random)[:constrained]]
        misplaced = self._misplaced(constrained)
        places, elsewhere = np.split(self._free_places(self.objects + misplaced), [self.objects])
        return places, np.concatenate([elsewhere, places[misplaced:constrained]])

    def _misplaced(self, constrained: int) -> int:
        """How many objects start away from their goal places."""
        return constrained

    def _free_places(self, count: int, taken: np.ndarray | None = None) -> np.ndarray:
        """[count,D]: random places that are clear of each other and of those `taken`."""
        while True:
            candidates, chosen = self._random_places(40 * count, self.np_random), list[np.ndarray]()
            for place in () if taken is None else taken:
                candidates = candidates[self._distance(candidates - place) >= self.spacing]
            while len(candidates) and len(chosen) < count:
                chosen.append(candidates[0])
                candidates = candidates[self._distance(candidates - candidates[0]) >= self.spacing]
            if len(chosen) == count:
                return np.array(chosen)

    def _random_places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        least, greatest = self.standing_room
        return rng.uniform(least, greatest, (count, len(least)))

    def _random_drop(self, picked: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(*self.standing_room)

    def _distance(self, offsets: np.ndarray) -> np.ndarray:
        """[...,D] -> [...], in the measure that the tolerances and the spacing use."""
        return np.abs(offsets).max(-1)

    def _rests_on(self, offsets: np.ndarray) -> np.ndarray:
        """One object's place minus another's [...,D] -> [...]: whether it is somewhere on top of that one."""
        return np.zeros(offsets.shape[:-1], bool)

    def _unmet(self) -> np.ndarray:
        return self._distance(self._state.layout.places - self._state.goal) > self.goal_tolerance

    def _info(self) -> dict[str, Any]:
        unmet, layout = int(self._unmet().sum()), self._state.layout
        info: dict[str, Any] = {"is_success": unmet == 0, "progress": 1 - unmet / self._state.unmet_at_start}
        if self.gives_truth:
            info["truth"] = self._sight(layout) | {"ids": layout.ids.copy(), "state": layout.places.copy()}
        return info


def derangement(count: int, rng: np.random.Generator) -> np.ndarray:
    """A random order of two or more that leaves nothing in its place: swaps and cycles."""
    while ((order := rng.permutation(count)) == np.arange(count)).any():
        pass
    return order


def random_colours(count: int, ground: np.ndarray, apart: float, rng: np.random.Generator) -> np.ndarray:
    """[count,3]: uniform in RGB, but visible on the `ground` and at least `apart` from each other."""
    colours = list[np.ndarray]()
    while len(colours) < count:
        colour = rng.random(3)
        if np.linalg.norm(colour - ground) > 0.3 and all(np.linalg.norm(colour - it) > apart for it in colours):
            colours.append(colour)
    return np.array(colours)


def upright(count: int) -> np.ndarray:
    """[count,4]: no turn at all."""
    return np.tile([1.0, 0, 0, 0], (count, 1))
