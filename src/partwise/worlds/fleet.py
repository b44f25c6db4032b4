"""Several worlds that are played in step, so that one network call decides for them all."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from partwise.core.errors import PartwiseError, SettingsError
from partwise.worlds.failures import TRIES, failed, require_finite, say_failure
from partwise.worlds.games import MOST_STEPS
from partwise.worlds.make import CostInInfo

Pilot = Callable[[np.ndarray, Sequence[Mapping[str, Any]]], np.ndarray]
"""Every world's latest frame [B,...] and `info` -> their actions [B,...]."""


@dataclass
class Trip:
    """One episode. A decision is an action that is held for several steps."""

    frame: np.ndarray
    info: Mapping[str, Any]
    signals: list[tuple[float, float, bool]] = field(default_factory=list)
    """For each decision its reward, its cost and whether the world itself ended."""
    steps: int = 0
    over: bool = False
    failure: Exception | None = None


class Fleet:
    def __init__(self, open_world: Callable[[], Any], size: int) -> None:
        self.open_world, self.size, self.worlds = open_world, size, dict[int, Any]()

    def play(self, pilot: Pilot, repeat: int, rng: np.random.Generator) -> list[Trip]:
        """One episode in each world. The pilot is also shown the last frames, and those of worlds that have ended."""
        trips = [self._start(number, int(seed)) for number, seed in enumerate(rng.integers(2**29, size=self.size))]
        while True:
            actions = pilot(np.stack([trip.frame for trip in trips]), [trip.info for trip in trips])
            if all(trip.over for trip in trips):
                break
            for number, (trip, action) in enumerate(zip(trips, actions, strict=True)):
                if not trip.over:
                    self._hold(number, trip, action, repeat)
        if trips[0].failure and not any(trip.signals for trip in trips):
            raise failed("at the first step of every episode", trips[0].failure)
        return trips

    def close(self) -> None:
        while self.worlds:
            self.worlds.popitem()[1].close()

    def _start(self, number: int, seed: int, tries: int = TRIES) -> Trip:
        try:
            if number not in self.worlds:
                self.worlds[number] = self.open_world()
            if not isinstance(self.worlds[number], gymnasium.Env):
                raise SettingsError("this method opens many worlds itself; give it a function that makes a single one")
            frame, info = self.worlds[number].reset(seed=seed)
            require_finite(frame)
        except PartwiseError:
            raise
        except Exception as error:
            if tries == 1:
                raise failed(f"to start {TRIES} times", error) from error
            self._drop(number, 0, error)
            return self._start(number, seed + 1, tries - 1)
        return Trip(np.array(frame), info)

    def _hold(self, number: int, trip: Trip, action: Any, repeat: int) -> None:
        try:
            frame, reward, cost, terminated, truncated, info, steps = _held(self.worlds[number], action, repeat)
        except Exception as error:
            trip.over, trip.failure = True, error
            return self._drop(number, trip.steps, error)
        trip.frame, trip.info, trip.steps = np.array(frame), info, trip.steps + steps
        trip.signals.append((reward, cost, terminated))
        trip.over = terminated or truncated or trip.steps >= MOST_STEPS

    def _drop(self, number: int, steps: int, error: Exception) -> None:
        say_failure(steps, error)
        with suppress(Exception):  # a broken world may not close either
            self.worlds.pop(number).close()


def _held(env: Any, action: Any, repeat: int) -> tuple[np.ndarray, float, float, bool, bool, Any, int]:
    """A world that has `step_unseen` is spared the frames in between, unless a wrapper may change its steps."""
    unseen, reward, cost = hasattr(env.unwrapped, "step_unseen") and _is_bare(env), 0.0, 0.0
    for step in range(1, repeat + 1):
        if unseen and step < repeat:
            frame, (gained, terminated, truncated, info) = None, env.unwrapped.step_unseen(action)
        else:
            frame, gained, terminated, truncated, info = env.step(action)
        reward, cost = reward + float(gained), cost + float(info.get("cost", 0))
        if terminated or truncated:
            break
    require_finite(frame, reward, cost)
    if cost < 0:
        raise ValueError("its cost is negative")
    return env.unwrapped.render() if frame is None else frame, reward, cost, bool(terminated), truncated, info, step


def _is_bare(env: Any) -> bool:
    return env is env.unwrapped or (
        isinstance(env, OrderEnforcing | PassiveEnvChecker | CostInInfo) and _is_bare(env.env)
    )
