import json
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import BLOCKS, FREE, PALETTE, STACK, arranged, arrays, fractional_success, same_weights
from PIL import Image

import partwise
from partwise.control.sampling import CrossEntropyMethod, SearchSpace
from partwise.core.actions import ActionRange
from partwise.core.protocols import Outcome
from partwise.core.transformer import SpatialTransformer
from partwise.training.holdout import hold_out
from partwise.training.trainer import Trainer

INHERITED = {"slot_steps": 0, "entity_steps": 0, "obstruction_steps": 0, "dynamics_steps": 0}
SWAP = [(0, 0), (2, 1), (3, 3)], [(2, 1), (0, 0), (1, 2)]


def carry_out(plan, env):
    return [env.step(action)[4]["is_success"] for action in plan.actions][-1]


@pytest.mark.parametrize("kind", [{}, {"goal": "partial", "hard": True}])
def test_trained_on_four_objects_it_arranges_seven(ncs, kind):
    assert fractional_success(ncs, BLOCKS, 15, objects=7, **kind) > 0.9


@pytest.mark.slow
def test_it_builds_and_inverts_towers(tmp_path):
    steps = {"slot_steps": 450, "entity_steps": 700, "obstruction_steps": 300, "dynamics_steps": 1}
    model = partwise.train("ncs", partwise.collect(STACK, 350, 16), tmp_path, **steps)
    assert min(fractional_success(model, STACK, 20, objects=3, hard=hard) for hard in (False, True)) > 0.6
    tower = model.perceive(arranged([(0, 2, 0.5), (0, 2, 1.5)], world=STACK).render()[None])[0]
    upper, *_, lower = tower.position[:, 1].argsort().tolist()
    assert model.on_top(tower)[upper, lower] and not model.on_top(tower)[lower, upper]


@pytest.mark.parametrize(
    ("preset", "changes"), [("published", {}), ("published", {"nodes_from": "masks"}), ("mpc", {"rounds": 3})]
)
def test_other_controllers_on_the_same_networks_beat_random_play(ncs, picks, tmp_path, preset, changes):
    settings = INHERITED | {"nodes": 16} | changes
    model = partwise.train("ncs", picks[:150], tmp_path, preset=preset, init=ncs.run.folder, **settings)
    assert fractional_success(model, BLOCKS, 8) > 0.7


def test_a_graph_of_whole_scenes_finds_only_what_it_has_seen(ncs, picks, tmp_path):
    partwise.train("ncs", picks[:20], tmp_path, preset="monolithic", init=ncs.run.folder, **INHERITED)
    model, episode = partwise.load(tmp_path), hold_out(picks[:20])[0][0]
    step = np.flatnonzero((episode.frames[1:] != episode.frames[:-1]).any((1, 2, 3)))[0]
    np.testing.assert_array_equal(model.agent().act(*episode.frames[step : step + 2]), episode.actions[step])
    assert fractional_success(model, BLOCKS, 4, objects=5) < 0.2


def test_actions_may_be_drop_points_in_a_robots_own_units(ncs, picks, tmp_path):
    frames, actions = arrays(picks[np.flatnonzero([len(it) == 10 for it in picks])])
    turn, shift = np.array([[0, 300.0], [-200, 0]]), np.array([500, -40])
    pick, drop = actions[..., :2], actions[..., :2] + 2 * actions[..., 2:]
    theirs = partwise.Episodes.from_arrays(frames, np.concatenate([pick @ turn + shift, drop @ turn + shift], -1))
    with pytest.raises(partwise.PartwiseError, match="other units"):
        partwise.train("ncs", theirs[:20], tmp_path / "stale", init=ncs.run.folder, **INHERITED)
    settings = INHERITED | {"entity_steps": 300, "obstruction_steps": 200}
    model, env = partwise.train("ncs", theirs, tmp_path / "fresh", init=ncs.run.folder, **settings), arranged(*SWAP)
    for action in model.plan(env.render(), goal=env.goal_frame()).actions:
        pick, drop = (action.reshape(2, 2) - shift) @ np.linalg.inv(turn)
        info = env.step(np.r_[pick, (drop - pick) / 2])[4]
    assert info["is_success"]


