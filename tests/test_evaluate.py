from dataclasses import replace

import numpy as np
import pytest
from helpers import SHAPES, TINY, arrays

import partwise


def test_a_short_run_predicts_and_plans_with_unseen_combinations(model):
    scores = partwise.evaluate(model, episodes=200, goals=10)
    figures = scores["figures"]
    assert "None of these combinations" in scores["notes"][0]
    for name in ("exact@5", "exact@10", "goals_reached"):
        assert figures[name]["model"] >= 0.9 > 0.2 > max(figures[name]["nothing_moves"], figures[name]["random_play"])
    assert figures["scene_mrr@5"]["model"] > figures["scene_mrr@5"]["nothing_moves"]
    assert 1 <= figures["plan_length"]["model"] <= 1.2
    assert figures["equivariance_error"]["model"] < 0.05 and figures["outcome_mrr"]["model"] > 0.95
    assert abs(figures["exact_gap@5"]["model"]) < 0.1
    assert model.run.scores()[scores["source"]] == scores


def test_step_h_is_compared_with_frame_h(model, unseen):
    figures = partwise.evaluate(model, unseen, horizons=(1, 3))["figures"]
    for steps in (1, 3):
        unchanged = np.mean([np.array_equal(it.frames[0], it.frames[steps]) for it in unseen])
        assert figures[f"exact@{steps}"]["nothing_moves"] == pytest.approx(unchanged)


def test_true_cells_alone_give_the_same_exact_score_as_true_positions(model, unseen):
    bare = unseen.like(replace(it, truth={"cells": it.truth["cells"]}) for it in unseen)
    with_positions, without = (partwise.evaluate(model, it, prediction_only=True)["figures"] for it in (unseen, bare))
    assert without["exact@5"] == pytest.approx(with_positions["exact@5"], abs=0.01)


def test_a_model_fails_on_actions_that_did_not_happen(model, unseen):
    wrong = unseen.like(replace(it, actions=it.actions ^ 1) for it in unseen)
    assert partwise.evaluate(model, wrong, prediction_only=True)["figures"]["exact@5"]["model"] < 0.1


def test_ragged_episodes_are_scored_as_far_as_they_go(model, unseen):
    def cut(episode, steps):
        return replace(episode, frames=episode.frames[: steps + 1], actions=episode.actions[:steps], truth={})

    lengths = [0, 2, 5] * 20
    mixed, long = unseen.like(map(cut, unseen, lengths)), unseen[2:60:3].without_truth()
    first, second = (partwise.evaluate(model, it, prediction_only=True)["figures"] for it in (mixed, long))
    assert first["position_error@5"]["model"] == pytest.approx(second["position_error@5"]["model"], abs=1e-3)


def test_the_training_file_is_scored_on_its_held_out_episodes(model, play):
    scores = partwise.evaluate(model, play)
    assert scores["episodes"] == 20 and "180 of the 200 episodes were trained on" in scores["notes"][0]
    assert scores["figures"]["position_error@5"]["model"] < 0.2 * scores["figures"]["position_error@5"]["nothing_moves"]


def test_an_overlap_that_cannot_be_avoided_is_stated(play, tmp_path):
    model = partwise.train("howm", play[:9], out=tmp_path, **TINY)
    assert "All 9 episodes were trained on" in partwise.evaluate(model, play[:9])["notes"][0]


def test_a_library_with_one_scene_is_called_in_distribution(tmp_path):
    episodes = partwise.collect(SHAPES, 10, env_kwargs={"library_size": 5})
    model = partwise.train("cswm", episodes, out=tmp_path, steps=2)
    assert partwise.evaluate(model, episodes=10)["notes"][0].startswith("In-distribution")


def test_scores_repeat(model, unseen):
    assert partwise.evaluate(model, unseen[:50], seed=3) == partwise.evaluate(model, unseen[:50], seed=3)


def test_misshapen_truth_is_refused(model, unseen):
    episodes = partwise.Episodes.from_arrays(*arrays(unseen[:9]), truth={"cells": np.zeros((9, 5, 4, 2))})
    with pytest.raises(partwise.PartwiseError, match=r"true_cells must be numbers \[6,objects,2\]"):
        partwise.evaluate(model, episodes)
