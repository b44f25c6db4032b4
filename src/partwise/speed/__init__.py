"""The speed suite: time every call and command that users wait for, on a small input and a large one."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from partwise.core.errors import SettingsError
from partwise.core.progress import quiet, say
from partwise.evaluation.bench.cells import Cell, Entry, Request, Result, Suite
from partwise.speed import games, goals
from partwise.speed.timing import time_commands
from partwise.training.runs import Run

TIMERS: dict[str, Any] = {**dict.fromkeys(goals.WORLDS, goals), **dict.fromkeys(games.SIZES, games)}
COLUMNS = ("small", "large")


def cells(request: Request) -> list[Cell]:
    for method in set(request.methods) - set(TIMERS):
        raise SettingsError(f"the speed suite times {', '.join(TIMERS)}, not {method}; change --methods")
    return [
        Cell(row, size, seed, TIMERS[row].budget_of(row, size, request.quick))
        for row in request.methods or TIMERS
        for size in request.among(COLUMNS)
        for seed in range(request.seeds or 1)
    ]


def measure(cell: Cell, folder: Path, device: str) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)  # work that is already done would take no time
    folder.mkdir(parents=True)
    with quiet():
        figures = TIMERS[cell.row].time_python(cell, folder, device)
    say("timing the commands")
    figures |= time_commands(TIMERS[cell.row].commands(cell, device), folder)
    return {"settings": Run(folder / "run").config()["settings"], "figures": figures}


def entries(results: Sequence[Result]) -> Iterator[Entry]:
    for result in sorted(results, key=lambda it: (it["cell"]["row"], COLUMNS.index(it["cell"]["column"]))):
        for name, value in result["figures"].items():
            title, _, row = name.partition("/")
            yield f"{title}, {result['cell']['row']}", row, result["cell"]["column"], value, result["hardware"]


SUITE = Suite("speed", cells, measure, entries)
