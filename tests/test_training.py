import json
import shutil
from dataclasses import replace

import pytest
import torch
from helpers import SHAPES, SMALL_WORLD, TINY, arrays, same_weights

import partwise
from partwise import PartwiseError
from partwise.training import trainer
from partwise.training.holdout import hold_out
from partwise.training.runs import Run


class Killed(BaseException):
    pass


def kill(record):
    raise Killed


def kill_at(stage, step):
    def callback(record):
        if (record["stage"], record["step"]) == (stage, step):
            raise Killed

    return callback


@pytest.fixture(scope="module")
def unbroken(few, tmp_path_factory):
    return partwise.train("howm", few, out=tmp_path_factory.mktemp("unbroken"), **TINY)


@pytest.fixture
def copied(unbroken, tmp_path):
    return shutil.copytree(unbroken.run.folder, tmp_path / "copy")


def curves(model):
    return [(record["stage"], record["step"], record["losses"]) for record in model.run.metrics()]


def test_a_run_that_is_killed_in_each_stage_ends_with_the_same_weights(few, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0.05)
    for stage, step in (("slots", 1), ("slots", 37), ("dynamics", 1), ("dynamics", 18)):
        with pytest.raises(Killed):
            partwise.train("howm", few, out=tmp_path, callback=kill_at(stage, step), **TINY)
        with pytest.raises(PartwiseError, match="has not finished"):
            partwise.load(tmp_path)
    resumed = partwise.train("howm", few, out=tmp_path, **TINY)
    assert same_weights(resumed, unbroken) and curves(resumed) == curves(unbroken)
    assert not resumed.run.checkpoint_file.exists()


def test_the_seed_decides_the_weights_and_truth_does_not(few, unbroken, tmp_path):
    with_truth = partwise.collect(SHAPES, 20, 20, seed=0, env_kwargs=SMALL_WORLD | {"truth": True})
    lying = with_truth.like(replace(it, truth={"cells": it.truth["cells"] * 0}) for it in with_truth)
    assert same_weights(partwise.train("howm", lying, out=tmp_path / "same", **TINY), unbroken)
    assert not same_weights(partwise.train("howm", few, out=tmp_path / "other", seed=1, **TINY), unbroken)


def test_a_finished_run_loads_and_is_not_trained_again(few, unbroken, copied):
    assert same_weights(partwise.load(copied), unbroken)
    assert same_weights(partwise.train("howm", few, out=copied, callback=pytest.fail, **TINY), unbroken)


def test_training_leaves_the_callers_random_numbers_alone(few, tmp_path):
    before = torch.get_rng_state()
    partwise.train("cswm", few, out=tmp_path, steps=2)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_larger_budget_extends_a_run(few, unbroken, copied):
    records = []
    longer = partwise.train("howm", few, out=copied, callback=records.append, **TINY | {"dynamics_steps": 25})
    assert [(record["stage"], record["step"]) for record in records] == [("dynamics", step) for step in range(21, 26)]
    assert same_weights(longer.perception, unbroken.perception) and not same_weights(longer, unbroken)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": 1}, "seed 0, not 1"), ({"horizon": 3}, "horizon 2, not 3"), ({"dynamics_steps": 5}, "cannot shrink")],
)
def test_other_changes_are_refused(few, unbroken, copied, change, message):
    with pytest.raises(PartwiseError, match=message):
        partwise.train("howm", few, out=copied, **TINY | change)
    assert same_weights(partwise.load(copied), unbroken)


def test_other_data_is_refused(few, copied):
    with pytest.raises(PartwiseError, match="a run with data"):
        partwise.train("howm", few[1:], out=copied, **TINY)


def test_a_folder_has_one_writer(few, copied):
    with Run(copied).writing(), pytest.raises(PartwiseError, match="another process"):
        partwise.train("howm", few, out=copied, **TINY)


def test_minutes_become_a_plan_of_steps_once(few, tmp_path):
    with pytest.raises(Killed):
        partwise.train("cswm", few, out=tmp_path, minutes=0.02, callback=kill)
    plan = Run(tmp_path).config()["plan"]
    resumed = partwise.train("cswm", few, out=tmp_path, minutes=0.02)
    assert resumed.run.config()["plan"] == plan == {"model": resumed.run.metrics()[-1]["step"]}
    assert partwise.train("cswm", few, out=tmp_path, minutes=0.04).run.config()["plan"] == {"model": 2 * plan["model"]}


def test_init_reuses_the_slots_of_another_run(few, unbroken, tmp_path):
    child = partwise.train(
        "howm", few, out=tmp_path, init=unbroken.run.folder, preset="no-binding", **TINY | {"slot_steps": 0}
    )
    assert same_weights(child.perception, unbroken.perception)


def test_no_part_can_be_left_untrained(few, unbroken, tmp_path):
    with pytest.raises(PartwiseError, match="slots would stay untrained"):
        partwise.train("howm", few, out=tmp_path, slot_steps=0)
    with pytest.raises(PartwiseError, match="dynamics would stay untrained"):
        partwise.train("howm", few, out=tmp_path, init=unbroken.run.folder, preset="no-binding", dynamics_steps=0)


def test_steps_extend_a_run_that_was_planned_in_minutes(few, tmp_path):
    steps = partwise.train("cswm", few, out=tmp_path, minutes=0.001).run.config()["plan"]["model"] + 3
    assert partwise.train("cswm", few, out=tmp_path, steps=steps).run.metrics()[-1]["step"] == steps


def test_a_run_with_nothing_to_learn_in_one_stage_is_not_trained_again(few, tmp_path):
    options = {"out": tmp_path, "preset": "no-slots", "dynamics_steps": 3}
    assert same_weights(partwise.train("howm", few, **options), partwise.train("howm", few, callback=kill, **options))


def test_no_action_is_held_out_altogether():
    for seed in range(5):
        episodes = partwise.collect(SHAPES, 30, 5, seed)
        training, held_out = hold_out(episodes)
        assert held_out and set(arrays(held_out)[1].flat) <= set(arrays(training)[1].flat)


def test_a_damaged_or_newer_run_is_refused(copied):
    run = Run(copied)
    run.weights_file.write_bytes(run.weights_file.read_bytes()[:5000])
    with pytest.raises(PartwiseError, match="cut off"):
        partwise.load(copied)
    run.config_file.write_text(json.dumps(run.config() | {"format_version": 99}))
    with pytest.raises(PartwiseError, match="upgrade"):
        partwise.load(copied)
