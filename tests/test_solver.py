"""The graph and the controller on true states: a row of places, each of which can hold a tower."""

from dataclasses import fields, replace

import numpy as np
import pytest

from partwise.control.constraints import Scene, align_by_type
from partwise.control.rearranger import Goal, Rearranger
from partwise.control.solver import ConstraintSolver, Remedies
from partwise.core.actions import ActionRange
from partwise.core.fitting import rarity
from partwise.core.moves import isolate
from partwise.dynamics.graph_fitting import fit_graph, nodes_by_mask, nodes_by_state

PLACES = np.array([(2 * x, level) for x in range(8) for level in range(3)], np.float32)
EVERY_MOVE = np.array([(a, b) for a in PLACES for b in PLACES])
PUBLISHED = {field.name: False for field in fields(Remedies)}


def obstructs(offsets):
    return (np.abs(offsets[..., 0]) < 1) & (offsets[..., 1] > -0.5)


def actions_for(moves):
    return np.c_[moves[:, 0], moves[:, 1] - moves[:, 0]]


def graph_of(moves=EVERY_MOVE, actions=None, nodes=40, median=True):
    members = nodes_by_state(np.concatenate(moves), nodes, merge=True).reshape(-1, 2)
    actions = actions_for(moves) if actions is None else actions
    return fit_graph(members, moves, np.ones((len(moves), 2, 1, 1)), moves[..., 1] == 0, actions, median)


def scene(states, types=None):
    states = np.array(states, np.float32)
    return Scene(3.0 * np.array(types or range(len(states)))[:, None], states, states * (1, 0.6))


def agent_for(graph=None, **remedies):
    solver = ConstraintSolver(
        graph or graph_of(), obstructs, lambda it: it * (1, 0.6), ActionRange([-20] * 4, [20] * 4), Remedies(**remedies)
    )
    return Rearranger(lambda goal: Goal(goal.item(), lambda seen: seen), solver, solver, noise=0, seed=0)


def step(states, action, reach=np.inf):
    states, picked = states.copy(), np.abs(states - action[:2]).max(1).argmin()
    others, x = np.delete(states, picked, 0), 2 * round((action[0] + action[2]) / 2)
    level = (others[:, 0] == x).sum()
    lifted = np.abs(states[picked] - action[:2]).max() < 0.4 and not obstructs(others - states[picked]).any()
    if lifted and action[1] + action[3] > level - 0.4 and abs(action[2]) <= reach:
        states[picked] = x, level
    return states


def moves_to_reach(start, goal, types=None, reach=np.inf, see=lambda seen: seen, **options):
    """None if twenty do not. The goal is for the first objects."""
    agent, now, picture = agent_for(**options), scene(start, types), np.empty((), object)
    picture[()] = wanted = scene(goal, types and types[: len(goal)])
    for count in range(20):
        if {*map(tuple, np.c_[wanted.types, wanted.states])} <= {*map(tuple, np.c_[now.types, now.states])}:
            return count
        now = scene(step(now.states, agent.act(see(now), picture), reach), types)


def test_the_published_controller_solves_a_task_with_free_goal_places():
    assert moves_to_reach([(0, 0), (2, 0), (4, 0)], [(14, 0), (8, 0), (6, 0)], **PUBLISHED) == 3


TASKS = {
    "an object without a goal place is in the way": ([(0, 0), (4, 0)], [(4, 0)], 2, "park"),
    "a swap": ([(0, 0), (4, 0)], [(4, 0), (0, 0)], 3, "park"),
    "a cycle": ([(0, 0), (2, 0), (4, 0), (6, 0)], [(2, 0), (4, 0), (6, 0), (0, 0)], 5, "park"),
    "a tower to invert": ([(0, 0), (0, 1), (0, 2)], [(0, 2), (0, 1), (0, 0)], 6, "order"),
}


@pytest.mark.parametrize("task", TASKS)
def test_a_remedy_gives_the_shortest_plan_where_there_was_none(task):
    start, goal, fewest, remedy = TASKS[task]
    assert moves_to_reach(start, goal) == fewest
    assert moves_to_reach(start, goal, **{remedy: False}, avoid_repeats=False) is None


def test_a_tower_is_built_from_the_bottom_though_its_top_is_farthest():
    assert moves_to_reach([(10, 0), (0, 0), (4, 0)], [(12, 0), (12, 2), (12, 1)]) == 3


def test_a_missing_edge_is_put_together_from_a_pick_and_a_drop():
    graph = graph_of(EVERY_MOVE[(EVERY_MOVE[:, :, 0] != (2, 8)).any(1)])
    assert moves_to_reach([(2, 0)], [(8, 0)], graph=graph, refine=False) == 1
    assert moves_to_reach([(2, 0)], [(8, 0)], graph=graph, infer_edges=False) == 2


def test_an_arm_that_only_makes_short_moves_hops_over_free_nodes():
    graph = graph_of(EVERY_MOVE[np.abs(actions_for(EVERY_MOVE)[:, 2]) <= 4])
    assert moves_to_reach([(0, 0), (4, 0)], [(10, 0), (4, 0)], reach=4.5, graph=graph) == 3


