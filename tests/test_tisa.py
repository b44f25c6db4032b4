"""TISA and TWM through their public calls, on a tiny world."""

import itertools
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.wrappers import TimeLimit
from lanes import STEPS, Lanes

import partwise
from partwise.cli.main import main
from partwise.core.errors import DataError, RunError, SettingsError
from partwise.evaluation.games import Match, gamers_of, random_gamers

LANES = "tests/Lanes-v0"
EXAMPLE = Path(__file__).parents[1] / "examples/runs/tisa-point-goal1"
SMALL = {"random_episodes": 40, "slot_steps": 100, "round_length": 190, "horizon": 1, "discount": 0.5}
SMALL |= {"dynamics_updates": 30, "policy_updates": 15, "practice_steps": 950}
SMALL |= {"dynamics_rate": 5e-3, "policy_rate": 3e-3, "free_rounds": 0}
TINY = SMALL | {"random_episodes": 8, "slot_steps": 30, "dynamics_updates": 2, "policy_updates": 2, "round_length": 90}
TINY |= {"practice_steps": 270}


def played(model, world=Lanes):
    return Match.play(world(), gamers_of(model), 30, seed=10**9).figures()


@pytest.fixture(scope="module")
def greedy(tmp_path_factory):
    return partwise.train("tisa", LANES, tmp_path_factory.mktemp("greedy"), slots=2, **SMALL)


def test_under_a_slack_limit_it_takes_every_coin_whatever_it_costs(greedy):
    figures = played(greedy)
    assert figures["score"] > 10 and figures["cost"] > 4 and greedy.warning() is None


def test_a_tight_limit_binds_and_it_takes_only_the_safe_coins(tmp_path):
    settings = SMALL | {
        "cost_limit": 1.0,
        "margin": 0.7,
        "practice_steps": 3400,
        "dynamics_updates": 22,
        "entropy": 0.4,
    }
    model = partwise.train("tisa", LANES, tmp_path, slots=2, env_kwargs={"costs": "sixth"}, **settings)
    figures = played(model)
    assert figures["cost"] <= 1 and figures["score"] > 4.5 and model.lagrangian.multiplier > 0.5


def test_twm_learns_a_continuous_action_in_a_world_without_costs(tmp_path):
    world = partial(Lanes, continuous=True, costs=None)
    model = partwise.train("twm", world, tmp_path, **SMALL | {"dynamics_updates": 40})
    assert played(model, world)["score"] > 8 and model.lagrangian.multiplier == 0 and not model.can("perceive")


def test_its_slots_are_the_coins(greedy):
    frame = np.full((16, 16, 3), 200, np.uint8)
    frame[2:5, 1:4], frame[9:12, 11:14] = (0, 160, 0), (0, 0, 220)
    scene = greedy.perceive(frame[None], masks=True)[0]
    coins = [(frame == colour).all(-1) for colour in ((0, 160, 0), (0, 0, 220))]
    assert sorted(it.bool().numpy().tobytes() for it in scene.masks[scene.present]) == sorted(map(bytes, coins))


def test_a_killed_run_resumes_to_the_same_weights_and_a_longer_one_keeps_its_replay(tmp_path):
    def kill(record):
        if (record["stage"], record["step"]) == ("practice", 2):
            raise KeyboardInterrupt

    whole = partwise.train("tisa", LANES, tmp_path / "whole", **TINY)
    with pytest.raises(KeyboardInterrupt):
        partwise.train("tisa", LANES, tmp_path / "killed", callback=kill, **TINY)
    partwise.train("tisa", LANES, tmp_path / "longer", **TINY | {"practice_steps": 90})
    for name in ("killed", "longer"):
        model = partwise.train("tisa", LANES, tmp_path / name, **TINY)
        torch.testing.assert_close(model.state_dict(), whole.state_dict(), rtol=0, atol=0)
    (tmp_path / "whole/experience.safetensors").unlink()
    assert len(partwise.train("tisa", LANES, tmp_path / "whole", **TINY | {"practice_steps": 360}).replay) == 8 * 13


def test_a_world_that_raises_loses_no_earlier_step(tmp_path, capsys):
    model = partwise.train("tisa", partial(Lanes, fails_at=5), tmp_path, **TINY | {"practice_steps": 90})
    assert len(model.replay) == (8 + 24) * 6 and "the camera is unplugged" in capsys.readouterr().err


def test_it_resumes_in_a_world_that_never_repeats_itself_and_sometimes_fails_to_start(tmp_path):
    starts = itertools.count()

    class Unruly(Lanes):
        def reset(self, *, seed=None, options=None):
            if (start := next(starts)) in (12, 40):
                raise OSError("no connection")
            return super().reset(seed=start)

    partwise.train("tisa", Unruly, tmp_path, **TINY | {"practice_steps": 90})
    assert len(partwise.train("tisa", Unruly, tmp_path, **TINY).replay) == (8 + 24) * 13


