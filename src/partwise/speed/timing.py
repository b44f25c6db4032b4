"""Stopwatches for calls, worlds and commands."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from partwise.core.errors import RunError
from partwise.training.runs import Run
from partwise.worlds.collect import random_policy
from partwise.worlds.make import make_world

ROLLOUT_STEPS, WORLD_SECONDS = 50, 1.0


def seconds_of(work: Callable[[], Any], repeats: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


def time_world(world: str, kwargs: Mapping[str, Any]) -> dict[str, float]:
    env = make_world(world, kwargs)
    policy, (frame, _) = random_policy(env, 0), env.reset(seed=0)
    env.step(policy(frame))  # compiled code loads on its first call
    steps, started = 0, time.perf_counter()
    while (seconds := time.perf_counter() - started) < WORLD_SECONDS:
        if any(env.step(policy(frame))[2:4]):
            env.reset()
        steps += 1
    return {"Python/world, steps a second with frames": steps / seconds}


def time_model(model: Any, frames: np.ndarray, actions: np.ndarray) -> dict[str, float]:
    """frames [B,H,W,3], actions [B,T,...]."""
    transitions = actions.shape[0] * actions.shape[1]
    return {
        "Python/perceive one frame, ms": 1000 * seconds_of(lambda: model.perceive(frames[:1]), 50),
        "Python/perceive, frames a second": len(frames) / seconds_of(lambda: model.perceive(frames), 3),
        "Python/predict, transitions a second": transitions / seconds_of(lambda: model.predict(frames, actions), 3),
    }


def as_flags(settings: Mapping[str, Any]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())


def time_commands(commands: Mapping[str, str], folder: Path) -> dict[str, float]:
    """Each with its arguments, in turn. `train` must write run-2."""

    def call(command: str) -> None:
        words = [sys.executable, "-m", "partwise", command, *commands[command].split()]
        if (done := subprocess.run(words, cwd=folder, capture_output=True, text=True)).returncode:
            raise RunError(f"partwise {command} failed: {done.stderr.splitlines()[-1:]}")

    figures = {f"Command line/{command}, seconds": seconds_of(partial(call, command)) for command in commands}
    return figures | {"Command line/train, peak GB": Run(folder / "run-2").config()["peak_memory_gb"]}
