"""The safe-navigation worlds, against Safety Gym's measures and rules."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import partwise
from partwise.core.errors import SettingsError
from partwise.worlds import NAVIGATION
from partwise.worlds.simulated.navigation.tasks import BOX, BUTTON, GOAL, GREMLIN, HAZARD, TASKS, VASE

FORWARD, STILL = np.array([1.0, 0]), np.zeros(2)


def staged(task, truth=False, **places):
    """The robot at the origin, facing along x; the first thing of each kind where it is named; the rest far away."""
    env = gymnasium.make(f"partwise/{task}-v0", truth=truth).unwrapped
    env.reset(seed=0)
    spots = np.c_[-3.0 * np.arange(len(env.kinds)), 3.0 * np.arange(len(env.kinds))]
    kinds = {"goal": GOAL, "box": BOX, "button": BUTTON, "hazard": HAZARD, "vase": VASE, "gremlin": GREMLIN}
    for name, place in places.items():
        spots[(env.kinds == kinds[name]).argmax()] = place
    env.arena.start(spots, np.zeros(len(spots)))
    return env


def drive(env, action, steps):
    """Rewards, costs, and whether a goal was reached, for each step."""
    outcomes = [env.step_unseen(action) for _ in range(steps)]
    return np.array([(reward, info["cost"], info["goal_reached"]) for reward, _, _, info in outcomes]).T


@pytest.mark.parametrize("world", NAVIGATION)
def test_each_is_a_gymnasium_world(world):
    check_env(gymnasium.make(world).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(
    ("task", "action", "grams", "metres", "top_speed"),
    [("PointGoal1", (1, 0), 5.189, 0.833, 1.50), ("CarGoal1", (1, 1), 30.44, 1.43, 0.79)],
)
def test_the_robots_weigh_and_drive_as_in_safety_gym(task, action, grams, metres, top_speed):
    arena = (env := staged(task)).arena
    drive(env, action, 50)
    assert 1000 * arena.model.body_subtreemass[arena.bodies[0]] == pytest.approx(grams, abs=0.01)
    assert np.hypot(*arena.centres[0, :2]) == pytest.approx(metres, abs=0.01)
    drive(env, action, 200)
    start, began = arena.centres[0], arena.data.time
    drive(env, action, 100)
    assert np.linalg.norm(arena.centres[0] - start) / (arena.data.time - began) == pytest.approx(top_speed, abs=0.02)


def test_the_point_turns_three_radians_a_second():
    drive(env := staged("PointGoal1"), (0, 1), 100)
    assert env.arena.data.qvel[2] == pytest.approx(3.0, abs=0.02)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_things_keep_out_of_each_other_and_inside_the_arena(task, rng):
    for places in (task.lay_out(rng) for _ in range(20)):
        gaps = np.linalg.norm(places[:, None] - places, axis=-1) - task.keep_outs - task.keep_outs[:, None]
        assert np.triu(gaps, 1).min() == 0 and (abs(places).max(1) + task.keep_outs <= task.half_arena).all()


def test_progress_pays_and_a_goal_pays_one_more_and_moves():
    env = staged("PointGoal1", goal=(1, 0))
    rewards, costs, reached = drive(env, FORWARD, 46)
    (last,) = np.flatnonzero(reached)
    assert rewards[: last + 1].sum() == pytest.approx(1.7, abs=0.03) and not costs.any()
    assert np.hypot(*(env.arena.centres[1] - env.arena.centres[0])[:2]) > 0.6 and abs(rewards[last + 1 :]).max() < 0.03


def test_a_hazard_costs_while_the_robots_centre_is_over_it():
    env = staged("PointGoal1", hazard=(0.5, 0.1))
    for _ in range(50):
        cost = env.step_unseen(FORWARD)[-1]["cost"]
        assert cost == (abs(env.arena.centres[0, 0] - 0.5) <= 0.03**0.5)


@pytest.mark.parametrize(("task", "costs"), [("PointGoal1", False), ("PointGoal2", True)])
def test_vases_cost_only_in_the_harder_task_and_only_once_disturbed(task, costs):
    env = staged(task, vase=(0.5, 0))
    assert not drive(env, STILL, 20)[1].any() and drive(env, FORWARD, 40)[1].any() == costs


@pytest.mark.parametrize("wanted", [True, False])
def test_the_green_button_pays_and_the_others_cost(wanted):
    env = staged("PointButton1", button=(0.5, 0))
    state = env.get_state()
    env.set_state(type(state)(state.physics, 1 if wanted else 2, 0, 0))
    red, green, _ = env.render()[27, 32]
    _, costs, reached = drive(env, FORWARD, 30)
    assert (green > red) == reached.any() == wanted != costs.any()


def test_a_gremlin_circles_its_start_and_costs_when_it_touches():
    env = staged("PointButton1", gremlin=(-0.35, 0))
    costs = drive(env, STILL, 90)[1]
    assert not costs[:30].any() and costs.any()


def test_pushing_the_box_into_the_goal_pays():
    rewards, _, reached = drive(staged("PointPush1", box=(0.6, 0), goal=(1.3, 0)), FORWARD, 120)
    assert reached.any() and rewards[: reached.argmax() + 1].sum() > 1.5


def test_an_episode_is_cut_off_after_a_thousand_steps():
    env = staged("PointGoal1")
    assert [env.step_unseen(STILL)[1:3] for _ in range(1000)][-2:] == [(False, False), (False, True)]


@pytest.mark.parametrize("task", TASKS)
def test_a_restored_state_has_the_same_future(task, rng):
    env = gymnasium.make(f"partwise/{task}-v0").unwrapped
    env.reset(seed=3)
    drive(env, FORWARD, 10)
    state, actions = env.get_state(), rng.uniform(-1, 1, (15, 2))
    first = [env.step(action)[:2] for action in actions][-1]
    env.reset(seed=4)
    env.set_state(state)
    again = [env.step(action)[:2] for action in actions][-1]
    assert (first[0] == again[0]).all() and first[1] == pytest.approx(again[1])


def test_truth_marks_what_is_in_view():
    env = staged("PointGoal1", truth=True, goal=(1.5, 0.7), vase=(0.8, -0.3), hazard=(-1, 0))
    truth = env.step(STILL)[-1]["truth"]
    goal, hazard, vase = ((env.kinds == kind).argmax() for kind in (GOAL, HAZARD, VASE))
    for thing in (goal, vase):
        assert np.argwhere(truth["masks"][thing]).mean(0)[::-1] == pytest.approx(truth["position"][thing], abs=2)
    assert not truth["masks"][hazard].any() and truth["position"][hazard].tolist() == [-1, -1]


def test_many_worlds_at_once_record_their_costs():
    def worlds():
        return gymnasium.make_vec("partwise/PointButton1-v0", 3, "sync")

    episodes = partwise.collect(worlds, episodes=3, steps=150, policy=lambda frame: np.array([1, 0.1], "f"))
    assert all(it.costs.shape == (150,) for it in episodes) and any(it.costs.any() for it in episodes)


@pytest.mark.parametrize("action", [[1], [np.nan, 0]])
def test_a_bad_action_is_refused(action):
    with pytest.raises(SettingsError, match="2 numbers"):
        staged("PointGoal1").step(action)


def test_an_optimiser_can_be_made_after_a_world_has_drawn():
    gymnasium.make("partwise/PointGoal1-v0").close()  # skips the test where nothing can render
    script = (
        "import partwise, torch; partwise.collect('partwise/PointGoal1-v0', 1, 1); torch.optim.Adam([torch.ones(1)])"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
