"""The HOWM paper's table: method by library size, on combinations of objects that were not seen in training."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from partwise.api import preset_of, train
from partwise.evaluation.bench.cells import Cell, Entry, Request, Result, Suite
from partwise.evaluation.evaluate import evaluate
from partwise.evaluation.figures import BASELINES
from partwise.worlds.collect import EPISODES, STEPS, collect

WORLDS = {"shapes": "partwise/Shapes-v0", "rush-hour": "partwise/RushHour-v0"}
COLUMNS = {
    f"{name}-{size}": {"world": world, "library_size": size, "episodes": EPISODES, "steps": STEPS}
    for name, world in WORLDS.items()
    for size in (5, 10, 20, 30)
}
COLUMNS["shapes-20-tenth"] = COLUMNS["shapes-20"] | {"episodes": EPISODES // 10}
HEADLINE = ("shapes-20", "shapes-30", "rush-hour-20")
COMPARED = ("shapes-5", "shapes-10", "shapes-20", "shapes-30", "rush-hour-20", "shapes-20-tenth")

SAME_TIME = {"minutes": 1.25}
"""What the first row takes on two cores. A step of the other methods costs up to several hundred times as much."""

ROWS: dict[str, dict[str, Any]] = {
    # Every row has the data of the first, and its steps or its time.
    "howm": {},
    "howm/no-slots": {},
    "howm/no-binding": {},
    "howm/no-equivariance": {},
    "howm/published": SAME_TIME,
    "cswm": SAME_TIME,
    "cswm/k-slots": SAME_TIME,
    # Except these, which show what more would bring.
    "cswm/longer": {"preset": "default", "settings": {"steps": 3000}, "columns": ["shapes-10", "shapes-20"]},
    "howm/published-hour": {
        "preset": "published",
        "minutes": 60,
        "episodes": 1000,
        "steps": 60,
        "columns": ["shapes-20"],
    },
}

TABLES = {
    "Exact after 5 steps": "all/exact@5",
    "MRR after 5 steps, 2,000 episodes of one scene": "one-scene/mrr@5",
    "Hits@1 after 1 step, 2,000 episodes of one scene": "one-scene/hits@1",
    "Exact after 20 steps": "long/exact@20",
    "Exact after 5 steps, 8 objects": "crowded/exact@5",
    "Train minus test MRR after 5 steps": "all/mrr_gap@5",
    "Equivariance error": "all/equivariance_error",
    "FG-ARI": "all/fg_ari",
    "mIoU": "all/miou",
    "mIoU, 8 objects": "crowded/miou",
    "Goals reached": "all/goals_reached",
    "Plan length over the shortest": "all/plan_length",
    "Planning, seconds a step": "all/step_seconds",
    "Training, seconds": "training/seconds",
    "Training, peak GB": "training/peak_memory_gb",
}
WITH_BASELINES = ("exact", "mrr", "hits", "goals_reached")


def cells(request: Request) -> list[Cell]:
    wanted = []
    for row in request.methods or ROWS:
        method, _, preset = row.partition("/")
        recipe: dict[str, Any] = {"method": method, "preset": preset or "default", "settings": {}, "minutes": None}
        recipe |= ROWS.get(row, {})
        settings = asdict(preset_of(method, recipe["preset"]))
        usual = recipe.pop("columns", COLUMNS if row == "howm" else COMPARED)
        # Broken models search long and in vain, so the comparisons get fewer goals.
        recipe |= {"scored_episodes": 2000, "goals": 10 if row.startswith("howm/") else 100}
        if request.quick:
            tiny = {name: 20 for name in settings if name.endswith("steps")} | {"batch_size": 16}
            recipe |= {"settings": {name: tiny[name] for name in tiny.keys() & settings.keys()}, "minutes": None}
            recipe |= {"episodes": 150, "steps": 10, "scored_episodes": 20, "goals": 0}
        for column in request.among(COLUMNS) if request.columns else usual:
            seeds = request.seeds or (3 if row == "howm" and column in HEADLINE else 1)
            wanted += [Cell(row, column, seed, COLUMNS[column] | recipe) for seed in range(seeds)]
    return wanted


def measure(cell: Cell, folder: Path, device: str) -> dict[str, Any]:
    budget, pool = cell.budget, cell.budget["scored_episodes"]
    library = {"library_size": budget["library_size"]}
    episodes = collect(budget["world"], budget["episodes"], budget["steps"], cell.seed, library)
    options = {"seed": cell.seed, "preset": budget["preset"], "minutes": budget["minutes"], "device": device}
    model = train(budget["method"], episodes, folder, **options, **budget["settings"])

    trials: dict[str, dict[str, Any]] = {
        "all": {"episodes": pool // 2, "goals": budget["goals"]},
        "one-scene": {"episodes": pool, "horizons": (1, 5), "env_kwargs": {"scene": 0}, "prediction_only": True},
        "long": {"episodes": pool // 4, "horizons": (20,), "prediction_only": True},
    }
    if budget["library_size"] >= 8:
        trials["crowded"] = {"episodes": pool // 4, "horizons": (5,), "goals": 0, "env_kwargs": {"objects": 8}}
    config = model.run.config()
    figures = {f"training/{name}": {"model": config[name]} for name in ("seconds", "peak_memory_gb")}
    for trial, how in trials.items():
        scores = evaluate(model, seed=cell.seed, **how)
        figures |= {f"{trial}/{name}": figure for name, figure in scores["figures"].items()}
    return {"settings": config["settings"], "gradient_steps": config["plan"], "figures": figures}


def entries(results: Sequence[Result]) -> Iterator[Entry]:
    def place(result: Result) -> tuple[int, int]:
        row = result["cell"]["row"]
        return [*ROWS, row].index(row), list(COLUMNS).index(result["cell"]["column"])

    for title, name in TABLES.items():
        baselines = BASELINES if name.partition("/")[2].partition("@")[0] in WITH_BASELINES else ()
        for who in ("model", *baselines):
            for result in sorted(results, key=place):
                cell, value = result["cell"], result["figures"].get(name, {}).get(who)
                if value is not None and (who == "model" or cell["row"] == "howm"):
                    row = cell["row"] if who == "model" else who.replace("_", " ")
                    yield title, row, cell["column"], value, result["hardware"]


SUITE = Suite("object-library", cells, measure, entries)
