"""Schema Networks from end to end."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import BREAKOUT, WAREHOUSE, breakout_with, same_weights, warehouse_with
from PIL import Image

import partwise
from partwise.evaluation.breakout_checks import bounce_error
from partwise.evaluation.games import gamers_of
from partwise.evaluation.model_free import ActorCritic
from partwise.worlds.games import play_game

STORED = Path(__file__).parent / "stored" / "run-1-schema"
SHORT = {"round_length": 500, "search": 100}


@pytest.fixture(scope="module")
def breakout():
    """Trained on mini, with the default settings."""
    return partwise.load(STORED)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return partwise.train("schema", WAREHOUSE, tmp_path_factory.mktemp("runs") / "schema", practice_steps=5000, **SHORT)


def rewards(model, env, steps, **settings):
    """From where the world stands."""
    agent, gained = model.agent(**settings), []
    for _ in range(steps):
        _, reward, over, _, _ = env.step(agent.act(env.render()))
        gained += [reward] * (reward != 0)
        if over:
            break
    return gained


def test_a_short_run_on_mini_learns_to_play_it(tmp_path):
    model = partwise.train("schema", BREAKOUT, tmp_path, practice_steps=6000, search=50)
    figures = partwise.evaluate(model, games=1)["figures"]
    assert figures["score"]["model"] >= 25 > figures["score"]["random_play"] and figures["explained"]["model"] > 0.95


def test_the_rules_answer_what_pays_what_moves_and_why_the_ball_turns(breakout):
    text = "\n".join(breakout.rules())
    assert "A 7×3 thing brings a reward of +1 if something is about to hit it (" in text
    assert "A 10×3 thing moves 2 left if the action is 1 and what is 2 left is not scenery" in text
    assert any("1×1 thing moves 2 up" in it and "column" in it for it in breakout.rules())
    assert not any("reverses x" in it and "column" in it.partition("(")[0] for it in breakout.rules())


@pytest.mark.parametrize(("variant", "least"), [("offset-paddle", 5), ("random-target", 5), ("juggling", 0)])
def test_it_plays_altered_games_without_losing_a_ball(breakout, variant, least):
    """The first serve of this seed is within the paddle's reach."""
    game = play_game(gymnasium.make(BREAKOUT, variant=variant), gamers_of(breakout)(0), 1, 700 if least else 250)
    assert game.rewards.min() == 0 and game.rewards.sum() >= least


@pytest.mark.parametrize("planner", ["expectation", "clamping", "earliest"])
def test_each_planner_fetches_a_far_ball_and_aims_it_at_the_last_brick(breakout, planner):
    env = breakout_with((60, 70, 0, -2), paddle=10)
    env.state[-66:], env.state[-66 + 2] = 0, 1
    assert rewards(breakout, env, 90, planner=planner, search=50) == [1]


def test_the_random_bounce_is_calibrated(breakout):
    found = bounce_error(breakout, gymnasium.make(BREAKOUT, variant="standard"), games=1, seed=0)
    assert 2 * found["bounce_error"] < found["bounce_error_ignoring_chance"] == pytest.approx(1 / 6, abs=0.02)


def test_predict_follows_the_slots_of_perceive_through_a_collision(breakout):
    env = breakout_with((30, 80, 1, 1), paddle=40)
    frames = np.stack([env.render(), *(env.step(0)[0] for _ in range(9))])
    now, future = breakout.perceive(frames[1:2], masks=True)[0], breakout.predict(frames[None, :2], [[0] * 8])[0]
    (ball,), seen = (now.masks.sum((1, 2)) == 1).nonzero()[0], breakout.perceive(frames[-1:])[0]
    assert now.present.sum() == 68 and future.present.sum(1).tolist() == [68] * 4 + [67] * 4
    assert future.position[:, ball, 0].tolist() == list(range(32, 40))
    assert sorted(future.position[-1, future.present[-1]].tolist()) == sorted(seen.position.tolist())


def test_the_same_code_plays_a_larger_warehouse(warehouse):
    score = partwise.evaluate(warehouse, env_kwargs={"size": 12}, games=3)["figures"]["score"]
    assert score["model"] >= 0.8 * gymnasium.make(WAREHOUSE, size=12).unwrapped.best_score > score["random_play"]
    assert sum("thing moves" in it and "it is brown" in it for it in warehouse.rules()) == 4
    assert all("yellow" in it for it in warehouse.rules() if "reward of +1" in it)


@pytest.mark.parametrize("planner", ["expectation", "clamping", "earliest"])
def test_each_planner_pushes_a_box_aside_and_walks_round_a_pit(warehouse, planner):
    assert rewards(warehouse, warehouse_with("WB..", "##.#", "CP..", "...."), 20, planner=planner) == [1]


@pytest.mark.parametrize(("planner", "gained"), [("expectation", 3), ("clamping", 3), ("earliest", 1)])
def test_the_most_reward_is_preferred_to_the_earliest(warehouse, planner, gained):
    """Pushing the box to the right opens the way to one coin, and shuts off the other two."""
    env = warehouse_with("#C####", "WB.CC#", ".#.###", "...###", "######", "######")
    assert sum(rewards(warehouse, env, 14, planner=planner)) == gained


