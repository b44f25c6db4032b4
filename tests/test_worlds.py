import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import RUSH_HOUR, SHAPES, staged

from partwise import PartwiseError
from partwise.worlds.grid import fewest_moves
from partwise.worlds.library import scenes


@pytest.mark.parametrize("world", [SHAPES, RUSH_HOUR])
def test_gymnasium_accepts_the_world(world):
    check_env(gymnasium.make(world).unwrapped)


@pytest.mark.parametrize("size", [10, 20, 30])
def test_splits_are_disjoint_and_training_meets_every_object(size):
    train, test = scenes(size, 5).values()
    assert test and not set(train) & set(test)
    assert {identity for scene in train for identity in scene} == set(range(size))


def test_a_library_of_five_has_one_scene():
    assert scenes(5, 5) == {"train": [(0, 1, 2, 3, 4)], "test": [(0, 1, 2, 3, 4)]}


@pytest.mark.parametrize(
    ("action", "cells"),
    [
        (4 * 2 + 0, ((0, 0), (0, 1))),  # off the grid
        (4 * 2 + 1, ((0, 0), (0, 1))),  # taken
        (4 * 2 + 2, ((1, 0), (0, 1))),
        (4 * 5 + 1, ((0, 0), (0, 2))),
        (4 * 7 + 2, ((0, 0), (0, 1))),  # not in the scene
    ],
)
def test_an_object_moves_one_cell_unless_it_is_blocked(action, cells):
    env = staged([2, 5], [(0, 0), (0, 1)])
    env.step(action)
    assert env.get_state().cells == cells


@pytest.mark.parametrize("identity", range(4))
def test_a_rush_hour_object_goes_forward_where_it_points(identity):
    env = staged([identity], [(2, 2)], world=RUSH_HOUR)
    truth = env.step(4 * identity)[4]["truth"]
    # A triangle's centre of mass lies behind the middle of its cell.
    heading = np.sign((10 * truth["cells"][0] + 4.5 - truth["position"][0, ::-1]).round())
    np.testing.assert_array_equal(truth["cells"][0] - 2, heading)


def test_an_episode_ends_at_the_goal_or_after_sixty_steps():
    env = staged([0], [(0, 0)], goal=[(0, 1)])
    _, reward, terminated, truncated, info = env.step(1)
    assert (reward, terminated, truncated, info["is_success"], info["progress"]) == (1, True, False, True, 1)
    env = staged([0], [(0, 0)], goal=[(0, 1)])
    assert [env.step(0)[2:4] for _ in range(60)] == [(False, False)] * 59 + [(False, True)]


def test_truth_describes_the_frame_and_is_given_only_on_request():
    frame, info = gymnasium.make(SHAPES, truth=True).reset(seed=3)
    np.testing.assert_array_equal(info["truth"]["masks"].any(0), frame.any(-1))
    np.testing.assert_allclose(
        info["truth"]["position"], [np.argwhere(it).mean(0)[::-1] for it in info["truth"]["masks"]]
    )
    assert "truth" not in gymnasium.make(SHAPES).reset(seed=3)[1]


def test_the_shortest_plan_counts_detours():
    assert fewest_moves(((2, 0), (2, 2)), ((2, 4), (2, 2))) == 6
    assert fewest_moves(((0, 0), (0, 1)), ((0, 1), (0, 0))) == 4


@pytest.mark.parametrize("kwargs", [{"objects": 21}, {"library_size": 3}, {"split": "valid"}, {"objects": "five"}])
def test_impossible_worlds_are_refused(kwargs):
    with pytest.raises(PartwiseError):
        gymnasium.make(SHAPES, **kwargs)
