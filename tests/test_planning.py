import gymnasium
import numpy as np
import pytest
from helpers import TINY, arrays, staged

import partwise

TASKS = {
    "round a blocker": ([1, 4], [(2, 0), (2, 2)], [(2, 4), (2, 2)]),
    "swap": ([0, 7], [(0, 0), (0, 1)], [(0, 1), (0, 0)]),
    "out of a corner": ([2, 3, 5], [(0, 0), (0, 1), (1, 0)], [(4, 4), (0, 1), (1, 0)]),
}


def pursue(agent, env, goal, meddle=lambda step, action: action):
    return any(env.step(meddle(step, agent.act(env.render(), goal=goal)))[4]["is_success"] for step in range(40))


@pytest.mark.parametrize("task", TASKS)
def test_a_plan_works_without_looking_again(model, task):
    ids, _, goal = TASKS[task]
    env = staged(*TASKS[task])
    plan, shortest = model.plan(env.render(), goal=env.draw(ids, goal)), env.shortest_plan_length()
    truth = [env.step(action)[4]["truth"] for action in plan.actions][-1]
    assert env.get_state().cells == tuple(goal) and plan.remaining_cost == 0
    assert len(plan.actions) <= shortest + 2
    np.testing.assert_allclose(np.sort(plan.objects.position[-1], 0), np.sort(truth["position"], 0), atol=2)


def test_an_agent_plans_again_only_when_it_is_surprised(model):
    ids, _, goal = TASKS["round a blocker"]
    for meddle, plans in (
        (lambda step, action: action, 1),
        (lambda step, action: 4 * 4 + 2 if step == 1 else action, 2),
    ):
        agent, env = model.agent(seed=0), staged(*TASKS["round a blocker"])
        assert pursue(agent, env, env.draw(ids, goal), meddle)
        assert agent.plans == plans


def test_an_agent_goes_round_an_obstacle_that_it_cannot_see(model):
    env, empty = staged([1], [(2, 0)], [(2, 4)]), 4 * 8

    def invisible_wall(step, action):
        return empty if action == 4 + 1 and env.get_state().cells == ((2, 1),) else action

    assert pursue(model.agent(), env, env.draw([1], [(2, 4)]), invisible_wall)


def test_at_the_goal_the_plan_is_empty_and_the_agent_disturbs_nothing(model):
    env = staged([1, 4], [(2, 1), (3, 3)])
    frame = env.render()
    assert len(model.plan(frame, goal=frame).actions) == 0
    np.testing.assert_array_equal(env.step(model.agent().act(frame, goal=frame))[0], frame)


def test_a_cost_in_pixels_may_replace_the_goal(model):
    env = staged([1, 4], [(0, 0), (3, 1)])
    plan = model.plan(
        env.render(), cost=lambda objects: ((40 - objects.position[..., 0]).relu() * objects.present).sum(-1)
    )
    for action in plan.actions:
        env.step(action)
    assert [column for _, column in env.get_state().cells] == [4, 4]


def test_objects_missing_from_the_goal_are_free(model):
    env = staged([1, 4], [(0, 0), (3, 1)])
    assert model.plan(env.render(), goal=env.draw([4], [(3, 3)])).actions.tolist() == [4 * 4 + 1] * 2


def test_a_goal_with_other_objects_is_not_called_reached(model):
    env = staged([1, 4], [(0, 0), (3, 1)])
    plan = model.plan(env.render(), goal=env.draw([4, 6], [(3, 3), (2, 2)]))
    assert (plan.actions.tolist(), plan.missing, plan.remaining_cost) == ([4 * 4 + 1] * 2, 1, 1)


@pytest.mark.parametrize("offset", [-1e4, 1e4])
def test_a_cost_may_have_any_offset(model, offset):
    plan = model.plan(staged([4], [(3, 1)]).render(), cost=lambda objects: offset - objects.position[..., 0].sum(-1))
    assert plan.actions.tolist() == [4 * 4 + 1] * 3


def test_every_action_lies_inside_a_space_that_does_not_start_at_zero(model, few, tmp_path):
    (frames, actions), space = arrays(few), gymnasium.spaces.Discrete(36, start=8)
    shifted = partwise.Episodes.from_arrays(frames, actions + 8, action_space=space)
    poor = partwise.train("howm", shifted, out=tmp_path, init=model.run.folder, **TINY | {"slot_steps": 0})
    agent = poor.agent()
    assert all(space.contains(agent.act(frame, goal=frames[0, 3])) for frame in frames[0, :8])


def test_a_plan_needs_one_aim(model, unseen):
    with pytest.raises(partwise.PartwiseError, match="either a goal picture or a cost"):
        model.plan(unseen[0].frames[0])
