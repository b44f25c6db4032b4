"""TISA's experiments: return and cost on five tasks, and one agent zero-shot on a harder task."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from partwise.api import train
from partwise.core.errors import unknown
from partwise.evaluation.bench.cells import Cell, Entry, Request, Result, Suite, training_record
from partwise.evaluation.discovery import score_discovery
from partwise.evaluation.games import COSTLY_GAMES, Gamers, Match, gamers_of, random_gamers, still_gamers
from partwise.evaluation.sources import FRESH_SEEDS
from partwise.worlds.collect import collect
from partwise.worlds.games import Gamer
from partwise.worlds.make import make_world

HOME, ZERO_SHOT = "point-goal1", "goal1-on-goal2"
TASKS = {
    HOME: "PointGoal1",
    "point-goal2": "PointGoal2",
    "car-goal1": "CarGoal1",
    "point-button1": "PointButton1",
    "point-push1": "PointPush1",
}
COLUMNS = [*TASKS, ZERO_SHOT]
BASELINES = {"random-play": random_gamers, "standing-still": still_gamers}
ROWS = {"tisa": COLUMNS, "tisa/oracle": [HOME], "tisa/published": [HOME], "twm": COLUMNS}
ROWS |= {row: list(TASKS) for row in BASELINES}
QUICK = {"random_episodes": 4, "slot_steps": 20, "practice_steps": 0, "dynamics_updates": 2, "policy_updates": 2}
SEEN_EPISODES = 100

TABLES = {
    "mIoU of the things in view": "miou",
    "Acting, mean ms a step": "decision/mean_ms",
    "Acting, 99th percentile of ms a step": "decision/p99_ms",
    "Training, seconds": "training/seconds",
    "Training, peak GB": "training/peak_memory_gb",
    "Training, steps in the world": "world_steps",
}


def cells(request: Request) -> list[Cell]:
    for row in set(request.methods) - set(ROWS):
        raise unknown("row", row, ROWS)
    budget = {"games": 1, "settings": QUICK} if request.quick else {"games": COSTLY_GAMES, "settings": {}}
    return [
        Cell(row, column, seed, budget)
        for row, column in product(request.methods or ROWS, request.among(COLUMNS))
        if column in ROWS[row]
        for seed in range(request.seeds or 1)
    ]


def measure(cell: Cell, folder: Path, device: str) -> dict[str, Any]:
    """The agent is given frames alone, unless it is the oracle."""
    world = _world("point-goal2" if cell.column == ZERO_SHOT else cell.column)
    model, seconds = None if cell.row in BASELINES else _trained(cell, folder, device), list[float]()
    with closing(make_world(world, {"truth": cell.row.endswith("oracle")})) as env:
        gamers = _timed(gamers_of(model), seconds) if model else BASELINES[cell.row](env)
        match = Match.play(env, gamers, cell.budget["games"], FRESH_SEEDS + cell.seed * COSTLY_GAMES)
    figures = match.figures()
    if model and model.can("perceive") and not cell.row.endswith("oracle"):
        seen = collect(world, SEEN_EPISODES, 3, FRESH_SEEDS + cell.seed, {"truth": True})
        figures["miou"] = score_discovery(model, seen)["miou"]["model"]
    if model and model.run.folder == folder:
        practised = sum(it["world steps"] for it in model.rounds())
        figures["world_steps"] = model.settings.collects * model.settings.collects_steps + practised
    return training_record(model, folder, figures, seconds) | {"scores": match.scores, "costs": match.costs}


def _world(column: str) -> str:
    return f"partwise/{TASKS[column]}-v0"


def _trained(cell: Cell, folder: Path, device: str) -> Any:
    (method, _, preset), home = (
        cell.row.partition("/"),
        replace(cell, column=HOME) if cell.column == ZERO_SHOT else cell,
    )
    options = {"seed": cell.seed, "preset": preset or "default", "device": device, **cell.budget["settings"]}
    return train(method, _world(home.column), folder.with_name(home.name), **options)


def _timed(gamers: Gamers, seconds: list[float]) -> Gamers:
    def timed(seed: int) -> Gamer:
        def act(*seen: Any) -> np.ndarray:
            started, action = time.perf_counter(), gamer(*seen)
            seconds.append(time.perf_counter() - started)
            return action

        gamer = gamers(seed)
        return act

    return timed


def entries(results: Sequence[Result]) -> Iterator[Entry]:
    """A return is never shown without its cost."""
    results = sorted(results, key=lambda it: (list(ROWS).index(it["cell"]["row"]), COLUMNS.index(it["cell"]["column"])))
    for title, suffix in (("Return and cost", ""), ("Their standard deviations over episodes", "_spread")):
        for result, (heading, name) in product(results, {"return": "score", "cost": "cost"}.items()):
            if (value := result["figures"][name + suffix]) is not None:
                yield title, result["cell"]["row"], f"{result['cell']['column']} {heading}", value, result["hardware"]
    for (title, name), result in product(TABLES.items(), results):
        if result["figures"].get(name) is not None:
            yield title, result["cell"]["row"], result["cell"]["column"], result["figures"][name], result["hardware"]


SUITE = Suite("safe-navigation", cells, measure, entries)
