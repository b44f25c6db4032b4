"""Record episodes from a world."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np
import psutil
from gymnasium.vector import AutoresetMode, VectorEnv

from partwise.core.errors import PartwiseError, SettingsError
from partwise.core.progress import progress, say
from partwise.core.settings import require_number
from partwise.data.episodes import SERIES, TRUTH_PREFIX, Episodes
from partwise.worlds.failures import TRIES, require_finite, say_failure
from partwise.worlds.make import World, make_visual_world

EPISODES, STEPS = 500, 20

Policy = Callable[[np.ndarray], Any]
Take = dict[str, Any]
"""One finished episode's arrays by name."""


def collect(
    world: World,
    episodes: int = EPISODES,
    steps: int = STEPS,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    policy: Policy | None = None,
) -> Episodes:
    """Record `episodes` episodes of at most `steps` steps.

    `policy(frame)` chooses the actions. By default that is the world's own random play, or uniform actions.
    """
    episodes, steps = require_number("episodes", episodes), require_number("steps", steps)
    seed, takes = require_number("seed", seed, least=0), list[Take]()
    with closing(make_visual_world(world, env_kwargs)) as env, progress("collecting", episodes) as update:
        env.action_space.seed(seed)
        play = _play_many if isinstance(env, VectorEnv) else _play_one
        try:
            for take in itertools.islice(play(env, policy, steps, seed), episodes):
                if not takes:
                    _require_room(take, episodes)
                takes.append(take)
                update(len(takes))
        except Exception as error:  # the user's world may fail in any way
            if not takes or isinstance(error, PartwiseError):
                raise
            say(f"collecting stopped after {len(takes)} episodes, which are kept ({type(error).__name__}: {error})")
    if unstable := sum(take.pop("unstable", False) for take in takes):
        say(f"{unstable} of {len(takes)} episodes were cut short, before a step at which the simulation went unstable")
    if not sum(take.pop("has_costs") for take in takes):  # a world may name the cost only where there is one
        takes = [{name: values for name, values in take.items() if name != "costs"} for take in takes]
    columns = {name: [take[name] for take in takes] for name in takes[0] if all(name in take for take in takes)}
    truth = {name.removeprefix(TRUTH_PREFIX): columns.pop(name) for name in list(columns) if TRUTH_PREFIX in name}
    return Episodes.from_arrays(
        **columns,
        truth=truth,
        action_space=getattr(env, "single_action_space", env.action_space),
        fps=env.metadata.get("render_fps"),
        env_id=world if isinstance(world, str) else None,
        env_kwargs=dict(env_kwargs or {}),
    )


def random_policy(env: Any, seed: int) -> Policy:
    """The world's own random play if it brings one, and uniform actions if not."""
    if hasattr(env.unwrapped, "random_play") and env.action_space == env.unwrapped.action_space:
        rng = np.random.default_rng([seed, 1])
        return lambda frame: env.unwrapped.random_play(rng)
    env.action_space.seed(seed)
    return lambda frame: env.action_space.sample()


class _Recorder:
    """One episode in the making. It copies what it is given, as worlds may reuse their buffers."""

    def __init__(self, frame: np.ndarray, info: Mapping[str, Any]) -> None:
        self.series: dict[str, list] = defaultdict(list)
        self.has_costs = False
        self._see(frame, info)

    def add(self, action: Any, frame: np.ndarray, reward: float, info: Mapping[str, Any]) -> None:
        self.series["actions"].append(np.array(action))
        self.series["rewards"].append(float(reward))
        self.series["costs"].append(float(info.get("cost", 0)))
        self.has_costs |= "cost" in info
        self._see(frame, info)

    def __len__(self) -> int:
        return len(self.series["frames"]) - 1

    def finish(self, terminated: bool, truncated: bool) -> Take:
        whole = {name: rows for name, rows in self.series.items() if len(rows) == len(self) + SERIES.get(name, 1)}
        ending = {"terminated": bool(terminated), "truncated": bool(truncated or not terminated)}
        return {name: np.array(rows) for name, rows in whole.items()} | ending | {"has_costs": self.has_costs}

    def _see(self, frame: np.ndarray, info: Mapping[str, Any]) -> None:
        self.series["frames"].append(np.array(frame))
        for name, value in info.get("truth", {}).items():
            self.series[TRUTH_PREFIX + name].append(np.array(value))


def _play_one(env: Any, policy: Policy | None, steps: int, seed: int) -> Iterator[Take]:
    policy, fruitless = policy or random_policy(env, seed), 0
    frame, info = env.reset(seed=seed)
    while True:
        recorder, terminated, truncated = _Recorder(frame, info), False, False
        while not (terminated or truncated) and len(recorder) < steps:
            action = policy(frame)
            try:
                frame, reward, terminated, truncated, info = env.step(action)
                require_finite(frame, reward, info.get("cost", 0))
            except Exception as error:
                if (fruitless := 0 if len(recorder) else fruitless + 1) == TRIES or isinstance(error, PartwiseError):
                    raise
                say_failure(len(recorder), error)
                break
            if not info.get("unstable"):  # what such a step shows is not what the action does
                recorder.add(action, frame, reward, info)
        if len(recorder) or info.get("unstable"):
            fruitless = 0
            yield recorder.finish(terminated, truncated) | {"unstable": bool(info.get("unstable"))}
        frame, info = env.reset()


def _play_many(envs: VectorEnv, policy: Policy | None, steps: int, seed: int) -> Iterator[Take]:
    """A vector of worlds may reset itself; the last frame of an episode is kept, and no step crosses a reset."""
    mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    frames, _ = envs.reset(seed=seed)
    recorders: list[_Recorder | None] = [_Recorder(frame, {}) for frame in frames]
    while True:
        actions = np.array([policy(frame) for frame in frames]) if policy else envs.action_space.sample()
        frames, rewards, terminated, truncated, info = envs.step(actions)
        ended = terminated | truncated
        last = [info["final_obs"][i] if ended[i] and "final_obs" in info else frame for i, frame in enumerate(frames)]
        last = [np.array(frame) for frame in last]
        if mode is AutoresetMode.DISABLED and ended.any():
            frames, _ = envs.reset(options={"reset_mask": ended})
        for i, recorder in enumerate(recorders):
            if recorder is not None:
                told = info["final_info"] if ended[i] and "final_info" in info else info
                recorder.add(actions[i], last[i], rewards[i], {"cost": told["cost"][i]} if "cost" in told else {})
                if not ended[i] and len(recorder) < steps:
                    continue
                yield recorder.finish(terminated[i], truncated[i])
            # In NEXT_STEP mode the coming step is only the reset.
            recorders[i] = None if ended[i] and mode is AutoresetMode.NEXT_STEP else _Recorder(frames[i], {})


def _require_room(take: Take, episodes: int) -> None:
    needed, free = (
        episodes * sum(np.asarray(values).nbytes for values in take.values()),
        psutil.virtual_memory().available,
    )
    if needed > free:
        raise SettingsError(f"{episodes} episodes need {needed / 1e9:.0f} GB of memory and {free / 1e9:.0f} GB is free")
