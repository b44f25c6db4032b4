import ast
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import same_weights

import partwise

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_dynamics.py"


def test_a_dynamics_of_ones_own_learns_on_the_slots_of_a_run(model, play, tmp_path):
    command = [sys.executable, EXAMPLE, play.save(tmp_path / "play"), model.run.folder, tmp_path / "own"]
    error = ast.literal_eval(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert error["model"] < 0.5 * error["nothing_moves"]
    with pytest.raises(partwise.PartwiseError, match="--allow"):
        partwise.load(tmp_path / "own")
    own = partwise.load(tmp_path / "own", allow=["own_dynamics:METHOD", "own_dynamics:Loner"])
    assert same_weights(own.perception, model.perception)


def test_it_appears_in_a_bench(cli):
    table = cli("bench", "object-library", "--quick", "--methods", "own_dynamics:METHOD", "--columns", "shapes-5")
    assert r"| own\_dynamics:METHOD | " in table
