import io
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from helpers import PUSH, arrays, fractional_success, same_weights
from PIL import Image

import partwise
from partwise import PartwiseError
from partwise.control.focus import STALLED, Focus
from partwise.core.keypoints import Keypoints
from partwise.evaluation.ceiling import agents_with_true_dynamics
from partwise.evaluation.pairs import as_image_pairs
from partwise.evaluation.probe import probed_moves
from partwise.evaluation.pushing import Steps, score_keypoints
from partwise.methods.pushes import PushRecording
from partwise.perception.images import in_grey
from partwise.perception.push_frame import PushFrame
from partwise.perception.regrouping import share_out


@pytest.fixture(scope="module")
def fresh(pushes):
    return partwise.collect(PUSH, 40, 20, seed=1, env_kwargs={"truth": True})


def task(seed=0, **kwargs):
    env = gymnasium.make(PUSH, **kwargs).unwrapped
    frame, info = env.reset(seed=seed)
    return env, frame, info["goal"]


def scores(model, episodes):
    return {name: figure["model"] for name, figure in score_keypoints(model, episodes).items()}


def bodies(model, frame):
    return int(Keypoints(model.perceive(frame[None])).leads.sum())


def on_slots_of(model, episodes, out, **settings):
    settings = {"slot_steps": 0, "dynamics_steps": 0, "decoder_steps": 0} | settings
    return partwise.train("kinet", episodes, out=out, init=model.run.folder, **settings)


def test_keypoints_are_on_objects_and_predict_their_moves(kinet, fresh):
    found = scores(kinet, fresh)
    assert found["keypoints_on_objects"] > 0.97 and found["objects_with_a_keypoint"] > 0.98
    assert found["moved_error_share"] < 0.5


def test_graph_mpc_beats_random_play(kinet):
    assert fractional_success(kinet, PUSH, 3, objects=2) > 0.8 > 0.3 > fractional_success(None, PUSH, 3, objects=2)


def test_keypoints_follow_the_scene_and_stay_off_new_tables(kinet):
    counts = [int(kinet.perceive(task(objects=count)[1][None]).present.sum()) for count in (1, 3, 5)]
    assert counts[0] < counts[1] < counts[2]
    textured = partwise.collect(PUSH, 10, 1, env_kwargs={"truth": True, "background": "textured"})
    assert scores(kinet, textured)["keypoints_on_objects"] > 0.9


def test_objects_that_leave_the_frame_lose_their_keypoints_and_the_agent_goes_on(kinet):
    env, frame, goal = task()
    agent, poses = kinet.agent(), env.get_state().poses.copy()
    agent.act(frame, goal)
    for gone in range(3):
        poses[gone, 0] = 1 + gone
        env.set_state(replace(env.get_state(), poses=poses))
        assert bodies(kinet, env.render()) == 2 - gone and agent.act(env.render(), goal) in env.action_space
        if gone < 2:
            assert kinet.plan(env.render(), goal).missing == gone + 1
    with pytest.raises(PartwiseError, match="no objects were found in the start"):
        kinet.plan(env.render(), goal)


@pytest.mark.parametrize("count", [2, 7])
def test_a_fixed_number_of_keypoints(kinet, pushes, fresh, tmp_path, count):
    model = on_slots_of(kinet, pushes[:20], tmp_path, keypoints=count)
    assert (model.perceive(arrays(fresh)[0][:, 0]).present.sum(1) == count).all()
    _, frame, goal = task()
    assert model.agent().act(frame, goal).shape == (4,)


def test_a_prediction_is_rigid_and_ignores_the_order_and_the_batch(kinet, fresh):
    steps = Steps.that_move(fresh)
    seen, pushes = kinet.perceive(steps.frames[:9]), kinet.frame.points(torch.tensor(steps.actions[:9]))
    after, order = kinet.dynamics.step(seen, pushes)[0], torch.randperm(seen.slots).expand(9, -1)
    assert (after.state - seen.state).abs().max() > 0.1
    assert torch.equal(Keypoints(after).same_body, Keypoints(seen).same_body)
    torch.testing.assert_close(kinet.dynamics.step(seen.reorder(order), pushes)[0].state, after.reorder(order).state)
    alone = kinet.predict(steps.frames[:1], steps.actions[:1, None])[0, 0]
    torch.testing.assert_close(alone.state, after.state[0, : alone.slots], atol=1e-3, rtol=0)


def test_edges_are_probabilities_between_present_keypoints(kinet):
    seen = kinet.perceive(np.stack([task(objects=1)[1], task(objects=4)[1]]))
    edges = kinet.adjacency(seen)
    assert 0 <= edges.min() < edges.max() <= 1 and not edges.diagonal(dim1=1, dim2=2).any()
    assert not edges[~seen.present].any() and not edges.mT[~seen.present].any()


