import csv
import io
import json
from pathlib import Path

import pytest

from partwise.cli.bench import SUITES
from partwise.core.files import write_json
from partwise.evaluation.bench.cells import Request

QUICK = ("bench", "object-library", "--quick", "--methods", "cswm", "--columns", "shapes-5", "--out", "bench")


def test_shards_share_the_cells_and_a_bench_resumes(cli):
    cli(*QUICK, "--seeds", 2, "--shard", "2/2")
    (second,) = Path("bench").glob("*.json")
    written, result = second.stat().st_mtime_ns, json.loads(second.read_text())
    assert result["cell"]["seed"] == 1 and result["hardware"] and result["settings"]["steps"] == 20
    assert "n=2" in cli(*QUICK, "--seeds", 2)
    assert second.stat().st_mtime_ns == written


def test_our_headline_cells_get_three_seeds_and_the_others_one():
    cells = SUITES["object-library"].cells(Request())
    assert {(it.row, it.column) for it in cells if it.seed == 2} == {
        ("howm", column) for column in ("shapes-20", "shapes-30", "rush-hour-20")
    }
    assert len({it.name for it in cells}) == len(cells)


@pytest.fixture
def stored(tmp_path):
    for seed, exact in enumerate((0.5, 0.7, 0.9)):
        cell = {"row": "=my_method|1", "column": "shapes-20", "seed": seed, "budget": {}}
        result = {"format_version": 1, "suite": "object-library", "hardware": "a laptop", "cell": cell}
        write_json(tmp_path / "bench" / f"x.seed-{seed}.json", result | {"figures": {"all/exact@5": {"model": exact}}})
    return ("bench", "object-library", "--merge", "--out", "bench", "--format")


def test_tables_give_n_and_the_spread_and_keep_names_as_text(cli, stored):
    assert r"| =my\_method\|1 | 0.700 (0.500–0.900, n=3) |" in cli(*stored, "markdown")
    assert r"=my\_method|1 & 0.700 (0.500--0.900, n=3) \\" in cli(*stored, "latex")
    (row,) = csv.DictReader(io.StringIO(cli(*stored, "csv")))
    assert (row["row"], row["n"], float(row["sd"])) == ("'=my_method|1", "3", pytest.approx(0.2))


def test_the_speed_suite_times_both_interfaces(cli):
    rows = csv.DictReader(
        io.StringIO(cli("bench", "speed", "--quick", "--methods", "howm", "--columns", "small", "--format", "csv"))
    )
    assert {(row["table"], row["row"]) for row in rows if float(row["mean"]) > 0} >= {
        ("Python, howm", "train, seconds"),
        ("Python, howm", "perceive, frames a second"),
        ("Command line, howm", "train, seconds"),
    }


def test_the_rearrange_suite_trains_once_for_every_column_and_controller(cli):
    rows = ("--methods", "ncs", "ncs/published", "--columns", "block", "block-hard")
    printed = cli("bench", "rearrange", "--quick", "--seeds", 1, *rows, "--out", "bench")
    assert "### Fractional success: block-hard, partial" in printed and "| ncs/published |" in printed
    configs = [json.loads(path.read_text()) for path in sorted(Path("bench/runs").glob("*/config.json"))]
    assert {(it["preset"], it["plan"]["slots"]) for it in configs} == {("default", 80), ("published", 0)}
    assert len(configs) == 2


def test_the_push_suite_lends_its_first_rows_networks_to_the_others(cli, pushes, monkeypatch, tmp_path):
    monkeypatch.setattr("partwise.evaluation.planning.MOST_STEPS", 3)
    suite, rows = SUITES["push"], ["kinet", "kinet/simulator", "kinet/position-only", "cfm"]
    for cell in suite.cells(Request(rows, ["top"], seeds=1, quick=True)):
        result = {"format_version": 1, "suite": "push", "hardware": "a laptop", "cell": vars(cell)}
        write_json(tmp_path / f"{cell.name}.json", result | suite.measure(cell, tmp_path / "runs" / cell.name, "cpu"))
    table = list(csv.DictReader(io.StringIO(cli("bench", "push", "--merge", "--out", tmp_path, "--format", "csv"))))
    assert [it["row"] for it in table if it["table"] == "Goals reached: top"] == rows
    assert [it["row"] for it in table if it["table"] == "Error over nothing moves: top"] == ["kinet", "cfm"]
    assert [it["row"] for it in table if it["table"] == "Training, seconds"] == ["kinet", "cfm"]


def test_the_column_of_meshes_needs_a_folder(refused):
    assert "--meshes" in refused("bench", "push", "--columns", "meshes")


def test_the_navigation_suite_shows_no_return_without_its_cost(cli, tmp_path):
    suite, rows = SUITES["safe-navigation"], ["tisa", "standing-still"]
    for cell in suite.cells(Request(rows, ["point-goal1", "goal1-on-goal2"], quick=True)):
        result = {"format_version": 1, "suite": suite.name, "hardware": "a laptop", "cell": vars(cell)}
        write_json(tmp_path / f"{cell.name}.json", result | suite.measure(cell, tmp_path / "runs" / cell.name, "cpu"))
    printed = cli("bench", suite.name, "--merge", "--out", tmp_path)
    assert "| point-goal1 return | point-goal1 cost | goal1-on-goal2 return | goal1-on-goal2 cost |" in printed
    assert "| standing-still | 0.000 | 0.000 | – | – |" in printed and len(list(tmp_path.glob("runs/*"))) == 1
