"""Play one episode of a world whose task is its reward."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from partwise.data.episodes import Episode
from partwise.data.frames import as_clips
from partwise.worlds.failures import failed

MOST_STEPS = 10_000
"""For worlds that never end an episode themselves."""

Gamer = Callable[[np.ndarray, Mapping[str, Any]], Any]
"""A frame and the world's `info` -> an action."""


def play_game(env: Any, act: Gamer, seed: int, steps: int = MOST_STEPS) -> Episode:
    """Of any ground truth it keeps the ids and states; masks would take gigabytes."""
    (frame, info), terminated, truncated = env.reset(seed=seed), False, False
    frames, actions, rewards, costs, truth = [], list[Any](), [], [], dict[str, list]()
    while True:
        frames.append(np.array(frame))
        for name in {"ids", "state"} & info.get("truth", {}).keys():
            truth.setdefault(name, []).append(np.array(info["truth"][name]))
        if terminated or truncated or len(actions) == steps:
            break
        actions.append(act(frame, info))
        try:
            frame, reward, terminated, truncated, info = env.step(actions[-1])
        except Exception as error:  # the score of a game that was cut short would mislead
            raise failed(f"at step {len(actions)} of a game", error) from error
        rewards.append(float(reward))
        costs.append(info.get("cost"))
    ending: dict[str, Any] = {"terminated": bool(terminated), "truncated": not terminated}
    if any(cost is not None for cost in costs):
        ending["costs"] = np.array([float(cost or 0) for cost in costs])
    known = {name: np.array(rows) for name, rows in truth.items()}
    return Episode(as_clips([np.array(frames)])[0], np.array(actions), np.array(rewards), truth=known, **ending)