def test_a_recording_of_one_object_teaches_it_to_arrange_several(ncs, tmp_path):
    alone, steps = partwise.collect(BLOCKS, 150, 4, env_kwargs={"objects": 1}), {"obstruction_steps": 5}
    model = partwise.train("ncs", alone, tmp_path, init=ncs.run.folder, **INHERITED | steps)
    assert fractional_success(model, BLOCKS, 5, objects=3) > 0.8


def test_a_type_stays_and_a_state_changes_when_an_object_moves(ncs):
    found = ncs.perceive(
        [
            arranged([place], colours=PALETTE[colour:]).render()
            for place, colour in (((0, 0), 0), ((3, 2), 0), ((0, 0), 1))
        ]
    )
    types, states = (torch.cdist(it[:1, 0], it[1:, 0])[0] for it in (found.appearance, found.state))
    assert types[0] < 0.2 < 1 < types[1] and states[1] < 0.2 < 1 < states[0]


def test_prediction_moves_the_picked_object_and_leaves_the_others_exactly_as_they_are(ncs):
    env = arranged([(0, 0), (2, 1), (3, 3), (0, 3), (1, 1)])
    actions = [
        env.action_for(np.array(a), np.array(b))
        for a, b in (((1.0, 3), (2, 2)), ((0.0, 0), (2, 1)), ((2.0, 1), (3, 0)))
    ]
    before, after = ncs.perceive(env.render()[None])[0], ncs.predict(env.render()[None], [actions])[0]
    moved = (after.state != before.state).any(-1)
    assert moved.sum(1).tolist() == [0, 0, 1] and torch.equal(after.appearance[-1], before.appearance)
    np.testing.assert_allclose(after.position[-1][moved[-1]], [[55.5, 7.5]], atol=4)


def test_a_plan_works_without_looking_again(ncs):
    env = arranged(*SWAP)
    plan = ncs.plan(env.render(), goal=env.goal_frame())
    assert (len(plan.actions), plan.remaining_cost, plan.unmet) == (4, 0, []) and carry_out(plan, env)
    np.testing.assert_allclose(np.sort(plan.objects.position[-1], 0), np.sort(16 * np.array(SWAP[1]) + 7.5, 0), atol=2)


def test_a_cost_may_replace_the_goal(ncs):
    env = arranged([(0, 0), (1, 2)])
    plan = ncs.plan(env.render(), cost=lambda objects: (48 - objects.position[..., 0]).relu().sum(-1))
    carry_out(plan, env)
    assert plan.remaining_cost == 0 and env.get_state().layout.places[:, 0].tolist() == [3, 3]


def test_at_the_goal_the_plan_is_empty_and_the_agent_disturbs_nothing(ncs):
    frame = (env := arranged(SWAP[0])).render()
    assert ncs.plan(frame, goal=frame).actions.shape == (0, 4)
    np.testing.assert_array_equal(env.step(ncs.agent().act(frame, goal=frame))[0], frame)


def test_an_agent_puts_right_what_somebody_else_moves(ncs):
    env, agent = arranged(*SWAP), ncs.agent()
    for step in range(8):
        meddled = env.action_for(np.array([1.0, 2]), np.array([0.0, 3]))
        action = agent.act(env.render(), goal=env.goal_frame())
        info = env.step(meddled if step == 2 else action)[4]
    assert info["is_success"]


