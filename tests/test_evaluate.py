from dataclasses import replace

import numpy as np
import pytest
from helpers import SHAPES, TINY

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
    partwise.evaluate(model, episodes=5, goals=0, horizons=[1], prediction_only=True)
    assert scores in model.run.scores().values()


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
    mixed, long = unseen.like(map(cut, unseen, lengths, strict=False)), unseen[2:60:3].without_truth()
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


def scored_with(model, episodes, truth):
    changed = episodes[:60].like(replace(it, truth=truth(**it.truth)) for it in episodes[:60])
    return partwise.evaluate(model, changed, prediction_only=True)


TRUTHS = {
    "y before x": lambda cells, position, **_: {"cells": cells, "position": position[..., ::-1]},
    "other units": lambda cells, position, **_: {"cells": cells, "position": position / 50},
    "padded with -1": lambda cells, **_: {"cells": np.pad(cells, ((0, 0), (0, 2), (0, 0)), constant_values=-1)},
    "counted from the middle": lambda cells, **_: {"cells": cells - 2},
    "beside label images": lambda cells, masks, **_: {"cells": cells, "masks": masks.argmax(1)},
}


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
def test_truth_in_other_conventions_gives_the_same_exact_score(model, unseen, truth):
    clean, other = (scored_with(model, unseen, it)["figures"]["exact@5"] for it in (dict, truth))
    assert other == clean


@pytest.mark.parametrize(
    ("cells", "note"),
    [(np.zeros((5, 4, 2)), "numbers [6,objects,2]"), (np.full((6, 4, 2), np.nan), "needs true cells")],
)
def test_truth_that_cannot_be_used_gives_a_note_and_no_exact_score(model, unseen, cells, note):
    scores = scored_with(model, unseen, lambda **_: {"cells": cells})
    assert "exact@5" not in scores["figures"] and "mrr@5" in scores["figures"] and note in " ".join(scores["notes"])


def test_what_a_parent_run_was_trained_on_is_left_out_too(model, play, unseen, tmp_path):
    child = partwise.train("howm", unseen[:30], out=tmp_path, init=model.run.folder, slot_steps=0, dynamics_steps=0)
    known = play.like(it for it in play if np.isin(it.actions, child.signature.actions.known()).all())
    assert "trained on" in partwise.evaluate(child, known, prediction_only=True)["notes"][0]


def test_another_library_and_horizons_out_of_reach_are_pointed_out(model, unseen):
    smaller = partwise.evaluate(model, env_kwargs={"library_size": 6}, episodes=9, prediction_only=True)
    assert "other actions than in training" in smaller["notes"][0]
    assert "more than 5 steps" in " ".join(partwise.evaluate(model, unseen[:9], prediction_only=True)["notes"])
