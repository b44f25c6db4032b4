import numpy as np
import pytest
from helpers import SHAPES
from recordings import redrawn, table

import partwise
from partwise.perception.background import anything_moves, estimate_background
from partwise.perception.teacher import MotionTeacher
from partwise.worlds.library import SILHOUETTES


def clips_of(episodes):
    return [it.frames for it in episodes]


def test_the_background_is_found_where_objects_cover_most_of_it(rng):
    crowded = partwise.collect(SHAPES, 200, 1, env_kwargs={"library_size": 30, "objects": 17})
    assert estimate_background(clips_of(crowded), (50, 50), rng).image.max() < 1


def test_noise_is_measured_and_is_not_motion(rng):
    clips = clips_of(redrawn(table(9, noise=6), 60, 3, seed=0, library_size=9))
    assert estimate_background(clips, (64, 84), rng).noise == pytest.approx(6, abs=1)
    still = [(clip[:1] + rng.normal(0, 6, clip.shape)).clip(0, 255).astype(np.uint8) for clip in clips]
    assert anything_moves(clips) and not anything_moves(still)


def test_every_cut_out_is_one_whole_object(few, rng):
    cutouts = MotionTeacher.study(clips_of(few), rng).cutouts
    assert len(cutouts) > 100
    assert {it.mask.sum() for it in cutouts} <= {shape.sum() for shape in SILHOUETTES.values()}
    assert all(len(np.unique(it.colours[it.mask], axis=0)) == 1 for it in cutouts)


def test_lessons_are_labelled_as_they_are_painted(few, rng):
    scenes = MotionTeacher.study(clips_of(few), rng).scenes(20, rng)
    np.testing.assert_array_equal(scenes.labels >= 0, scenes.images.any(-1))
    assert len(set(scenes.present.sum(1))) > 3
