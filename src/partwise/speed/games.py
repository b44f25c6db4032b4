"""What the speed suite times of a method that plays for reward."""

from pathlib import Path
from typing import Any

import numpy as np

from partwise.api import load, train
from partwise.evaluation.bench import safe_navigation
from partwise.evaluation.bench.cells import Cell
from partwise.evaluation.evaluate import evaluate
from partwise.evaluation.sources import FRESH_SEEDS
from partwise.report.page import write_report
from partwise.speed.timing import ROLLOUT_STEPS, as_flags, seconds_of, time_model, time_world
from partwise.worlds.collect import collect

SIZES: dict[str, dict[str, tuple[str, dict[str, Any], dict[str, Any]]]] = {
    "schema": {
        "small": ("partwise/Warehouse-v0", {"size": 10}, {"practice_steps": 4000}),
        "large": ("partwise/Breakout-v0", {"variant": "standard"}, {}),
    },
    "tisa": {
        "small": ("partwise/PointPush1-v0", {}, {"random_episodes": 30, "slot_steps": 300, "practice_steps": 8000}),
        "large": ("partwise/PointGoal2-v0", {}, {"practice_steps": 32_000}),
    },
}
"""A world, its keyword arguments and the method's settings."""

QUICK = {
    "schema": {"practice_steps": 0, "search": 5},
    "tisa": safe_navigation.QUICK,
}
BATCHES, GAMES = {"small": 100, "large": 1000}, 2


def budget_of(row: str, size: str, quick: bool) -> dict[str, Any]:
    world, kwargs, settings = SIZES[row][size]
    budget = {"world": world, "kwargs": kwargs, "settings": settings, "batch": BATCHES[size]}
    return budget | ({"settings": QUICK[row], "batch": 10} if quick else {})


def time_python(cell: Cell, folder: Path, device: str) -> dict[str, float]:
    budget, run, scores = cell.budget, folder / "run", dict[str, Any]()
    world, options = (
        budget["world"],
        {"env_kwargs": budget["kwargs"], "seed": cell.seed, "device": device} | budget["settings"],
    )
    times = {
        "train": seconds_of(lambda: train(cell.row, world, run, **options)),
        "load": seconds_of(lambda: load(run), 3),
    }
    model, test = load(run), collect(world, budget["batch"], 1, cell.seed + FRESH_SEEDS, budget["kwargs"])
    taken = np.concatenate(model.signature.actions_of(test))
    actions = np.random.default_rng(cell.seed).choice(taken, (len(test), ROLLOUT_STEPS))
    times["evaluate"] = seconds_of(lambda: scores.update(evaluate(model, games=GAMES)["figures"]))
    times["write_report"] = seconds_of(lambda: write_report(run))
    return (
        time_world(world, budget["kwargs"])
        | {f"Python/{name}, seconds": seconds for name, seconds in times.items()}
        | time_model(model, np.stack([episode.frames[0] for episode in test]), actions)
        | {"Python/play, frames a second": scores["frames_a_second"]["model"]}
    )


def commands(cell: Cell, device: str) -> dict[str, str]:
    budget = cell.budget
    kwargs = " ".join(f"--env-kwargs {key}={value}" for key, value in budget["kwargs"].items())
    return {
        "train": f"{cell.row} {budget['world']} --out run-2 {kwargs} {as_flags(budget['settings'])}",
        "inspect": "run-2",
        "eval": f"run-2 --games {GAMES}",
        "plan": f"run-2 --env {budget['world']}",
        "report": "run-2",
    }
