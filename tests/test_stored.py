"""A run and a recording of each format version, as an earlier release wrote them on another machine."""

import shutil
from pathlib import Path

import numpy as np
from helpers import BLOCKS, BREAKOUT, PUSH, RUSH_HOUR, fractional_success, staged

import partwise

STORED = Path(__file__).parent / "stored"


def test_version_1_episodes_open_whole():
    episodes = partwise.load_episodes(STORED / "episodes-1")
    assert (episodes.fingerprint, episodes.env_id, episodes.action_count) == ("9fc3d49f89e0e288", RUSH_HOUR, 80)
    assert episodes[0].truth["masks"].shape == (4, 5, 50, 50) and episodes[0].truncated


def test_a_version_1_run_predicts_and_acts_on_this_cpu():
    model, (episode,) = partwise.load(STORED / "run-1"), partwise.load_episodes(STORED / "episodes-1")
    predicted = model.predict(episode.frames[:1], episode.actions[None]).position[0, -1].numpy()
    assert np.linalg.norm(predicted[:, None] - episode.truth["position"][-1], axis=-1).min(0).max() < 1.5

    env, agent = staged([3, 14], [(0, 0), (2, 2)], goal := [(0, 2), (2, 1)], RUSH_HOUR, 20), model.agent()
    assert [env.step(agent.act(env.render(), goal=env.draw([3, 14], goal)))[2] for _ in range(3)][-1]


def test_a_version_1_run_of_ncs_keeps_its_graph_and_acts():
    model = partwise.load(STORED / "run-1-ncs")
    assert model.graph.counts.shape == (16, 16) and fractional_success(model, BLOCKS, 3, objects=6, hard=True) == 1


def test_a_version_1_run_of_kinet_pushes_long_shapes_on_a_new_table():
    model = partwise.load(STORED / "run-1-kinet")
    assert fractional_success(model, PUSH, 2, objects=2, geometry="long", background="textured") == 1


def test_a_version_1_run_of_schemas_keeps_its_rules_and_clears_mini(tmp_path):
    model = partwise.load(shutil.copytree(STORED / "run-1-schema", tmp_path / "run"))  # scoring writes to the run
    figures = partwise.evaluate(model, BREAKOUT, games=1)["figures"]
    assert len(model.rules()) == 22 and figures["score"]["model"] >= 28