@pytest.mark.parametrize("planner", ["expectation", "earliest"])
def test_with_no_reward_in_reach_it_stays_alive(warehouse, planner):
    assert rewards(warehouse, warehouse_with("PPP#", "PW.P", "PP.P", "C#P#"), 40, planner=planner) == []


def test_a_killed_run_resumes_and_a_larger_budget_extends_it_to_the_same_schemas(tmp_path):
    def kill(record):
        raise KeyboardInterrupt

    def train(out, rounds, **options):
        return partwise.train(
            "schema", WAREHOUSE, tmp_path / out, practice_steps=100 * rounds, round_length=100, **options
        )

    with pytest.raises(KeyboardInterrupt):
        train("broken", 1, callback=kill)
    assert train("broken", 1).knowledge.steps + 100 == train("broken", 2).knowledge.steps
    assert same_weights(partwise.load(tmp_path / "broken"), train("whole", 2))


def test_further_learning_adds_a_new_kind_of_thing_and_keeps_the_old_rules(breakout, tmp_path):
    obstacles = {"variant": "moving-obstacles"}
    model = partwise.train("schema", partwise.collect(BREAKOUT, 3, 150, 0, obstacles), tmp_path, init=STORED)
    assert "An 8×4 thing keeps going" in "".join(model.rules()) and "8×4" not in "".join(breakout.rules())
    assert any("7×3 thing brings a reward" in it for it in model.rules())


@pytest.mark.parametrize("preset", ["oracle", "published"])
def test_the_other_presets_learn_what_the_actions_do(tmp_path, preset):
    model = partwise.train("schema", WAREHOUSE, tmp_path, preset=preset, practice_steps=0)
    figures = partwise.evaluate(partwise.load(tmp_path), games=0)["figures"]
    assert figures["explained"]["model"] > 0.75 and any("the action is 1" in it for it in model.rules())


def noise(rng):
    return rng.integers(256, size=(6, 20, 24, 24, 3))


def smooth_video(rng):
    x, y, step = np.ogrid[:48, :64, :21]
    return [
        np.stack([127 + 120 * np.sin(x / 7 + y / (5 + c) + step / 3 + e) for c in range(3)], -1).transpose(2, 0, 1, 3)
        for e in range(4)
    ]


def hidden_state(rng):
    frames, places = np.zeros((8, 60, 40, 40, 3)), 20 + rng.integers(-1, 2, (8, 60, 2)).cumsum(1).clip(-19, 19)
    frames[np.arange(8)[:, None], np.arange(60), places[..., 0], places[..., 1]] = 255
    return frames


@pytest.mark.parametrize("make", [noise, smooth_video, hidden_state])
def test_data_that_no_rules_explain_is_said_not_to_suit(cli, rng, make):
    frames = np.array(make(rng)).astype(np.uint8)
    np.savez("data.npz", frames=frames, actions=rng.integers(3, size=(len(frames), frames.shape[1] - 1)))
    assert "Schemas do not suit this data: they explain" in cli("train", "schema", "data.npz", "--out", "run")
    assert "do not suit" in cli("eval", "run", "data.npz") and "do not suit" in cli("inspect", "run")


def test_the_commands_show_every_schema_and_play_a_game(cli, warehouse):
    run, sentences = warehouse.run.folder, warehouse.rules()
    printed, page = cli("inspect", run, "--out", "sheet.png"), Path(cli("report", run).strip()).read_text("utf-8")
    assert all(it in printed and it in page for it in sentences) and "Colour matters" in printed
    assert page.count('class="beside"') == len(sentences) and page.count("image/gif") == 2 and "Within reach" in page
    actions = cli("plan", run, "--env", WAREHOUSE, "--out", "game.gif").split()
    assert Image.open("game.gif").n_frames == len(actions) + 1


def test_mistakes_get_one_line(refused, warehouse):
    assert "did you mean 'clamping'" in refused("train", "schema", BREAKOUT, "--out", "run", "--planner", "clamp")
    assert "whole number" in refused("train", "schema", "partwise/BlockRearrange-v0", "--out", "run")
    assert "give --env" in refused("plan", warehouse.run.folder, "--start", "a.png", "--goal", "b.png")
    assert "cells of 4 pixels" in refused("plan", warehouse.run.folder, "--env", BREAKOUT)


def test_the_actor_critic_learns_from_frames_and_plays_on_a_smaller_field(tmp_path):
    learner, again = (ActorCritic(BREAKOUT, "standard", entities=True, seed=seed, device="cpu") for seed in (0, 1))
    for it in (learner, again):
        it.learn_once(80, tmp_path / "weights.safetensors")
    env = gymnasium.make(BREAKOUT, variant="juggling")
    first, second = (play_game(env, it.gamers(env)(0), 0, 20).actions for it in (learner, again))
    assert same_weights(learner.learner.policy, again.learner.policy) and (first == second).all()