SAVED = {
    "large.jpg": lambda picture: picture.resize((300, 300)),
    "small.jpg": lambda picture: picture,
    "rgba.png": lambda picture: picture.convert("RGBA"),
    "palette.gif": lambda picture: picture,
    "grey.png": lambda picture: picture.convert("L"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_goal_picture_may_be_saved_in_any_usual_way(ncs, cli, name):
    env = arranged(*SWAP, colours=[(0.9, 0.2, 0.2), (0.95, 0.95, 0.7), (0.2, 0.8, 0.9)])
    Image.fromarray(env.render()).save("start.png")
    SAVED[name](Image.fromarray(env.goal_frame())).save(name)
    printed = cli("plan", ncs.run.folder, "--start", "start.png", "--goal", name, "--out", "plan.gif")
    assert [env.step(action)[4]["is_success"] for action in np.loadtxt(printed.splitlines())] == [False] * 3 + [True]
    assert Image.open("plan.gif").n_frames == 5


def test_a_plan_does_what_it_can_and_says_what_it_cannot(ncs, picks, tmp_path):
    def on_the_left(episode):
        used = (episode.frames[:, :, 48:] != episode.frames[0, 0, 0]).any((1, 2, 3))
        return [(episode.frames[t : t + 2], episode.actions[t : t + 1]) for t in np.flatnonzero(~used[1:] & ~used[:-1])]

    pairs = partwise.Episodes.from_arrays(*zip(*(pair for it in picks for pair in on_the_left(it)), strict=True))
    model = partwise.train("ncs", pairs, tmp_path, init=ncs.run.folder, **INHERITED)
    env = arranged([(0, 0), (1, 1), (2, 2)], [(0, 2), FREE, FREE])
    goal = arranged([(0, 2), (3, 0), (1, 3)], colours=[*PALETTE[:2], PALETTE[4]]).render()
    plan = model.plan(env.render(), goal=goal)
    assert carry_out(plan, env) and len(plan.actions) == plan.missing == 1 and plan.remaining_cost > 1
    assert {(round(it.position[0] / 16 - 0.5), it.reason) for it in plan.unmet} == {
        (3, "no known move reaches its place"),
        (1, "the scene has no such object"),
    }


def test_an_agent_needs_a_goal_and_survives_an_empty_table(ncs):
    frame = arranged([(0, 0)]).render()
    empty, space = np.full_like(frame, frame[-1, -1]), gymnasium.make(BLOCKS).action_space
    with pytest.raises(partwise.PartwiseError, match="needs a goal"):
        ncs.agent().act(frame)
    agent, plan = ncs.agent(), ncs.plan(empty, goal=frame)
    assert all(space.contains(agent.act(empty, goal=frame)) for _ in range(2))
    assert (len(plan.actions), [it.reason for it in plan.unmet]) == (0, ["the scene has no such object"])
    for call in (ncs.plan, ncs.agent().act):
        with pytest.raises(partwise.PartwiseError, match="no objects were found in the goal"):
            call(frame, goal=empty)


def test_a_grey_goal_is_said_to_be_ambiguous(ncs, capsys):
    env = arranged(*SWAP)
    ncs.plan(env.render(), goal=env.goal_frame().mean(-1).round())
    assert capsys.readouterr().err.count("differ only in colour") == 1


def test_a_world_with_other_actions_is_refused(ncs, refused):
    gymnasium.make(STACK).close()  # skips where MuJoCo cannot render
    assert "actions of 4 numbers, not 6" in refused("plan", ncs.run.folder, "--env", STACK, "--out", "plan.gif")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda actions: actions[..., :3], "have 3 numbers"),
        (lambda actions: actions[..., 0].round(), "single whole numbers"),
        (lambda actions: actions[..., [2, 3, 0, 1]], "pick point first"),
        (lambda actions: np.roll(actions, 1, axis=1), "action t leads from frame t"),
    ],
)
def test_actions_that_are_not_picks_and_moves_are_refused(ncs, picks, tmp_path, change, message):
    frames, actions = arrays(picks[np.flatnonzero([len(it) == 10 for it in picks])][:30])
    with pytest.raises(partwise.PartwiseError, match=message):
        episodes = partwise.Episodes.from_arrays(frames, change(actions))
        partwise.train("ncs", episodes, tmp_path, init=ncs.run.folder, slot_steps=0)