def test_the_decoder_draws_the_next_frame_better_than_the_last_one_does(kinet, fresh):
    frames, actions = arrays(fresh[:15])
    hit = np.abs(np.diff(frames.astype(np.int16), axis=1)).mean((2, 3, 4)) > 0.3
    before, after = frames[:, :-1][hit], frames[:, 1:][hit].astype(float)
    drawn = kinet.draw(before, actions[hit][:, None])[:, 0]
    assert np.square(drawn - after).mean() < 0.6 * np.square(before - after).mean()


def test_a_plan_reaches_its_goal_or_its_cost_in_the_imagination(kinet):
    _, frame, goal = task(objects=2)
    plan = kinet.plan(frame, goal)
    assert plan.remaining_cost < 0.1 and plan.actions.shape == (len(plan.objects), 4)
    torch.testing.assert_close(
        kinet.predict(frame[None], plan.actions[None, :1])[0].position, plan.objects.position[:1], atol=0.05, rtol=0
    )
    assert kinet.plan(goal, goal).actions.shape == (0, 4) and kinet.plan(goal, goal).remaining_cost == 0
    first = kinet.perceive(frame[None]).position[0, 0, 0]
    left = kinet.plan(frame, cost=lambda it: (it.position[:, 0, 0] - (first - 10)).relu())
    assert left.remaining_cost == 0 and left.objects.position[-1, 0, 0] <= first - 10


def test_only_the_features_turn_an_object(kinet, pushes, tmp_path):
    env, frame, _ = task(objects=1)
    poses = env.get_state().poses
    env.set_state(replace(env.get_state(), poses=np.c_[poses[:, :3], -poses[:, 6], 0, 0, poses[:, 3]]))
    assert len(kinet.plan(frame, env.render()).actions) > 1
    assert not len(on_slots_of(kinet, pushes[:20], tmp_path, preset="position-only").plan(frame, env.render()).actions)


@pytest.mark.parametrize(("kind", "side"), [("JPEG", 96), ("PNG", 400)])
def test_a_goal_as_people_save_it_asks_for_the_same(kinet, kind, side):
    _, _, goal = task(seed=2)
    Image.fromarray(goal).resize((side, side)).save(buffer := io.BytesIO(), kind)
    plan = kinet.plan(goal, np.asarray(Image.open(buffer)))
    assert not plan.missing and (
        not len(plan.actions) or (plan.objects.position[-1] - kinet.perceive(goal[None]).position[0]).abs().max() < 2
    )


def test_goals_that_cannot_be_read_are_refused(kinet):
    _, frame, goal = task()
    for picture, message in (
        (in_grey(goal), "is grey"),
        (np.full_like(goal, 255), "no objects"),
        (None, "needs a goal"),
    ):
        with pytest.raises(PartwiseError, match=message):
            kinet.agent().act(frame, picture)


def test_an_agent_says_when_it_is_there(kinet):
    (_, frame, goal), agent = task(), kinet.agent()
    assert [(agent.act(it, goal), agent.remaining_cost > 0)[1] for it in (frame, goal)] == [True, False]


def test_other_objects_are_mostly_not_taken_for_the_goals(kinet):
    agent, found = kinet.control(96), 0
    for seed in range(10):
        frame, goal = task(seed, objects=1)[1], task(seed + 10, objects=1)[2]
        found += not agent.watch(frame, goal)(frame, None)[1].missing
    assert found <= 3


def test_kept_dynamics_keep_their_frame_and_refuse_other_units(kinet, pushes, tmp_path):
    assert same_weights(on_slots_of(kinet, pushes[:20], tmp_path / "same").frame, kinet.frame)
    frames, actions = arrays(pushes[:20])
    with pytest.raises(PartwiseError, match="other units"):
        on_slots_of(kinet, partwise.Episodes.from_arrays(frames, 100 * actions), tmp_path / "other")


def test_a_push_that_changed_nothing_is_not_repeated(kinet):
    _, frame, goal = task()
    agent = kinet.agent()
    pushes = kinet.frame.points(torch.tensor(np.array([agent.act(frame, goal) for _ in range(5)])))
    assert torch.pdist(pushes, torch.inf).min() > 0.14


def test_the_planner_also_works_with_the_true_simulator(kinet):
    env, frame, goal = task(objects=1, truth=True)
    act = agents_with_true_dynamics(kinet, env)(0)
    assert any(env.step(act(env.render(), goal))[2] for _ in range(20)) and (env.render() != frame).any()


def test_pairs_with_pushes_in_pixels_train_as_they_are(kinet, pushes, fresh, tmp_path):
    pairs = as_image_pairs(pushes[:120])
    np.savez(tmp_path / "pairs.npz", **dict(zip(("frames", "actions"), arrays(pairs), strict=True)))
    model = on_slots_of(kinet, tmp_path / "pairs.npz", tmp_path / "run", dynamics_steps=100, learning_rate=1e-3)
    assert scores(model, as_image_pairs(fresh))["moved_error_share"] < 0.6