@pytest.mark.parametrize("nodes", [4, 12])
def test_refined_actions_do_not_depend_on_how_coarse_the_nodes_are(nodes):
    task, graph = ([(0, 0), (2, 0), (4, 0)], [(14, 0), (14, 1), (8, 0)]), graph_of(nodes=nodes)
    assert moves_to_reach(*task, graph=graph) == 3
    assert moves_to_reach(*task, graph=graph, refine=False) != 3


def test_a_tenth_of_wrong_actions_spoils_the_latest_edge_but_not_the_median(rng):
    moves = np.tile(EVERY_MOVE, (9, 1, 1))
    actions = np.where(rng.random((len(moves), 1)) < 0.1, rng.uniform(-14, 14, (len(moves), 4)), actions_for(moves))
    wrong = {}
    for median in (True, False):
        graph = graph_of(moves, actions, median=median)
        sources, targets = np.nonzero(graph.counts)
        right = actions_for(np.stack([graph.states[sources], graph.states[targets]], axis=1))
        wrong[median] = (np.abs(graph.actions[sources, targets] - right).max(1) > 0.01).mean()
        np.testing.assert_allclose(graph.action(graph.states[sources], graph.states[targets]), right, atol=0.01)
    assert wrong[True] < 0.01 and wrong[False] > 0.05


def test_isolating_drops_steps_that_move_nothing_or_several_things():
    states = np.array([[0, 5], [0, 5], [0, 8], [3, 2], [7, 2]], float)[..., None]
    given = np.c_[:4, 1:5], np.arange(4), states, np.ones((5, 2), bool)
    clean = isolate(*given, least=0.5)
    assert (clean.actions.tolist(), clean.slot.tolist(), len(isolate(*given, least=None))) == ([1, 3], [1, 0], 4)


def test_rare_picks_are_drawn_about_as_often_as_common_ones(rng):
    levels = rng.choice(3, 3000, p=[0.6, 0.33, 0.07])
    weights = rarity(np.c_[rng.random(3000), levels])
    np.testing.assert_allclose(np.bincount(levels, weights) / weights.sum(), 1 / 3, atol=0.04)


def test_masks_cluster_by_their_overlap(rng):
    cells = rng.integers(4, size=200)
    masks = (np.arange(16) // 4 == cells[:, None]) * rng.uniform(0.7, 1, (200, 16))
    assert len({*zip(nodes_by_mask(masks.reshape(-1, 4, 4), 4), cells, strict=True)}) == 4


def test_a_twin_that_is_in_a_goal_place_stays_there():
    assert moves_to_reach([(4, 0), (0, 0)], [(8, 0), (4, 0)], types=[1, 1]) == 1


def test_a_stranger_in_the_goal_is_matched_only_by_the_published_alignment():
    ours, theirs = scene([(0, 0), (2, 0)], [0, 1]), scene([(6, 0), (8, 0)], [5, 1])
    assert align_by_type(ours, theirs, 0, strict=False).partner.tolist() == [-1, 1]
    assert align_by_type(ours, theirs, 0, strict=True).absent.size == 0


def test_a_phantom_inside_a_goal_tower_does_not_hold_it_up():
    now, goal = scene([(0, 0), (2, 0)]), scene([(8, 0), (8, 1), (8, 0.3)], [0, 1, 7])
    constraints = (agent := agent_for()).constraints(now, Goal(goal, None))
    assert len(agent.imagine(now, constraints)) == 2 and not len(constraints.absent)


def test_a_failed_move_is_not_repeated_and_holds_up_nothing_else():
    def misjudged(seen):
        return replace(seen, states=seen.states + np.float32([(0.45, 0), (0, 0)]) * (seen.states[0, 0] == 0))

    task = [(0, 0), (4, 0)], [(14, 0), (6, 0)]
    assert moves_to_reach(*task, see=misjudged) is not None
    assert moves_to_reach(*task, see=misjudged, avoid_repeats=False) is None


def test_a_block_that_another_hides_is_remembered():
    def without_covered(seen):
        return seen[~obstructs(seen.states[:, None] - seen.states - (0, 1)).any(0)]

    task = [(0, 0), (2, 0), (4, 0)], [(8, 0), (8, 1), (8, 2)]
    assert moves_to_reach(*task, see=without_covered) == 3
    assert moves_to_reach(*task, see=without_covered, remember=False) is None


def test_what_cannot_be_done_is_explained_and_the_rest_is_planned():
    agent, now = agent_for(), scene([(0, 0), (2, 0), (4, 0)])
    constraints = align_by_type(now, scene([(30, 0), (8, 1), (12, 0), (8, 0)], [0, 1, 2, 9]), 0, strict=False)
    (only,) = agent.imagine(now, constraints)
    np.testing.assert_array_equal(only.states, [(0, 0), (2, 0), (12, 0)])
    assert "no known move" in agent.solver.explain(now, constraints, 0)
    assert "cannot be filled" in agent.solver.explain(now, constraints, 1)