def test_a_run_killed_after_its_graph_resumes_to_the_same_weights(ncs, picks, tmp_path):
    def kill(record):
        if record["stage"] == "dynamics":
            raise KeyboardInterrupt

    options = {"init": ncs.run.folder, "slot_steps": 0, "entity_steps": 5, "obstruction_steps": 5, "dynamics_steps": 5}
    with pytest.raises(KeyboardInterrupt):
        partwise.train("ncs", picks[:15], tmp_path / "killed", callback=kill, **options)
    assert "Nodes" in partwise.write_report(tmp_path / "killed").read_text()
    resumed, unbroken = (partwise.train("ncs", picks[:15], tmp_path / it, **options) for it in ("killed", "unbroken"))
    assert same_weights(resumed, unbroken) and same_weights(resumed, partwise.load(tmp_path / "killed"))


def test_a_budget_that_perceiving_uses_up_leaves_no_stage_untrained(ncs):
    stages, trainer = ncs.stages(partwise.collect(BLOCKS, 1, 1)), Trainer(ncs, ncs.run, {"minutes": 1}, None)
    trainer.origin -= 600
    assert min(trainer.allowance(stages, number) for number, it in enumerate(stages) if it.share) > 0.3


def test_the_scores_and_the_report_cover_the_graph_and_the_goals(ncs, cli):
    figures = json.loads(cli("eval", ncs.run.folder, "--episodes", 40, "--goals", 5, "--json"))["figures"]
    assert figures["fractional_success"]["model"] > 0.9 > 0.3 > figures["fractional_success"]["random_play"]
    assert figures["exact@1"]["model"] > 0.8 > figures["exact@1"]["nothing_moves"]
    titles = re.findall("<h3>(.*)</h3>", Path(cli("report", ncs.run.folder, "--out", "page.html").strip()).read_text())
    assert {"Type against state", "Nodes", "The transition graph", "Solved and failed episodes"} <= set(titles)


@pytest.mark.parametrize("method", ["bc", "iql"])
def test_a_pixel_policy_learns_to_move_one_block(method, tmp_path):
    episodes = partwise.collect(BLOCKS, 600, 4, env_kwargs={"objects": 1})
    model = partwise.train(method, episodes, tmp_path, steps=300, batch_size=32, width=64, goal_horizon=1)
    scores = partwise.evaluate(partwise.load(tmp_path), goals=40)["figures"]["fractional_success"]
    assert scores["model"] > scores["random_play"] + 0.2
    with pytest.raises(partwise.PartwiseError, match="only acts"):
        partwise.evaluate(model, episodes)


def test_the_transformer_ignores_order_absent_tokens_and_where_the_scene_is():
    transformer, order = SpatialTransformer(5, 3, 2), [2, 0, 3, 1]
    tokens, places, present = torch.randn(2, 4, 5), torch.randn(2, 4, 3), torch.tensor([[1, 1, 1, 0]] * 2).bool()
    whole = transformer(tokens, places, present)
    torch.testing.assert_close(transformer(tokens[:, order], places[:, order] + 7, present[:, order]), whole[:, order])
    torch.testing.assert_close(transformer(tokens[:, :3], places[:, :3], present[:, :3]), whole[:, :3])


def test_sampling_finds_a_sequence_that_no_single_action_could_replace(rng):
    class Pushes:
        def start(self, context, past_actions=None):
            return context[:, -1]

        def step(self, objects, action, rng=None):
            moved = partwise.Objects(
                objects.position, objects.present, objects.appearance, objects.state + action[:, None]
            )
            return moved, Outcome(moved)

    scene, bounds = partwise.Objects(*torch.zeros(4, 1, 2)), ActionRange([-1, -1], [1, 1])
    scene = partwise.Objects(scene.position, torch.ones(1, dtype=torch.bool), scene.appearance, scene.state)
    search = CrossEntropyMethod(samples=200, rounds=8, elite=0.1, floor=0.01, horizon=3)
    wanted, space = torch.tensor([2.5, -1]), SearchSpace.within(bounds, bounds.sample)
    actions, future, left = search(Pushes(), scene, lambda it: (it.state[:, 0] - wanted).norm(dim=-1), space, rng)
    np.testing.assert_allclose([actions.sum(0), future.state[-1, 0]], [[2.5, -1]] * 2, atol=0.05)
    assert left < 0.05 and np.abs(actions).max() <= 1
