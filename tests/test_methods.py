"""Each method and preset, in a short run."""

import numpy as np
import pytest
from helpers import RUSH_HOUR, SHAPES, SMALL_WORLD, same_weights
from recordings import cubes, redrawn, table

import partwise
from partwise.api import METHODS
from partwise.methods.pushes import PushSettings
from partwise.parts import ContinuousActionSettings


def scores(model, episodes, name):
    return partwise.evaluate(model, episodes, prediction_only=True)["figures"][name]


def test_howm_learns_relative_actions(model, tmp_path):
    episodes = partwise.collect(RUSH_HOUR, 200, 20, env_kwargs=SMALL_WORLD)
    arrows = partwise.train("howm", episodes, out=tmp_path, init=model.run.folder, slot_steps=100, dynamics_steps=900)
    assert scores(arrows, RUSH_HOUR, "exact@5")["model"] > 0.9


@pytest.mark.parametrize(
    "draw", [pytest.param(cubes(5), marks=pytest.mark.slow), table(5)], ids=["oblique cubes", "noisy table"]
)
def test_howm_assumes_no_view_background_or_frame_size(draw, tmp_path):
    train, test = (redrawn(draw, *size, library_size=5) for size in ((150, 20, 0), (100, 5, 1)))
    model = partwise.train("howm", train, out=tmp_path, slot_steps=500, dynamics_steps=900)
    assert scores(model, test, "exact@5")["model"] > 0.8


@pytest.mark.parametrize(("height", "width"), [(48, 80), (63, 64)])
def test_x_and_y_stay_apart_in_frames_that_are_not_square(few, tmp_path, height, width):
    def framed(frames):
        return np.pad(frames[:, :48], ((0, 0), (height - 48, 0), (width - 50, 0), (0, 0)))

    episodes = partwise.Episodes.from_arrays([framed(it.frames) for it in few], [it.actions for it in few])
    model = partwise.train("howm", episodes, out=tmp_path, slot_steps=150, dynamics_steps=5)
    frame = np.zeros((1, 50, 50, 3), np.uint8)
    frame[:, :10, 40:] = few[0].frames[0].reshape(-1, 3).max(0) * (1, 0, 1)
    found = model.perceive(framed(frame))
    np.testing.assert_allclose(found.position[0, 0], (width - 5.5, height - 43.5), atol=2)


def test_cswm_beats_nothing_moves(tmp_path):
    model = partwise.train("cswm", SHAPES, out=tmp_path, env_kwargs={"library_size": 5}, steps=1500)
    hits = partwise.evaluate(model, episodes=500, prediction_only=True)["figures"]["hits@10"]
    assert hits["model"] > hits["nothing_moves"] + 0.2 and not model.can("perceive")


def test_the_published_howm_learns_to_reconstruct_and_to_tell_scenes_apart(play, unseen, tmp_path):
    small = {"slot_steps": 300, "slot_batch_size": 16, "dynamics_steps": 200, "batch_size": 64, "width": 32}
    model = partwise.train("howm", play, out=tmp_path, preset="published", slot_learning_rate=5e-3, **small)
    errors = [record["losses"]["reconstruction"] for record in model.run.metrics() if record["stage"] == "slots"]
    assert np.mean(errors[-10:]) < (np.concatenate([it.frames for it in unseen]) / 255).var()
    assert scores(model, unseen, "mrr@1")["model"] > 5 * np.mean(1 / np.arange(1, len(unseen) + 1))


def test_without_slot_extraction_howm_fails(play, unseen, tmp_path):
    model = partwise.train("howm", play, out=tmp_path, preset="no-slots", dynamics_steps=200)
    assert scores(model, unseen, "exact@5")["model"] < 0.3


FOR_REWARD = ("schema", "tisa", "twm")
FOR_GOALS = [(method, preset) for method in METHODS if method not in FOR_REWARD for preset in METHODS[method]]


@pytest.mark.parametrize(("method", "preset"), FOR_GOALS)
def test_every_preset_trains_loads_and_is_reported(request, tmp_path, monkeypatch, method, preset):
    monkeypatch.setattr("partwise.report.exhibits.HARDEST_TRIES", 1)
    monkeypatch.setattr("partwise.evaluation.planning.MOST_STEPS", 10)
    defaults, vectors = vars(settings := METHODS[method][preset]), isinstance(settings, ContinuousActionSettings)
    names = ("kinet", "pushes") if isinstance(settings, PushSettings) else ("ncs", "picks")
    model, play = map(request.getfixturevalue, names if vectors else ("model", "play"))
    small = {name: 3 for name in defaults if name.endswith(("steps", "batch_size"))}
    if defaults.get("perception", "").startswith("motion-"):
        small |= {"init": model.run.folder, "slot_steps": 0}
    trained = partwise.train(method, play[: 20 if vectors else 60], out=tmp_path, preset=preset, **small)
    assert same_weights(partwise.load(tmp_path), trained)
    figures = partwise.evaluate(trained, episodes=12, goals=int(vectors))["figures"]
    assert 0 < figures["mrr@5"]["model"] <= 1 if trained.can("imagine") else "goals_reached" in figures
    assert f"preset {preset}" in partwise.write_report(tmp_path).read_text(encoding="utf-8")