@pytest.mark.parametrize(
    "form",
    [lambda s, d: (s, d), lambda s, d: (300 * s + 9, 300 * s + 9 + 60 * d), lambda s, d: (s[:, ::-1], 7 * d[:, ::-1])],
)
def test_where_pushes_land_is_learned_in_any_units(rng, form):
    starts, travel = rng.uniform(-1, 1, (2, 500, 2))
    ahead = starts + 0.2 * travel / np.linalg.norm(travel, axis=1, keepdims=True)
    frame, actions = PushFrame(), np.hstack(form(starts, travel)).astype(np.float32)
    frame.fit_pushes(actions, 0.5 + ahead * (0.4, -0.3) + rng.normal(0, 0.02, ahead.shape), 0.1)
    pushes = frame.points(torch.from_numpy(actions))
    np.testing.assert_allclose(frame.locate(pushes), 0.5 + starts * (0.4, -0.3), atol=0.02)
    np.testing.assert_allclose(frame.place(frame.locate(pushes)), pushes[:, :2], atol=1e-3)
    np.testing.assert_allclose(frame.actions(pushes), actions, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda actions: np.roll(actions, 1, axis=1), "action t leads from frame t"),
        (lambda actions: actions[..., [2, 3, 0, 1]], "its start point and then"),
        (lambda actions: actions[..., :3], "a push has 4"),
    ],
)
def test_misread_actions_are_refused(pushes, tmp_path, change, message):
    frames, actions = arrays(pushes[:60])
    with pytest.raises(PartwiseError, match=message):
        partwise.train("kinet", partwise.Episodes.from_arrays(frames, change(actions)), tmp_path / "run", minutes=0.1)
    assert not (tmp_path / "run").exists()


def test_sensor_noise_does_not_turn_misses_into_hits(pushes, rng):
    frames, actions = arrays(pushes[:20])
    noisy = (0.8 * frames + rng.normal(20, 4, frames.shape)).astype(np.uint8)
    clean, found = (set(PushRecording(partwise.Episodes.from_arrays(it, actions), 999).hits) for it in (frames, noisy))
    assert found <= clean and len(found) > 0.8 * len(clean)


def test_a_blob_is_shared_out_by_the_colours_of_another_picture():
    image, other, apart = torch.ones(3, 12, 20), torch.ones(3, 12, 20), torch.zeros(2, 12, 20)
    image[0, 2:8, 4:9], image[1, 2:8, 9:14] = 0, 0
    other[0, :5, :6], other[1, 6:, 15:], apart[0, :5, :6], apart[1, 6:, 15:] = 0, 0, 1, 1
    parts = share_out(image, (image.amin(0) < 1).float()[None], other, apart)
    assert torch.equal(parts, 1 - image[:2])


def test_a_stalled_planner_attends_to_one_object_until_it_is_there(rng):
    focus, partners = Focus(), torch.tensor([0, 0, 1])
    weights = [focus.weights(torch.tensor([0.0, 0, 2]), partners, rng).tolist() for _ in range(STALLED + 1)]
    assert weights[-2:] == [[1, 1, 1], [0.25, 0.25, 1]]
    assert focus.weights(torch.tensor([1.0, 1, 0]), partners, rng).tolist() == [1, 1, 1]


def test_the_published_keypoints_learn_to_find_objects(pushes, fresh, tmp_path):
    steps = {"detector_steps": 450, "joint_steps": 5, "dynamics_steps": 5, "hits": 200}
    model = partwise.train("kinet", pushes, out=tmp_path, preset="published", **steps)
    assert scores(model, fresh)["keypoints_on_objects"] > 0.2  # objects cover 3% of a frame


@pytest.mark.parametrize("method", ["forw", "forw-inv", "cfm"])
def test_a_flat_baseline_learns_to_tell_scenes_apart(pushes, fresh, tmp_path, method):
    model = partwise.train(method, pushes, out=tmp_path, steps=40, batch_size=16)
    figures = partwise.evaluate(model, fresh, prediction_only=True, horizons=[1])["figures"]
    assert figures["hits@1"]["model"] > 0.8 and not model.can("perceive")
    env, frame, goal = task()
    start = model.agent().act(frame, goal)[:2] * 0.25
    assert 0 < min(env.physics.gaps(env.get_state().poses, start, 0)) < 0.04


def test_the_probe_reads_moves_only_from_a_state_that_holds_them(fresh, monkeypatch):
    class Model:
        def __init__(self, knows):
            self.knows = knows

        def encode(self, frames):
            return partwise.Objects(*torch.zeros(4, len(frames), 1, 2))

        def roll_out(self, seen, actions, *_):
            return replace(seen, state=torch.tensor(actions)[:, :, None, 2:] * self.knows)

    monkeypatch.setattr("partwise.evaluation.probe.STEPS", 100)
    lessons, steps = Steps.that_move(fresh[:30]), Steps.that_move(fresh[30:])
    errors = [steps.figures(probed_moves(Model(it), lessons, steps))["moved_error_share"]["model"] for it in (1, 0)]
    assert errors[0] < 0.85 < 0.95 < errors[1]