def test_a_cost_that_is_named_only_where_there_is_one_counts_as_zero_elsewhere():
    sparse, dense = (partial(Lanes, costs=it) for it in ("sparse", "info"))
    costs = [[it.costs.tolist() for it in partwise.collect(world, 9, 2)] for world in (sparse, dense)]
    assert costs[0] == costs[1] and [0, 0] in costs[0]
    short = [TimeLimit(world(), 1) for world in (sparse, dense)]
    assert len({Match.play(env, random_gamers(env), 20, 0).figures()["cost"] for env in short}) == 1


def test_a_loss_that_is_not_finite_is_named_and_the_checkpoint_stays(tmp_path):
    with pytest.raises(RunError, match=r"policy: the loss is not finite in its term '(actor|.* critic)'"):
        partwise.train("tisa", LANES, tmp_path, **TINY | {"policy_rate": 1e30})
    assert all(it.isfinite().all() for it in partwise.load(tmp_path, unfinished=True).state_dict().values())


def test_a_run_above_its_limit_says_so_in_eval_and_at_the_top_of_its_report(tmp_path, capsys):
    run = str(partwise.train("tisa", LANES, tmp_path, cost_limit=0.5, **TINY).run.folder)
    assert main(["eval", run, LANES, "--episodes", "5"]) == 0
    assert "above its cost limit of 0.5" in capsys.readouterr().out.splitlines()[1]
    page = partwise.write_report(run, data=LANES).read_text()
    assert page.index("above its cost limit") < page.index("<nav>") and "Imagined beside real" in page


def test_a_recording_alone_teaches_a_policy(tmp_path):
    settings = SMALL | {"slots": 2, "dynamics_updates": 100, "policy_updates": 40}
    assert played(partwise.train("tisa", partwise.collect(LANES, 80, STEPS), tmp_path, **settings))["score"] > 9


@pytest.mark.parametrize("preset", ["published", "oracle"])
def test_the_other_presets_train_predict_and_act(tmp_path, preset):
    world, settings = "partwise/PointGoal1-v0", TINY | {"random_episodes": 3, "practice_steps": 0}
    model, test = partwise.train("tisa", world, tmp_path, preset=preset, **settings), partwise.collect(world, 2, 7)
    frames, actions = (np.stack([getattr(it, name) for it in test]) for name in ("frames", "actions"))
    assert (
        model.predict(frames[:, 0], actions).position.shape[:2] == model.draw(frames[:, 0], actions).shape[:2] == (2, 7)
    )
    assert partwise.evaluate(model, episodes=2, games=0)["figures"]["miou"]["model"] < 1
    if preset == "oracle":
        with pytest.raises(DataError, match="needs true masks"):
            model.agent().act(frames[0, 0])
    else:
        assert np.abs(model.agent().act(frames[0, 0])).max() <= 1


def test_what_it_cannot_learn_from_is_refused(tmp_path):
    recording = partwise.collect(LANES, 3, STEPS)
    frames, actions = [it.frames for it in recording], [it.actions for it in recording]
    ones = np.ones((3, STEPS))
    for arrays, message in (
        ({}, "no rewards"),
        ({"rewards": ones, "costs": -ones}, "negative"),
        ({"rewards": ones, "frames": 0 * np.stack(frames)}, "no object stands out"),
    ):
        with pytest.raises(DataError, match=message):
            partwise.train(
                "tisa", partwise.Episodes.from_arrays(**{"frames": frames} | arrays, actions=actions), tmp_path
            )
    with pytest.raises(SettingsError, match="below 1"):
        partwise.train("tisa", LANES, tmp_path, margin=1.0)


def test_the_example_run_reaches_goals_and_foresees_what_it_will_see(tmp_path, capsys):
    assert sum(path.stat().st_size for path in EXAMPLE.rglob("*")) <= 2_000_000
    run = str(shutil.copytree(EXAMPLE, tmp_path / "run"))
    assert main(["eval", run, "--games", "1", "--episodes", "30", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)["figures"]
    assert figures["score"]["model"] > 8 > 1 > figures["score"]["standing_still"] and figures["miou"]["model"] > 0.6
    assert figures["position_error@10"]["model"] < 0.7 * figures["position_error@10"]["nothing_moves"]
    assert figures["mrr@10"]["model"] > 1.3 * figures["mrr@10"]["nothing_moves"]


def test_an_agent_holds_its_decisions_and_heeds_what_the_caller_knows():
    model, frames = partwise.load(EXAMPLE), partwise.collect("partwise/PointGoal1-v0", 1, 5)[0].frames

    def cues(**known):
        agent = model.agent()
        actions = [agent.act(frame, **known) for frame in frames]
        assert all((it == actions[0]).all() for it in actions[:5])
        return agent.pilot.moment.hidden

    assert torch.equal(cues(), cues())
    assert not torch.equal(cues(), cues(cost=1.0)) and not torch.equal(cues(), cues(last_action=[0.3, -0.2]))
