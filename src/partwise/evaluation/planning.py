"""Let a model act in a world whose task is a goal picture."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from partwise.core.errors import SettingsError
from partwise.core.progress import progress
from partwise.evaluation.figures import Figure, Figures
from partwise.worlds.collect import random_policy

MOST_STEPS = 1000
"""For worlds that never end an episode themselves."""


@dataclass(frozen=True)
class Attempt:
    frames: list[np.ndarray]
    goal: np.ndarray
    actions: list[int]
    seconds: list[float]
    """Spent on choosing each action."""
    reached: bool
    shortest: int | None
    """The fewest actions that would have done, where the goal was reached and the world knows."""


def attempt(env: Any, act: Callable[[np.ndarray, np.ndarray], Any], seed: int) -> Attempt:
    """Play one episode with `act(frame, goal)`."""
    frame, info = env.reset(seed=seed)
    if "goal" not in info:
        raise SettingsError("this world gives no goal picture in info['goal']; plan with --start and --goal instead")
    goal, frames, actions, seconds = info["goal"], [np.array(frame)], list[int](), []
    over = bool(info.get("is_success"))
    while not over and len(actions) < MOST_STEPS:
        started = time.perf_counter()
        actions.append(act(frame, goal))
        seconds.append(time.perf_counter() - started)
        frame, _, terminated, truncated, info = env.step(actions[-1])
        frames.append(np.array(frame))
        over = terminated or truncated or bool(info.get("is_success"))
    reached = bool(info.get("is_success"))
    return Attempt(frames, goal, actions, seconds, reached, _shortest(env, seed) if reached else None)


def _shortest(env: Any, seed: int) -> int | None:
    if not hasattr(env.unwrapped, "shortest_plan_length"):
        return None
    env.reset(seed=seed)
    return env.unwrapped.shortest_plan_length()


def score_planning(model: Any, env: Any, goals: int, seed: int) -> Figures:
    """The model and random play face the same starts and goals."""
    planned, random = [], []
    with progress("reaching goals", goals) as update:
        for number in range(seed, seed + goals):
            planned.append(attempt(env, model.agent(seed=number).act, number))
            random.append(attempt(env, partial(_ignoring_goal, random_policy(env, number)), number))
            update(len(planned))
    players, seconds = {"model": planned, "random_play": random}, [step for it in planned for step in it.seconds] or [0]
    reached: Figure = {who: float(np.mean([it.reached for it in tries])) for who, tries in players.items()}
    return {
        "goals_reached": reached | {"nothing_moves": float(np.mean([it.reached and not it.actions for it in planned]))},
        "plan_length": {who: _length_ratio(tries) for who, tries in players.items()},
        "step_seconds": {"model": float(np.mean(seconds))},
        "slowest_step_seconds": {"model": float(max(seconds))},
    }


def _ignoring_goal(policy: Callable[[np.ndarray], Any], frame: np.ndarray, goal: np.ndarray) -> Any:
    return policy(frame)


def _length_ratio(attempts: list[Attempt]) -> float | None:
    ratios = [len(it.actions) / it.shortest for it in attempts if it.reached and it.shortest]
    return float(np.mean(ratios)) if ratios else None
