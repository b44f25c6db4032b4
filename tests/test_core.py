import numpy as np
import pytest
import torch
from helpers import random_objects
from torch.testing import assert_close

from partwise import Objects, PartwiseError
from partwise.core.actions import ActionLayout
from partwise.core.matching import align, paired_distances


def test_scenes_of_different_sizes_join_with_absent_slots():
    joined = Objects.cat([random_objects(2, 3), random_objects(1, 5)])
    assert joined.present.sum(1).tolist() == [3, 3, 5]
    assert joined[:2].compact().slots == 3


def test_aligning_undoes_any_order_of_slots():
    scenes = random_objects(6, 4)
    shuffled = scenes.reorder(torch.rand(6, 4).argsort())
    assert_close(align(shuffled, scenes).state, scenes.state)


def test_look_alikes_are_told_apart_by_place():
    scene = random_objects(3)
    scene.appearance[:] = 1
    assert_close(align(scene.reorder(torch.tensor([2, 0, 1])), scene).state, scene.state)


def test_paired_distances_ignore_order_and_measure_motion():
    scenes = random_objects(5, 3)
    moved = scenes.reorder(torch.rand(5, 3).argsort())
    moved.state[:, 0, 0] += 2
    assert_close(paired_distances(scenes, moved).diagonal(), torch.full((5,), 4.0))


@pytest.mark.parametrize(
    ("actions", "count", "verbs", "objects_and_verbs"),
    [
        (range(20), None, 0, (5, 4)),
        ([0, 1, 2, 3, 16, 17], None, 0, (5, 4)),  # the last object's last verbs happen to be missing
        (range(6), None, 0, (6, 6)),
        (range(6), 6, 3, (2, 3)),
    ],
)
def test_actions_split_where_they_fit(actions, count, verbs, objects_and_verbs):
    layout = ActionLayout.of([np.array(actions)], count, verbs)
    assert (layout.objects, layout.verbs) == objects_and_verbs


def test_actions_that_do_not_fit_the_chosen_verbs_are_refused():
    with pytest.raises(PartwiseError, match="do not split into 4"):
        ActionLayout.of([np.arange(6)], 6, 4)


@pytest.mark.parametrize("count", [None, 21])
def test_actions_numbered_from_one_split_at_their_own_boundaries(count):
    layout = ActionLayout.of([np.arange(1, 21)], count, verbs=0)
    assert (layout.objects, layout.object_of(4), layout.verb_of(4), layout.object_of(5)) == (5, 0, 3, 1)
    assert layout.known().tolist() == list(range(1, 21))
