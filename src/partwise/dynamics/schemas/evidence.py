"""The table that schemas are learned from: a row for each thing that is awake before each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from partwise.core.boards import MOMENTUM, Layouts, read_awake
from partwise.core.scenes import IDENTITY
from partwise.core.schemas import (
    ACTION,
    ALONG,
    AT,
    COLOUR,
    COLUMN,
    INCOMING,
    MATTER,
    OWN,
    REWARD,
    ROW,
    SHAPE,
    SPEED,
    SPEED_X,
    SPEED_Y,
    VANISH,
    VX,
    VY,
    Condition,
    Effect,
    Feature,
)
from partwise.dynamics.schemas.tracks import Play


def features_within(reach: int) -> list[Feature]:
    motion, around = (VX, VY, SPEED_X, SPEED_Y, SPEED), range(-reach, reach + 1)
    places = [(ALONG, dx, dy) for dx, dy in product((1, 0, -1), repeat=2) if dx or dy]
    places += [(AT, dx, dy) for dx, dy in product(around, repeat=2)]
    own = [Feature(OWN, 0, 0, attribute) for attribute in (ACTION, COLOUR, *motion)]
    incoming = [Feature(INCOMING, 0, 0, attribute) for attribute in (MATTER, SHAPE, COLOUR, *motion)]
    return (
        own
        + incoming
        + [Feature(*at, attribute) for at in places for attribute in (MATTER, SHAPE, COLOUR, COLUMN, ROW)]
    )


@dataclass(frozen=True)
class Evidence:
    features: list[Feature]
    values: np.ndarray
    """[N,F] int8."""
    cases: np.ndarray
    """[N] records: the thing's `shape`, `vx` and `vy`; its move `dx`, `dy`; whether it `vanished`; the `step`."""
    rewards: np.ndarray
    """For each step."""
    unstated: int = 0
    """Changes that have no row."""

    @staticmethod
    def of(play: Play, layouts: Layouts, reach: int) -> Evidence:
        """Steps are left out where a velocity that matters is not known yet, or a hidden thing is lost track of."""
        features, seen, rows, values = features_within(reach), play.sightings, [], []
        table, firsts = np.array(features), np.searchsorted(seen["step"], range(len(play.actions)))
        for scene, action, first in zip(play.scenes, play.actions.tolist(), firsts.tolist(), strict=False):
            board = layouts.board(scene)
            awake, read = read_awake(board, table, reach, action)
            rows.append(first + np.searchsorted(scene.things[:, IDENTITY], board.things[awake, IDENTITY]))
            values.append(read)
        cases = seen[np.concatenate(rows)]
        momentum = layouts.has(MOMENTUM, cases["shape"], cases["colour"])
        cases["vx"], cases["vy"] = cases["vx"] * momentum, cases["vy"] * momentum
        read = np.concatenate(values)
        lost_track = cases["vanished"] & (read[:, features.index(Feature(AT, 0, 0, COLOUR))] == cases["colour"])
        known = ~np.isin(cases["step"], cases["step"][(cases["new"] & momentum) | lost_track])
        unstated = play.other_changes + int(_altered(seen).sum() - _altered(cases).sum())
        return Evidence(features, read[known], cases[known], play.rewards, unstated)

    @staticmethod
    def join(parts: Sequence[Evidence]) -> Evidence:
        cases, steps = (
            np.concatenate([it.cases for it in parts]),
            np.cumsum([0, *(len(it.rewards) for it in parts[:-1])]),
        )
        cases["step"] += np.repeat(steps, [len(it.cases) for it in parts])
        values, rewards = np.concatenate([it.values for it in parts]), np.concatenate([it.rewards for it in parts])
        return Evidence(parts[0].features, values, cases, rewards, sum(it.unstated for it in parts))

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, rows: Any) -> Evidence:
        """Stored by column, as conditions read it."""
        return Evidence(self.features, np.asfortranarray(self.values[rows]), self.cases[rows], self.rewards)

    def outcomes(self, rows: np.ndarray) -> Evidence:
        """Of these rows, all but their values."""
        return Evidence([], self.values[:, :0][rows], self.cases[rows], self.rewards)

    @property
    def changed(self) -> np.ndarray:
        """[N] bool: the rows that self-transition does not account for."""
        return _altered(self.cases) | (self.cases["vx"] != 0) | (self.cases["vy"] != 0)

    @property
    def windows(self) -> np.ndarray:
        """[N]: a number that rows with the same values share."""
        rows = np.ascontiguousarray(self.values)
        return np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], return_inverse=True)[1]

    def fires(self, conditions: Sequence[Condition]) -> np.ndarray:
        """[N] bool."""
        holds = np.ones(len(self), bool)
        for feature, low, high, negated in conditions:
            value = self.values[:, self.features.index(feature)]
            holds &= ((low <= value) & (value <= high)) != negated
        return holds

    def moves_by(self, effect: Effect) -> tuple[np.ndarray, np.ndarray]:
        return effect.across * self.cases["vx"] + effect.dx, effect.down * self.cases["vy"] + effect.dy

    def judge(self, effect: Effect) -> tuple[np.ndarray, np.ndarray]:
        """[N] bool each: where the effect is exactly what followed, and where it had only the direction right."""
        cases, never = self.cases, np.zeros(len(self), bool)
        if effect.kind == REWARD:
            return self.rewards[cases["step"]] == effect.reward, never
        if effect.kind == VANISH:
            return cases["vanished"], never
        dx, dy = self.moves_by(effect)
        exact = (dx == cases["dx"]) & (dy == cases["dy"])
        along = (np.sign(dx) == np.sign(cases["dx"])) & (np.sign(dy) == np.sign(cases["dy"])) & ~cases["vanished"]
        return along & exact, along & ~exact


def _altered(cases: np.ndarray) -> np.ndarray:
    return cases["vanished"] | (cases["dx"] != 0) | (cases["dy"] != 0)
