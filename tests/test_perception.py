"""What the slots of a short run see."""

import numpy as np
import pytest
import torch
from helpers import SHAPES, SMALL_WORLD, staged
from torch.testing import assert_close

import partwise
from partwise.evaluation.discovery import score_discovery
from partwise.evaluation.segmentation import identity_switches, labels_of
from partwise.perception import motion_slots
from partwise.perception.tracking import track


def recording(objects):
    return partwise.collect(SHAPES, 40, 3, env_kwargs=SMALL_WORLD | {"objects": objects, "truth": True})


@pytest.mark.parametrize("objects", [2, 4, 7])
def test_the_number_of_slots_follows_the_scene(model, objects):
    episodes = recording(objects)
    found = model.perceive(np.stack([it.frames[0] for it in episodes]))
    assert (found.present.sum(1) == objects).float().mean() >= 0.9
    assert score_discovery(model, episodes)["miou"]["model"] > 0.9


def test_no_object_is_split_between_slots(model):
    for episode in recording(2)[:10]:
        masks = model.perceive(episode.frames[:1], masks=True).masks[0].numpy()
        assert len(masks) == 2
        for true in episode.truth["masks"][0]:
            claimed = masks[:, true].sum(1)
            assert claimed.max() >= 0.99 * claimed.sum() > 0.75 * true.sum()


def test_more_objects_than_slots_gives_a_warning(model, monkeypatch):
    monkeypatch.setattr(motion_slots, "MAX_SLOTS", 5)
    with pytest.warns(UserWarning, match="over 5 objects"):
        model.perceive(recording(7)[0].frames[:1])


@pytest.mark.parametrize("scale", [1, 3])
def test_positions_are_x_and_y_in_the_callers_pixels(model, scale):
    frame = staged([2], [(1, 4)]).render().repeat(scale, 0).repeat(scale, 1)
    found = model.perceive(frame[None], masks=True)
    assert_close(found.position, torch.tensor([[[45.0, 15.0]]]) * scale - 0.5, atol=0.7 * scale, rtol=0)
    assert found.masks.shape == (1, 1, 50 * scale, 50 * scale)


def test_appearance_stays_when_an_object_moves(model):
    here, there, other = (
        staged([identity], [cell]).render() for identity, cell in ((1, (0, 0)), (1, (3, 2)), (8, (0, 0)))
    )
    looks = model.perceive(np.stack([here, there, other])).appearance[:, 0]
    assert torch.dist(looks[0], looks[1]) < 0.3 * torch.dist(looks[0], looks[2])


def test_an_empty_frame_has_no_objects(model):
    found = model.perceive(np.zeros((1, 50, 50, 3), np.uint8))
    assert not found.present.any() and found.state.isfinite().all()


def test_tracked_objects_keep_their_slots_when_still_and_when_one_jumps(model):
    worlds = [staged([0, 3, 5], [cell, (2, 2), (2, 3)]) for cell in [(0, 0)] * 3 + [(4, 4)] * 3]
    frames, true = np.stack([it.render() for it in worlds]), [it.step(4 * 8)[4]["truth"]["masks"] for it in worlds]
    found = track(model.perceive(frames, masks=True), [6]).masks.numpy()
    assert identity_switches(labels_of(np.stack(true)), labels_of(found)) == (0, 18, 18)


def test_results_are_plain_cpu_tensors_for_any_form_of_frame(model, unseen):
    frames = unseen[0].frames
    clean = model.perceive(frames)
    assert clean.masks is None and not clean.position.requires_grad
    assert_close(model.perceive(torch.tensor(frames).permute(0, 3, 1, 2) / 255).position, clean.position)
    with pytest.raises(partwise.PartwiseError, match="other proportions"):
        model.perceive(frames[:, :30])
    with pytest.raises(partwise.PartwiseError, match="one channel-first frame or three grey ones"):
        model.perceive(frames[0].transpose(2, 0, 1))
