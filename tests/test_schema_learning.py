"""Finding sprites in pixels, and schemas in tables."""

from itertools import pairwise

import numpy as np
import pytest

from partwise.core.scenes import IDENTITY, VX, VY
from partwise.core.schemas import AT, COLOUR, MISSING, OWN, SPEED, UNBOUNDED, VANISH, Condition, Feature, Rules
from partwise.dynamics.schemas.evidence import Evidence
from partwise.dynamics.schemas.learning import Learner
from partwise.perception.palette import Palette
from partwise.perception.sprite_tracks import Tracker
from partwise.perception.sprites import Sightings

FEATURES = [Feature(OWN, 0, 0, SPEED), *(Feature(AT, dx, 0, COLOUR) for dx in range(1, 30))]
CASE = [(name, int) for name in ("step", "shape", "vx", "vy", "dx", "dy")] + [("vanished", bool)]


def table(rng, vanishes, rows=3000):
    """A number from 0 to 99, and 29 colours out of three."""
    values, cases = np.c_[rng.integers(100, size=rows), rng.integers(3, size=(rows, 29))], np.zeros(rows, CASE)
    cases["step"], cases["vanished"] = range(rows), vanishes(values)
    return Evidence(FEATURES, values.astype(np.int8), cases, np.zeros(rows))


def equals(column, value):
    return Condition(FEATURES[column], value, value)


@pytest.mark.parametrize("exact", [False, True], ids=["default", "published"])
def test_a_planted_or_of_ands_is_recovered(rng, exact):
    evidence = table(
        rng, lambda x: ((x[:, 3] == 1) & (x[:, 9] == 2) & (x[:, 4] == 0)) | ((x[:, 20] == 0) & (x[:, 7] == 1))
    )
    schemas = Learner(10, exact).learn(evidence, [], rng)
    planted = {frozenset([equals(3, 1), equals(9, 2), equals(4, 0)]), frozenset([equals(20, 0), equals(7, 1)])}
    assert {frozenset(it.conditions) for it in schemas} == planted and {it.effect.kind for it in schemas} == {VANISH}
    assert Rules.from_json(Rules(schemas).to_json()).schemas == schemas


@pytest.mark.parametrize(("low", "high"), [(37, UNBOUNDED), (MISSING + 1, 61)])
def test_a_planted_threshold_is_recovered(rng, low, high):
    (schema,) = Learner(10).learn(table(rng, lambda x: (low <= x[:, 0]) & (x[:, 0] <= high) & (x[:, 5] == 2)), [], rng)
    assert set(schema.conditions) == {Condition(FEATURES[0], low, high), equals(5, 2)}


@pytest.mark.parametrize("chance", [0.3, 0.8])
def test_an_effect_that_comes_by_chance_gets_one_schema_and_its_probability(rng, chance):
    (schema,) = Learner(10).learn(table(rng, lambda x: (x[:, 5] == 2) & (rng.random(len(x)) < chance)), [], rng)
    assert schema.conditions == (equals(5, 2),)
    assert [it.share for it in schema.chances if it.vanishes] == pytest.approx([chance], abs=0.05)


def test_several_sure_causes_are_not_passed_off_as_one_chance(rng):
    """One of twelve places holds colour 2, and the number says which of the first three counts."""
    evidence, rows = table(rng, lambda x: False, rows=4000), np.arange(4000)
    place, values = rng.integers(1, 13, len(rows)), evidence.values
    values[:, 0], values[:, 1:] = rng.integers(1, 4, len(rows)), 0
    values[rows, place] = 2
    evidence.cases["vanished"] = values[:, 0] == place
    schemas = Learner(10).learn(evidence, [], rng)
    assert sum(it.right for it in schemas) == sum(it.fired for it in schemas) == evidence.cases["vanished"].sum()


def test_a_rare_exception_is_learned_from_more_rows_than_can_be_studied(rng, monkeypatch):
    monkeypatch.setattr("partwise.dynamics.schemas.learning.MOST_ROWS", 900)
    earlier = Learner(10).learn(table(rng, lambda x: (x[:, 0] < 3) & (x[:, 5] == 2), rows=20_000), [], rng)
    evidence = table(rng, lambda x: (x[:, 0] < 3) & (x[:, 5] == 2), rows=30_000)
    evidence.values[:, 9] = rng.random(30_000) < 0.03
    evidence.cases["vanished"] &= evidence.values[:, 9] == 0
    schemas = Learner(10).learn(evidence, earlier, rng)
    assert sum(it.right for it in schemas) == sum(it.fired for it in schemas) == evidence.cases["vanished"].sum()


@pytest.mark.parametrize("exact", [False, True], ids=["default", "published"])
def test_further_learning_mends_a_schema_that_new_evidence_refutes(rng, exact):
    earlier = Learner(10, exact).learn(table(rng, lambda x: x[:, 5] == 2), [], rng)
    (schema,) = Learner(10, exact).learn(table(rng, lambda x: (x[:, 5] == 2) & (x[:, 6] == 0)), earlier, rng)
    assert set(schema.conditions) == {equals(5, 2), equals(6, 0)}


def toy_clip():
    """A dot flies through a bar of its own colour, and a seamless row loses its 3×2 tiles one at a time."""
    cells = np.zeros((16, 20, 24), np.uint8)
    for step, frame in enumerate(cells):
        frame[0], frame[3:5, 3 * (step // 4) : 18], frame[12:14, step // 2 : step // 2 + 9] = 1, 2, 3
        frame[step + 4, 22 - step * 2 if step < 10 else 4] = 3
    return cells[:14]


def test_sprites_are_told_apart_without_seams_or_colours_of_their_own():
    (sightings := Sightings()).watch(pairwise(cells := toy_clip()))
    sprites = sightings.sprites()
    assert {(np.shape(sprites.shapes[shape]), colour) for shape, colour in sprites.kinds} == {
        ((2, 3), 2),
        ((1, 1), 3),
        ((2, 9), 3),
    }
    scenes = list(map(Tracker(sprites).see, cells[:10]))
    assert [len(scene.things) for scene in scenes[3:]] == [8, 7, 7, 7, 7, 6, 6] and (scenes[0].scenery[0] == 1).all()
    dots = [scene.things[scene.things[:, VY] == 1][0] for scene in scenes[1:]]  # hidden in the last two
    assert {(dot[VX], dot[IDENTITY]) for dot in dots} == {(-2, dots[0][IDENTITY])}


def test_the_palette_sees_through_enlargement_noise_and_a_wall_that_fills_the_frame(rng):
    cells = np.pad(toy_clip(), ((0, 0), (20, 0), (0, 0)), constant_values=1)
    frames = np.array([(200, 200, 190), (9, 9, 9), (200, 40, 40), (40, 40, 200)])[cells].repeat(3, 1).repeat(3, 2)
    frames = (frames + rng.integers(-5, 6, frames.shape)).astype(np.uint8)
    palette = Palette.of([frames[step : step + 2] for step in range(13)])
    assert palette.pitch == 3 and (palette.cells(frames) == cells).all()
