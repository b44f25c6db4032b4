"""The rules of Breakout and of the warehouse."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import BREAKOUT, WAREHOUSE, breakout_with, warehouse_with

from partwise import PartwiseError
from partwise.worlds.breakout.engine import BALLS, BRICKS, PADDLE, SPEED, brick_at, is_wall
from partwise.worlds.breakout.world import VARIANTS


def ball(env):
    return tuple(env.state[BALLS : BALLS + 4].tolist())


@pytest.mark.parametrize("world", [BREAKOUT, WAREHOUSE])
def test_gymnasium_accepts_the_world_and_it_can_be_put_back(world):
    check_env(env := gymnasium.make(world).unwrapped)
    frame, state = env.reset(seed=3)[0], env.get_state()
    assert any((env.step(action)[0] != frame).any() for action in (0, 1, 2))
    env.set_state(state)
    assert (env.render() == frame).all()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_ball_is_never_inside_a_wall_or_a_brick_and_the_truth_is_what_is_drawn(variant, rng):
    env = gymnasium.make(BREAKOUT, variant=variant, truth=True).unwrapped
    env.reset(seed=0)
    for _ in range(600):
        towards = np.sign(ball(env)[0] - env.state[PADDLE] - rng.integers(10))
        frame, _, over, _, info = env.step((0, 2, 1)[towards])
        x, y, vx, vy = ball(env)
        assert not vy or (max(abs(vx), abs(vy)) == env.state[SPEED] and not is_wall(env.layout, x, y))
        assert not vy or brick_at(env.layout, env.state, x, y) < 0
        assert (info["truth"]["masks"].any(0) == (frame != env.backdrop).any(-1)).all()
        if over:
            env.reset()


@pytest.mark.parametrize(("variant", "size", "bricks"), [("mini", (57, 39), 30), ("standard", (116, 81), 66)])
def test_the_geometry_is_the_papers(variant, size, bricks):
    frame, info = gymnasium.make(BREAKOUT, variant=variant, truth=True).reset(seed=0)
    assert frame.shape[:2] == size and Counter(info["truth"]["masks"].sum((1, 2))) == {1: 1, 30: 1, 21: bricks}
    assert not frame[2:12, 2:-2].any() and frame[12:30].any(-1).all()


@pytest.mark.parametrize(("column", "velocity"), [(0, (-2, 1)), (3, (-1, 2)), (4, (0, 2)), (7, (1, 2)), (8, (2, 1))])
def test_the_paddles_zone_sets_the_new_velocity(column, velocity):
    env = breakout_with((20 + column, 5, 2 if column < 8 else -2, -1), paddle=20)
    env.step(0)
    assert ball(env)[2:] == velocity


def test_one_slanted_bounce_in_six_changes_the_pace_and_one_move_in_ten_slips():
    env, paces, moves = breakout_with((78, 50, 2, 1), paddle=20), Counter(), Counter()
    start = env.get_state()
    for _ in range(3000):
        env.set_state(start)
        env.step(2)
        paces[ball(env)[2:]] += 1 / 3000
        moves[env.state[PADDLE] - 20] += 1 / 3000
    assert paces == pytest.approx({(-2, 1): 5 / 6, (-2, 2): 1 / 12, (-1, 2): 1 / 12}, abs=0.02)
    assert moves == pytest.approx({2: 0.9, 1: 0.1}, abs=0.02)


def test_the_fourth_brick_doubles_the_velocity_without_a_swerve():
    env = breakout_with((5, 85, 1, 1), paddle=20)
    for hit in range(4):
        env.state[BALLS : BALLS + 4] = 5 + 7 * hit, 85, 1, 1
        assert env.step(0)[1] == 1 and ball(env)[2:] == ((2, -2) if hit == 3 else (1, -1))
    assert (env.state[BRICKS:] > 0).sum() == 62


@pytest.mark.parametrize(("variant", "ending"), [("standard", (True, False)), ("juggling", (False, True))])
def test_three_lives_end_a_game_but_juggling_goes_on_for_2500_steps(variant, ending):
    env, lost, ended = gymnasium.make(BREAKOUT, variant=variant).unwrapped, 0, (False, False)
    env.reset(seed=1)
    while not any(ended):
        _, reward, *ended, _ = env.step(1)
        lost += reward < 0
    assert tuple(ended) == ending and (lost == 3 if variant == "standard" else lost > 9 and env.steps == 2500)


def test_a_worker_pushes_one_box_takes_coins_and_falls_into_pits():
    env = warehouse_with("WB.C", "B...", "B..C", "...P")
    assert [env.step(action)[1] for action in (2, 1, 1)] == [0, 0, 0]
    assert env.things[:2, 1:3].tolist() == [[2, 1], [3, 1]]  # two boxes did not yield, and a coin stops this one
    assert [env.step(action)[1:3] for action in (2, 1, 1, 2, 2)][-2:] == [(1, False), (-1, True)]


@pytest.mark.parametrize(
    ("world", "kwargs", "message"), [(BREAKOUT, {"variant": "jugling"}, "'juggling'"), (WAREHOUSE, {"size": 99}, "32")]
)
def test_bad_arguments_are_named(world, kwargs, message):
    with pytest.raises(PartwiseError, match=message):
        gymnasium.make(world, **kwargs)
