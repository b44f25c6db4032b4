"""What the speed suite times of the methods that plan towards a goal picture."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from partwise.api import load, train
from partwise.data.load import load_episodes
from partwise.evaluation.bench.cells import Cell
from partwise.evaluation.evaluate import evaluate
from partwise.evaluation.sources import FRESH_SEEDS, scoring_kwargs
from partwise.report.page import write_report
from partwise.speed.timing import ROLLOUT_STEPS, as_flags, seconds_of, time_model, time_world
from partwise.worlds.collect import collect
from partwise.worlds.make import make_world

WORLDS = {"howm": "partwise/RushHour-v0", "ncs": "partwise/TableRearrange-v0", "kinet": "partwise/PushBlocks-v0"}
SIZES = {
    "howm": {
        "small": {"episodes": 200, "steps": 10, "library_size": 8, "objects": 3, "batch": 100, "scored": 200},
        "large": {"episodes": 2000, "steps": 25, "library_size": 40, "objects": 8, "batch": 5000, "scored": 2000},
    },
    "ncs": {
        "small": {"episodes": 100, "steps": 10, "objects": 3, "batch": 100, "scored": 100},
        "large": {"episodes": 1500, "steps": 16, "objects": 8, "batch": 1000, "scored": 500},
    },
    "kinet": {
        "small": {"episodes": 200, "steps": 10, "objects": 2, "batch": 100, "scored": 100},
        "large": {"episodes": 2000, "steps": 25, "objects": 5, "batch": 1000, "scored": 500},
    },
}
QUICK_STEPS = {
    "howm": {"slot_steps": 150, "dynamics_steps": 60},
    "ncs": {"slot_steps": 150, "entity_steps": 100, "obstruction_steps": 50, "dynamics_steps": 20},
    "kinet": {"slot_steps": 150, "dynamics_steps": 20, "decoder_steps": 5},
}


def budget_of(row: str, size: str, quick: bool) -> dict[str, Any]:
    tiny = {"episodes": 100, "batch": 10, "scored": 20, "settings": QUICK_STEPS[row]}
    return SIZES[row][size] | (tiny if quick else {"settings": {}})


def _world_kwargs(cell: Cell) -> dict[str, int]:
    return {name: cell.budget[name] for name in ("library_size", "objects") if name in cell.budget}


def time_python(cell: Cell, folder: Path, device: str) -> dict[str, float]:
    budget, world, data, run = cell.budget, WORLDS[cell.row], folder / "data", folder / "run"
    kwargs = _world_kwargs(cell)
    figures = time_world(world, kwargs)
    times = {
        "collect and save": seconds_of(
            lambda: collect(world, budget["episodes"], budget["steps"], cell.seed, kwargs).save(data)
        ),
        "load_episodes": seconds_of(lambda: load_episodes(data), 3),
        "train": seconds_of(lambda: train(cell.row, data, run, seed=cell.seed, device=device, **budget["settings"])),
        "load": seconds_of(lambda: load(run, device=device), 3),
    }
    model: Any = load(run, device=device)
    unseen = scoring_kwargs(model.run, world, {"truth": False})
    test = collect(world, budget["batch"], 1, cell.seed + FRESH_SEEDS, unseen)
    frames, rng = np.stack([episode.frames[0] for episode in test]), np.random.default_rng(cell.seed)
    actions = rng.choice(np.concatenate([it.actions for it in load_episodes(data)]), (len(frames), ROLLOUT_STEPS))
    env = make_world(world, unseen)
    tasks = iter([env.reset(seed=seed) for seed in range(9)])
    start, info = env.reset(seed=9)
    Image.fromarray(start).save(folder / "start.png")
    Image.fromarray(info["goal"]).save(folder / "goal.png")

    def plan() -> None:
        frame, info = next(tasks)
        model.plan(frame, goal=info["goal"])

    times |= {
        "plan": seconds_of(plan, 9),
        "evaluate": seconds_of(lambda: evaluate(model, episodes=budget["scored"], goals=10)),
        "write_report": seconds_of(lambda: write_report(run)),
    }
    figures |= {f"Python/{name}, seconds": seconds for name, seconds in times.items()}
    return figures | time_model(model, frames, actions)


def commands(cell: Cell, device: str) -> dict[str, str]:
    budget, on, kwargs = cell.budget, f"--device {device}", _world_kwargs(cell)
    world = " ".join([WORLDS[cell.row], "--env-kwargs", *(f"{key}={value}" for key, value in kwargs.items())])
    return {
        "--help": "",
        "collect": f"{world} --out data-2 --episodes {budget['episodes']} --steps {budget['steps']}",
        "inspect": "data-2",
        "train": f"{cell.row} data-2 --out run-2 {on} {as_flags(budget['settings'])}",
        "eval": f"run-2 --episodes {budget['scored']} --goals 10 {on}",
        "plan": f"run-2 --start start.png --goal goal.png {on}",
        "report": "run-2",
    }
