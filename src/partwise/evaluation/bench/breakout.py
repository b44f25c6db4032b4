"""The Schema Networks paper's experiments: zero-shot variants, learning curves and obstacles; and a second game."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from partwise.api import preset_of, train
from partwise.core.errors import unknown
from partwise.evaluation.bench.cells import Cell, Entry, Request, Result, Suite, training_record
from partwise.evaluation.breakout_checks import bounce_error, collisions_foreseen
from partwise.evaluation.games import GAMES, Gamers, Match, gamers_of, random_gamers
from partwise.evaluation.model_free import ActorCritic
from partwise.evaluation.sources import FRESH_SEEDS
from partwise.evaluation.true_breakout import true_gamers
from partwise.worlds.make import make_world

BREAKOUT, WAREHOUSE = "partwise/Breakout-v0", "partwise/Warehouse-v0"
ZERO_SHOT = ["mini", "standard", "offset-paddle", "middle-wall", "random-target", "juggling"]
VARIANTS = [*ZERO_SHOT, "half-negative", "moving-obstacles"]
COLUMNS = [*VARIANTS, "warehouse", "chances", "collisions", "learning", "further"]
ROWS = {
    "schema": COLUMNS,
    "schema/oracle": ZERO_SHOT,
    "schema/clamping": ZERO_SHOT,
    "schema/published": ZERO_SHOT,
    "simulator": ZERO_SHOT,
    "a2c": [*ZERO_SHOT, "learning"],
    "a2c/entities": [*ZERO_SHOT, "learning"],
    "random-play": [*VARIANTS, "warehouse"],
}
HEADLINE = [*ZERO_SHOT, "warehouse", "chances"]

WAREHOUSE_SIZES, COLLISION_STEPS = (8, 14, 20), (1, 10)
MORE_SEARCH, CEILING_GAMES, CURVE_GAMES, CHECKED_GAMES = 10, 4, 5, 3
A2C_STEPS, A2C_CURVE = 100_000, (5000, 10_000, 20_000, 100_000)
CURVES = {"learning": (0, 2000, 4000, 8000, 16_000), "further": (0, 4000, 16_000)}
"""Steps of practice, which follow the random play."""

TABLES = {
    "Score": "score",
    "Standard deviation of a game's score": "score_spread",
    "Negative rewards a game": "penalties",
    "Frames a second, planning included": "frames_a_second",
    "Training, seconds": "training/seconds",
    "Training, peak GB": "training/peak_memory_gb",
    "Training, steps in the world": "world_steps",
}
OWN_TABLES = {
    "warehouse": "Warehouse, trained on size 8: share of the best score",
    "chances": "The random bounce",
    "collisions": "Collisions with moving obstacles: share foreseen to the pixel",
    "learning": "Score on mini, by steps in the world",
    "further": "Score on middle-wall, by further steps there",
}


def cells(request: Request) -> list[Cell]:
    for row in set(request.methods) - set(ROWS):
        raise unknown("row", row, ROWS)
    return [
        Cell(row, column, seed, _budget(row, column, request.quick))
        for row, column in product(request.methods or ROWS, request.among(COLUMNS))
        if column in ROWS[row]
        for seed in range(request.seeds or (3 if row == "schema" and column in HEADLINE else 1))
    ]


def _budget(row: str, column: str, quick: bool) -> dict[str, Any]:
    games = CEILING_GAMES if row == "simulator" else CURVE_GAMES if column in CURVES else GAMES
    budget: dict[str, Any] = {"games": 1 if quick else games}
    if row.startswith("a2c"):
        return budget | {"steps": [160] if quick else A2C_CURVE if column == "learning" else [A2C_STEPS]}
    if row == "simulator":
        return budget | {"search": 5 if quick else MORE_SEARCH * preset_of("schema").search}
    budget["settings"] = {"practice_steps": 2000, "search": 5} if quick else {}
    return budget | ({"practice": [0] if quick else CURVES[column]} if column in CURVES else {})


def measure(cell: Cell, folder: Path, device: str) -> dict[str, Any]:
    if cell.column in OWN_TABLES:
        work = {"warehouse": _warehouse, "chances": _chances, "collisions": _collisions}.get(cell.column, _curve)
        return {"settings": {}, "figures": work(cell, folder, device)}
    model = _trained(cell, folder, "mini-mixed" if cell.column == "half-negative" else "mini")
    with _breakout(cell.column, truth=cell.row.endswith("oracle")) as env:
        if model:
            gamers = gamers_of(model)
        elif cell.row.startswith("a2c"):  # as in the paper, it learns the standard game
            learner = ActorCritic(BREAKOUT, "standard", cell.row.endswith("entities"), cell.seed, device)
            learner.learn_once(cell.budget["steps"][0], _home(cell, folder, "standard") / "weights.safetensors")
            gamers = learner.gamers(env)
        else:
            gamers = true_gamers(env, cell.budget["search"]) if cell.row == "simulator" else random_gamers(env)
        match = _play(cell, env, gamers)
    steps = {"world_steps": model.knowledge.steps} if model and model.run.folder == folder else {}
    return training_record(model, folder, match.figures() | steps, []) | {"scores": match.scores}


def _breakout(variant: str, truth: bool = False) -> Any:
    return closing(make_world(BREAKOUT, {"variant": variant, "truth": truth}))


def _play(cell: Cell, env: Any, gamers: Gamers) -> Match:
    return Match.play(env, gamers, cell.budget["games"], FRESH_SEEDS + cell.seed * GAMES)


def _home(cell: Cell, folder: Path, column: str) -> Path:
    """The folder of the cell of that column, whose run others share."""
    return folder.with_name(replace(cell, column=column).name)


def _trained(cell: Cell, folder: Path, variant: str, out: Path | None = None, **changes: Any) -> Any:
    method, _, preset = cell.row.partition("/")
    if method != "schema":
        return None
    out = out or (_home(cell, folder, "mini") if variant == "mini" else folder)
    options = {"seed": cell.seed, "preset": preset or "default"} | cell.budget["settings"] | changes
    return train(method, BREAKOUT, out, env_kwargs={"variant": variant}, **options)


def _warehouse(cell: Cell, folder: Path, device: str) -> dict[str, float]:
    model = (
        train(cell.row, WAREHOUSE, folder, seed=cell.seed, **cell.budget["settings"]) if cell.row == "schema" else None
    )
    figures = {}
    for size in WAREHOUSE_SIZES:
        with closing(make_world(WAREHOUSE, {"size": size})) as env:
            scores = _play(cell, env, gamers_of(model) if model else random_gamers(env)).scores
            figures[f"size {size}"] = sum(scores) / len(scores) / env.unwrapped.best_score
    return figures


def _chances(cell: Cell, folder: Path, device: str) -> dict[str, float]:
    with _breakout("standard") as env:
        games = min(cell.budget["games"], CHECKED_GAMES)
        found = bounce_error(_trained(cell, folder, "mini"), env, games, FRESH_SEEDS + cell.seed * GAMES)
    return {name.replace("_", " "): value for name, value in found.items()}


def _collisions(cell: Cell, folder: Path, device: str) -> dict[str, float]:
    mini, figures = _trained(cell, folder, "mini"), dict[str, float]()
    models = {
        "zero-shot": mini,
        "after further training": _trained(cell, folder, "moving-obstacles", init=mini.run.folder),
    }
    for (name, model), steps in product(models.items(), COLLISION_STEPS):
        with _breakout("moving-obstacles") as env:
            found = collisions_foreseen(model, env, min(cell.budget["games"], CHECKED_GAMES), FRESH_SEEDS, steps)
        rows = {name: "foreseen", "straight flight": "straight_on", "collisions counted": "collisions"}
        figures |= {f"{row}/{steps} step{'s' * (steps > 1)} ahead": found[key] for row, key in rows.items()}
    return figures


def _curve(cell: Cell, folder: Path, device: str) -> dict[str, float | None]:
    variant, figures = "mini" if cell.column == "learning" else "middle-wall", {}
    with _breakout(variant) as env:
        for steps, gamers in (_a2c_stages if cell.row.startswith("a2c") else _schema_stages)(cell, folder, env, device):
            figures[f"{steps:,}"] = _play(cell, env, gamers).figures()["score"]
    return figures


def _a2c_stages(cell: Cell, folder: Path, env: Any, device: str) -> Iterator[tuple[int, Gamers]]:
    learner = ActorCritic(BREAKOUT, "mini", cell.row.endswith("entities"), cell.seed, device)
    for steps in cell.budget["steps"]:
        learner.learn_until(steps)
        yield steps, learner.gamers(env)


def _schema_stages(cell: Cell, folder: Path, env: Any, device: str) -> Iterator[tuple[int, Gamers]]:
    """Each point extends the run of the last."""
    shutil.rmtree(folder, ignore_errors=True)
    parent = _trained(cell, folder, "mini") if cell.column == "further" else None
    if parent:
        yield 0, gamers_of(parent)
    for steps in cell.budget["practice"]:
        init, before = (parent.run.folder, parent.knowledge.steps) if parent else (None, 0)
        model = _trained(cell, folder, env.unwrapped.variant, folder, init=init, practice_steps=steps)
        yield model.knowledge.steps - before, gamers_of(model)


def entries(results: Sequence[Result]) -> Iterator[Entry]:
    results = sorted(results, key=lambda it: (list(ROWS).index(it["cell"]["row"]), COLUMNS.index(it["cell"]["column"])))
    for (title, name), result in product(TABLES.items(), results):
        if result["figures"].get(name) is not None:
            yield title, result["cell"]["row"], result["cell"]["column"], result["figures"][name], result["hardware"]
    for (column, title), result in product(OWN_TABLES.items(), results):
        for name, value in result["figures"].items() if result["cell"]["column"] == column else ():
            row, _, heading = name.rpartition("/")
            table = f"{title}: {result['cell']['row'].partition('/')[0]}" if column == "learning" else title
            yield table, row or result["cell"]["row"], heading, value, result["hardware"]


SUITE = Suite("breakout", cells, measure, entries)
